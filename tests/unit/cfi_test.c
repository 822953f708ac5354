#include "symbols/cfi.h"
#include "tests/unit/frame_file.h"

#include <dwarf.h>

#include "tests/unit/support.h"

enum {
	STACK = 0x7000,
	RBX = 3,
	RBP = 6,
	RSP = 7,
	FP = 29,
	LR = 30,
	SP = 31
};

/* Word N of the stack holds 0xa0 + N. */
static const uint64_t stack[] = {0xa0, 0xa1, 0xa2, 0xa3, 0xa4, 0xa5, 0xa6, 0xa7};

static UnwindState state_of(const Architecture *architecture)
{
	UnwindState state = {.architecture = architecture,
	                     .pc = FUNCTION_START,
	                     .known = UINT32_MAX,
	                     .stack = (const uint8_t *)stack,
	                     .stack_start = STACK,
	                     .stack_size = sizeof stack};
	state.registers[architecture->sp] = STACK;
	return state;
}

static UnwindResult step_through(UnwindState *state, const uint8_t *instructions, size_t size)
{
	g_autoptr(ElfFile) file =
	    frame_file_new(state->architecture == &aarch64_architecture, false, instructions, size);
	Cfi *cfi = cfi_new(file, NULL, NULL);
	const UnwindRule *rule = cfi_rule(cfi, state->pc);
	assert_non_null(rule);
	assert_null(cfi_rule(cfi, FUNCTION_START + FUNCTION_SIZE));
	UnwindResult result = unwind_step(state, rule);
	cfi_free(cfi);
	return result;
}

#define STEP(state, ...)                                                                           \
	step_through(state, (uint8_t[]){__VA_ARGS__}, sizeof(uint8_t[]){__VA_ARGS__})

static void restores_saved_registers_and_keeps_the_rest(void **unused G_GNUC_UNUSED)
{
	UnwindState state = state_of(&x86_64_architecture);
	state.registers[RBX] = 77;
	assert_int_equal(STEP(&state, DW_CFA_def_cfa_offset, 24, DW_CFA_offset | RBP, 2), UNWIND_MOVED);
	assert_int_equal(state.pc, 0xa2);
	assert_int_equal(state.registers[RSP], STACK + 24);
	assert_int_equal(state.registers[RBP], 0xa1);
	assert_int_equal(state.registers[RBX], 77);
	assert_true(state.known >> RBX & 1);
}

static void keeps_a_register_that_an_epilogue_has_popped(void **unused G_GNUC_UNUSED)
{
	UnwindState state = state_of(&x86_64_architecture);
	state.registers[RBP] = 55;
	assert_int_equal(STEP(&state, DW_CFA_offset | RBP, 2), UNWIND_MOVED);
	assert_int_equal(state.registers[RBP], 55);
}

static void evaluates_the_plt_expression(void **unused G_GNUC_UNUSED)
{
	for (int pushed = 0; pushed <= 1; pushed++) {
		UnwindState state = state_of(&x86_64_architecture);
		state.pc += pushed ? 11 : 10;
		assert_int_equal(STEP(&state, DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16,
		                      0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
		                      DW_OP_shl, DW_OP_plus),
		                 UNWIND_MOVED);
		assert_int_equal(state.pc, 0xa0 + pushed);
	}
}

static void tells_the_ends_of_a_stack_apart(void **unused G_GNUC_UNUSED)
{
	UnwindState state = state_of(&x86_64_architecture);
	assert_int_equal(STEP(&state, DW_CFA_undefined, 16), UNWIND_COMPLETE);
	assert_int_equal(STEP(&state, DW_CFA_def_cfa_offset, 72), UNWIND_TRUNCATED);
	assert_int_equal(STEP(&state, DW_CFA_def_cfa, RBX, 8), UNWIND_LOST);
	assert_int_equal(STEP(&state, DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff),
	                 UNWIND_LOST);
}

static void takes_an_aarch64_leafs_caller_from_a_signed_link_register(void **unused G_GNUC_UNUSED)
{
	UnwindState state = state_of(&aarch64_architecture);
	state.registers[LR] = 0x002a000000401234;
	assert_int_equal(STEP(&state, DW_CFA_def_cfa_offset, 0, DW_CFA_same_value, LR,
	                      DW_CFA_AARCH64_negate_ra_state),
	                 UNWIND_MOVED);
	assert_int_equal(state.pc, 0x401234);
}

static void finds_an_aarch64_frame_after_code_without_cfi(void **unused G_GNUC_UNUSED)
{
	/* A frame record, two words of that frame's locals, then the caller's record and locals. */
	const uint64_t frames[] = {STACK + 32, FUNCTION_START, 1, 2, 0, 0xca11, 3, 4};
	UnwindState state = state_of(&aarch64_architecture);
	state.stack = (const uint8_t *)frames;
	state.registers[FP] = STACK;
	assert_int_equal(unwind_step(&state, NULL), UNWIND_MOVED);
	assert_int_equal(
	    STEP(&state, DW_CFA_def_cfa_offset, 32, DW_CFA_offset | FP, 4, DW_CFA_offset | LR, 3),
	    UNWIND_MOVED);
	assert_int_equal(state.pc, 0xca11);
	assert_int_equal(state.registers[SP], STACK + 64);
}

static void leaves_the_aarch64_signal_trampoline(void **unused G_GNUC_UNUSED)
{
	g_autoptr(ElfFile) file = frame_file_new(true, false, NULL, 0);
	Cfi *cfi = cfi_new(file, NULL, NULL);
	assert_null(cfi_trampoline_rule(cfi, (const uint8_t *)stack));
	/* siginfo is 128 bytes; uc_mcontext is at 176, and starts with the fault address. */
	uint64_t frame[80] = {[39 + LR] = 0x111, [39 + SP] = STACK + 4096, [39 + 32] = 0x222};
	UnwindState state = state_of(&aarch64_architecture);
	state.stack = (const uint8_t *)frame;
	state.stack_size = sizeof frame;
	const uint8_t code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
	assert_int_equal(unwind_step(&state, cfi_trampoline_rule(cfi, code)), UNWIND_MOVED);
	assert_int_equal(state.pc, 0x222);
	assert_int_equal(state.registers[LR], 0x111);
	assert_int_equal(state.registers[SP], STACK + 4096);
	cfi_free(cfi);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    cmocka_unit_test(restores_saved_registers_and_keeps_the_rest),
	    cmocka_unit_test(keeps_a_register_that_an_epilogue_has_popped),
	    cmocka_unit_test(evaluates_the_plt_expression),
	    cmocka_unit_test(tells_the_ends_of_a_stack_apart),
	    cmocka_unit_test(takes_an_aarch64_leafs_caller_from_a_signed_link_register),
	    cmocka_unit_test(finds_an_aarch64_frame_after_code_without_cfi),
	    cmocka_unit_test(leaves_the_aarch64_signal_trampoline),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
