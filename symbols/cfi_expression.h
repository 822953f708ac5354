/* Reading a frame's registers and stack, and evaluating the DWARF expressions that CFI uses for PLT
 * stubs, signal frames and realigned stacks. All fail rather than read what the sample lacks. */
#pragma once

#include "base/cursor.h"
#include "symbols/unwind_rule.h"

static inline bool state_register(const UnwindState *state, uint64_t number, uint64_t *value)
{
	if (number < state->architecture->register_count) {
		*value = state->registers[number];
		return state->known >> number & 1;
	}
	*value = state->pc;
	return number == state->architecture->register_count;
}

static inline bool state_load(const UnwindState *state, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - state->stack_start;
	if (offset >= state->stack_size || state->stack_size - offset < 8)
		return false;
	*value = load_u64(state->stack + offset);
	return true;
}

/* `cfa` is NULL while computing the CFA itself. */
bool cfi_expression_evaluate(const UnwindState *state, const Dwarf_Op *operations, size_t count,
                             const uint64_t *cfa, uint64_t *result);
