#include "fetch/fetcher.h"

#include "base/parallel.h"
#include "fetch/attempt.h"
#include "fetch/hops.h"
#include "fetch/lookup.h"
#include "fetch/metadata.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#define STOPPED "stopped before the file arrived"

enum {
	DEFAULT_CONNECTIONS = 16,
	PROBE_CONNECTIONS = 2,
	TICK_MS = 25,
	IDLE_TICK_MS = 1000,
};

struct Fetcher {
	/* The thread holds this while it works, and never while it sleeps or calls a `done`. */
	pthread_mutex_t engine_lock;
	Engine engine;
	pthread_t thread;
	bool running;
	int64_t ticked_at, flushed_at;

	/* Held only for moments, so that making a request never waits for the disk or the network. */
	pthread_mutex_t inbox_lock;
	GQueue inbox;
	bool stopping;
};

static void admit(Engine *engine, Waiter *waiter)
{
	const FetchRequest *request = &waiter->request;
	if (hops_include_us(request->hops)) {
		/* Whatever lies beyond us is being asked already, by the request that led to this one. */
		engine->in_loop = true;
		Verdict *verdict = verdict_add_for(&engine->verdicts, waiter, FETCH_ABSENT, NULL);
		if (request->metadata_query)
			verdict->result.metadata = g_strdup("{\"results\":[],\"complete\":true}");
	} else if (hops_count(request->hops) >= HOPS_MAX) {
		verdict_add_for(&engine->verdicts, waiter, FETCH_FAILED,
		                g_strdup_printf("the request has passed %d proxies", HOPS_MAX));
	} else if (request->metadata_query) {
		searches_admit(engine, waiter);
	} else {
		lookups_admit(engine, waiter);
	}
}

static Waiter *take_arrival(Fetcher *fetcher, bool *stopping)
{
	LOCK_SCOPE(&fetcher->inbox_lock);
	*stopping = fetcher->stopping;
	bool has_room = *stopping || fetcher->engine.verdicts.length < VERDICTS_PER_STEP;
	return has_room ? g_queue_pop_head(&fetcher->inbox) : NULL;
}

/* Returns false once the fetcher is to stop. */
static bool admit_arrivals(Fetcher *fetcher)
{
	bool stopping;
	for (Waiter *waiter; (waiter = take_arrival(fetcher, &stopping));) {
		if (stopping)
			verdict_add_for(&fetcher->engine.verdicts, waiter, FETCH_FAILED, g_strdup(STOPPED));
		else
			admit(&fetcher->engine, waiter);
	}
	return !stopping;
}

/* Does what can be done now, and returns how many milliseconds may pass before the next call, or -1
 * when it has wound everything up. */
static int work(Fetcher *fetcher)
{
	LOCK_SCOPE(&fetcher->engine_lock);
	Engine *engine = &fetcher->engine;
	if (!admit_arrivals(fetcher)) {
		attempts_collect(engine, true);
		lookups_abandon(engine, STOPPED);
		searches_abandon(engine);
		return -1;
	}
	exchanges_advance(engine->multi);
	attempts_collect(engine, false);

	int64_t now = g_get_monotonic_time();
	bool is_busy = engine->lookups.length > 0;
	for (guint i = 0; i < engine->upstreams->len; i++)
		is_busy |= upstream_tick(engine->upstreams->pdata[i], now);
	if (now - fetcher->ticked_at >= TICK_MS * G_TIME_SPAN_MILLISECOND) {
		fetcher->ticked_at = now;
		lookups_tick(engine, now);
	}
	for (guint i = 0; i < engine->upstreams->len; i++)
		attempts_launch(engine, engine->upstreams->pdata[i]);
	if (engine->verdicts.length >= VERDICTS_PER_STEP)
		return 0;
	return is_busy ? TICK_MS : IDLE_TICK_MS;
}

static void *run(void *data)
{
	Fetcher *fetcher = data;
	Engine *engine = &fetcher->engine;
	for (;;) {
		int rest = work(fetcher);
		verdicts_deliver(&engine->verdicts, engine->index);
		if (rest < 0)
			return NULL;
		if (g_get_monotonic_time() - fetcher->flushed_at >= SECONDS(1)) {
			cache_index_flush(engine->index);
			fetcher->flushed_at = g_get_monotonic_time();
		}
		curl_multi_poll(engine->multi, NULL, 0, rest, NULL);
	}
}

static void engine_init(Engine *engine, const FetchOptions *options)
{
	*engine = (Engine){.cache = options->cache,
	                   .index = cache_index_open(options->cache),
	                   .multi = curl_multi_init(),
	                   .upstreams = g_ptr_array_new_with_free_func((GDestroyNotify)upstream_free),
	                   .joinable = g_hash_table_new(g_str_hash, g_str_equal)};
	unsigned connections = options->connections ?: DEFAULT_CONNECTIONS;
	for (guint i = 0; options->upstreams && i < options->upstreams->len; i++)
		g_ptr_array_add(engine->upstreams,
		                upstream_new(options->upstreams->pdata[i], connections,
		                             options->max_downloads, engine->multi, engine->index));
	/* Twice over, since an upstream may redirect to a second host. */
	curl_multi_setopt(engine->multi, CURLMOPT_MAXCONNECTS,
	                  2L * (connections + PROBE_CONNECTIONS) * MAX(engine->upstreams->len, 1));
}

Fetcher *fetcher_new(const FetchOptions *options, GError **error)
{
	g_autoptr(Fetcher) fetcher = g_new(Fetcher, 1);
	*fetcher = (Fetcher){.engine_lock = PTHREAD_MUTEX_INITIALIZER,
	                     .inbox_lock = PTHREAD_MUTEX_INITIALIZER,
	                     .flushed_at = g_get_monotonic_time()};
	curl_global_init(CURL_GLOBAL_DEFAULT);
	engine_init(&fetcher->engine, options);

	/* Signals are for the caller's threads, and a broken pipe or a size limit is a failed write. */
	sigset_t blocked, before;
	sigfillset(&blocked);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int code =
	    fetcher->engine.multi ? pthread_create(&fetcher->thread, NULL, run, fetcher) : EMFILE;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	fetcher->running = code == 0;
	if (fetcher->running)
		return g_steal_pointer(&fetcher);
	g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED, "cannot start fetching: %s", g_strerror(code));
	return NULL;
}

void fetcher_request(Fetcher *fetcher, const FetchRequest *request)
{
	pthread_mutex_lock(&fetcher->inbox_lock);
	bool stopping = fetcher->stopping;
	if (!stopping)
		g_queue_push_tail(&fetcher->inbox, waiter_new(request));
	bool is_first = fetcher->inbox.length == 1;
	pthread_mutex_unlock(&fetcher->inbox_lock);
	if (stopping)
		request->done(&(FetchResult){.outcome = FETCH_FAILED, .reason = STOPPED}, request->data);
	else if (is_first)
		curl_multi_wakeup(fetcher->engine.multi);
}

bool copy_is_final(const CacheKey *key, const CachedFile *file)
{
	return file->fd >= 0 && (key->kind != ARTIFACT_DEBUGINFO || file->has_dwarf);
}

bool fetcher_would_not_ask(Fetcher *fetcher, const CacheKey *key, unsigned *miss_seconds)
{
	const Engine *engine = &fetcher->engine;
	unsigned least = engine->upstreams->len ? MISS_LONGEST_SECONDS : 0;
	for (guint i = 0; least > 0 && i < engine->upstreams->len; i++) {
		const Upstream *upstream = engine->upstreams->pdata[i];
		unsigned left = cache_miss_remaining(engine->index, key, upstream->spec->url, time(NULL));
		least = MIN(least, left);
	}
	*miss_seconds = least;
	return least > 0 || engine->upstreams->len == 0;
}

void fetcher_count(Fetcher *fetcher, LookupOutcome outcome)
{
	cache_count(fetcher->engine.index, outcome);
}

void fetcher_stop(Fetcher *fetcher)
{
	pthread_mutex_lock(&fetcher->inbox_lock);
	bool must_join = fetcher->running && !fetcher->stopping;
	fetcher->stopping = true;
	pthread_mutex_unlock(&fetcher->inbox_lock);
	if (must_join) {
		curl_multi_wakeup(fetcher->engine.multi);
		pthread_join(fetcher->thread, NULL);
	}
}

void fetcher_free(Fetcher *fetcher)
{
	if (!fetcher)
		return;
	fetcher_stop(fetcher);
	Engine *engine = &fetcher->engine;
	g_ptr_array_unref(engine->upstreams);
	g_hash_table_unref(engine->joinable);
	curl_multi_cleanup(engine->multi);
	cache_index_close(engine->index);
	g_free(fetcher);
}

FetchStatus *fetcher_status(Fetcher *fetcher)
{
	LOCK_SCOPE(&fetcher->engine_lock);
	Engine *engine = &fetcher->engine;
	FetchStatus *status = g_new(FetchStatus, 1);
	*status = (FetchStatus){.merged = engine->merged,
	                        .lookups = engine->lookups.length,
	                        .downloads = g_array_new(FALSE, FALSE, sizeof(FetchDownload)),
	                        .upstreams = g_array_new(FALSE, FALSE, sizeof(FetchUpstreamStatus)),
	                        .strings = g_string_chunk_new(1024)};
	for (guint i = 0; i < engine->upstreams->len; i++) {
		FetchUpstreamStatus copy = ((Upstream *)engine->upstreams->pdata[i])->status;
		copy.url = g_string_chunk_insert_const(status->strings, copy.url);
		copy.fault = copy.fault ? g_string_chunk_insert(status->strings, copy.fault) : NULL;
		status->bytes += copy.bytes;
		g_array_append_val(status->upstreams, copy);
	}
	lookups_list_downloads(engine, status);
	return status;
}

void fetch_status_free(FetchStatus *status)
{
	if (!status)
		return;
	g_array_unref(status->downloads);
	g_array_unref(status->upstreams);
	g_string_chunk_free(status->strings);
	g_free(status);
}
