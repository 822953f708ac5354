/* Readies a recording's symbols for the perf that is about to read it. */
#pragma once

#include "cli/proxy/service.h"

#include <signal.h>

/* Fetches the debug files that its programs and libraries lack, as perf's own libdw would have, and
 * makes `view` as prefetch/perf_view.h describes. Fetching ends once one of the blocked signals in
 * `ending` is pending. False, with a note if it is worth one, when there is no view. */
bool perf_symbols_prepare(const char *recording, const char *view, const ServerOptions *options,
                          const sigset_t *ending);
