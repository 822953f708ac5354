/* The engine that brings files from the upstreams into the cache.
 *
 * It runs on a thread of its own. Lookups of one file share one download, across processes too; the
 * upstreams are raced; a copy is published only once verified; and misses are remembered for the
 * upstream that gave them. Any thread may call any function here, fetcher_free aside. */
#pragma once

#include "cache/index.h"
#include "fetch/upstream_spec.h"

typedef struct Fetcher Fetcher;

typedef struct {
	Cache *cache;               /* outlives the fetcher */
	const GPtrArray *upstreams; /* of UpstreamSpec, copied; NULL or empty means offline */
	unsigned connections;       /* to each upstream; 0 for 16. HTTP/2 carries 100 requests on one */
	unsigned max_downloads; /* from each, with those still being stored; 0 for no further limit */
} FetchOptions;

typedef enum {
	FETCH_DOWNLOADED,
	FETCH_PRESENT, /* it was in the cache already, or another process has put it there */
	FETCH_ABSENT,  /* every upstream that counts said so, or there is none */
	FETCH_FAILED,  /* unknown for now */
} FetchOutcome;

/* Lasts for the call that it is passed to. */
typedef struct {
	FetchOutcome outcome;
	uint64_t size;          /* of the file, now at cache_artifact_path() */
	const char *reason;     /* for FETCH_FAILED: each upstream's URL and fault, on one line */
	unsigned miss_seconds;  /* for FETCH_ABSENT: how much longer that answer stands */
	const CachedFile *file; /* open, where there is a file; it survives eviction */
	const char *metadata;   /* the JSON that answers a metadata_query */
	bool still_running;     /* it failed only because wait_seconds ran out */
} FetchResult;

/* On a proxy's 404: for how many more seconds it stands. Zero means that it is not to be kept. */
#define FETCH_MISS_HEADER "X-Dbgproxy-Miss-Seconds"

/* Called once for each request, on the engine's thread or, after fetcher_stop, the caller's. It
 * must not block. It may make further requests. */
typedef void FetchDone(const FetchResult *result, void *data);

typedef struct {
	CacheKey key;     /* copied */
	int64_t priority; /* higher goes first; equals go in the order asked */
	FetchDone *done;
	void *data;
	/* The rest are optional. */
	uint64_t max_size;          /* fail rather than wait for a larger file */
	unsigned wait_seconds;      /* fail after this long, with the download going on */
	const char *hops;           /* the proxies that the request came through: see fetch/hops.h */
	const char *metadata_query; /* escaped; asks for this in place of `key` */
} FetchRequest;

Fetcher *fetcher_new(const FetchOptions *options, GError **error);

void fetcher_request(Fetcher *fetcher, const FetchRequest *request);

/* Whether a copy leaves nothing better to look for: a debug file without DWARF does not. */
bool copy_is_final(const CacheKey *key, const CachedFile *file);

/* For a caller that answers what it can by itself, without the engine's thread: whether it is
 * offline or every upstream's miss stands; and counting such an answer as requests are counted. */
bool fetcher_would_not_ask(Fetcher *fetcher, const CacheKey *key, unsigned *miss_seconds);
void fetcher_count(Fetcher *fetcher, LookupOutcome outcome);

/* Abandons the downloads and fails every request, later ones included. Files that had arrived whole
 * are still published. When it returns, which is promptly, every `done` has been called. Not for
 * signal handlers, nor for a `done`. */
void fetcher_stop(Fetcher *fetcher);

/* Stops it first. */
void fetcher_free(Fetcher *fetcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetcher, fetcher_free)

typedef struct {
	CacheKey key;
	const char *upstream;
	uint64_t received;
	uint64_t size; /* 0 if the upstream did not say */
} FetchDownload;

typedef struct {
	const char *url;
	bool optional;
	const char *fault; /* what was last wrong with it; NULL while it is well */
	uint64_t requests, files, misses, errors, bytes;
} FetchUpstreamStatus;

/* A moment's view, for progress and metrics. */
typedef struct {
	uint64_t bytes;    /* received since the start */
	uint64_t merged;   /* requests that joined a lookup already under way */
	size_t lookups;    /* under way or queued */
	GArray *downloads; /* of FetchDownload: those whose bytes are arriving */
	GArray *upstreams; /* of FetchUpstreamStatus */
	GStringChunk *strings;
} FetchStatus;

FetchStatus *fetcher_status(Fetcher *fetcher);
void fetch_status_free(FetchStatus *status);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FetchStatus, fetch_status_free)
