/* The input is an ELF file, taken through the section loader and all three indexes. */
#include "symbols/object.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Locator) locator = locator_new(&(LocatorOptions){.buildid_dir = "/nonexistent"});
	ObjectQuery query = {.kind = OBJECT_ELF, .path = fuzz_file(data, size), .trust_path = true};
	g_autoptr(Object) object = object_open(locator, &query);
	g_auto(Resolution) resolution = {0};
	for (uint64_t ip = 0; ip < 0x600; ip += 37) {
		uint64_t address = ip;
		uint16_t machine;
		object_address(object, &(MapExtent){.size = 4096}, ip, &address);
		object_resolve(object, address, INDEX_FRAMES | INDEX_LINES, &resolution);
		object_unwind_rule(object, address, false);
		object_code(object, address, 16, &machine);
	}
	return 0;
}
