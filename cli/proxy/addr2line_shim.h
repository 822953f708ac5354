/* Makes a command use dbgaddr2line as its addr2line. Older perf versions run the first on PATH;
 * newer ones must also be told, in their config, not to use libdw. */
#pragma once

#include "base/error.h"

typedef struct {
	const char *folder;     /* is written into, and must last as long as the command */
	const char *perf_cache; /* the build-id cache that perf is to use; NULL for its own */
	/* perf's libdw finds DWARF that perf does not show to an addr2line. It cannot be kept as a
	 * fallback: perf would ask both about a function without inlined calls, and print it twice. */
	bool replaces_libdw;
} ShimOptions;

bool addr2line_shim_install(const ShimOptions *options, char ***environment, GError **error);
