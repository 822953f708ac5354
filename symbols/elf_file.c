#include "symbols/elf_file.h"

#include "base/file.h"

#include <stdlib.h>

/* Where a module's sections go if the kernel puts them outside its text, or we cannot tell where.
 */
#define UNPLACED_BASE (UINT64_C(1) << 31)

static bool is_code(const GElf_Shdr *header)
{
	return (header->sh_flags & SHF_EXECINSTR) && (header->sh_flags & SHF_ALLOC);
}

static uint64_t place_section(uint64_t *next, const GElf_Shdr *header)
{
	uint64_t alignment = MAX(header->sh_addralign, 1);
	uint64_t address = (*next + alignment - 1) / alignment * alignment;
	*next = address + header->sh_size;
	return address;
}

static int compare_starts(const void *a, const void *b)
{
	const Range *left = a, *right = b;
	return (left->start > right->start) - (left->start < right->start);
}

static void lay_out_sections(ElfFile *file)
{
	uint64_t next_text = 0, next_unplaced = UNPLACED_BASE;
	bool layout_known = true;
	vector_push(&file->section_addresses, 0);
	for (ElfSection section = {0}; elf_next_section(file->elf, &section);) {
		const GElf_Shdr *header = &section.header;
		uint64_t address = header->sh_addr;
		if (file->header.e_type == ET_REL && (header->sh_flags & SHF_ALLOC)) {
			/* The kernel resizes a module's PLT as it loads it, which moves all that follows. */
			layout_known &= !(is_code(header) && strcmp(section.name, ".plt") == 0);
			bool stays = is_code(header) && !g_str_has_prefix(section.name, ".init");
			/* The sections that the kernel fills in have a placeholder byte. */
			file->has_unplaced_code |= stays && !layout_known && header->sh_size > 1;
			address = place_section(stays && layout_known ? &next_text : &next_unplaced, header);
		}
		if (is_code(header) && address + header->sh_size > address)
			vector_push(&file->code,
			            (Range){address, address + header->sh_size, file->section_addresses.count});
		vector_push(&file->section_addresses, address);
	}
	if (file->code.count > 1)
		qsort(file->code.items, file->code.count, sizeof(Range), compare_starts);
}

static ElfFile *adopt(Elf *elf, int fd, void *memory)
{
	g_autoptr(ElfFile) file = g_new(ElfFile, 1);
	*file = (ElfFile){.elf = elf, .fd = fd, .memory = memory};
	int native = G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB;
	if (!gelf_getehdr(elf, &file->header) || file->header.e_ident[EI_DATA] != native)
		return NULL;
	lay_out_sections(file);
	return g_steal_pointer(&file);
}

ElfFile *elf_file_open(const char *path)
{
	int fd = path ? file_open_regular(path, NULL, NULL) : -1;
	return fd < 0 ? NULL : adopt(elf_open(fd), fd, NULL);
}

ElfFile *elf_file_from_memory(void *memory, size_t size)
{
	return adopt(elf_memory(memory, size), -1, memory);
}

void elf_file_free(ElfFile *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	fd_close(&file->fd);
	g_free(file->memory);
	vector_done(&file->section_addresses);
	vector_done(&file->code);
	g_free(file);
}

static int compare_address_to_range(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const Range *range = element;
	return (address >= range->end) - (address < range->start);
}

const Range *elf_file_code_range(const ElfFile *file, uint64_t address)
{
	if (file->code.count == 0)
		return NULL;
	return bsearch(&address, file->code.items, file->code.count, sizeof(Range),
	               compare_address_to_range);
}

bool elf_file_code_section(const ElfFile *file, uint64_t address, ElfSection *section)
{
	const Range *range = elf_file_code_range(file, address);
	if (!range)
		return false;
	*section = (ElfSection){.handle = elf_getscn(file->elf, range->record - 1)};
	if (!elf_next_section(file->elf, section))
		return false;
	section->header.sh_addr = range->start;
	return true;
}

const uint8_t *elf_file_code(const ElfFile *file, uint64_t address, uint64_t size)
{
	ElfSection section;
	if (!elf_file_code_section(file, address, &section))
		return NULL;
	const uint8_t *bytes = elf_section_bytes(file->elf, &section);
	uint64_t offset = address - section.header.sh_addr;
	return bytes && size <= section.header.sh_size - offset ? bytes + offset : NULL;
}

ElfSymbols elf_symbols_at(const ElfFile *file, size_t section_index)
{
	Elf_Scn *section = elf_getscn(file->elf, section_index);
	GElf_Shdr header;
	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return (ElfSymbols){.file = file};
	return (ElfSymbols){file, elf_getdata(section, NULL), header.sh_link};
}

bool elf_symbols_get(const ElfSymbols *symbols, size_t position, GElf_Sym *symbol,
                     const char **name)
{
	const ElfFile *file = symbols->file;
	if (position > INT_MAX || !gelf_getsym(symbols->entries, position, symbol))
		return false;
	if (file->header.e_type == ET_REL && symbol->st_shndx < file->section_addresses.count)
		symbol->st_value += file->section_addresses.items[symbol->st_shndx];
	if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
		symbol->st_value &= ~UINT64_C(1); /* the Thumb bit */
	const char *text = elf_strptr(file->elf, symbols->names, symbol->st_name);
	*name = text ? text : "";
	return true;
}

bool elf_relocation_get(Elf_Data *data, size_t position, GElf_Rela *relocation)
{
	GElf_Rel plain;
	if (!data || position > INT_MAX)
		return false;
	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, position, relocation);
	if (!gelf_getrel(data, position, &plain))
		return false;
	*relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
	return true;
}
