/* A mapped ELF file, with the addresses of its code.
 *
 * libelf fills its caches without locks, so a handle belongs to one thread at a time. */
#pragma once

#include "base/elf_identity.h"
#include "symbols/ranges.h"

typedef struct {
	Elf *elf;
	GElf_Ehdr header;
	int fd; /* -1 for a file in memory; the owner may close it early */
	void *memory;
	/* By section index. A relocatable file has none of its own, so its code is laid out as the
	 * kernel lays out a module's, from zero. */
	VECTOR(uint64_t) section_addresses;
	Ranges code;            /* one per executable section; `record` is the section's index */
	bool has_unplaced_code; /* some of a module's lies where only the kernel knows */
} ElfFile;

/* NULL if `path` is, or if the file is unreadable, not ELF, or in foreign byte order. */
ElfFile *elf_file_open(const char *path);
/* Takes over `memory`, which came from g_malloc. */
ElfFile *elf_file_from_memory(void *memory, size_t size);
void elf_file_free(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

/* The executable section that holds an address, or NULL. */
const Range *elf_file_code_range(const ElfFile *file, uint64_t address);

/* The same as a section, whose header then has the address from the layout above. */
bool elf_file_code_section(const ElfFile *file, uint64_t address, ElfSection *section);

/* NULL unless the file has all of these instructions. */
const uint8_t *elf_file_code(const ElfFile *file, uint64_t address, uint64_t size);

/* A symbol table, read by position. */
typedef struct {
	const ElfFile *file;
	Elf_Data *entries;
	size_t names;
} ElfSymbols;

/* The table in the section with that index; an empty one if it is something else. */
ElfSymbols elf_symbols_at(const ElfFile *file, size_t section_index);

/* False past the end. st_value comes back as an address, and `name` is never NULL. */
bool elf_symbols_get(const ElfSymbols *symbols, size_t position, GElf_Sym *symbol,
                     const char **name);

/* Reads a relocation of either form from a section's data. False past the end. */
bool elf_relocation_get(Elf_Data *data, size_t position, GElf_Rela *relocation);
