/* What the parts of the fetcher share. Only the engine's thread changes any of it.
 *
 * A Waiter is one caller's request. Waiters for one file share a Lookup (lookup.h), which makes an
 * Attempt (attempt.h) at each Upstream (upstream.h). A Verdict carries the result back to them. */
#pragma once

#include "fetch/fetcher.h"

#include <curl/curl.h>

/* A verdict holds its file open until it is delivered, so a step that could settle any number of
 * requests from the cache stops at this many. */
enum {
	VERDICTS_PER_STEP = 8
};

typedef struct {
	Cache *cache;
	CacheIndex *index;
	CURLM *multi;
	GPtrArray *upstreams;
	GQueue lookups;       /* all of them */
	GHashTable *joinable; /* the lookups that a request may join, by their paths */
	GQueue publishing;    /* of Attempt */
	GQueue searches;      /* see metadata.h */
	GQueue verdicts;      /* not yet delivered */
	bool in_loop;         /* a request of ours has come back to us */
	uint64_t requests, merged;
} Engine;

typedef struct {
	FetchRequest request; /* its strings are the waiter's */
	int64_t asked_at;
	bool joined; /* a lookup that another had begun */
} Waiter;

Waiter *waiter_new(const FetchRequest *request);

typedef struct {
	FetchResult result; /* its strings are the verdict's */
	CachedFile file;
	bool asked_upstream;
	GQueue waiters;
} Verdict;

/* Queues a verdict, for the caller to complete and to move waiters into. Takes `reason`. */
Verdict *verdict_add(GQueue *verdicts, FetchOutcome outcome, char *reason);

/* The same for one waiter. */
Verdict *verdict_add_for(GQueue *verdicts, Waiter *waiter, FetchOutcome outcome, char *reason);

/* Counts and calls the waiters, and frees them and the verdicts. Hold no lock. */
void verdicts_deliver(GQueue *verdicts, CacheIndex *index);
