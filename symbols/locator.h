/* Where on this machine an object's files are.
 *
 * A file counts only if its build-id is the one asked for. Without an id, the file at the recorded
 * path counts only if it is provably the one that ran, or the user vouched for it. A locator may be
 * used from any thread, and remembers nothing: ask again after a download. */
#pragma once

#include "cache/cache.h"

/* The path under which a recording's own kallsyms is kept in the cache. */
#define KALLSYMS_PATH "[kernel.kallsyms]"

typedef struct Locator Locator;

typedef struct {
	Cache *cache;            /* borrowed; may be NULL */
	const char *symfs;       /* a root under which recorded paths are tried first */
	const char *buildid_dir; /* perf's build-id cache; ~/.debug if NULL */
	const char *kallsyms, *vmlinux;
} LocatorOptions;

typedef enum {
	OBJECT_ELF,
	OBJECT_VDSO,
	OBJECT_KERNEL,
	OBJECT_KERNEL_MODULE,
	OBJECT_JIT_MAP,
} ObjectKind;

/* What is known of an object. Any field but `kind` may be zero. */
typedef struct {
	ObjectKind kind;
	BuildId id; /* perhaps zero-padded */
	const char *path;
	bool trust_path; /* the user named this very file */

	/* The evidence for an object without an id. Times are wall-clock nanoseconds; 0 means now. */
	uint64_t device, inode, inode_generation;
	int32_t pid; /* of a process that mapped it, and may still be running in a container */
	int64_t recorded_at;
	int64_t id_read_at;      /* set if perf took the id from the path, once recording had ended */
	const char *fingerprint; /* of the recording, under which the cache may hold the file */
	const char *hostname, *os_release;

	/* For the kernel, its modules and the vdso: the kernel, and the address that a symbol of it
	 * had. */
	BuildId kernel_id;
	const char *reference_symbol;
	uint64_t reference_address;
	uint64_t load_address; /* of a module; without it, kallsyms cannot name its code */
} ObjectQuery;

/* Paths, NULL where nothing was found. An unstripped file is both executable and debuginfo. */
typedef struct {
	BuildId id; /* the files' own, where the query's was padded or missing */
	char *executable;
	char *debuginfo;      /* has DWARF, or else a symbol table that the executable lacks */
	bool has_dwarf;       /* if not, a server may have something better */
	BuildId alternate_id; /* the dwz file that `debuginfo` needs, if any */
	char *alternate;
	char *symbol_list; /* kallsyms or a JIT map; it may be /proc/kallsyms */
	/* The executable, or list, was taken on the evidence of its path. To be found on another
	 * machine it must be stored at cache_recording_path() for the query's fingerprint and
	 * object_stored_name(). */
	bool matched_by_path;
	char *problem; /* for the user: why a file that is there was passed over, and the remedy */
} ObjectFiles;

Locator *locator_new(const LocatorOptions *options);
void locator_free(Locator *locator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Locator, locator_free)

void locator_find(const Locator *locator, const ObjectQuery *query, ObjectFiles *files);
void object_files_done(ObjectFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ObjectFiles, object_files_done)

/* What tells the object from the recording's others, even those at the same path. */
char *object_stored_name(const ObjectQuery *query);

/* A source file of the object, from the caches or the disk; NULL if it is nowhere. */
char *locator_find_source(const Locator *locator, const BuildId *id, const char *path);

Cache *locator_cache(const Locator *locator);
