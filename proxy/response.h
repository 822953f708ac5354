/* Building libmicrohttpd's responses. */
#pragma once

#include "cache/store.h"

#include <microhttpd.h>

typedef struct MHD_Response Response;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Response, MHD_destroy_response)

enum {
	/* A body up to this size is held in memory, and leaves with its headers in one write. */
	RESPONSE_SMALL = 128 << 10
};

#define RESPONSE_PLAIN "text/plain; charset=utf-8"

Response *response_text(const char *type, const char *text);

void response_add_header(Response *response, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* A stretch of a cached file: all of it, or a section. */
typedef struct {
	const CachedFile *file;
	uint64_t offset, size;
	bool is_section;
} Extent;

typedef struct {
	char text[64];
} EntityTag;

EntityTag extent_tag(const Extent *extent);

/* The `length` bytes at `start` within the extent, which need not outlive the response. NULL if the
 * file cannot be read. */
Response *response_file(const Extent *extent, uint64_t start, uint64_t length);
