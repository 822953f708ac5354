/* One step of unwinding: a row of call-frame information in compact form, and how to apply it.
 *
 * Registers have DWARF's numbers. A rule needs no libdw handle to be applied, and may be applied
 * from any thread. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_REGISTERS = 32
};

/* What unwinding needs to know about a processor. */
typedef struct {
	uint16_t machine;
	uint8_t register_count;
	uint8_t sp, fp;
	uint8_t link;          /* the return address column: a real register only on aarch64 */
	uint64_t address_mask; /* clears a pointer's authentication code */
} Architecture;

extern const Architecture x86_64_architecture, aarch64_architecture;

typedef enum {
	RECOVER_NOTHING,       /* for the return address: this is the outermost frame */
	RECOVER_FROM_REGISTER, /* register `base` plus `offset` */
	RECOVER_FROM_CFA,      /* the CFA plus `offset` */
	RECOVER_BY_EXPRESSION, /* `operations`, starting from the CFA if there is one yet */
} RecoveryKind;

/* How to compute a value. It has no padding, so that rules can be compared as bytes. */
typedef struct {
	uint8_t kind;
	bool is_address; /* the value is in memory there */
	uint8_t target;  /* the register that it restores */
	uint8_t base;
	union {
		int32_t offset;
		uint32_t operation_count;
	};
	const Dwarf_Op *operations; /* libdw's, which last as long as its CFI handle */
} Recovery;

typedef struct {
	Recovery cfa, return_address;
	uint32_t is_signal_frame; /* its caller was interrupted rather than calling */
	uint32_t saved_count;
	Recovery saved[MAX_REGISTERS]; /* a stored rule ends after the last one used */
} UnwindRule;

/* A thread's registers, and the copy of its stack. */
typedef struct {
	const Architecture *architecture;
	uint64_t pc;
	uint64_t registers[MAX_REGISTERS];
	uint32_t known;   /* a bit per register */
	bool sp_is_guess; /* only a lower bound, as after an aarch64 frame record */
	const uint8_t *stack;
	uint64_t stack_start, stack_size;
} UnwindState;

typedef enum {
	UNWIND_MOVED,
	UNWIND_COMPLETE,  /* that was the outermost frame */
	UNWIND_TRUNCATED, /* the caller lies beyond the copy of the stack */
	UNWIND_LOST,
} UnwindResult;

/* Moves the state to the calling frame. A NULL rule follows the frame pointer. */
UnwindResult unwind_step(UnwindState *state, const UnwindRule *rule);
