/* Fills perf's build-id cache, so that stock perf finds what was fetched.
 *
 * Files are hard-linked or copied, and nothing of perf's is overwritten. What was added is listed
 * beside the cached files, and goes when they do. */
#pragma once

#include "cache/cache.h"

typedef struct {
	BuildId id;                /* the files' own */
	const char *recorded_path; /* as in the recording; "[vdso]" and "[kernel.kallsyms]" too */
	bool is_kernel;            /* vmlinux, not a module */
	const char *executable;    /* paths, as the locator found them; any may be NULL */
	const char *debuginfo;
	const char *kallsyms;
} PerfCacheObject;

/* Does nothing unless one of the files lies in our cache, since perf finds the others itself, and
 * adds no debug file without its executable, which would crash perf. `added` receives whether
 * anything was. */
bool perf_cache_add(Cache *cache, const char *root, const PerfCacheObject *object, bool *added,
                    GError **error);

/* perf runs objdump and addr2line on the `elf` in an id's folder, and they look for its debug file
 * by its debuglink. This makes that lead to `debug`. `made`, if not NULL, receives a new link's
 * path. */
bool perf_cache_link_for_binutils(const char *folder, char **made, GError **error);

/* The file that perf would take for a build, from its cache or else the recorded path, if that has
 * both code and DWARF; otherwise NULL. */
char *perf_cache_whole_build(const char *root, const BuildId *id, const char *recorded_path);

/* Whether it names one of the files that `perf inject --jit` writes, one for each function. */
bool perf_path_is_jitted(const char *path);

/* buildid.dir of perf's config, or ~/.debug. */
char *perf_cache_default_root(void);

/* The link through which perf finds an id's folder. */
char *perf_cache_link(const char *root, const BuildId *id);

/* For eviction, with the entry locked: removes what was added for the entry in this folder. */
void perf_cache_withdraw(const char *entry_folder);
