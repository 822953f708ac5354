/* The size cap and the floor of free disk space, kept by removing the least recently used entries.
 *
 * A running total in the file `usage` says when to look; what to remove is always decided from the
 * files themselves. Pinned entries count towards the cap and are never removed. */
#pragma once

#include "cache/cache.h"

/* Call when the size to come is known: evicts if it would take the disk under its floor. */
void cache_make_room(Cache *cache, uint64_t size);

/* Adds to the total, and evicts if that is now needed, but never the entry in `spared_folder`,
 * which may be NULL. Call it with no entry locked. */
void cache_account(Cache *cache, int64_t growth, const char *spared_folder);

/* Call after removing or unpinning entries, so that the next write measures the cache afresh. */
void cache_reset_usage(Cache *cache);

typedef struct {
	size_t removed_entries;
	uint64_t removed_bytes;
	uint64_t kept_bytes, pinned_bytes;
} Collection;

/* Measures the cache and evicts what is over. Also deletes dead drafts and files set aside. */
bool cache_collect(Cache *cache, Collection *result, GError **error);
