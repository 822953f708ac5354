/* The code symbols of ELF files: .symtab, .dynsym, .gnu_debugdata and PLT stubs. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/records.h"

/* Adds SymbolRecords to an unfinished index. Either file may be NULL. */
void elf_symbols_index(const ElfFile *executable, const ElfFile *debuginfo, Index *index);

/* The address of the symbol with that name, or 0. */
uint64_t elf_symbols_find(const ElfFile *file, const char *name);
