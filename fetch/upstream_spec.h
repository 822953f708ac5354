/* An upstream as the user names it. */
#pragma once

#include "base/error.h"

typedef struct {
	char *url;           /* without credentials or a trailing slash, so safe to show and compare */
	char *authorization; /* an Authorization header's value, or NULL; never shown */
	bool optional;       /* its failure does not stand in the way of "absent" */
} UpstreamSpec;

/* Takes an http, https or file URL. A `user:password@` in it becomes `authorization`, and is left
 * out of error messages too. */
UpstreamSpec *upstream_spec_new(const char *url, GError **error);
UpstreamSpec *upstream_spec_copy(const UpstreamSpec *spec);
void upstream_spec_free(UpstreamSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UpstreamSpec, upstream_spec_free)

/* Has a bearer token sent to this upstream. Fails on one that cannot stand in a header. */
bool upstream_spec_set_token(UpstreamSpec *spec, const char *token, GError **error);
