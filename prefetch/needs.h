/* What a recording needs: the one list behind prefetching, listing, exporting and pinning.
 *
 * Finding it does not unwind, since unwinding needs the files. It holds every id in the header, and
 * each object that a sampled address, a call chain, a register or a word of a stack dump points
 * into. Those without a build-id, such as JIT maps, are in it too. */
#pragma once

#include "base/vector.h"
#include "perfdata/recording.h"
#include "symbols/locator.h"

typedef struct {
	ObjectQuery query; /* ready for locator_find; its strings last as long as the list */
	uint64_t samples;  /* taken within it */
} Need;

typedef struct {
	Recording *recording; /* read to its end; its info has the fingerprint, and any note */
	VECTOR(Need) list;    /* the most sampled first */
	uint64_t sample_count;
} Needs;

/* Called on the caller's thread, every few megabytes. */
typedef void ReadProgress(const RecordingInfo *info);

typedef struct {
	bool all;               /* every mapped object, touched or not */
	ReadProgress *progress; /* may be NULL */
} NeedsOptions;

Needs *needs_read(const char *path, const NeedsOptions *options, GError **error);
void needs_free(Needs *needs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Needs, needs_free)

/* The rest read the recording again, with the files that the locator now finds, and so fail for a
 * stream. */

/* Calls `visit` once for each object and source file that a frame lies in. `id` may be none. */
typedef void SourceVisitor(const BuildId *id, const char *path, void *data);
bool needs_each_source(const Needs *needs, const Locator *locator, SourceVisitor *visit, void *data,
                       GError **error);

/* Counts the samples whose own address has a name. */
bool needs_count_named(const Needs *needs, const Locator *locator, uint64_t *named, GError **error);
