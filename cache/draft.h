/* A file on its way into the cache. It ends renamed into place or deleted; if its process dies
 * first, the next one to write deletes it. store.h publishes drafts. */
#pragma once

#include "cache/cache.h"

typedef struct Draft Draft;

/* `label` is what `dbgcache status` shows meanwhile, such as "ID debuginfo". */
Draft *draft_new(Cache *cache, const char *label, GError **error);
void draft_free(Draft *draft);

/* One more draft_free is then needed to free it. Both must be on one thread. */
Draft *draft_ref(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* Open for reading and writing, and owned by the draft. It may be truncated and written again. */
int draft_fd(const Draft *draft);
Cache *draft_cache(const Draft *draft);

/* Closes a finished draft, so that any number can wait, and opens it again. While it rests, it
 * lasts as long as `keeper`, a draft that stays open. Resting or waking twice does no more than
 * once. */
bool draft_rest(Draft *draft, Draft *keeper, GError **error);
bool draft_wake(Draft *draft, GError **error);

/* For cache/ alone, with the entry locked: puts the draft at `path`, as a second name if it has
 * been moved before. `growth` receives the change in the cache's size. */
bool draft_move(Draft *draft, const char *path, int64_t *growth, GError **error);

typedef struct {
	char *label;
	uint64_t size;
} LiveDraft;

/* Deletes the drafts of dead processes, and returns the others as LiveDraft pointers. */
GPtrArray *drafts_sweep(Cache *cache);

/* Copies a whole file to an empty one, sharing blocks where the file system can. Sets errno. */
bool copy_contents(int from, int to);
