#include "cache/index.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/database.h"
#include "cache/layout.h"

#include <string.h>
#include <xxhash.h>

enum {
	RECENT_SETS = 16384,
	RECENT_WAYS = 4,
	HEALTH_NOTES_KEPT = 32,
	/* Shorter than any process takes to exit, so a `forget` that has returned has been seen. */
	FORGET_CHECK_MICROSECONDS = 500,
};

typedef struct {
	uint64_t key;
	int64_t expires;
} RecentMiss;

struct CacheIndex {
	Database *database;
	char *forgotten_path; /* a file that is replaced whenever misses are forgotten */
	_Atomic uint64_t counts[LOOKUP_OUTCOMES]; /* not yet flushed */

	pthread_mutex_t mutex;             /* guards the rest; never held while the database works */
	RecentMiss (*recent)[RECENT_WAYS]; /* NULL until there is a miss */
	uint64_t forgotten_stamp;
	int64_t next_forget_check;
};

CacheIndex *cache_index_open(Cache *cache)
{
	CacheIndex *index = g_new0(CacheIndex, 1);
	index->database = database_new(cache);
	index->forgotten_path = cache_path(cache, "forgotten");
	pthread_mutex_init(&index->mutex, NULL);
	return index;
}

void cache_index_close(CacheIndex *index)
{
	if (!index)
		return;
	cache_index_flush(index);
	database_free(index->database);
	pthread_mutex_destroy(&index->mutex);
	g_free(index->forgotten_path);
	g_free(index->recent);
	g_free(index);
}

/* Needs the mutex. */
static void notice_forgetting(CacheIndex *index)
{
	int64_t now = g_get_monotonic_time();
	if (now < index->next_forget_check)
		return;
	index->next_forget_check = now + FORGET_CHECK_MICROSECONDS;
	struct stat status;
	uint64_t stamp = 0;
	if (stat(index->forgotten_path, &status) == 0)
		stamp = XXH3_64bits_withSeed(&status.st_ctim, sizeof status.st_ctim, status.st_ino);
	if (stamp != index->forgotten_stamp)
		g_clear_pointer(&index->recent, g_free);
	index->forgotten_stamp = stamp;
}

typedef struct {
	const BuildId *id;
	int64_t key; /* a hash of the id, kind, source path and upstream */
	int64_t now, expires;
	int64_t longest;
} Miss;

static Miss miss_for(const CacheKey *key, const char *upstream_url, int64_t now)
{
	uint64_t hash = XXH3_64bits_withSeed(upstream_url, strlen(upstream_url), key->kind);
	hash = XXH3_64bits_withSeed(key->id.bytes, key->id.size, hash);
	if (key->kind == ARTIFACT_SOURCE) {
		g_autofree char *source = cache_canonical_source(key->source);
		hash = XXH3_64bits_withSeed(source, strlen(source), hash);
	}
	return (Miss){.id = &key->id, .key = hash, .now = now};
}

/* A miss that ends too far ahead was noted before the clock was set back. */
static unsigned remaining(int64_t expires, int64_t now)
{
	return expires > now && expires <= now + MISS_LONGEST_SECONDS ? expires - now : 0;
}

static int64_t recall(CacheIndex *index, uint64_t key)
{
	LOCK_SCOPE(&index->mutex);
	notice_forgetting(index);
	for (size_t way = 0; index->recent && way < RECENT_WAYS; way++) {
		if (index->recent[key % RECENT_SETS][way].key == key)
			return index->recent[key % RECENT_SETS][way].expires;
	}
	return 0;
}

static void remember(CacheIndex *index, uint64_t key, int64_t expires)
{
	LOCK_SCOPE(&index->mutex);
	if (!index->recent)
		index->recent = g_malloc0_n(RECENT_SETS, sizeof *index->recent);
	RecentMiss *set = index->recent[key % RECENT_SETS];
	size_t way = 0;
	while (way < RECENT_WAYS - 1 && set[way].key != key)
		way++;
	memmove(set + 1, set, way * sizeof *set);
	set[0] = (RecentMiss){key, expires};
}

static sqlite3_stmt *find_miss(Database *database, const Miss *miss)
{
	return database_query(database, "SELECT expires, lifetime FROM misses WHERE id=? AND key=?",
	                      "bi", miss->id, miss->key);
}

static void read_miss(Database *database, void *data)
{
	Miss *miss = data;
	sqlite3_stmt *row = find_miss(database, miss);
	miss->expires = row ? sqlite3_column_int64(row, 0) : 0;
}

unsigned cache_miss_remaining(CacheIndex *index, const CacheKey *key, const char *upstream_url,
                              int64_t now)
{
	Miss miss = miss_for(key, upstream_url, now);
	unsigned seconds = remaining(recall(index, miss.key), now);
	if (seconds > 0 || !database_run(index->database, DATABASE_READ, read_miss, &miss))
		return seconds;
	seconds = remaining(miss.expires, now);
	if (seconds > 0)
		remember(index, miss.key, miss.expires);
	return seconds;
}

static void write_miss(Database *database, void *data)
{
	Miss *miss = data;
	int64_t lifetime = MISS_FIRST_SECONDS;
	sqlite3_stmt *row = find_miss(database, miss);
	if (row) {
		/* Two processes that asked at the same time have not confirmed each other. */
		bool confirmed = remaining(sqlite3_column_int64(row, 0), miss->now) == 0;
		lifetime = CLAMP(sqlite3_column_int64(row, 1), MISS_FIRST_SECONDS, MISS_LONGEST_SECONDS);
		lifetime = MIN(confirmed ? 2 * lifetime : lifetime, MISS_LONGEST_SECONDS);
		sqlite3_reset(row);
	}
	miss->expires = miss->now + MIN(lifetime, miss->longest);
	database_query(database, "INSERT OR REPLACE INTO misses VALUES(?, ?, ?, ?)", "biii", miss->id,
	               miss->key, miss->expires, lifetime);
	database_query(database, "DELETE FROM misses WHERE rowid <= last_insert_rowid() - ?", "i",
	               (int64_t)MISSES_KEPT);
}

unsigned cache_miss_record(CacheIndex *index, const CacheKey *key, const char *upstream_url,
                           int64_t now, unsigned longest)
{
	Miss miss = miss_for(key, upstream_url, now);
	miss.longest = longest;
	miss.expires = now + MIN(longest, MISS_FIRST_SECONDS);
	recall(index, miss.key); /* so that earlier forgetting is not later taken to cover this miss */
	database_run(index->database, DATABASE_WRITE, write_miss, &miss);
	remember(index, miss.key, miss.expires);
	return miss.expires - now;
}

typedef struct {
	const BuildId *ids;
	size_t count;
	int64_t dropped;
} Forgetting;

static int64_t rows_changed(Database *database)
{
	sqlite3_stmt *row = database_query(database, "SELECT changes()", "");
	return row ? sqlite3_column_int64(row, 0) : 0;
}

static void delete_misses(Database *database, void *data)
{
	Forgetting *job = data;
	job->dropped = 0;
	if (!job->ids) {
		database_query(database, "DELETE FROM misses", "");
		job->dropped = rows_changed(database);
	}
	for (size_t i = 0; job->ids && i < job->count; i++) {
		database_query(database, "DELETE FROM misses WHERE id=?", "b", &job->ids[i]);
		job->dropped += rows_changed(database);
	}
}

int64_t cache_misses_forget(CacheIndex *index, const BuildId *ids, size_t count)
{
	Forgetting job = {ids, count, 0};
	bool done = database_run(index->database, DATABASE_WRITE_PATIENTLY, delete_misses, &job);
	/* ONLY_EXISTING spares an empty file the wait for the disk. */
	g_file_set_contents_full(index->forgotten_path, "", 0,
	                         G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
	                         0666, NULL);
	LOCK_SCOPE(&index->mutex);
	g_clear_pointer(&index->recent, g_free);
	return done ? job.dropped : -1;
}

static void count_misses(Database *database, void *data)
{
	int64_t *now_then_count = data;
	sqlite3_stmt *row = database_query(database, "SELECT count(*) FROM misses WHERE expires > ?",
	                                   "i", now_then_count[0]);
	now_then_count[1] = row ? sqlite3_column_int64(row, 0) : 0;
}

uint64_t cache_misses_standing(CacheIndex *index, int64_t now)
{
	int64_t now_then_count[] = {now, 0};
	database_run(index->database, DATABASE_READ, count_misses, now_then_count);
	return now_then_count[1];
}

void cache_count(CacheIndex *index, LookupOutcome outcome)
{
	atomic_fetch_add_explicit(&index->counts[outcome], 1, memory_order_relaxed);
}

static void add_counts(Database *database, void *data)
{
	const uint64_t *counts = data;
	for (int64_t outcome = 0; outcome < LOOKUP_OUTCOMES; outcome++)
		database_query(database,
		               "INSERT INTO counts VALUES(?1, ?2)"
		               " ON CONFLICT(outcome) DO UPDATE SET count = count + ?2",
		               "ii", outcome, (int64_t)counts[outcome]);
}

void cache_index_flush(CacheIndex *index)
{
	uint64_t counts[LOOKUP_OUTCOMES], any = 0;
	for (size_t i = 0; i < LOOKUP_OUTCOMES; i++)
		any |= counts[i] = atomic_exchange(&index->counts[i], 0);
	if (!any || database_run(index->database, DATABASE_WRITE, add_counts, counts))
		return;
	for (size_t i = 0; i < LOOKUP_OUTCOMES; i++)
		atomic_fetch_add(&index->counts[i], counts[i]);
}

static void read_counts(Database *database, void *data)
{
	uint64_t *counts = data;
	for (int64_t outcome = 0; outcome < LOOKUP_OUTCOMES; outcome++) {
		sqlite3_stmt *row =
		    database_query(database, "SELECT count FROM counts WHERE outcome=?", "i", outcome);
		counts[outcome] = row ? sqlite3_column_int64(row, 0) : 0;
	}
}

void cache_read_counts(CacheIndex *index, uint64_t counts[LOOKUP_OUTCOMES])
{
	memset(counts, 0, LOOKUP_OUTCOMES * sizeof *counts);
	database_run(index->database, DATABASE_READ, read_counts, counts);
}

static void write_health(Database *database, void *data)
{
	const UpstreamHealth *health = data;
	database_query(database, "INSERT OR REPLACE INTO health VALUES(?, ?, ?)", "ssi", health->url,
	               health->problem, health->noted_at);
	database_query(database,
	               "DELETE FROM health WHERE rowid NOT IN"
	               " (SELECT rowid FROM health ORDER BY rowid DESC LIMIT ?)",
	               "i", (int64_t)HEALTH_NOTES_KEPT);
}

void cache_note_health(CacheIndex *index, const char *upstream_url, const char *problem,
                       int64_t now)
{
	UpstreamHealth health = {(char *)upstream_url, (char *)problem, now};
	database_run(index->database, DATABASE_WRITE, write_health, &health);
}

static void health_free(void *data)
{
	UpstreamHealth *health = data;
	g_free(health->url);
	g_free(health->problem);
	g_free(health);
}

static void read_health(Database *database, void *data)
{
	g_ptr_array_set_size(data, 0);
	for (sqlite3_stmt *row = database_query(
	         database, "SELECT url, problem, noted_at FROM health WHERE url NOTNULL ORDER BY url",
	         "");
	     row; row = database_next_row(database, row)) {
		UpstreamHealth health = {g_strdup((const char *)sqlite3_column_text(row, 0)),
		                         g_strdup((const char *)sqlite3_column_text(row, 1)),
		                         sqlite3_column_int64(row, 2)};
		g_ptr_array_add(data, g_memdup2(&health, sizeof health));
	}
}

GPtrArray *cache_read_health(CacheIndex *index)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(health_free);
	database_run(index->database, DATABASE_READ, read_health, notes);
	return notes;
}
