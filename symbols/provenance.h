/* Whether something on this machine is what a recording saw, where no build-id can say so. */
#pragma once

#include "symbols/locator.h"

bool recorded_on_this_host(const ObjectQuery *query);
bool recorded_on_this_kernel(const ObjectQuery *query);
/* Judged by the clock alone, so it means little unless the host is this one. */
bool recorded_since_boot(const ObjectQuery *query);

/* The file, if `path` is not NULL, is the same inode and has not been written to since. */
bool file_is_as_recorded(const ObjectQuery *query, const char *path);

/* Another file than the one that ran, or the same one overwritten, was at the query's path when
 * perf read the id there. */
bool file_took_recorded_path(const ObjectQuery *query);

/* The query's process is still running here, rather than a later one with its pid. */
bool process_is_as_recorded(const ObjectQuery *query);

/* The JIT map at the query's path was written on this host, and on the same side of its last boot
 * as the recording. Process ids start again at each boot, so another boot's map is another
 * program's. */
bool jit_map_is_as_recorded(const ObjectQuery *query);

/* The kernel has another build of the query's module loaded now. */
bool module_was_replaced(const ObjectQuery *query);
