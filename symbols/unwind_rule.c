#include "symbols/unwind_rule.h"

#include "symbols/cfi_expression.h"

#include <glib.h>

const Architecture x86_64_architecture = {.machine = EM_X86_64,
                                          .register_count = 16,
                                          .sp = 7,
                                          .fp = 6,
                                          .link = 16,
                                          .address_mask = UINT64_MAX};
const Architecture aarch64_architecture = {.machine = EM_AARCH64,
                                           .register_count = 32,
                                           .sp = 31,
                                           .fp = 29,
                                           .link = 30,
                                           .address_mask = (UINT64_C(1) << 48) - 1};

/* Computes the value, or where it is stored. `cfa` is NULL while computing the CFA itself. */
static inline bool locate(const UnwindState *state, const Recovery *recovery, const uint64_t *cfa,
                          uint64_t *value)
{
	if (recovery->kind == RECOVER_FROM_CFA && cfa) {
		*value = *cfa + recovery->offset;
		return true;
	}
	if (recovery->kind == RECOVER_FROM_REGISTER && state_register(state, recovery->base, value)) {
		*value += recovery->offset;
		return true;
	}
	return recovery->kind == RECOVER_BY_EXPRESSION &&
	       cfi_expression_evaluate(state, recovery->operations, recovery->operation_count, cfa,
	                               value);
}

/* Where the stack pointer is only a guess, the frame pointer leads to where the frame saved it. */
static bool find_cfa(const UnwindState *state, const UnwindRule *rule, uint64_t *cfa)
{
	const Architecture *architecture = state->architecture;
	if (G_LIKELY(!state->sp_is_guess) || rule->cfa.kind != RECOVER_FROM_REGISTER ||
	    rule->cfa.base != architecture->sp)
		return locate(state, &rule->cfa, NULL, cfa);
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		const Recovery *saved = &rule->saved[i];
		if (saved->target == architecture->fp && saved->kind == RECOVER_FROM_CFA &&
		    state_register(state, architecture->fp, cfa)) {
			*cfa -= saved->offset;
			return true;
		}
	}
	return false;
}

static void restore_registers(UnwindState *state, const UnwindRule *rule, uint64_t cfa)
{
	/* Every rule reads the registers as they were, so nothing is written until all are known. */
	uint64_t values[MAX_REGISTERS];
	uint32_t known = state->known;
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		const Recovery *saved = &rule->saved[i];
		bool found = locate(state, saved, &cfa, &values[i]);
		if (found && saved->is_address && values[i] < state->stack_start)
			/* An epilogue has popped it, and compilers do not describe that. */
			found = state_register(state, saved->target, &values[i]);
		else if (found && saved->is_address)
			found = state_load(state, values[i], &values[i]);
		if (!found)
			values[i] = 0;
		known = (known & ~(1u << saved->target)) | (uint32_t)found << saved->target;
	}
	state->registers[state->architecture->sp] = cfa;
	for (uint32_t i = 0; i < rule->saved_count; i++)
		state->registers[rule->saved[i].target] = values[i];
	state->known = known;
}

static UnwindResult failed_load(const UnwindState *state, uint64_t address)
{
	/* Hardly a frame is this large, so what points farther is garbage. */
	return address - state->stack_start < (4 << 20) ? UNWIND_TRUNCATED : UNWIND_LOST;
}

static UnwindResult follow_rule(UnwindState *state, const UnwindRule *rule)
{
	uint64_t cfa, caller, sp = state->registers[state->architecture->sp];
	if (rule->return_address.kind == RECOVER_NOTHING)
		return UNWIND_COMPLETE;
	if (!find_cfa(state, rule, &cfa) || !locate(state, &rule->return_address, &cfa, &caller))
		return sp - state->stack_start >= state->stack_size ? UNWIND_TRUNCATED : UNWIND_LOST;
	if (rule->return_address.is_address && !state_load(state, caller, &caller))
		return failed_load(state, caller);
	caller &= state->architecture->address_mask;
	/* Stacks grow down, except that a signal handler may have one of its own. */
	if (!rule->is_signal_frame && (cfa < sp || (cfa == sp && caller == state->pc)))
		return UNWIND_LOST;
	restore_registers(state, rule, cfa);
	state->pc = caller;
	state->sp_is_guess = false;
	return caller ? UNWIND_MOVED : UNWIND_COMPLETE;
}

/* Both processors keep the caller's frame pointer, then the return address, where it points. */
static UnwindResult follow_frame_pointer(UnwindState *state)
{
	const Architecture *architecture = state->architecture;
	uint64_t record, outer, caller;
	if (!state_register(state, architecture->fp, &record) || record % 8 != 0 ||
	    record < state->registers[architecture->sp])
		return UNWIND_LOST;
	if (!state_load(state, record, &outer) || !state_load(state, record + 8, &caller))
		return failed_load(state, record);
	state->registers[architecture->fp] = outer;
	state->registers[architecture->sp] = record + 16;
	state->known = 1u << architecture->fp | 1u << architecture->sp;
	state->sp_is_guess = architecture->machine == EM_AARCH64;
	state->pc = caller & architecture->address_mask;
	return caller ? UNWIND_MOVED : UNWIND_COMPLETE;
}

UnwindResult unwind_step(UnwindState *state, const UnwindRule *rule)
{
	return rule ? follow_rule(state, rule) : follow_frame_pointer(state);
}
