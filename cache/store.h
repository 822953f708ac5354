/* The one way into the cache, and the way out for serving.
 *
 * Start a draft, write to its descriptor, publish it, free it. Nothing is visible until publishing
 * has verified the bytes, and a draft that is freed unpublished, or whose process dies, leaves
 * nothing. Publishing reads the whole file, waits for the disk and may evict, so keep it off
 * threads that serve hits.
 */
#pragma once

#include "cache/draft.h"
#include "cache/evict.h"

#include <sys/stat.h>

typedef struct {
	BuildId id;
	ArtifactKind kind;
	const char *source; /* as for cache_artifact_path; any spelling of the path */
} CacheKey;

/* An open cached file, which survives its eviction. Start from CACHED_FILE_INIT. */
typedef struct {
	int fd;
	struct stat status;
	char *path;
	bool has_dwarf; /* a debuginfo without it holds only symbols: a server may have better */
	char *name;     /* what people know it by; may be NULL */
	char **headers; /* "Name: value" lines as published; NULL-terminated, never NULL */
} CachedFile;

#define CACHED_FILE_INIT ((CachedFile){.fd = -1})
void cached_file_done(CachedFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CachedFile, cached_file_done)

/* Opens a file and notes the use. DBG_ERROR_ABSENT, which costs one failed open() if `error` is
 * NULL, means that there is none or that it is not whole. To keep one open between requests,
 * compare stat(path) with `status` and call cache_touch now and then. */
bool cache_open_file(Cache *cache, const CacheKey *key, CachedFile *file, GError **error);

typedef struct {
	const char *name;           /* a path or file name; may be NULL */
	const char *const *headers; /* to replay when serving; may be NULL */
	bool pin;
	bool is_doubtful; /* its archive's checksum was never reached, so the next copy replaces it */
	bool
	    syncs_later; /* the caller ends with cache_sync, so a new file need not wait for the disk */
	CachedFile *opened; /* if set, receives the copy that is now in the cache */
	bool *kept_present; /* if set, receives whether a copy at least as good was there already */
} PublishOptions;

/* Verifies the draft, ranks it against the present copy and moves it into place; then deletes
 * libdebuginfod's marker for a miss, and keeps the size cap. The file keeps the draft's mtime.
 *
 * DBG_ERROR_INVALID blames the bytes: not ELF, cut short, another build-id, a debuginfo with
 * neither DWARF nor symbols, an executable without code, an empty source. Other codes blame this
 * machine. One draft may be published under several keys, and is stored once; write no more to it.
 */
bool draft_publish(Draft *draft, const CacheKey *key, const PublishOptions *options,
                   GError **error);

/* The same for a file of recordings/FINGERPRINT/, which replaces any of that name unverified. */
bool draft_publish_for_recording(Draft *draft, const char *fingerprint, const char *file_name,
                                 const PublishOptions *options, GError **error);
