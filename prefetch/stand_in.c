#include "prefetch/stand_in.h"

#include "symbols/elf_file.h"
#include "symbols/index.h"

#define LINES_SECTION ".debug_line"

static bool names_section(const ElfFile *file, const char *name)
{
	for (ElfSection section = {0}; file && elf_next_section(file->elf, &section);) {
		if (strcmp(section.name, name) == 0)
			return true;
	}
	return false;
}

/* Sets a field of an Elf32_ or Elf64_ structure that need not be aligned. */
#define SET_AS(type, bytes, field, value)                                                          \
	memcpy((bytes) + offsetof(type, field), &(typeof((type){0}.field)){value},                     \
	       sizeof((type){0}.field))
#define SET(is_wide, type, ...)                                                                    \
	((is_wide) ? SET_AS(Elf64_##type, __VA_ARGS__) : SET_AS(Elf32_##type, __VA_ARGS__))

/* The name and a new section table follow the old contents. The table of names is stretched to
 * reach the name, so nothing else moves. The section is inactive (SHT_NULL), so readers of DWARF
 * pass it by. */
static bool store_copy(Cache *cache, const BuildId *id, const char *name, const ElfFile *file,
                       GError **error)
{
	const GElf_Ehdr *old = &file->header;
	bool is_wide = old->e_ident[EI_CLASS] == ELFCLASS64;
	size_t size, entry_size = gelf_fsize(file->elf, ELF_T_SHDR, 1, EV_CURRENT);
	size_t table_size = old->e_shnum * entry_size;
	char *bytes = elf_rawfile(file->elf, &size);
	GElf_Shdr names;
	if (old->e_shstrndx >= old->e_shnum || old->e_shnum + 1 >= SHN_LORESERVE ||
	    old->e_shoff > size || table_size > size - old->e_shoff ||
	    !gelf_getshdr(elf_getscn(file->elf, old->e_shstrndx), &names) ||
	    size - names.sh_offset > INT32_MAX)
		return fail(error, DBG_ERROR_INVALID, "its section table cannot be extended");

	char padded_name[sizeof LINES_SECTION + 8] = LINES_SECTION;
	size_t table_offset = (size + sizeof padded_name) / 8 * 8;
	g_autofree char *table = g_malloc0(table_size + entry_size);
	memcpy(table, bytes + old->e_shoff, table_size);
	SET(is_wide, Shdr, table + old->e_shstrndx * entry_size, sh_size,
	    table_offset - names.sh_offset);
	SET(is_wide, Shdr, table + table_size, sh_name, size - names.sh_offset);

	size_t header_size = gelf_fsize(file->elf, ELF_T_EHDR, 1, EV_CURRENT);
	g_autofree char *header = g_memdup2(bytes, header_size);
	SET(is_wide, Ehdr, header, e_shoff, table_offset);
	SET(is_wide, Ehdr, header, e_shnum, old->e_shnum + 1);

	const struct iovec parts[] = {{header, header_size},
	                              {bytes + header_size, size - header_size},
	                              {padded_name, table_offset - size},
	                              {table, table_size + entry_size}};
	return cache_store_derived(cache, INDEX_VERSION, id, name, parts, G_N_ELEMENTS(parts), error);
}

char *stand_in_for(Cache *cache, const BuildId *id, const char *original, GError **error)
{
	g_autoptr(ElfFile) file = elf_file_open(original);
	size_t size;
	if (!names_section(file, ".symtab") || names_section(file, LINES_SECTION) ||
	    !elf_rawfile(file->elf, &size))
		return g_strdup(original);

	g_autofree char *name = g_strdup_printf("stand-in-%zu", size);
	g_autofree char *path = cache_derived_path(cache, INDEX_VERSION, id, name);
	g_autoptr(ElfFile) stored = elf_file_open(path);
	if (!names_section(stored, LINES_SECTION) && !store_copy(cache, id, name, file, error)) {
		g_prefix_error(error, "cannot copy %s: ", original);
		return NULL;
	}
	return g_steal_pointer(&path);
}
