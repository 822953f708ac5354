/* Reading what a client asks for. Pure functions, safe on any text. */
#pragma once

#include "cache/store.h"

enum {
	ROUTE_URL_MAX = 4096
};

typedef enum {
	ROUTE_FILE,
	ROUTE_SECTION,
	ROUTE_METADATA,
	ROUTE_METRICS,
	ROUTE_STATUS,
	ROUTE_HOME,
} RouteKind;

typedef struct {
	RouteKind kind;
	CacheKey key; /* for a file; a section has only the id */
	char *name;   /* a section's, or the canonical source path that `key` points to */
} Route;

/* Takes a path as it was sent, without its query. DBG_ERROR_ABSENT means no such route, and
 * DBG_ERROR_INVALID a malformed one. Messages never quote the path. */
bool route_parse(Route *route, const char *path, GError **error);
void route_done(Route *route);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Route, route_done)

/* Undoes percent-encoding once; NULL if that makes a NUL. A stray % stands for itself, since LLVM's
 * client escapes nothing. */
char *route_unescape(const char *text);

typedef enum {
	RANGE_WHOLE, /* no range, or one that HTTP lets a server ignore */
	RANGE_PART,
	RANGE_BEYOND_END,
} RangeKind;

/* Sets `start` and `length`, to the whole unless the header, which may be NULL, asks for a part. */
RangeKind route_parse_range(const char *header, uint64_t size, uint64_t *start, uint64_t *length);

/* Whether a Host header names something that no web site's DNS can point at this machine: an
 * address, localhost, or the machine's own name. */
bool route_host_is_direct(const char *header);
