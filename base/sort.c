#include "base/sort.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
	DIGIT_BITS = 9,
	DIGITS = 1 << DIGIT_BITS
};

static void distribute(const SortItem *from, SortItem *to, size_t count, unsigned shift)
{
	size_t next[DIGITS] = {0};
	for (size_t i = 0; i < count; i++)
		next[from[i].key >> shift & (DIGITS - 1)]++;
	for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
		total += next[digit];
		next[digit] = total - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
}

void sort_items(SortItem *items, size_t count)
{
	uint64_t varying_bits = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying_bits |= items[i].key ^ items[0].key;
		sorted &= items[i - 1].key <= items[i].key;
	}
	if (sorted)
		return;

	g_autofree SortItem *spare = g_new(SortItem, count);
	SortItem *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (varying_bits >> shift & (DIGITS - 1)) {
			distribute(from, to, count, shift);
			from = to;
			to = from == items ? spare : items;
		}
	}
	if (from != items)
		memcpy(items, from, count * sizeof *items);
}
