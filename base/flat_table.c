#include "base/flat_table.h"

#include <string.h>

void flat_table_done(FlatTable *table)
{
	g_free(table->slots);
	*table = (FlatTable){0};
}

void flat_table_grow(FlatTable *table)
{
	FlatTable grown = {.capacity = MAX(table->capacity * 2, 64), .count = table->count};
	grown.slots = g_new(FlatSlot, grown.capacity);
	memset(grown.slots, 0xff, grown.capacity * sizeof *grown.slots);
	for (size_t i = 0; i < table->capacity; i++) {
		if (table->slots[i].value != FLAT_NONE)
			*flat_table_probe(&grown, table->slots[i].key) = table->slots[i];
	}
	g_free(table->slots);
	*table = grown;
}
