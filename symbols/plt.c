#include "symbols/plt.h"

#include "base/cursor.h"
#include "base/flat_table.h"

typedef struct {
	SymbolTable *table;
	FlatTable by_slot; /* leads into `names` */
	VECTOR(const char *) names;
	FlatTable symbol_at; /* leads into the table; filled for the first ifunc */
} Stubs;

static const char *resolver_name(Stubs *stubs, uint64_t address)
{
	const Symbol *symbols = stubs->table->symbols.items;
	/* Backwards, as global symbols come last, and theirs is the name that callers used. */
	for (size_t i = stubs->symbol_at.count ? 0 : stubs->table->symbols.count; i-- > 0;)
		flat_table_intern(&stubs->symbol_at, symbols[i].start, i);
	uint32_t found = flat_table_get(&stubs->symbol_at, address);
	return found == FLAT_NONE ? "" : symbols[found].name;
}

static void name_slots(Stubs *stubs, const ElfFile *file, const ElfSection *section)
{
	bool x86 = file->header.e_machine == EM_X86_64;
	ElfSymbols symbols = elf_symbols_at(file, section->header.sh_link);
	Elf_Data *data = elf_getdata(section->handle, NULL);
	GElf_Rela relocation;
	for (size_t i = 0; elf_relocation_get(data, i, &relocation); i++) {
		uint32_t type = GELF_R_TYPE(relocation.r_info);
		GElf_Sym symbol;
		const char *name = "";
		if (type == (x86 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE))
			name = resolver_name(stubs, relocation.r_addend);
		else if (type == (x86 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT) ||
		         type == (x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT))
			elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol, &name);
		if (name[0]) {
			flat_table_intern(&stubs->by_slot, relocation.r_offset, stubs->names.count);
			vector_push(&stubs->names, name);
		}
	}
}

static bool add_stub(Stubs *stubs, uint64_t start, uint64_t size, uint64_t slot)
{
	uint32_t found = flat_table_get(&stubs->by_slot, slot);
	if (found == FLAT_NONE)
		return false;
	g_autofree char *name = g_strconcat(stubs->names.items[found], "@plt", NULL);
	vector_push(&stubs->table->symbols, (Symbol){.start = start,
	                                             .size = size,
	                                             .name = symbol_table_keep(stubs->table, name),
	                                             .binding = BINDING_STUB});
	return true;
}

/* A stub holds `jmp *slot(%rip)`. It takes 16 bytes, or 8 if that jump is all there is. */
static void decode_x86_64(Stubs *stubs, const uint8_t *code, uint64_t address, size_t size)
{
	for (size_t at = 0; at + 6 <= size; at++) {
		if (code[at] != 0xff || code[at + 1] != 0x25)
			continue;
		uint64_t slot = address + at + 6 + (int32_t)load_u32(code + at + 2);
		bool is_short = at % 8 <= 1 && at + 6 < size && code[at + 6] != 0x68 /* push */;
		size_t stub_size = is_short ? 8 : 16;
		if (add_stub(stubs, address + at - at % stub_size, stub_size, slot))
			at += 5;
	}
}

/* A stub is four instructions, starting with `adrp x16, slot` and `ldr x17, [x16, slot]`. */
static void decode_aarch64(Stubs *stubs, const uint8_t *code, uint64_t address, size_t size)
{
	for (size_t at = 0; at + 8 <= size; at += 4) {
		uint32_t adrp = load_u32(code + at), ldr = load_u32(code + at + 4);
		if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
			continue;
		uint32_t page_bits = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
		int64_t pages = (int32_t)(page_bits << 11) >> 11;
		uint64_t page = ((address + at) & ~UINT64_C(0xfff)) + pages * 4096;
		add_stub(stubs, address + at, 16, page + (ldr >> 10 & 0xfff) * 8);
	}
}

static bool holds_stubs(const ElfSection *section)
{
	return g_str_has_prefix(section->name, ".plt") || strcmp(section->name, ".iplt") == 0;
}

bool plt_contains(const ElfFile *file, uint64_t address)
{
	ElfSection section;
	return elf_file_code_section(file, address, &section) && holds_stubs(&section);
}

void plt_add_symbols(SymbolTable *table, const ElfFile *file)
{
	uint16_t machine = file->header.e_machine;
	if (file->header.e_type == ET_REL || (machine != EM_X86_64 && machine != EM_AARCH64))
		return;
	Stubs stubs = {.table = table};
	for (ElfSection section = {0}; elf_next_section(file->elf, &section);) {
		if (section.header.sh_type == SHT_RELA && (section.header.sh_flags & SHF_ALLOC))
			name_slots(&stubs, file, &section);
	}
	for (ElfSection section = {0}; elf_next_section(file->elf, &section);) {
		const uint8_t *code = holds_stubs(&section) ? elf_section_bytes(file->elf, &section) : NULL;
		if (code)
			(machine == EM_X86_64 ? decode_x86_64 : decode_aarch64)(
			    &stubs, code, section.header.sh_addr, section.header.sh_size);
	}
	flat_table_done(&stubs.by_slot);
	flat_table_done(&stubs.symbol_at);
	vector_done(&stubs.names);
}
