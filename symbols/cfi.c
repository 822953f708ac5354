#include "symbols/cfi.h"

#include "base/cursor.h"
#include "symbols/debug_image.h"

#include <dwarf.h>
#include <stdlib.h>
#include <xxhash.h>

struct Cfi {
	const Architecture *architecture;
	Dwarf_CFI *eh_frame;
	const char *paths[2]; /* those still to be searched for .debug_frame */
	DebugImage *image;
	Dwarf *dwarf;
	GHashTable *rules; /* a set of UnwindRules, each cut to its size */
};

static const Architecture *architecture_of(const ElfFile *file)
{
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;
	return file->header.e_machine == EM_X86_64    ? &x86_64_architecture
	       : file->header.e_machine == EM_AARCH64 ? &aarch64_architecture
	                                              : NULL;
}

static size_t rule_size(const UnwindRule *rule)
{
	return offsetof(UnwindRule, saved) + rule->saved_count * sizeof(Recovery);
}

static guint rule_hash(const void *rule)
{
	return XXH3_64bits(rule, rule_size(rule));
}

static gboolean rule_equal(const void *a, const void *b)
{
	return rule_size(a) == rule_size(b) && memcmp(a, b, rule_size(a)) == 0;
}

Cfi *cfi_new(const ElfFile *executable, const char *executable_path, const char *debuginfo_path)
{
	Cfi *cfi = g_new(Cfi, 1);
	*cfi = (Cfi){
	    .architecture = executable ? architecture_of(executable) : NULL,
	    .eh_frame = executable ? dwarf_getcfi_elf(executable->elf) : NULL,
	    .paths = {executable_path, debuginfo_path},
	    .rules = g_hash_table_new_full(rule_hash, rule_equal, g_free, NULL),
	};
	return cfi;
}

void cfi_free(Cfi *cfi)
{
	if (!cfi)
		return;
	dwarf_cfi_end(cfi->eh_frame);
	debug_image_close(cfi->dwarf);
	debug_image_free(cfi->image);
	g_hash_table_unref(cfi->rules);
	g_free(cfi);
}

static Dwarf_CFI *debug_frame(Cfi *cfi)
{
	for (size_t i = 0; i < G_N_ELEMENTS(cfi->paths) && !cfi->image; i++) {
		g_autoptr(ElfFile) file = elf_file_open(g_steal_pointer(&cfi->paths[i]));
		if (file && (cfi->image = debug_image_load(file, SECTIONS_FRAME, NULL))) {
			cfi->dwarf = debug_image_open(cfi->image);
			cfi->architecture = architecture_of(file);
		}
	}
	return dwarf_getcfi(cfi->dwarf);
}

static bool fits_offset(uint64_t value)
{
	return (int64_t)value == (int32_t)value;
}

/* libdw spells every rule as an expression, the common ones in `scratch`, which does not last. */
static Recovery compact(const Dwarf_Op *operations, size_t count, bool is_address, bool in_scratch)
{
	if (count > 0 && operations[count - 1].atom == DW_OP_stack_value) {
		is_address = false;
		count--;
	}
	if (count == 0)
		return (Recovery){.kind = RECOVER_NOTHING};
	const Dwarf_Op *first = &operations[0], *last = &operations[count - 1];
	if (count == 1 && first->atom == DW_OP_regx && first->number <= MAX_REGISTERS)
		return (Recovery){RECOVER_FROM_REGISTER, .base = first->number};
	if (count == 1 && first->atom == DW_OP_bregx && first->number <= MAX_REGISTERS &&
	    fits_offset(first->number2))
		return (Recovery){RECOVER_FROM_REGISTER, is_address, .base = first->number,
		                  .offset = first->number2};
	if (first->atom == DW_OP_call_frame_cfa &&
	    (count == 1 ||
	     (count == 2 && last->atom == DW_OP_plus_uconst && fits_offset(last->number))))
		return (Recovery){RECOVER_FROM_CFA, is_address, .offset = count == 2 ? last->number : 0};
	/* An empty expression always fails, which suits what is too odd to keep. */
	if (in_scratch || (count == 1 && first->atom == DW_OP_bregx))
		return (Recovery){.kind = RECOVER_BY_EXPRESSION};
	return (Recovery){RECOVER_BY_EXPRESSION, is_address, .operation_count = count,
	                  .operations = operations};
}

/* RECOVER_NOTHING where the frame does not say; `unchanged` tells "same value" from "undefined". */
static Recovery register_recovery(Dwarf_Frame *frame, int number, bool *unchanged)
{
	Dwarf_Op scratch[3], *operations;
	size_t count;
	*unchanged = false;
	if (dwarf_frame_register(frame, number, scratch, &operations, &count) != 0)
		return (Recovery){.kind = RECOVER_BY_EXPRESSION};
	*unchanged = !operations;
	return operations ? compact(operations, count, true, operations == scratch) : (Recovery){0};
}

static void read_rule(const Architecture *architecture, Dwarf_Frame *frame, UnwindRule *rule)
{
	bool is_signal_frame, unchanged;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	rule->is_signal_frame = is_signal_frame;

	Dwarf_Op *operations;
	size_t count;
	if (dwarf_frame_cfa(frame, &operations, &count) == 0)
		rule->cfa = compact(operations, count, false, false);
	rule->return_address = register_recovery(frame, column, &unchanged);
	if (unchanged)
		rule->return_address = (Recovery){RECOVER_FROM_REGISTER, .base = column};

	/* A register that the frame does not mention keeps its value, whether or not the ABI promises
	 * so: hand-written code relies on that, and libdw's default for %rbx is wrong. */
	for (int number = 0; number < architecture->register_count; number++) {
		Recovery saved = register_recovery(frame, number, &unchanged);
		bool is_plain_sp = number == architecture->sp && saved.kind == RECOVER_FROM_CFA &&
		                   !saved.is_address && saved.offset == 0;
		saved.target = number;
		if (saved.kind != RECOVER_NOTHING && !is_plain_sp)
			rule->saved[rule->saved_count++] = saved;
	}
}

static const UnwindRule *intern_rule(Cfi *cfi, const UnwindRule *rule)
{
	UnwindRule *known = g_hash_table_lookup(cfi->rules, rule);
	if (!known)
		g_hash_table_add(cfi->rules, known = g_memdup2(rule, rule_size(rule)));
	return known;
}

const UnwindRule *cfi_rule(Cfi *cfi, uint64_t address)
{
	Dwarf_Frame *frame;
	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) != 0 &&
	    dwarf_cfi_addrframe(debug_frame(cfi), address, &frame) != 0)
		return NULL;
	UnwindRule rule = {0};
	if (cfi->architecture)
		read_rule(cfi->architecture, frame, &rule);
	free(frame);
	return cfi->architecture ? intern_rule(cfi, &rule) : NULL;
}

const UnwindRule *cfi_trampoline_rule(Cfi *cfi, const uint8_t code[8])
{
	/* mov x8, #__NR_rt_sigreturn; svc #0. The stack holds a siginfo, then a ucontext. */
	const uint64_t instructions = UINT64_C(0xd4000001d2801168);
	const int32_t registers = 128 + 176 + 8;
	if (cfi->architecture != &aarch64_architecture || load_u64(code) != instructions)
		return NULL;
	UnwindRule rule = {
	    .cfa = {RECOVER_FROM_REGISTER, .base = aarch64_architecture.sp},
	    .return_address = {RECOVER_FROM_CFA, true, .offset = registers + 8 * MAX_REGISTERS},
	    .is_signal_frame = true,
	    .saved_count = MAX_REGISTERS,
	};
	for (int number = 0; number < MAX_REGISTERS; number++)
		rule.saved[number] =
		    (Recovery){RECOVER_FROM_CFA, true, number, .offset = registers + 8 * number};
	return intern_rule(cfi, &rule);
}

const UnwindRule *cfi_stub_rule(Cfi *cfi)
{
	const Architecture *architecture = cfi->architecture;
	if (!architecture)
		return NULL;
	UnwindRule rule = {.cfa = {RECOVER_FROM_REGISTER, .base = architecture->sp},
	                   .return_address = {RECOVER_FROM_REGISTER, .base = architecture->link}};
	if (architecture == &x86_64_architecture) {
		rule.cfa.offset = 8;
		rule.return_address = (Recovery){RECOVER_FROM_CFA, true, .offset = -8};
	}
	return intern_rule(cfi, &rule);
}
