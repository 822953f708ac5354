/* Takes into the cache what people already have: ELF files, packages, archives, bundles, folders.
 *
 * Everything is recognised by content. Nothing is unpacked but into drafts, so no path or link in
 * an archive is ever followed or created. What is imported is pinned, unless a bundle says
 * otherwise, and its misses are forgotten. Call cache_sync before saying that it is safe. */
#pragma once

#include "cache/index.h"

enum {
	IMPORT_MAX_NESTING = 8,
	/* One input may unpack to the allowance plus this many times the bytes read from it. */
	IMPORT_MAX_EXPANSION = 1000,
	IMPORT_EXPANSION_ALLOWANCE = 1 << 30,
};

typedef struct {
	size_t stored[ARTIFACT_SOURCE + 1]; /* by ArtifactKind */
	size_t stored_for_recordings;
	size_t already_here;
	size_t without_id;     /* ELF files that have no build-id */
	size_t build_ids;      /* distinct; set by importer_finish */
	size_t problems;       /* inputs or members that were damaged, unreadable or past a limit */
	GPtrArray *recordings; /* the paths, in the cache, of the recordings that came along */
} ImportTotals;

typedef struct {
	uint64_t expansion_allowance;
	void (*on_problem)(const char *message, void *data); /* the import goes on after it */
	void *data;
} ImportOptions;

typedef struct Importer Importer;

Importer *importer_new(Cache *cache, const ImportOptions *options);
void importer_free(Importer *importer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Importer, importer_free)

/* "-" is standard input. Fails only if the cache cannot be written: a bad input is a problem. */
bool importer_add(Importer *importer, const char *path, GError **error);

/* Call even after a failure. The totals last until the importer is freed. */
const ImportTotals *importer_finish(Importer *importer);
