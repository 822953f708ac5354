#include "symbols/elf_symbols.h"

#include "symbols/plt.h"

#include <lzma.h>

enum {
	MAX_DEBUGDATA_SIZE = 512 << 20
};

static bool names_code(const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !name[0])
		return false;
	/* $x and its kin mark kinds of instruction; hidden labels are compilers' bookkeeping. */
	if (type == STT_NOTYPE)
		return name[0] != '$' && GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN &&
		       GELF_ST_VISIBILITY(symbol->st_other) != STV_INTERNAL;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static Binding binding_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);
	return binding == STB_WEAK     ? BINDING_WEAK
	       : binding == STB_GLOBAL ? BINDING_GLOBAL
	                               : BINDING_LOCAL;
}

static void add_symbols(SymbolTable *table, const ElfFile *file, uint32_t section_type)
{
	for (ElfSection section = {0}; file && elf_next_section(file->elf, &section);) {
		if (section.header.sh_type != section_type)
			continue;
		ElfSymbols symbols = elf_symbols_at(file, elf_ndxscn(section.handle));
		GElf_Sym symbol;
		const char *name;
		for (size_t i = 1; elf_symbols_get(&symbols, i, &symbol, &name); i++) {
			const Range *code = elf_file_code_range(file, symbol.st_value);
			if (code && names_code(&symbol, name))
				vector_push(&table->symbols, (Symbol){symbol.st_value, symbol.st_size, code->end,
				                                      name, binding_of(&symbol)});
		}
		return;
	}
}

/* The small symbol table that Fedora and its kin leave, as an xz-compressed file, in a stripped
 * one. */
static ElfFile *open_debugdata(const ElfFile *file)
{
	ElfSection section;
	if (!file || !elf_find_section(file->elf, ".gnu_debugdata", &section))
		return NULL;
	lzma_stream stream = LZMA_STREAM_INIT;
	stream.next_in = elf_section_bytes(file->elf, &section);
	stream.avail_in = stream.next_in ? section.header.sh_size : 0;
	g_autofree uint8_t *bytes = NULL;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_DEBUGDATA_SIZE, 0);
	for (size_t room = 1 << 16; status == LZMA_OK && room <= MAX_DEBUGDATA_SIZE; room *= 2) {
		bytes = g_realloc(bytes, room);
		stream.next_out = bytes + stream.total_out;
		stream.avail_out = room - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	size_t size = stream.total_out;
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? elf_file_from_memory(g_steal_pointer(&bytes), size) : NULL;
}

static uint64_t symtab_size(const ElfFile *file)
{
	ElfSection section;
	return file && elf_find_section(file->elf, ".symtab", &section) ? section.header.sh_size : 0;
}

void elf_symbols_index(const ElfFile *executable, const ElfFile *debuginfo, Index *index)
{
	g_auto(SymbolTable) table = {0};
	g_autoptr(ElfFile) debugdata = NULL;
	add_symbols(&table, symtab_size(executable) > symtab_size(debuginfo) ? executable : debuginfo,
	            SHT_SYMTAB);
	if (table.symbols.count == 0) {
		debugdata = open_debugdata(executable);
		add_symbols(&table, debugdata, SHT_SYMTAB);
	}
	add_symbols(&table, executable, SHT_DYNSYM);
	if (executable)
		plt_add_symbols(&table, executable);
	symbol_table_index(&table, index);
}

uint64_t elf_symbols_find(const ElfFile *file, const char *wanted)
{
	ElfSection section;
	if (!elf_find_section(file->elf, ".symtab", &section))
		return 0;
	ElfSymbols symbols = elf_symbols_at(file, elf_ndxscn(section.handle));
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 1; elf_symbols_get(&symbols, i, &symbol, &name); i++) {
		if (strcmp(name, wanted) == 0)
			return symbol.st_value;
	}
	return 0;
}
