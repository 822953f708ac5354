#include "fetch/upstream.h"

#include <time.h>

#define QUIET_BEFORE_PROBE SECONDS(1)
#define PROBE_INTERVAL SECONDS(4)
#define LEAST_PATIENCE SECONDS(6)
#define MOST_PATIENCE SECONDS(60)
#define LONGEST_REST SECONDS(5)
/* Probing of a silent upstream stops once nobody has wanted it for this long. */
#define PROBING_SPELL SECONDS(300)

enum {
	STREAMS = 100,
	LONGEST_RETRY_AFTER_SECONDS = 86400,
	/* An upstream that cannot be reached rests for this many times as long as finding that out
	 * took, so that trying it costs a steady stream of lookups a fiftieth of their time. */
	REST_FACTOR = 50,
};

Upstream *upstream_new(const UpstreamSpec *spec, unsigned connections, unsigned max_downloads,
                       CURLM *multi, CacheIndex *index)
{
	Upstream *upstream = g_new(Upstream, 1);
	*upstream = (Upstream){.spec = upstream_spec_copy(spec),
	                       .queue = g_sequence_new(NULL),
	                       .multi = multi,
	                       .index = index,
	                       .exchanges = g_ptr_array_new(),
	                       .connections = connections,
	                       .max_downloads = max_downloads ?: UINT_MAX,
	                       .patience = LEAST_PATIENCE};
	upstream->status.url = upstream->spec->url;
	upstream->status.optional = spec->optional;
	return upstream;
}

void upstream_free(Upstream *upstream)
{
	exchange_free(upstream->probe);
	exchange_free(upstream->spare_probe);
	g_ptr_array_unref(upstream->exchanges);
	g_sequence_free(upstream->queue);
	upstream_spec_free(upstream->spec);
	g_free(upstream->fault);
	g_free(upstream);
}

bool upstream_is_folder(const Upstream *upstream)
{
	return g_str_has_prefix(upstream->spec->url, "file:");
}

/* Takes the fault, which is NULL for none. */
static void set_health(Upstream *upstream, char *fault, int64_t closed_for, bool silent)
{
	if (!upstream->noted || !fault != !upstream->fault)
		cache_note_health(upstream->index, upstream->spec->url, fault, time(NULL));
	upstream->noted = true;
	g_free(upstream->fault);
	upstream->status.fault = upstream->fault = fault;
	upstream->closed_until = g_get_monotonic_time() + closed_for;
	upstream->silent = silent;
}

const char *upstream_closed(Upstream *upstream)
{
	int64_t now = g_get_monotonic_time();
	if (now >= upstream->closed_until)
		return NULL;
	if (upstream->silent)
		upstream->closed_until = now + PROBING_SPELL;
	return upstream->fault;
}

bool upstream_has_room(const Upstream *upstream)
{
	unsigned running = upstream->exchanges->len;
	return running < (upstream->multiplexes ? STREAMS : upstream->connections) &&
	       running + upstream->storing < upstream->max_downloads;
}

Exchange *upstream_ask(Upstream *upstream, ExchangeOptions options)
{
	options.upstream = upstream->spec;
	Exchange *exchange = exchange_start(upstream->multi, &options);
	g_ptr_array_add(upstream->exchanges, exchange);
	upstream->status.requests++;
	upstream->asked_at = exchange->started_at;
	return exchange;
}

void upstream_release(Upstream *upstream, Exchange *exchange)
{
	if (!exchange)
		return;
	upstream->heard_at = MAX(upstream->heard_at, exchange->heard_at);
	g_ptr_array_remove_fast(upstream->exchanges, exchange);
	exchange_free(exchange);
}

static int64_t pause_asked_for(const Exchange *exchange)
{
	curl_off_t seconds = 0;
	if (exchange->status == 429 || exchange->status == 503)
		curl_easy_getinfo(exchange->curl, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		return SECONDS(MIN(seconds, LONGEST_RETRY_AFTER_SECONDS));
	return exchange->status == 429 ? LONGEST_REST : 0;
}

static void learn_from_answer(Upstream *upstream, const Exchange *exchange, int64_t took)
{
	long version = 0;
	curl_easy_getinfo(exchange->curl, CURLINFO_HTTP_VERSION, &version);
	if (exchange->redirects == 0)
		upstream->multiplexes = version >= CURL_HTTP_VERSION_2_0;
	if (exchange->status == 404)
		upstream->patience = CLAMP(2 * took, LEAST_PATIENCE, MOST_PATIENCE);

	int64_t pause = pause_asked_for(exchange);
	bool is_resting = !upstream->silent && g_get_monotonic_time() < upstream->closed_until;
	bool is_sound = exchange->status < 300 || exchange->status == 404;
	if (pause)
		set_health(upstream,
		           g_strdup_printf("answered %ld, and is left alone for %d s", exchange->status,
		                           (int)(pause / SECONDS(1))),
		           pause, false);
	else if (!is_resting)
		set_health(upstream, is_sound ? NULL : exchange_describe(exchange), 0, false);
}

void upstream_learn(Upstream *upstream, const Exchange *exchange)
{
	int64_t now = g_get_monotonic_time(), took = now - exchange->started_at;
	upstream->heard_at = MAX(upstream->heard_at, exchange->heard_at);
	if (exchange->status) {
		learn_from_answer(upstream, exchange, took);
	} else if (exchange_could_not_connect(exchange) && !upstream_is_folder(upstream)) {
		if (took < QUIET_BEFORE_PROBE)
			set_health(upstream, exchange_describe(exchange), MIN(REST_FACTOR * took, LONGEST_REST),
			           false);
		else if (!upstream->silent && upstream->heard_at < exchange->started_at)
			set_health(upstream, exchange_describe(exchange), PROBING_SPELL, true);
	}
}

char *upstream_probe_path(void)
{
	GString *path = g_string_new("/buildid/");
	for (int i = 0; i < 5; i++)
		g_string_append_printf(path, "%08x", g_random_int());
	return g_string_free(g_string_append(path, "/debuginfo"), FALSE);
}

static void on_probe_ended(Exchange *exchange)
{
	Upstream *upstream = exchange->data;
	upstream_learn(upstream, exchange);
	if (exchange->status || exchange == upstream->probe)
		g_clear_pointer(&upstream->probe, exchange_free);
	g_clear_pointer(&upstream->spare_probe, exchange_free);
}

/* The first probe waits long, to find out whether the upstream is merely slow. A spare one, renewed
 * on a new connection, finds out soon when it is back. */
static void send_probe(Upstream *upstream, int64_t now)
{
	g_autofree char *path = upstream_probe_path();
	Exchange **slot = upstream->probe ? &upstream->spare_probe : &upstream->probe;
	exchange_free(*slot);
	*slot = exchange_start(upstream->multi,
	                       &(ExchangeOptions){.upstream = upstream->spec,
	                                          .path = path,
	                                          .new_connection = upstream->silent,
	                                          .timeout_seconds = MOST_PATIENCE / SECONDS(1) + 1,
	                                          .ended = on_probe_ended,
	                                          .data = upstream});
	upstream->probed_at = now;
}

/* Since when the upstream has owed an answer and sent nothing; `now` if it owes none. */
static int64_t quiet_since(Upstream *upstream, int64_t now)
{
	int64_t owing_since = now;
	for (guint i = 0; i < upstream->exchanges->len; i++) {
		const Exchange *exchange = upstream->exchanges->pdata[i];
		owing_since = MIN(owing_since, exchange->started_at);
		upstream->heard_at = MAX(upstream->heard_at, exchange->heard_at);
	}
	return MAX(owing_since, upstream->heard_at);
}

bool upstream_tick(Upstream *upstream, int64_t now)
{
	if (now >= upstream->closed_until)
		upstream->silent = false;
	int64_t quiet = now - quiet_since(upstream, now);
	bool is_open = now >= upstream->closed_until;
	/* The longer a file has been waited for, the less hurry there is to doubt its server again. */
	int64_t leisure = is_open ? (now - upstream->asked_at) / 3 : 0;
	bool is_due = now - upstream->probed_at > MAX(PROBE_INTERVAL, leisure);
	if (is_open && upstream->probe) {
		if (MIN(quiet, now - upstream->probed_at) > upstream->patience)
			set_health(upstream, g_strdup("does not answer"), PROBING_SPELL, true);
	} else if (is_due && (upstream->silent || (is_open && quiet > QUIET_BEFORE_PROBE))) {
		send_probe(upstream, now);
	}
	return upstream->silent || upstream->exchanges->len > 0;
}
