#include "cache/evict.h"

#include "base/file.h"
#include "cache/draft.h"
#include "cache/entry.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define USAGE_FILE "usage"
#define EVICTION_LOCK "eviction"

enum {
	FLOOR_BYTES = 1 << 30,
	FLOOR_SHARE = 20, /* the floor of a small disk is this part of it */
	/* Measuring more entries than this takes long enough to be worth putting off, by freeing a
	 * tenth more than is needed. */
	MANY_ENTRIES = 256,
	SLACK_SHARE = 10,
	MOST_ROUNDS = 8,
	RECENT_SECONDS = 3600,
	USAGE_PATIENCE_MS = 1000,
	COLLECT_PATIENCE_MS = 60000,
};

typedef struct {
	int64_t total;
	int64_t retry_at; /* the last eviction could not free enough: wait until the total is this */
} Usage;

/* The usage file, locked. */
typedef struct {
	CacheLock *lock;
	int fd;
	bool known;
	Usage usage;
} Ledger;

static Ledger ledger_open(Cache *cache)
{
	g_autofree char *path = cache_path(cache, USAGE_FILE);
	Ledger ledger = {.lock = cache_lock(cache, path, USAGE_PATIENCE_MS)};
	ledger.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	ledger.known = pread(ledger.fd, &ledger.usage, sizeof(Usage), 0) == sizeof(Usage) &&
	               ledger.usage.total >= 0 && ledger.usage.total < INT64_MAX / 2;
	if (!ledger.known)
		ledger.usage = (Usage){0};
	return ledger;
}

static void ledger_write(Ledger *ledger)
{
	ledger->known = pwrite(ledger->fd, &ledger->usage, sizeof(Usage), 0) == sizeof(Usage);
}

static void ledger_done(Ledger *ledger)
{
	fd_close(&ledger->fd);
	cache_unlock(ledger->lock);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ledger, ledger_done)

/* Adds to the total if that is known, and says whether it is. */
static bool usage_add(Cache *cache, int64_t growth, Usage *usage)
{
	g_auto(Ledger) ledger = ledger_open(cache);
	if (ledger.known && growth != 0) {
		ledger.usage.total += growth;
		ledger_write(&ledger);
	}
	*usage = ledger.usage;
	return ledger.known;
}

void cache_reset_usage(Cache *cache)
{
	g_autofree char *path = cache_path(cache, USAGE_FILE);
	unlink(path);
}

/* How many bytes must go for the disk to stay above its floor with `incoming` more on it. */
static uint64_t disk_shortfall(const Cache *cache, uint64_t incoming)
{
	struct statvfs disk;
	if (statvfs(cache->folder, &disk) != 0 || disk.f_blocks == 0)
		return 0;
	uint64_t size = (uint64_t)disk.f_blocks * disk.f_frsize;
	uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
	uint64_t wanted = MIN(FLOOR_BYTES, size / FLOOR_SHARE) + MIN(incoming, size);
	return wanted > available ? wanted - available : 0;
}

typedef struct {
	const char *spared_folder;
	uint64_t incoming;
	bool on_request;
} Occasion;

/* Entries go, oldest first, until `bytes` have; and then while they were last used before
 * `stale_before`. */
typedef struct {
	uint64_t bytes;
	int64_t stale_before;
} Goal;

static Goal choose_goal(const Cache *cache, const Occasion *occasion, const Collection *sizes,
                        uint64_t slack)
{
	Goal goal = {0};
	uint64_t evictable = sizes->kept_bytes - sizes->pinned_bytes;
	uint64_t limit = cache->max_size;
	/* Where pins alone break the cap, leave downloads some room, or each would evict the last. */
	if (sizes->pinned_bytes >= limit && !occasion->on_request)
		limit = sizes->pinned_bytes + limit / 4;
	if (sizes->kept_bytes > limit)
		goal.bytes = sizes->kept_bytes - limit + slack;

	/* If even an empty cache would not mend the disk, what is in use now stays. */
	uint64_t shortfall = disk_shortfall(cache, occasion->incoming);
	if (shortfall > 0 && shortfall <= evictable)
		goal.bytes = MAX(goal.bytes, shortfall + MIN(slack, FLOOR_BYTES / SLACK_SHARE));
	else if (shortfall > 0 && occasion->incoming == 0)
		goal.stale_before = (g_get_real_time() - RECENT_SECONDS * G_TIME_SPAN_SECOND) * 1000;
	return goal;
}

static bool evict_entry(Cache *cache, const Entry *entry)
{
	/* One that is locked is being written, and so is not the least recently used. */
	g_autoptr(CacheLock) lock = cache_lock(cache, entry->folder, 0);
	if (!lock || entry_is_pinned(entry->folder))
		return false;
	if (entry_remove(entry->folder, NULL))
		return true;
	/* Its files may have gone though the folder would not, and then no other need go for it. */
	g_autoptr(GPtrArray) left = entry_files(entry->folder);
	return left->len == 0;
}

/* Needs the eviction lock. */
static void evict(Cache *cache, const Occasion *occasion, Collection *result)
{
	Usage before;
	if (!usage_add(cache, 0, &before)) {
		g_auto(Ledger) ledger = ledger_open(cache);
		ledger_write(&ledger);
	}
	g_ptr_array_unref(drafts_sweep(cache));
	g_autoptr(GArray) entries = entries_scan(cache);
	*result = (Collection){0};
	for (size_t i = 0; i < entries->len; i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		result->kept_bytes += entry->size;
		result->pinned_bytes += entry->pinned ? entry->size : 0;
	}

	uint64_t slack = entries->len > MANY_ENTRIES ? cache->max_size / SLACK_SHARE : 0;
	Goal goal = choose_goal(cache, occasion, result, slack);
	for (size_t i = 0; i < entries->len; i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		if (result->removed_bytes >= goal.bytes && entry->used_at >= goal.stale_before)
			break;
		if (entry->pinned || g_strcmp0(entry->folder, occasion->spared_folder) == 0 ||
		    !evict_entry(cache, entry))
			continue;
		result->removed_entries++;
		result->removed_bytes += entry->size;
		result->kept_bytes -= entry->size;
	}

	/* Far over the cap, the pause grows with the pins, so that a long import stays linear. */
	uint64_t pause = MIN(slack, FLOOR_BYTES / SLACK_SHARE);
	if (entries->len > MANY_ENTRIES && result->pinned_bytes > cache->max_size)
		pause = MAX(pause, (result->pinned_bytes - cache->max_size) / SLACK_SHARE);
	bool stuck = result->kept_bytes > cache->max_size || disk_shortfall(cache, 0) > 0;
	g_auto(Ledger) ledger = ledger_open(cache);
	int64_t added = MAX(ledger.usage.total - before.total, 0);
	ledger.usage.total = result->kept_bytes + added;
	ledger.usage.retry_at = stuck ? result->kept_bytes + pause : 0;
	ledger_write(&ledger);
}

static bool is_over(const Cache *cache, const Usage *usage)
{
	return usage->total >= usage->retry_at &&
	       ((uint64_t)usage->total > cache->max_size || disk_shortfall(cache, 0) > 0);
}

void cache_account(Cache *cache, int64_t growth, const char *spared_folder)
{
	Usage usage;
	if (usage_add(cache, growth, &usage) && !is_over(cache, &usage))
		return;
	/* Whoever finds the lock taken leaves the work to its holder, who therefore looks once more
	 * after letting go. If writers keep coming, or the total cannot be written, a later one will.
	 */
	int64_t settled = -1;
	for (int round = 0; round < MOST_ROUNDS && usage.total != settled; round++) {
		g_autoptr(CacheLock) lock = cache_lock(cache, EVICTION_LOCK, 0);
		if (!lock)
			return;
		Collection result;
		evict(cache, &(Occasion){.spared_folder = spared_folder}, &result);
		g_clear_pointer(&lock, cache_unlock);
		settled = result.kept_bytes;
		if (!usage_add(cache, 0, &usage) || !is_over(cache, &usage))
			return;
	}
}

void cache_make_room(Cache *cache, uint64_t size)
{
	Usage usage;
	uint64_t shortfall = disk_shortfall(cache, size);
	if (shortfall == 0 || (usage_add(cache, 0, &usage) &&
	                       (shortfall > (uint64_t)usage.total || usage.total < usage.retry_at)))
		return;
	g_autoptr(CacheLock) lock = cache_lock(cache, EVICTION_LOCK, 0);
	Collection result;
	if (lock)
		evict(cache, &(Occasion){.incoming = size}, &result);
}

static void delete_set_aside(const Cache *cache)
{
	g_autofree char *folder = cache_path(cache, DAMAGED_FOLDER);
	g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
	for (const char *name; names && (name = g_dir_read_name(names));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (is_entry_name(name))
			entry_remove(path, NULL);
	}
	rmdir(folder);
}

bool cache_collect(Cache *cache, Collection *result, GError **error)
{
	*result = (Collection){0};
	if (access(cache->folder, W_OK) != 0)
		return errno == ENOENT || fail_errno(error, "cannot change the cache %s", cache->folder);
	g_autoptr(CacheLock) lock = cache_lock(cache, EVICTION_LOCK, COLLECT_PATIENCE_MS);
	if (!lock)
		return fail(error, DBG_ERROR_FAILED, "another process is evicting, and may be stopped");
	delete_set_aside(cache);
	evict(cache, &(Occasion){.on_request = true}, result);
	return true;
}
