/* Whether something on this machine is what a recording saw, where no build-id can say so. */
#pragma once

#include "symbols/locator.h"

bool recorded_on_this_host(const ObjectQuery *query);
bool recorded_on_this_kernel(const ObjectQuery *query);
/* Judged by the clock alone, so it means little unless the host is this one. */
bool recorded_since_boot(const ObjectQuery *query);

/* The file, if `path` is not NULL, is the same inode and has not been written to since. */
bool file_is_as_recorded(const ObjectQuery *query, const char *path);

/* Another inode than the one that ran was at the query's path when perf read the id there. */
bool file_took_recorded_path(const ObjectQuery *query);

/* The JIT map at the query's path was written on this host in the recording's boot. Process ids
 * start again at each boot, so another boot's map is another program's. */
bool jit_map_is_as_recorded(const ObjectQuery *query);
