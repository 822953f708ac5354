/* Locks between all threads and processes that use one cache. A lock dies with its holder, and
 * leaves nothing on disk. Where the cache cannot hold locks (it is read-only), all are granted. */
#pragma once

#include "cache/store.h"

typedef struct CacheLock CacheLock;

/* The right to ask one upstream for one file; NULL, at once, if another has it. Try again every few
 * tens of milliseconds, and once granted look in the cache and the misses again before asking.
 *
 * Because the upstream is part of the lock, a process may hold it while asking a proxy that shares
 * the cache: the proxy takes the lock of its own upstream. Its file is then in the cache before its
 * answer starts, so the asker can drop the transfer. A holder may be stopped (Ctrl-Z), so do not
 * wait for ever. */
CacheLock *cache_try_download_lock(Cache *cache, const CacheKey *key, const char *upstream_url);

/* For the short steps that change one folder or file of the cache. NULL if it is still held by
 * another after `patience_ms`. */
CacheLock *cache_lock(Cache *cache, const char *path, unsigned patience_ms);

void cache_unlock(CacheLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CacheLock, cache_unlock)
