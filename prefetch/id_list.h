/* A file of build-ids to fetch. Each line is one of
 *
 *     BUILD-ID
 *     BUILD-ID PATH                as `dbgprefetch --list` and `perf buildid-list` print
 *     BUILD-ID debuginfo|executable
 *     BUILD-ID source PATH */
#pragma once

#include "base/vector.h"
#include "cache/cache.h"

typedef struct {
	BuildId id;
	bool has_kind; /* if not, the line stands for the whole object */
	ArtifactKind kind;
	const char *path; /* the source's or the object's; may be NULL */
} IdEntry;

typedef struct {
	VECTOR(IdEntry) entries;
	char *text;
} IdList;

/* "-" is standard input. An error names the line. */
IdList *id_list_read(const char *path, GError **error);
void id_list_free(IdList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IdList, id_list_free)
