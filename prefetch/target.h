/* One thing to fetch, what it still lacks, and what became of it. */
#pragma once

#include "cache/store.h"
#include "symbols/locator.h"

typedef enum {
	PART_DEBUGINFO = 1,
	PART_EXECUTABLE = 2,
	PART_ALTERNATE = 4, /* the dwz file that the debuginfo names */
	PART_SOURCE = 8,
} PartSet;

/* In the order in which a summary gives them. */
typedef enum {
	TARGET_FETCHED,
	TARGET_HERE,
	TARGET_ABSENT,
	TARGET_FAILED,
	TARGET_OUTCOMES,
} TargetOutcome;

typedef struct {
	ObjectQuery query; /* for a source, `path` is the source's */
	/* Zero for an object, which needs whatever the machine lacks and is then indexed. Otherwise the
	 * one part that is to be in the cache. */
	PartSet only;
	bool is_named; /* by the user, rather than by a recording */
	uint64_t samples;
	double share; /* the largest that it has of any recording's samples */

	ObjectFiles files;
	PartSet asked, pending, fetched, absent, failed;
	uint64_t bytes;        /* fetched */
	char *reason;          /* for the first failure */
	char *note;            /* anything else that the user should know */
	bool is_in_perf_cache; /* this run put it there */
} Target;

void target_done(Target *target);

/* Looks over the machine again, and returns the parts to ask for now. */
PartSet target_examine(Target *target, const Locator *locator);

/* The key for a part, under each spelling of its id in turn; false when there are no more. */
bool target_key(const Target *target, PartSet part, unsigned attempt, CacheKey *key);

/* Builds an object's indexes, and offers it to perf's cache unless `perf_root` is NULL. Slow. */
void target_make_ready(Target *target, const Locator *locator, const char *perf_root);

TargetOutcome target_outcome(const Target *target);

/* For a finished target: whether the size cap has since taken any of its files. */
bool target_was_evicted(const Target *target, const Cache *cache);
