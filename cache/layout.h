/* What the parts of cache/ share: the handle, and the names inside the folder. docs/cache.md
 * describes the layout; changing it means a new CACHE_FORMAT. */
#pragma once

#include "cache/cache.h"

#include <stdatomic.h>

#define CACHE_FORMAT "1"
#define BUILDID_FOLDER "buildid"
#define RECORDINGS_FOLDER "recordings"
#define DERIVED_FOLDER "derived"
#define INCOMING_FOLDER "incoming"
#define DAMAGED_FOLDER "damaged"
#define PINNED_FILE "pinned"
#define INFO_FILE "info"
#define PERF_LINKS_FILE "perf-links"
#define SOURCE_PREFIX "source-"

struct Cache {
	char *folder; /* absolute */
	uint64_t max_size;
	atomic_bool swept; /* this process has removed the drafts of dead ones */
};

char *cache_path(const Cache *cache, const char *relative);

/* Makes the folder and its FORMAT if they are missing, as they may be again at any time. */
bool cache_prepare(const Cache *cache, GError **error);

/* Whether this could name an entry. Nothing else is ever evicted, so a cache that was pointed at a
 * folder of the user's own files does them no harm. */
bool is_entry_name(const char *name);
