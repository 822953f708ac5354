/* Small ELF files made to order, and shorthand for putting them in a cache. */
#pragma once

#include "cache/store.h"

enum {
	WITH_CODE = 1,
	WITH_SYMBOLS = 2,
	WITH_DWARF = 4,
};

/* The id whose bytes start with this number. */
BuildId sample_id(uint32_t number);

/* A file of exactly `size` bytes, at least 1024. */
GBytes *sample_elf(uint32_t number, unsigned contents, size_t size);

Cache *sample_cache(const char *home, uint64_t max_size);

bool sample_publish(Cache *cache, const CacheKey *key, GBytes *bytes, const PublishOptions *options,
                    GError **error);

/* Whether the cache serves exactly these bytes, or nothing if they are NULL. It counts as a use. */
bool sample_is_served(Cache *cache, const CacheKey *key, GBytes *bytes);
