/* Symbols that come as text: the kernel's kallsyms, and the perf-PID.map files that JIT compilers
 * write. The indexing functions add SymbolRecords to an unfinished index. They skip lines that they
 * cannot read, and then fail with an error that names the first. */
#pragma once

#include "symbols/records.h"

#define PROC_KALLSYMS "/proc/kallsyms"

/* The kernel's own symbols if `module` is NULL. Else that module's, as offsets from `load_address`,
 * and none unless the list has it loaded there. */
bool kallsyms_index(const char *path, const char *module, uint64_t load_address, Index *index,
                    GError **error);

/* "/lib/modules/6.1/snd-hda.ko.xz" is "[snd_hda]", in kallsyms as in perf. */
char *kallsyms_module_name(const char *path);

/* A kernel symbol's address in the list: 0 if it is missing, or addresses are hidden. */
uint64_t kallsyms_find(const char *path, const char *name);

bool jit_map_index(const char *path, Index *index, GError **error);
