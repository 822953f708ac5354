#include "fetch/attempt.h"

#include "base/file.h"

#include <string.h>
#include <time.h>

#define LOCK_POLL SECONDS(0.02)
/* The holder of a lock may have been suspended. Going without costs at worst a second download. */
#define LOCK_PATIENCE SECONDS(30)
#define START_PATIENCE SECONDS(600)
#define STALL_PATIENCE SECONDS(15)

enum {
	WORTHWHILE_BYTES = 1024,
	FRUITLESS_EXCHANGES_MAX = 3,
	EXCHANGES_MAX = 30,
};

static const char *url_of(const Attempt *attempt)
{
	return attempt->upstream->spec->url;
}

static void hang_up(Attempt *attempt)
{
	upstream_release(attempt->upstream, g_steal_pointer(&attempt->exchange));
	attempt->download.receiving = false;
}

static void end(Attempt *attempt, AttemptState state)
{
	attempt->state = state;
	hang_up(attempt);
	g_clear_pointer(&attempt->place, g_sequence_remove);
	if (attempt->publication) {
		g_queue_remove(&attempt->goal->engine->publishing, attempt);
		attempt->upstream->storing--;
	}
	g_clear_pointer(&attempt->publication, publication_free);
	download_done(&attempt->download);
	g_clear_pointer(&attempt->lock, cache_unlock);
}

/* Takes the fault. */
static void end_failed(Attempt *attempt, char *fault)
{
	attempt->fault = fault;
	attempt->upstream->status.errors += attempt->exchanges > 0 && !attempt->fault_is_ours;
	end(attempt, ATTEMPT_FAILED);
}

static void end_refused(Attempt *attempt, const GError *error)
{
	attempt->fault_is_ours = !g_error_matches(error, DBG_ERROR, DBG_ERROR_INVALID);
	end_failed(attempt, g_strdup(error->message));
}

void attempt_done(Attempt *attempt)
{
	end(attempt, ATTEMPT_FAILED);
	cached_file_done(&attempt->file);
	g_free(attempt->fault);
}

static bool find_in_cache(Attempt *attempt)
{
	const Goal *goal = attempt->goal;
	if (cache_open_file(goal->engine->cache, &goal->key, &attempt->file, NULL) &&
	    copy_is_final(&goal->key, &attempt->file))
		return true;
	cached_file_done(&attempt->file);
	attempt->file = CACHED_FILE_INIT;
	return false;
}

/* Ends the attempt if there is no need, or no point, in asking. */
static bool end_without_asking(Attempt *attempt)
{
	const Goal *goal = attempt->goal;
	attempt->miss_seconds =
	    cache_miss_remaining(goal->engine->index, &goal->key, url_of(attempt), time(NULL));
	const char *fault = attempt->miss_seconds ? NULL : upstream_closed(attempt->upstream);
	if (attempt->miss_seconds)
		end(attempt, ATTEMPT_ABSENT);
	else if (fault)
		end_failed(attempt, g_strdup(fault));
	return attempt->miss_seconds || fault;
}

static int by_urgency(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	const Goal *first = ((const Attempt *)a)->goal, *second = ((const Attempt *)b)->goal;
	if (first->priority != second->priority)
		return first->priority > second->priority ? -1 : 1;
	return first->serial < second->serial ? -1 : 1;
}

void attempt_enqueue(Attempt *attempt)
{
	attempt->state = ATTEMPT_QUEUED;
	attempt->place = g_sequence_insert_sorted(attempt->upstream->queue, attempt, by_urgency, NULL);
}

void attempt_init(Attempt *attempt, Goal *goal, Upstream *upstream)
{
	*attempt = (Attempt){.goal = goal,
	                     .upstream = upstream,
	                     .file = CACHED_FILE_INIT,
	                     .download = {.cache = goal->engine->cache, .key = &goal->key}};
	if (!end_without_asking(attempt))
		attempt_enqueue(attempt);
}

void attempt_park(Attempt *attempt)
{
	hang_up(attempt);
	attempt->state = ATTEMPT_PARKED;
}

static bool on_bytes(Exchange *exchange, const char *bytes, size_t size)
{
	Attempt *attempt = exchange->data;
	Download *download = &attempt->download;
	bool begins = !download->receiving;
	/* The upstream may be a proxy that has just put the file in this very cache. */
	if ((begins && find_in_cache(attempt)) || !download_receive(download, exchange, bytes, size))
		return false;
	attempt->upstream->status.bytes += size;
	if (begins) {
		attempt->body_began_at = exchange->heard_at;
		attempt->resumed_at = download->received - size;
	}
	if (begins || download->received - attempt->advanced_to >= WORTHWHILE_BYTES) {
		attempt->advanced_to = download->received;
		attempt->advanced_at = exchange->heard_at;
	}
	return true;
}

/* Queues the attempt again after a break, unless that has stopped leading anywhere. Takes `fault`.
 */
static void retry(Attempt *attempt, char *fault)
{
	const Download *download = &attempt->download;
	bool gained = download->receiving && download_can_resume(download) &&
	              download->received >= attempt->resumed_at + WORTHWHILE_BYTES;
	attempt->fruitless = gained && attempt->resumed_at > 0 ? 0 : attempt->fruitless + 1;
	if (attempt->fruitless >= FRUITLESS_EXCHANGES_MAX || attempt->exchanges >= EXCHANGES_MAX) {
		end_failed(attempt, fault);
		return;
	}
	g_free(fault);
	hang_up(attempt);
	attempt_enqueue(attempt);
}

static void record_miss(Attempt *attempt, uint64_t longest)
{
	const Goal *goal = attempt->goal;
	if (longest > 0)
		attempt->miss_seconds = cache_miss_record(goal->engine->index, &goal->key, url_of(attempt),
		                                          time(NULL), MIN(longest, MISS_LONGEST_SECONDS));
}

static void take_not_found(Attempt *attempt, const Exchange *exchange)
{
	const char *url = "";
	curl_easy_getinfo(exchange->curl, CURLINFO_EFFECTIVE_URL, &url);
	/* A sign-in portal may redirect to a page that it does not have. */
	if (exchange->redirects && !strstr(url, build_id_hex(&attempt->goal->key.id).text + 2)) {
		end_failed(attempt, g_strdup("redirects to a page that is missing"));
		return;
	}
	uint64_t longest = MISS_LONGEST_SECONDS;
	exchange_header_number(exchange, FETCH_MISS_HEADER, &longest);
	record_miss(attempt, longest);
	attempt->upstream->status.misses++;
	end(attempt, ATTEMPT_ABSENT);
}

static void take_file(Attempt *attempt, const Exchange *exchange)
{
	if (!download_finish(&attempt->download, exchange)) {
		end_refused(attempt, attempt->download.refusal);
		return;
	}
	Engine *engine = attempt->goal->engine;
	hang_up(attempt);
	attempt->state = ATTEMPT_PUBLISHING;
	attempt->publication = publication_start(&attempt->download, engine->multi);
	g_queue_push_tail(&engine->publishing, attempt);
	attempt->upstream->storing++;
}

static void take_answer(Attempt *attempt, const Exchange *exchange)
{
	bool is_content = exchange->status == 200 || exchange->status == 206;
	if (attempt->file.fd >= 0) {
		attempt->upstream->status.files++;
		end(attempt, ATTEMPT_FOUND);
	} else if (attempt->download.refusal) {
		end_refused(attempt, attempt->download.refusal);
	} else if (exchange->status == 404 || exchange->status == 410) {
		take_not_found(attempt, exchange);
	} else if (is_content && exchange->code == CURLE_OK) {
		take_file(attempt, exchange);
	} else if (exchange->status == 416) {
		download_restart(&attempt->download);
		retry(attempt, exchange_describe(exchange));
	} else if (is_content || (!exchange->status && !exchange_could_not_connect(exchange))) {
		retry(attempt, exchange_describe(exchange));
	} else {
		end_failed(attempt, exchange_describe(exchange));
	}
}

static void on_ended(Exchange *exchange)
{
	Attempt *attempt = exchange->data;
	upstream_learn(attempt->upstream, exchange);
	take_answer(attempt, exchange);
	if (attempt->state >= ATTEMPT_FOUND)
		attempt->goal->attempt_over(attempt->goal);
}

static bool take_lock(Attempt *attempt, int64_t now)
{
	const Goal *goal = attempt->goal;
	if (attempt->lock || attempt->exchanges > 0 || goal->needs_no_lock)
		return true;
	if (now - attempt->lock_tried_at < LOCK_POLL)
		return false;
	attempt->lock_tried_at = now;
	attempt->lock = cache_try_download_lock(goal->engine->cache, &goal->key, url_of(attempt));
	if (!attempt->locked_out_since)
		attempt->locked_out_since = now;
	return attempt->lock || now - attempt->locked_out_since > LOCK_PATIENCE;
}

/* The file's path in a folder that serves as an upstream, or NULL with the attempt over. Its misses
 * are not remembered, since looking again costs nothing. */
static char *find_in_folder(Attempt *attempt)
{
	const Goal *goal = attempt->goal;
	g_autofree char *folder = g_filename_from_uri(url_of(attempt), NULL, NULL);
	if (!folder || access(folder, X_OK) != 0) {
		end_failed(attempt, g_strdup("the folder cannot be read"));
		return NULL;
	}
	/* Another cache names source files in its own way. */
	g_autofree char *cached =
	    cache_artifact_path(goal->engine->cache, &goal->key.id, goal->key.kind, goal->key.source);
	g_autofree char *as_cached =
	    g_strconcat("/buildid/", build_id_hex(&goal->key.id).text, strrchr(cached, '/'), NULL);
	const char *spellings[] = {goal->path, as_cached};
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		g_autofree char *plain = g_uri_unescape_string(spellings[i], NULL);
		g_autofree char *path = g_strconcat(folder, plain, NULL);
		struct stat status;
		bool exists = stat(path, &status) == 0;
		if (exists && S_ISREG(status.st_mode))
			return g_strdup(spellings[i]);
		if (!exists && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) {
			end_failed(attempt, g_strdup(g_strerror(errno)));
			return NULL;
		}
	}
	attempt->upstream->status.misses++;
	end(attempt, ATTEMPT_ABSENT);
	return NULL;
}

static void launch(Attempt *attempt)
{
	/* Another process may have settled the matter while this one queued. */
	if (find_in_cache(attempt)) {
		end(attempt, ATTEMPT_FOUND);
		return;
	}
	if (end_without_asking(attempt))
		return;
	g_autofree char *path = upstream_is_folder(attempt->upstream) ? find_in_folder(attempt)
	                                                              : g_strdup(attempt->goal->path);
	if (!path)
		return;
	ExchangeOptions options = download_prepare(&attempt->download);
	options.path = path;
	options.hops = attempt->goal->hops;
	options.receive = on_bytes;
	options.ended = on_ended;
	options.data = attempt;
	g_clear_pointer(&attempt->place, g_sequence_remove);
	attempt->exchange = upstream_ask(attempt->upstream, options);
	attempt->exchanges++;
	attempt->state = ATTEMPT_RUNNING;
}

void attempts_launch(const Engine *engine, Upstream *upstream)
{
	int64_t now = g_get_monotonic_time();
	GSequenceIter *place = g_sequence_get_begin_iter(upstream->queue);
	guint most_verdicts = engine->verdicts.length + VERDICTS_PER_STEP;
	while (!g_sequence_iter_is_end(place) && upstream_has_room(upstream) &&
	       engine->verdicts.length < most_verdicts) {
		Attempt *attempt = g_sequence_get(place);
		/* A lookup has one attempt in this queue, so ending it leaves the next place valid. */
		place = g_sequence_iter_next(place);
		if (upstream->silent || take_lock(attempt, now))
			launch(attempt);
		if (attempt->state >= ATTEMPT_FOUND)
			attempt->goal->attempt_over(attempt->goal);
	}
}

bool attempt_tick(Attempt *attempt, int64_t now)
{
	if (attempt->state != ATTEMPT_RUNNING)
		return false;
	const Exchange *exchange = attempt->exchange;
	int64_t heard_at = attempt->download.receiving ? attempt->advanced_at : exchange->heard_at;
	if (attempt->upstream->silent)
		end_failed(attempt, g_strdup(attempt->upstream->status.fault));
	else if (exchange->status && now - heard_at > STALL_PATIENCE)
		retry(attempt, g_strdup("stalls in the middle of its answer"));
	else if (!exchange->status && now - exchange->started_at > START_PATIENCE)
		end_failed(attempt, g_strdup("never starts to send this file"));
	return attempt->state >= ATTEMPT_FOUND;
}

static void take_publication(Attempt *attempt)
{
	Publication *publication = attempt->publication;
	publication_wait(publication);
	if (publication->error) {
		end_refused(attempt, publication->error);
		return;
	}
	attempt->file = publication->file;
	publication->file = CACHED_FILE_INIT;
	attempt->upstream->status.files++;
	/* This upstream has nothing better, and need not be asked at every use. */
	if (!copy_is_final(&attempt->goal->key, &attempt->file))
		record_miss(attempt, MISS_LONGEST_SECONDS);
	end(attempt, ATTEMPT_FOUND);
}

void attempts_collect(Engine *engine, bool wait)
{
	for (GList *link = engine->publishing.head; link;) {
		Attempt *attempt = link->data;
		if (!wait && !atomic_load(&attempt->publication->finished)) {
			link = link->next;
			continue;
		}
		take_publication(attempt);
		attempt->goal->attempt_over(attempt->goal);
		link = engine->publishing.head;
	}
}
