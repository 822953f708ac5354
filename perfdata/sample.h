/* One sample, decoded and placed in its process. */
#pragma once

#include "perfdata/maps.h"

typedef struct {
	uint64_t time; /* nanoseconds; 0 if not recorded */
	uint64_t period;
	uint64_t ip;
	int32_t pid, tid, cpu; /* -1 if not recorded */
	uint32_t event;
	bool in_kernel;
	bool in_guest;    /* or in the hypervisor: its addresses belong to no map here */
	const char *comm; /* interned until the recording is closed, so pointers can be compared */
	const AddressSpace *user_maps, *kernel_maps;

	/* The rest points into the batch's input, at any alignment. */

	/* The recorded call chain as 64-bit addresses, innermost first and without context markers. A
	 * part's first entry is where it was interrupted; the others are return addresses. A deferred
	 * user part has been joined to its sample, which then comes when that part did, as in perf. */
	const uint8_t *kernel_chain, *user_chain;
	uint32_t kernel_depth, user_depth;
	/* Under --call-graph lbr: 24-byte entries, each starting with the address of a call
	 * instruction, innermost first. They are the callers of user_chain's first entry. */
	const uint8_t *lbr_calls;
	uint32_t lbr_depth;

	/* User registers: one word per bit of `register_mask`, in perf's numbering. NULL if absent. */
	const uint8_t *registers;
	uint64_t register_mask;
	bool registers_32_bit;
	/* The valid bytes from the user stack pointer up, and how many were asked for. */
	const uint8_t *stack;
	uint32_t stack_size, stack_limit;
} Sample;
