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
} Machine;

static void push(Machine *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		machine->failed = true;
	else
		machine->values[machine->depth++] = value;
}

static uint64_t peek(Machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->values[machine->depth - 1 - below_top];
	machine->failed = true;
	return 0;
}

static uint64_t pop(Machine *machine)
{
	uint64_t top = peek(machine, 0);
	machine->depth -= machine->depth > 0;
	return top;
}

static void push_register(Machine *machine, const UnwindState *state, uint64_t number,
                          uint64_t offset)
{
	uint64_t value;
	machine->failed |= !state_register(state, number, &value);
	push(machine, value + offset);
}

static void push_loaded(Machine *machine, const UnwindState *state, uint64_t size)
{
	uint64_t value = 0;
	machine->failed |= !state_load(state, pop(machine), &value);
	push(machine, size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static void combine(Machine *machine, uint8_t operation)
{
	uint64_t right = pop(machine), left = pop(machine);
	int64_t signed_right = right, signed_left = left;
	switch (operation) {
	case DW_OP_plus:
		push(machine, left + right);
		break;
	case DW_OP_minus:
		push(machine, left - right);
		break;
	case DW_OP_mul:
		push(machine, left * right);
		break;
	case DW_OP_and:
		push(machine, left & right);
		break;
	case DW_OP_or:
		push(machine, left | right);
		break;
	case DW_OP_xor:
		push(machine, left ^ right);
		break;
	case DW_OP_shl:
		push(machine, right < 64 ? left << right : 0);
		break;
	case DW_OP_shr:
		push(machine, right < 64 ? left >> right : 0);
		break;
	case DW_OP_shra:
		push(machine, signed_left >> (right < 64 ? right : 63));
		break;
	case DW_OP_eq:
		push(machine, left == right);
		break;
	case DW_OP_ne:
		push(machine, left != right);
		break;
	case DW_OP_lt:
		push(machine, signed_left < signed_right);
		break;
	case DW_OP_le:
		push(machine, signed_left <= signed_right);
		break;
	case DW_OP_gt:
		push(machine, signed_left > signed_right);
		break;
	case DW_OP_ge:
		push(machine, signed_left >= signed_right);
		break;
	case DW_OP_swap:
		push(machine, right);
		push(machine, left);
		break;
	default:
		machine->failed = true;
	}
}

static void execute(Machine *machine, const UnwindState *state, const Dwarf_Op *operation,
                    const uint64_t *cfa)
{
	uint8_t atom = operation->atom;
	switch (atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, operation->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, state, atom - DW_OP_breg0, operation->number);
		break;
	case DW_OP_bregx:
		push_register(machine, state, operation->number, operation->number2);
		break;
	case DW_OP_call_frame_cfa:
		machine->failed |= !cfa;
		push(machine, cfa ? *cfa : 0);
		break;
	case DW_OP_deref:
		push_loaded(machine, state, 8);
		break;
	case DW_OP_deref_size:
		push_loaded(machine, state, operation->number);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + operation->number);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_dup:
		push(machine, peek(machine, 0));
		break;
	case DW_OP_over:
		push(machine, peek(machine, 1));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, operation->number));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_nop:
		break;
	default:
		combine(machine, atom);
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
	Machine machine = {.failed = count > MAX_OPERATIONS};
	for (size_t next = 0, executed = 0; next < count && !machine.failed; executed++) {
		const Dwarf_Op *operation = &operations[next++];
		if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
			execute(&machine, state, operation, cfa);
		else if (operation->atom == DW_OP_skip || pop(&machine) != 0)
			next = branch_target(operations, count, operation);
		machine.failed |= executed == MAX_OPERATIONS;
	}
	*result = pop(&machine);
	return !machine.failed;
}
