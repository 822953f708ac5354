/* Names for PLT stubs on x86-64 and aarch64, as NAME@plt.
 *
 * Linkers order and size their stubs differently, so each one is decoded: its jump leads to a GOT
 * slot, and that slot's relocation has the name. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

/* Whether the address lies in a section of stubs. */
bool plt_contains(const ElfFile *file, uint64_t address);

/* Call after adding the file's own symbols, from which a stub for an ifunc takes its name. */
void plt_add_symbols(SymbolTable *table, const ElfFile *file);
