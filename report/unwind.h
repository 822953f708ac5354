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

/* Appends up to `max_depth` frames. `architecture` may be NULL. */
UnwindOutcome unwind_sample(SiteCache *cache, const Architecture *architecture,
                            const Sample *sample, uint32_t max_depth, FrameList *frames);
