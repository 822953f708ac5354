/* The file of `--misses`: one `BUILD-ID KIND [SOURCE-PATH]` line for each thing that was asked for
 * and not there, as `dbgprefetch --ids` reads them. Lines are written as they come. */
#pragma once

#include "cache/store.h"
#include "proxy/jit.h"

typedef struct MissLog MissLog;

MissLog *miss_log_open(const char *path, GError **error);

/* Any thread may add. Repeats are left out, as is a path that a line cannot hold. */
void miss_log_add(MissLog *log, const CacheKey *key);

/* Takes out the ids that have turned out to be JIT code since. False if the file is incomplete. */
bool miss_log_finish(MissLog *log, JitIds *jit, GError **error);

void miss_log_free(MissLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MissLog, miss_log_free)
