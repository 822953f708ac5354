/* Single, blocking questions to a server, for diagnosis and for choosing upstreams. */
#pragma once

#include "fetch/upstream_spec.h"

#include <jansson.h>

/* Looks up an id that cannot exist, waiting a few seconds at most. Succeeds if the answer is "no
 * such file"; otherwise the error says what happened instead. `seconds` may be NULL. */
bool fetch_probe(const UpstreamSpec *upstream, double *seconds, GError **error);

/* Whether this is a loopback address at which nothing listens. */
bool fetch_is_stopped_proxy(const UpstreamSpec *upstream);

/* A running dbgproxy's /status. Fails with DBG_ERROR_ABSENT if nothing listens there, and with
 * DBG_ERROR_INVALID if another kind of server does.
 *
 *   {"version": "0.1.0", "pid": 7, "cache": "/folder", "offline": false, "uptime_seconds": 5,
 *    "answers": {"hit": 0, "fetched": 0, "absent": 0, "jit": 0, "unknown": 0, "refused": 0},
 *    "merged": 0, "lookups": 0,
 *    "upstreams": [{"url": "...", "optional": false, "up": true, "fault": null,
 *                   "requests": 0, "files": 0, "misses": 0, "errors": 0, "bytes": 0}],
 *    "downloads": [{"build_id": "...", "kind": "debuginfo", "upstream": "...",
 *                   "received": 0, "size": 0}]}
 */
json_t *fetch_proxy_status(const UpstreamSpec *proxy, GError **error);
