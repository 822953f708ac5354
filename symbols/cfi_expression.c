#include "symbols/cfi_expression.h"

#include <dwarf.h>

/* Real expressions have a dozen operations, and none loops. */
enum {
	MAX_DEPTH = 32,
	MAX_OPERATIONS = 256
};

typedef struct {
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool failed; /* once set, the values mean nothing */
} Evaluation;

static void push(Evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth == MAX_DEPTH)
		evaluation->failed = true;
	else
		evaluation->values[evaluation->depth++] = value;
}

static uint64_t peek(Evaluation *evaluation, uint64_t below_top)
{
	if (below_top < evaluation->depth)
		return evaluation->values[evaluation->depth - 1 - below_top];
	evaluation->failed = true;
	return 0;
}

static uint64_t pop(Evaluation *evaluation)
{
	uint64_t top = peek(evaluation, 0);
	evaluation->depth -= evaluation->depth > 0;
	return top;
}

static void push_register(Evaluation *evaluation, const UnwindState *state, uint64_t number,
                          uint64_t offset)
{
	uint64_t value;
	evaluation->failed |= !state_register(state, number, &value);
	push(evaluation, value + offset);
}

static void push_loaded(Evaluation *evaluation, const UnwindState *state, uint64_t size)
{
	uint64_t value = 0;
	evaluation->failed |= !state_load(state, pop(evaluation), &value);
	push(evaluation, size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static void combine(Evaluation *evaluation, uint8_t operation)
{
	uint64_t right = pop(evaluation), left = pop(evaluation);
	int64_t signed_right = right, signed_left = left;
	switch (operation) {
	case DW_OP_plus:
		push(evaluation, left + right);
		break;
	case DW_OP_minus:
		push(evaluation, left - right);
		break;
	case DW_OP_mul:
		push(evaluation, left * right);
		break;
	case DW_OP_and:
		push(evaluation, left & right);
		break;
	case DW_OP_or:
		push(evaluation, left | right);
		break;
	case DW_OP_xor:
		push(evaluation, left ^ right);
		break;
	case DW_OP_shl:
		push(evaluation, right < 64 ? left << right : 0);
		break;
	case DW_OP_shr:
		push(evaluation, right < 64 ? left >> right : 0);
		break;
	case DW_OP_shra:
		push(evaluation, signed_left >> (right < 64 ? right : 63));
		break;
	case DW_OP_eq:
		push(evaluation, left == right);
		break;
	case DW_OP_ne:
		push(evaluation, left != right);
		break;
	case DW_OP_lt:
		push(evaluation, signed_left < signed_right);
		break;
	case DW_OP_le:
		push(evaluation, signed_left <= signed_right);
		break;
	case DW_OP_gt:
		push(evaluation, signed_left > signed_right);
		break;
	case DW_OP_ge:
		push(evaluation, signed_left >= signed_right);
		break;
	case DW_OP_swap:
		push(evaluation, right);
		push(evaluation, left);
		break;
	default:
		evaluation->failed = true;
	}
}

static void execute(Evaluation *evaluation, const UnwindState *state, const Dwarf_Op *operation,
                    const uint64_t *cfa)
{
	uint8_t atom = operation->atom;
	switch (atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(evaluation, atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(evaluation, operation->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(evaluation, state, atom - DW_OP_breg0, operation->number);
		break;
	case DW_OP_bregx:
		push_register(evaluation, state, operation->number, operation->number2);
		break;
	case DW_OP_call_frame_cfa:
		evaluation->failed |= !cfa;
		push(evaluation, cfa ? *cfa : 0);
		break;
	case DW_OP_deref:
		push_loaded(evaluation, state, 8);
		break;
	case DW_OP_deref_size:
		push_loaded(evaluation, state, operation->number);
		break;
	case DW_OP_plus_uconst:
		push(evaluation, pop(evaluation) + operation->number);
		break;
	case DW_OP_neg:
		push(evaluation, -pop(evaluation));
		break;
	case DW_OP_not:
		push(evaluation, ~pop(evaluation));
		break;
	case DW_OP_dup:
		push(evaluation, peek(evaluation, 0));
		break;
	case DW_OP_over:
		push(evaluation, peek(evaluation, 1));
		break;
	case DW_OP_pick:
		push(evaluation, peek(evaluation, operation->number));
		break;
	case DW_OP_drop:
		pop(evaluation);
		break;
	case DW_OP_nop:
		break;
	default:
		combine(evaluation, atom);
	}
}

/* The position of the operation that a branch leads to; `count` if that is past the last. */
static size_t branch_target(const Dwarf_Op *operations, size_t count, const Dwarf_Op *branch)
{
	uint64_t offset = branch->offset + 3 + (int16_t)branch->number;
	size_t position = 0;
	while (position < count && operations[position].offset != offset)
		position++;
	return position;
}

bool cfi_expression_evaluate(const UnwindState *state, const Dwarf_Op *operations, size_t count,
                             const uint64_t *cfa, uint64_t *result)
{
	Evaluation evaluation = {.failed = count > MAX_OPERATIONS};
	for (size_t next = 0, executed = 0; next < count && !evaluation.failed; executed++) {
		const Dwarf_Op *operation = &operations[next++];
		if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
			execute(&evaluation, state, operation, cfa);
		else if (operation->atom == DW_OP_skip || pop(&evaluation) != 0)
			next = branch_target(operations, count, operation);
		evaluation.failed |= executed == MAX_OPERATIONS;
	}
	*result = pop(&evaluation);
	return !evaluation.failed;
}
