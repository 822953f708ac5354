#include "proxy/recent.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

enum {
	BUDGET = 20 << 20,
	ENTRY_OVERHEAD = 2048,
	TRUST_MICROSECONDS = 500,
	MISS_SLOTS = 1024,
};

typedef struct {
	Response *response;
	char *url, *path;
	guint place; /* in `all` */
	struct stat status;
	size_t cost;
	_Atomic int64_t checked_at;
} Entry;

struct Recent {
	Cache *cache;
	pthread_rwlock_t lock;
	GHashTable *entries; /* by URL */
	GPtrArray *all;      /* owns them */
	size_t cost;
	_Atomic uint64_t misses[MISS_SLOTS];
};

static void entry_free(void *data)
{
	Entry *entry = data;
	MHD_destroy_response(entry->response);
	g_free(entry->url);
	g_free(entry->path);
	g_free(entry);
}

Recent *recent_new(Cache *cache)
{
	Recent *recent = g_new(Recent, 1);
	*recent = (Recent){.cache = cache,
	                   .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
	                   .entries = g_hash_table_new(g_str_hash, g_str_equal),
	                   .all = g_ptr_array_new_with_free_func(entry_free)};
	return recent;
}

void recent_free(Recent *recent)
{
	g_hash_table_unref(recent->entries);
	g_ptr_array_unref(recent->all);
	g_free(recent);
}

static bool is_current(const Entry *entry)
{
	struct stat now;
	return stat(entry->path, &now) == 0 && now.st_ino == entry->status.st_ino &&
	       now.st_size == entry->status.st_size &&
	       memcmp(&now.st_mtim, &entry->status.st_mtim, sizeof now.st_mtim) == 0;
}

static bool may_use(Recent *recent, Entry *entry)
{
	int64_t now = g_get_monotonic_time();
	if (now - atomic_load_explicit(&entry->checked_at, memory_order_relaxed) < TRUST_MICROSECONDS)
		return true;
	if (!is_current(entry))
		return false;
	atomic_store_explicit(&entry->checked_at, now, memory_order_relaxed);
	cache_touch(recent->cache, entry->path);
	return true;
}

bool recent_answer(Recent *recent, const char *url, struct MHD_Connection *connection)
{
	pthread_rwlock_rdlock(&recent->lock);
	Entry *entry = g_hash_table_lookup(recent->entries, url);
	bool answered = entry && may_use(recent, entry) &&
	                MHD_queue_response(connection, MHD_HTTP_OK, entry->response) == MHD_YES;
	pthread_rwlock_unlock(&recent->lock);
	return answered;
}

static void drop(Recent *recent, const Entry *entry)
{
	recent->cost -= entry->cost;
	g_hash_table_remove(recent->entries, entry->url);
	((Entry *)recent->all->pdata[recent->all->len - 1])->place = entry->place;
	g_ptr_array_remove_index_fast(recent->all, entry->place);
}

void recent_add(Recent *recent, const char *url, const CachedFile *file, Response *response)
{
	Entry *entry = g_new(Entry, 1);
	*entry = (Entry){.response = response,
	                 .url = g_strdup(url),
	                 .path = g_strdup(file->path),
	                 .status = file->status,
	                 .cost = file->status.st_size + 2 * strlen(url) + ENTRY_OVERHEAD};
	pthread_rwlock_wrlock(&recent->lock);
	const Entry *replaced = g_hash_table_lookup(recent->entries, url);
	if (replaced)
		drop(recent, replaced);
	/* Dropping the oldest would keep nothing of a round of files that is a little too large. */
	while (recent->cost + entry->cost > BUDGET)
		drop(recent, recent->all->pdata[g_random_int_range(0, recent->all->len)]);
	recent->cost += entry->cost;
	entry->place = recent->all->len;
	g_ptr_array_add(recent->all, entry);
	g_hash_table_insert(recent->entries, entry->url, entry);
	pthread_rwlock_unlock(&recent->lock);
}

/* A hash of the URL and of the present moment, so that it ceases to match by itself. */
static uint64_t miss_stamp(const char *url)
{
	return XXH3_64bits_withSeed(url, strlen(url), g_get_monotonic_time() / TRUST_MICROSECONDS);
}

void recent_add_miss(Recent *recent, const char *url)
{
	uint64_t stamp = miss_stamp(url);
	atomic_store_explicit(&recent->misses[stamp % MISS_SLOTS], stamp, memory_order_relaxed);
}

bool recent_is_miss(Recent *recent, const char *url)
{
	uint64_t stamp = miss_stamp(url);
	return atomic_load_explicit(&recent->misses[stamp % MISS_SLOTS], memory_order_relaxed) == stamp;
}
