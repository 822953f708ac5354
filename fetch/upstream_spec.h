/* An upstream as the user names it. */
#pragma once

#include "base/error.h"

typedef struct {
	char *url;      /* without credentials or a trailing slash, so safe to show and compare */
	char **headers; /* credentials as "Name: value", for this host alone; never NULL, never shown */
	bool optional;  /* its failure does not stand in the way of "absent" */
	char *origin;   /* where the user named it; owned, and may be NULL */
	bool inherited; /* from DEBUGINFOD_URLS or /etc/debuginfod, not from our own settings */
} UpstreamSpec;

/* Takes an http, https or file URL. A `user:password@` in it becomes a header, and is left out of
 * error messages too. */
UpstreamSpec *upstream_spec_new(const char *url, GError **error);
UpstreamSpec *upstream_spec_copy(const UpstreamSpec *spec);
void upstream_spec_free(UpstreamSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UpstreamSpec, upstream_spec_free)

/* Copies a "Name: value" line, which holds no control character. */
void upstream_spec_add_header(UpstreamSpec *spec, const char *line);
