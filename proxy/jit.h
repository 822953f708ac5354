/* Knows the build-ids of the files that `perf inject -j` makes, which no server has.
 *
 * perf writes all its jitted-PID-N.so files first. Then it looks each id up, and links it into its
 * build-id cache straight afterwards. So the link of an id that was missed a moment ago shows where
 * the files are, and their ids can be read. Nothing is guessed. Any thread may call anything. */
#pragma once

#include "base/build_id.h"

typedef struct JitIds JitIds;

/* `perf_cache` is the root of the client's build-id cache. */
JitIds *jit_ids_new(const char *perf_cache);
void jit_ids_free(JitIds *ids);

/* From what is known already. */
bool jit_ids_contain(JitIds *ids, const BuildId *id);

typedef enum {
	JIT_NO,
	JIT_YES,
	JIT_ASK_AGAIN, /* a folder is being read, a few milliseconds' worth at each call */
} JitAnswer;

/* For an id that nothing else is known of. Looks for new files first. */
JitAnswer jit_ids_examine(JitIds *ids, const BuildId *id);
