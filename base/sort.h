/* A stable sort by 64-bit key in linear time, for arrays too long or too many for qsort. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
	uint64_t key;
	uint32_t value; /* usually an index into the caller's array */
} SortItem;

void sort_items(SortItem *items, size_t count);
