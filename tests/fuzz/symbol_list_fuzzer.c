/* The input is kallsyms and a JIT map; each name found in it goes to the demangler. */
#include "symbols/demangle.h"
#include "symbols/symbol_list.h"
#include "tests/fuzz/fuzzer.h"

static void finish_and_read(Index *index)
{
	index_finish(index);
	const SymbolRecord *symbol;
	for (IndexPlace place = {0}; (symbol = index_record(index, place)); place.record++) {
		g_auto(Resolution) resolution = {0};
		records_resolve(index, NULL, NULL, symbol->start + symbol->size - 1, &resolution);
		const char *name = resolution.frames.items[0].name;
		g_free(name ? demangle(name, place.record % 2) : NULL);
	}
	index_free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	Index *kernel = index_new(sizeof(SymbolRecord));
	Index *module = index_new(sizeof(SymbolRecord));
	Index *jit = index_new(sizeof(SymbolRecord));
	kallsyms_index(path, NULL, 0, kernel, NULL);
	kallsyms_index(path, "[m]", kallsyms_find(path, "_text"), module, NULL);
	jit_map_index(path, jit, NULL);
	finish_and_read(kernel);
	finish_and_read(module);
	finish_and_read(jit);
	return 0;
}
