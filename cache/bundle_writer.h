/* Writes a bundle, one file at a time. */
#pragma once

#include "cache/bundle.h"

typedef struct BundleWriter BundleWriter;

/* `cache` and `fd` are borrowed. */
BundleWriter *bundle_writer_new(const Cache *cache, int fd, GError **error);
void bundle_writer_free(BundleWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BundleWriter, bundle_writer_free)

/* Adds a regular file, which may be one of /proc's, unless the bundle has that item already. A
 * cached one brings its name and headers, and is DBG_ERROR_INVALID if it fails its checksum. */
bool bundle_add(BundleWriter *writer, BundleItem item, const char *path, GError **error);

/* Adds every id's and recording's files, least recently used first, so that importing them restores
 * that order. Files that fail their checksum are left out, and counted in `damaged`. */
bool bundle_add_cache(BundleWriter *writer, bool with_sources, bool with_recordings,
                      size_t *damaged, GError **error);

typedef struct {
	size_t files;
	uint64_t bytes; /* before compression */
	bool has_recording;
} BundleTotals;

bool bundle_finish(BundleWriter *writer, BundleTotals *totals, GError **error);
