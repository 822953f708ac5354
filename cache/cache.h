/* The cache folder: where each thing lives, and storing what is derived from it.
 *
 * Any number of threads and processes may use one cache. A path returned here may not exist, and
 * its file may be evicted at any moment, so open it once and keep the descriptor. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

#include <sys/uio.h>

typedef struct Cache Cache;

typedef enum {
	ARTIFACT_DEBUGINFO,
	ARTIFACT_EXECUTABLE,
	ARTIFACT_KALLSYMS,
	ARTIFACT_SOURCE,
} ArtifactKind;

/* Cheap: it reads FORMAT and nothing else. Fails only on a layout that this version cannot read;
 * a missing folder is made by the first write, and a read-only one serves what it has. */
Cache *cache_open(const char *folder, uint64_t max_size, GError **error);
void cache_close(Cache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cache, cache_close)

/* As an absolute path. */
const char *cache_folder(const Cache *cache);

/* "debuginfo", "executable", "kallsyms" or "source". */
const char *artifact_kind_name(ArtifactKind kind);

/* The absolute path, without dot segments or doubled slashes, by which a source file is keyed. */
char *cache_canonical_source(const char *source);

/* `source` is a source file's path as DWARF spells it, and NULL for the other kinds. */
char *cache_artifact_path(const Cache *cache, const BuildId *id, ArtifactKind kind,
                          const char *source);

/* A file without a build-id that belongs to one recording, known by the path that it had then. */
char *cache_recording_path(const Cache *cache, const char *fingerprint, const char *recorded_path);

char *cache_derived_path(const Cache *cache, unsigned version, const BuildId *id, const char *name);

/* Replaces a derived file atomically, and counts it in the size cap. */
bool cache_store_derived(Cache *cache, unsigned version, const BuildId *id, const char *name,
                         const struct iovec *parts, size_t part_count, GError **error);

/* False for NULL. */
bool cache_holds_path(const Cache *cache, const char *path);

/* Notes that a file at one of the paths above was used, for eviction's order. Cheap; never fails.
 */
void cache_touch(Cache *cache, const char *path);

/* Waits until all that was stored is on the disk: one wait, however many files there were. */
bool cache_sync(const Cache *cache, GError **error);

/* Where libdebuginfod keeps its own cache for this user. */
char *cache_client_folder(void);
