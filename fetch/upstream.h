/* One upstream at work: how many requests it may carry, and whether it is worth asking.
 *
 * Slow and dead look alike on one request. So when an upstream has been quiet for a moment, it is
 * probed with an id that cannot exist: if it answers that, its other requests are waited for, and
 * if not, it is closed until a later probe is answered. All of this runs on the engine's thread. */
#pragma once

#include "fetch/exchange.h"
#include "fetch/fetcher.h"

typedef struct {
	UpstreamSpec *spec;
	FetchUpstreamStatus status; /* its strings are borrowed from here */
	GSequence *queue;           /* for those who wait for room; the lookups manage it */
	unsigned storing;           /* downloads that have arrived, and still hold descriptors */
	bool silent;                /* closed, and what was asked of it may be given up */

	/* Private. */
	CURLM *multi;
	CacheIndex *index;
	GPtrArray *exchanges;
	unsigned connections, max_downloads;
	bool multiplexes, noted;
	char *fault;
	int64_t closed_until, asked_at, heard_at, probed_at, patience;
	Exchange *probe, *spare_probe;
} Upstream;

Upstream *upstream_new(const UpstreamSpec *spec, unsigned connections, unsigned max_downloads,
                       CURLM *multi, CacheIndex *index);
void upstream_free(Upstream *upstream);

bool upstream_is_folder(const Upstream *upstream);

/* Why it is not to be asked now, or NULL. Calling this shows that it is still wanted. */
const char *upstream_closed(Upstream *upstream);
bool upstream_has_room(const Upstream *upstream);

/* Starts an exchange, which upstream_release frees. Once it has ended, show it to upstream_learn.
 */
Exchange *upstream_ask(Upstream *upstream, ExchangeOptions options);
void upstream_learn(Upstream *upstream, const Exchange *exchange);
void upstream_release(Upstream *upstream, Exchange *exchange);

/* Call several times a second for as long as it returns true, and after each upstream_ask. */
bool upstream_tick(Upstream *upstream, int64_t now);

/* The path of a lookup that no server can satisfy, nor have remembered. */
char *upstream_probe_path(void);
