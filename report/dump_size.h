/* Works out the --call-graph dwarf,SIZE that would have held the stacks that were cut. */
#pragma once

#include "report/unwind.h"

/* What was seen of one thread's stack. */
typedef struct {
	uint64_t lowest_cut; /* the deepest stack pointer among the cut stacks; 0 if none was */
	uint64_t top;
	bool top_is_known; /* some stack reached the outermost frame */
} StackUse;

/* Starts zeroed. */
typedef struct {
	VECTOR(StackUse) threads;
	uint32_t suggestion; /* for the threads whose top is known */
} DumpSize;

/* `thread` is a dense number. */
void dump_size_note(DumpSize *dump, uint32_t thread, const Sample *sample,
                    const UnwindOutcome *outcome);

/* 0 if a larger dump cannot help. */
uint32_t dump_size_suggestion(const DumpSize *dump);
