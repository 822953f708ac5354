/* What the cache remembers beside its files: misses, counts and upstreams' health, in index.sqlite.
 *
 * Nothing here fails. An index that is deleted or corrupt is started again, and while one is locked
 * or read-only, misses live in memory alone. Any thread may call anything. Times are seconds since
 * 1970. Look for the file first: a miss says nothing about what the cache holds. */
#pragma once

#include "cache/store.h"

typedef struct CacheIndex CacheIndex;

/* Reads nothing until it is used. The cache must outlive it. Closing flushes. */
CacheIndex *cache_index_open(Cache *cache);
void cache_index_close(CacheIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CacheIndex, cache_index_close)

enum {
	MISS_FIRST_SECONDS = 600,
	MISS_LONGEST_SECONDS = 86400,
	MISSES_KEPT = 131072, /* past this, the oldest go */
};

/* For how many more seconds this upstream's "no such file" stands; 0 if it does not. A miss that
 * this process has seen lately comes from memory; any other question costs one indexed read. */
unsigned cache_miss_remaining(CacheIndex *index, const CacheKey *key, const char *upstream_url,
                              int64_t now);

/* Notes a miss, for other processes too, and returns its lifetime: twice the last, but no more than
 * `longest`. Pass what an upstream proxy says is left of its own miss, else MISS_LONGEST_SECONDS.
 */
unsigned cache_miss_record(CacheIndex *index, const CacheKey *key, const char *upstream_url,
                           int64_t now, unsigned longest);

/* Drops the misses of these ids, or all misses if `ids` is NULL, in running processes too. Returns
 * how many there were, or -1 if the index could not be changed. */
int64_t cache_misses_forget(CacheIndex *index, const BuildId *ids, size_t count);
uint64_t cache_misses_standing(CacheIndex *index, int64_t now);

/* How a lookup ended. Count each once. */
typedef enum {
	LOOKUP_HIT,
	LOOKUP_KNOWN_MISS, /* answered "absent" without asking anyone */
	LOOKUP_DOWNLOADED,
	LOOKUP_MISS,
	LOOKUP_FAILED,
	LOOKUP_OUTCOMES,
} LookupOutcome;

/* One atomic addition. Others see it after cache_index_flush: call that every second or so, which
 * costs nothing when nothing was counted. */
void cache_count(CacheIndex *index, LookupOutcome outcome);
void cache_index_flush(CacheIndex *index);
void cache_read_counts(CacheIndex *index, uint64_t counts[LOOKUP_OUTCOMES]);

/* Call on an upstream's first answer and whenever its health changes. `problem` is NULL if well. */
void cache_note_health(CacheIndex *index, const char *upstream_url, const char *problem,
                       int64_t now);

typedef struct {
	char *url;
	char *problem;
	int64_t noted_at;
} UpstreamHealth;

/* The last note on each upstream, as UpstreamHealth pointers. */
GPtrArray *cache_read_health(CacheIndex *index);
