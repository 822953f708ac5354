/* A sample's real frames, from whatever it recorded: a call chain, LBR calls or a stack dump. */
#pragma once

#include "report/sites.h"

/* Frames of many samples, end to end, each innermost first. */
typedef struct {
	VECTOR(Site *) sites;
	VECTOR(uint64_t) ips;
} FrameList;

typedef struct {
	uint32_t depth; /* at least 1 */
	bool truncated;
	/* For a stack dump: the stack pointer at the innermost and the outermost frame reached. */
	uint64_t stack_bottom, stack_top;
	bool complete;
} UnwindOutcome;

/* The processor that a recording's `arch` names; NULL if its stack dumps cannot be unwound. */
const Architecture *unwind_architecture(const char *arch);

/* Starts to load the registers and the innermost frames, which lie together in the record. Each
 * frame is found through the one before, so without this their cache misses come one at a time. */
static inline void unwind_prefetch(const Sample *sample)
{
	size_t size = sample->registers ? MIN(sample->stack_size + 256, 1536) : 0;
	for (size_t at = 0; at < size; at += 64)
		__builtin_prefetch((const void *)((uintptr_t)sample->registers + at));
}

/* Appends up to `max_depth` frames. `architecture` may be NULL. */
UnwindOutcome unwind_sample(SiteCache *cache, const Architecture *architecture,
                            const Sample *sample, uint32_t max_depth, FrameList *frames);
