/* Makes address spaces. Each change yields a new space in O(log n), sharing the rest of the old. */
#pragma once

#include "base/vector.h"
#include "perfdata/maps.h"

/* Owns all of its spaces and mappings. A zeroed store is empty. */
typedef struct {
	VECTOR(void *) blocks;
	uint8_t *free_at;
	size_t free_size;
	uint64_t random;
	uint32_t epoch;
	bool sealed;
} MapStore;

void map_store_done(MapStore *store);

/* Call whenever a space gains a second holder, such as a sample or a child process. Until then, a
 * change may reuse the space that it was given, which saves most of the memory of a run of maps. */
static inline void map_store_seal(MapStore *store)
{
	store->sealed = true;
}

/* Trims, splits or drops whatever lay in the mapping's range. Without an object, that is all. */
const AddressSpace *map_store_add(MapStore *store, const AddressSpace *space,
                                  const Mapping *mapping);
