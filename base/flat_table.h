/* An open-addressed map from 64-bit keys to 32-bit values, for loops that run per frame or sample.
 * Values are usually indexes into the caller's own array. A zeroed table is empty. Not locked. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#define FLAT_NONE UINT32_MAX

typedef struct __attribute__((packed, aligned(4))) {
	uint64_t key;
	uint32_t value; /* FLAT_NONE in a free slot */
} FlatSlot;

typedef struct {
	FlatSlot *slots;
	size_t capacity; /* a power of two */
	size_t count;
} FlatTable;

/* Frees the slots and leaves the table empty. */
void flat_table_done(FlatTable *table);
void flat_table_grow(FlatTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FlatTable, flat_table_done)

static inline uint64_t flat_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t flat_hash(uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
	return key ^ key >> 32;
}

static inline FlatSlot *flat_table_probe(const FlatTable *table, uint64_t key)
{
	for (size_t i = flat_hash(key);; i++) {
		FlatSlot *slot = &table->slots[i & (table->capacity - 1)];
		if (slot->key == key || slot->value == FLAT_NONE)
			return slot;
	}
}

static inline uint32_t flat_table_get(const FlatTable *table, uint64_t key)
{
	return table->count ? flat_table_probe(table, key)->value : FLAT_NONE;
}

/* Returns the key's value, storing `fresh` first if it had none. */
static inline uint32_t flat_table_intern(FlatTable *table, uint64_t key, uint32_t fresh)
{
	if (G_UNLIKELY(table->count * 8 >= table->capacity * 5))
		flat_table_grow(table);
	FlatSlot *slot = flat_table_probe(table, key);
	if (slot->value == FLAT_NONE) {
		*slot = (FlatSlot){key, fresh};
		table->count++;
	}
	return slot->value;
}
