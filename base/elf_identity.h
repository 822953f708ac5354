/* What an ELF file is and holds, from its headers and notes alone. Safe on any bytes. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

#include <gelf.h>
#include <limits.h>

typedef struct {
	BuildId id;
	bool whole;       /* every section and table that the headers name lies within the file */
	bool has_code;    /* instructions, which a separate debug file lacks */
	bool has_symbols; /* .symtab */
	bool has_dwarf;
	char debuglink[NAME_MAX + 1]; /* a file name, or empty */
	uint32_t debuglink_crc;
	char alternate_path[1024]; /* the dwz file, as .gnu_debugaltlink names it */
	BuildId alternate_id;
} ElfIdentity;

/* Fails with DBG_ERROR_INVALID if this is not ELF. A cut file succeeds, without `whole`. */
bool elf_identity_read(ElfIdentity *identity, int fd, GError **error);

/* The same by path. False too if that is NULL, or not a regular file that can be read. */
bool elf_identity_of_path(ElfIdentity *identity, const char *path);

/* libelf's handle on all of the file's bytes, which outlives `fd`; NULL if it is not ELF. */
Elf *elf_open(int fd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Steps through the sections, starting from a zeroed ElfSection. */
typedef struct {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name; /* never NULL */
} ElfSection;

bool elf_next_section(Elf *elf, ElfSection *section);

/* Finds the first section of that name that has bytes in the file. */
bool elf_find_section(Elf *elf, const char *name, ElfSection *section);

/* A section's bytes as stored, perhaps compressed; NULL if it has none within the file. */
const uint8_t *elf_section_bytes(Elf *elf, const ElfSection *section);

/* Finds the build-id among raw notes in the host's byte order, such as /sys/kernel/notes. */
bool elf_notes_build_id(const void *notes, size_t size, BuildId *id);
