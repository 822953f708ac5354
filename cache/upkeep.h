/* What a user asks of the cache by hand: checking, pinning and forgetting.
 *
 * A `name` is a build-id or a recording's fingerprint, in lower-case hex. */
#pragma once

#include "cache/entry.h"

typedef struct {
	size_t files;
	uint64_t bytes;
	GPtrArray *problems; /* strings, one for each bad file; the caller frees the array */
} Verification;

/* Reads every file, on all cores. A bad one is moved to damaged/, where the next gc deletes it. */
Verification cache_verify(Cache *cache);

typedef struct {
	bool pinned;
	const char *holder; /* as for entry_pin */
	bool adds_no_pin;   /* the holder only joins the pins that there are */
	size_t done, left_for_others;
} Pinning;

/* Adds to the counts, unless the cache has no such entry. Pinning also pins the dwz file that the
 * entry needs. */
bool cache_set_pinned(Cache *cache, const char *name, Pinning *pinning, GError **error);

typedef struct {
	size_t removed, left_pinned;
} Forgotten;

/* Removes the entry, what was derived from it and what was added to perf's cache, and adds to
 * `counts`. Misses are index.h's. */
bool cache_forget(Cache *cache, const char *name, bool even_pinned, Forgotten *counts,
                  GError **error);

/* What people know an entry by; NULL if nothing says. */
char *entry_familiar_name(const Entry *entry);

/* Gives a cached file a name to be listed by, unless it has one that says more than its id. Does
 * nothing for other paths, or for NULL. */
void cache_name_file(Cache *cache, const char *path, const char *name);
