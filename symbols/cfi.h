/* An object's call-frame information, from .eh_frame and .debug_frame, as compact rules. Not
 * locked.
 *
 * libdw replays a function's whole description for each address, so callers keep what they get. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/unwind_rule.h"

typedef struct Cfi Cfi;

/* The arguments must outlive it, and may be NULL. .debug_frame is looked for, in both files,
 * only when .eh_frame has no answer. */
Cfi *cfi_new(const ElfFile *executable, const char *executable_path, const char *debuginfo_path);
void cfi_free(Cfi *cfi);

/* NULL if there is no rule. Rules last as long as `cfi`, and equal ones are shared. */
const UnwindRule *cfi_rule(Cfi *cfi, uint64_t address);

/* The rule for aarch64's signal trampoline, which the kernel leaves undescribed, if `code` is that.
 */
const UnwindRule *cfi_trampoline_rule(Cfi *cfi, const uint8_t code[8]);

/* The rule for code that has not touched the stack since it was called. Only some linkers describe
 * their PLT stubs. */
const UnwindRule *cfi_stub_rule(Cfi *cfi);
