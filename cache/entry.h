/* An entry is one folder of the cache: the files of a build-id, those of a recording, or what was
 * derived from a build-id. It is what gets locked, pinned and evicted. Folders are absolute. */
#pragma once

#include "cache/lock.h"

typedef enum {
	ENTRY_BUILD_ID,
	ENTRY_RECORDING,
	ENTRY_DERIVED,
} EntryKind;

typedef struct {
	char *folder;
	const char *name; /* the id or fingerprint: the end of `folder` */
	EntryKind kind;
	bool pinned;
	bool has_recording;                        /* and not only files that one needs */
	unsigned file_counts[ARTIFACT_SOURCE + 1]; /* by ArtifactKind */
	uint64_t size;
	int64_t used_at; /* nanoseconds since 1970: the latest access time of its files */
} Entry;

/* Every entry, as an array of Entry, least recently used first. */
GArray *entries_scan(const Cache *cache);

/* `name` satisfies is_entry_name, and `kind` is not ENTRY_DERIVED. */
char *entry_folder(const Cache *cache, EntryKind kind, const char *name);

/* The sorted names of the files that an entry holds, without its own bookkeeping. */
GPtrArray *entry_files(const char *folder);

/* Which kind of artifact a file of an ENTRY_BUILD_ID is; false if none. */
bool entry_file_kind(const char *file_name, ArtifactKind *kind);

/* In an ENTRY_RECORDING: a recording that is one file, and the first file of a folder. */
#define RECORDING_FILE "perf.data"
#define RECORDING_FOLDER_HEAD "data"

/* Whether a file of that folder is part of the recording itself. */
bool is_recording_part(const char *file_name);

CacheLock *entry_lock(Cache *cache, const char *folder, GError **error);

/* Locks an entry and makes its folder. */
CacheLock *entry_begin_write(Cache *cache, const char *folder, GError **error);

bool entry_is_pinned(const char *folder);

/* These need the entry's lock. Removing takes with it what was added to perf's cache.
 *
 * A pin lists its holders, such as recordings. Unpinning for one of them leaves it in place for the
 * others, and unpinning for NULL takes it away. */
bool entry_pin(const char *folder, const char *holder, GError **error);
bool entry_unpin(const char *folder, const char *holder, GError **error);
bool entry_remove(const char *folder, GError **error);
