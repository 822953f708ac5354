/* Fetches targets in parallel, the most sampled first, and indexes each as soon as it has arrived.
 *
 * Add what is wanted, then call prefetch_step until it returns false; more may be added after that.
 * One thread makes these calls. What is added must outlive the prefetch. */
#pragma once

#include "fetch/fetcher.h"
#include "prefetch/id_list.h"
#include "prefetch/needs.h"
#include "prefetch/target.h"

typedef struct Prefetch Prefetch;

/* These must outlive it. */
typedef struct {
	const Locator *locator;
	Fetcher *fetcher;
	const char *perf_root; /* perf's build-id cache; NULL to leave it alone */
} PrefetchOptions;

Prefetch *prefetch_new(const PrefetchOptions *options);

/* Stops the fetcher, and waits for the indexes being built. */
void prefetch_free(Prefetch *prefetch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prefetch, prefetch_free)

/* What was added before is not added again. */
void prefetch_add_needs(Prefetch *prefetch, const Needs *needs);
void prefetch_add_ids(Prefetch *prefetch, const IdList *list);

/* Adds the source files that the samples touch and the machine lacks. Debug files name them, so
 * fetch those first. */
bool prefetch_add_sources(Prefetch *prefetch, const Needs *needs, GError **error);

/* Works for at most about this long. False once every target is finished. */
bool prefetch_step(Prefetch *prefetch, int milliseconds);

/* Abandons the downloads, keeping those that are whole. Only prefetch_progress and
 * prefetch_free may follow. */
void prefetch_interrupt(Prefetch *prefetch);

typedef struct {
	size_t total, finished;
	size_t downloading; /* targets that wait for a file */
	size_t files_fetched;
	const Target
	    *indexing; /* the one that has waited longest for its indexes: read only its query */
} PrefetchProgress;

PrefetchProgress prefetch_progress(const Prefetch *prefetch);

/* Once all are finished: the targets, the most sampled first. */
const Target *prefetch_target(const Prefetch *prefetch, size_t index);
