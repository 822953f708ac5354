/* Each lock is one byte, chosen by a hash, of one empty file. Locks on open file descriptions
 * exclude threads as well as processes, and need no cleaning up. */
#include "cache/lock.h"

#include "base/file.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <string.h>
#include <xxhash.h>

struct CacheLock {
	int fd;
};

static int open_lock_file(const Cache *cache)
{
	g_autofree char *path = cache_path(cache, "locks");
	int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0 && cache_prepare(cache, NULL))
		fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	return fd;
}

CacheLock *cache_lock(Cache *cache, const char *path, unsigned patience_ms)
{
	/* Processes may know the folder by different names. */
	const char *name = cache_holds_path(cache, path) ? path + strlen(cache->folder) + 1 : path;
	struct flock range = {
	    .l_type = F_WRLCK, .l_start = XXH3_64bits(name, strlen(name)) >> 2, .l_len = 1};
	AUTO_CLOSE int fd = open_lock_file(cache);
	int64_t deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
	unsigned pause = 50;
	while (fd >= 0 && fcntl(fd, F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES)) {
		if (g_get_monotonic_time() >= deadline)
			return NULL;
		g_usleep(pause);
		pause = MIN(2 * pause, 10000);
	}
	CacheLock *lock = g_new(CacheLock, 1);
	lock->fd = g_steal_fd(&fd);
	return lock;
}

CacheLock *cache_try_download_lock(Cache *cache, const CacheKey *key, const char *upstream_url)
{
	g_autofree char *path = cache_artifact_path(cache, &key->id, key->kind, key->source);
	g_autofree char *name = g_strconcat(path, " ", upstream_url, NULL);
	return cache_lock(cache, name, 0);
}

void cache_unlock(CacheLock *lock)
{
	if (lock)
		fd_close(&lock->fd);
	g_free(lock);
}
