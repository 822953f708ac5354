/* A build-id cache for one run of perf: the user's own, overlaid with the debug files that the
 * locator finds for a recording. It is all links, and changes nothing in the user's. */
#pragma once

#include "prefetch/needs.h"

/* Makes the folder `root`, which is only to be read: what perf added there would be lost. */
bool perf_view_make(const char *root, const Needs *needs, const Locator *locator, GError **error);
