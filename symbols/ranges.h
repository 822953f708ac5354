/* Address ranges that may nest and overlap, and their reduction to disjoint, searchable form. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

#define NO_RECORD UINT32_MAX

typedef struct {
	uint64_t start, end;
	uint32_t record;
} Range;

typedef VECTOR(Range) Ranges;

/* From `offset` into its span until the next step, addresses belong to `record`. */
typedef struct {
	uint32_t offset;
	uint32_t record;
} Step;

/* One outermost range, such as a function, with the steps that divide it. */
typedef struct {
	uint64_t start;
	uint32_t size;
	uint32_t unit;
	uint32_t first_step, step_count;
} Span;

typedef struct {
	VECTOR(Span) spans;
	VECTOR(Step) steps;
} FlatRanges;

/* Appends to `flat`. Where ranges overlap, the later one wins. Takes O(n log n) on any input. */
void ranges_flatten(const Ranges *ranges, FlatRanges *flat);

/* Orders spans by address and drops those that another covers. Among equals, such as the copies of
 * one C++ template in many units, the lowest unit stays. */
void flat_ranges_sort(FlatRanges *flat);

void flat_ranges_done(FlatRanges *flat);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlatRanges, flat_ranges_done)
