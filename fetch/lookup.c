#include "fetch/lookup.h"

#include "fetch/attempt.h"

#include <inttypes.h>

/* When several upstreams send the file, they race for this long before the slower are parked. Those
 * go on once the leader has failed, or has paused for as long. */
#define RACE SECONDS(2)
/* A client that was told to ask again keeps its place in the queue for this long. */
#define GRACE SECONDS(10)

typedef struct {
	Goal goal;
	GList link;
	GQueue waiters;
	int64_t wanted_at;
	CachedFile fallback; /* a debug file without DWARF that the cache holds already */
	Attempt *end;
	Attempt attempts[];
} Lookup;

static void lookup_free(Lookup *lookup)
{
	Engine *engine = lookup->goal.engine;
	g_queue_unlink(&engine->lookups, &lookup->link);
	if (g_hash_table_lookup(engine->joinable, lookup->goal.path) == lookup)
		g_hash_table_remove(engine->joinable, lookup->goal.path);
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++)
		attempt_done(attempt);
	cached_file_done(&lookup->fallback);
	g_free((char *)lookup->goal.key.source);
	g_free(lookup->goal.path);
	g_free(lookup->goal.hops);
	g_free(lookup);
}

static bool has_asked(Lookup *lookup)
{
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		if (attempt->exchanges > 0)
			return true;
	}
	return false;
}

/* Takes `reason` and `file`, either of which may be NULL, and frees the lookup. */
static Verdict *conclude(Lookup *lookup, FetchOutcome outcome, char *reason, CachedFile *file)
{
	Verdict *verdict = verdict_add(&lookup->goal.engine->verdicts, outcome, reason);
	verdict->waiters = lookup->waiters;
	verdict->asked_upstream = has_asked(lookup);
	if (file) {
		verdict->file = *file;
		*file = CACHED_FILE_INIT;
	}
	lookup_free(lookup);
	return verdict;
}

static void start(Engine *engine, Waiter *waiter, const char *path, bool is_joinable);

/* A lookup that came through other proxies cannot see past them, should it loop back to one. Its
 * "absent", which then does not stand, is no answer for those who joined it from elsewhere. */
static void send_strangers_alone(Lookup *lookup)
{
	for (guint left = lookup->waiters.length; left > 0; left--) {
		Waiter *waiter = g_queue_pop_head(&lookup->waiters);
		if (g_strcmp0(waiter->request.hops, lookup->goal.hops) != 0)
			start(lookup->goal.engine, waiter, lookup->goal.path, false);
		else
			g_queue_push_tail(&lookup->waiters, waiter);
	}
}

static void conclude_without_file(Lookup *lookup)
{
	g_autoptr(GString) faults = g_string_new(NULL);
	unsigned miss_seconds = lookup->end > lookup->attempts ? MISS_LONGEST_SECONDS : 0;
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		const UpstreamSpec *spec = attempt->upstream->spec;
		miss_seconds = MIN(miss_seconds, attempt->miss_seconds);
		if (attempt->state == ATTEMPT_FAILED && (!spec->optional || attempt->fault_is_ours))
			g_string_append_printf(faults, "%s%s: %s", faults->len ? "; " : "", spec->url,
			                       attempt->fault);
	}
	if (!faults->len && !miss_seconds && lookup->goal.hops)
		send_strangers_alone(lookup);
	if (faults->len)
		conclude(lookup, FETCH_FAILED, g_strdup(faults->str), NULL);
	else
		conclude(lookup, FETCH_ABSENT, NULL, NULL)->result.miss_seconds = miss_seconds;
}

static void steer_race(Lookup *lookup, int64_t now)
{
	Attempt *leader = NULL;
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		if (attempt->state == ATTEMPT_PUBLISHING)
			return;
		if (attempt->download.receiving && now - attempt->advanced_at < RACE &&
		    (!leader || attempt->download.received > leader->download.received))
			leader = attempt;
	}
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		if (!leader && attempt->state == ATTEMPT_PARKED)
			attempt_enqueue(attempt);
		else if (leader && attempt != leader && attempt->download.receiving &&
		         attempt->exchanges == 1 && now - attempt->body_began_at > RACE)
			attempt_park(attempt);
	}
}

/* Concludes the lookup if the attempts so far decide it. */
static void settle(Goal *goal)
{
	Lookup *lookup = (Lookup *)goal;
	Attempt *found = NULL;
	bool all_over = true, is_final = false;
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		all_over &= attempt->state >= ATTEMPT_FOUND;
		if (attempt->state == ATTEMPT_FOUND && !is_final) {
			found = attempt;
			is_final = copy_is_final(&goal->key, &attempt->file);
		}
	}
	if (!is_final && !all_over)
		return;
	if (found)
		conclude(lookup, found->exchanges ? FETCH_DOWNLOADED : FETCH_PRESENT, NULL, &found->file);
	else if (lookup->fallback.fd >= 0)
		conclude(lookup, FETCH_PRESENT, NULL, &lookup->fallback);
	else
		conclude_without_file(lookup);
}

static char *path_of(const CacheKey *key)
{
	g_autofree char *source = g_uri_escape_string(key->source ?: "", "/", FALSE);
	return g_strconcat("/buildid/", build_id_hex(&key->id).text, "/", artifact_kind_name(key->kind),
	                   source, NULL);
}

static void start(Engine *engine, Waiter *waiter, const char *path, bool is_joinable)
{
	const FetchRequest *request = &waiter->request;
	guint count = engine->upstreams->len;
	Lookup *lookup = g_malloc0(sizeof *lookup + count * sizeof(Attempt));
	lookup->goal = (Goal){.engine = engine,
	                      .key = request->key,
	                      .path = g_strdup(path),
	                      .hops = g_strdup(request->hops),
	                      .priority = request->priority,
	                      .serial = engine->requests,
	                      .needs_no_lock = !is_joinable,
	                      .attempt_over = settle};
	lookup->goal.key.source = g_strdup(request->key.source);
	lookup->link.data = lookup;
	lookup->end = lookup->attempts;
	lookup->fallback = CACHED_FILE_INIT;
	waiter->joined = false;
	g_queue_push_tail(&lookup->waiters, waiter);
	g_queue_push_tail_link(&engine->lookups, &lookup->link);
	if (is_joinable)
		g_hash_table_insert(engine->joinable, lookup->goal.path, lookup);

	cache_open_file(engine->cache, &request->key, &lookup->fallback, NULL);
	if (!copy_is_final(&request->key, &lookup->fallback)) {
		for (guint i = 0; i < count; i++)
			attempt_init(lookup->end++, &lookup->goal, engine->upstreams->pdata[i]);
	}
	settle(&lookup->goal);
}

/* In a loop of proxies, a request that joins a lookup may be what that lookup is waiting for. So
 * there, another proxy's request goes round by itself until it meets its own trail. */
static bool must_go_alone(const Engine *engine, const Waiter *waiter)
{
	return engine->in_loop && waiter->request.hops;
}

void lookups_admit(Engine *engine, Waiter *waiter)
{
	g_autofree char *path = path_of(&waiter->request.key);
	Lookup *lookup = g_hash_table_lookup(engine->joinable, path);
	engine->requests++;
	if (lookup && !must_go_alone(engine, waiter)) {
		engine->merged++;
		waiter->joined = true;
		g_queue_push_tail(&lookup->waiters, waiter);
	} else {
		start(engine, waiter, path, !lookup);
	}
}

static uint64_t announced_size(Lookup *lookup)
{
	uint64_t least = UINT64_MAX;
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
		if (attempt->download.receiving)
			least = MIN(least, MAX(attempt->download.size, attempt->download.received));
	}
	return least == UINT64_MAX ? 0 : least;
}

/* Lets go of the waiters that should wait no longer. Returns whether any found the file too large.
 */
static bool dismiss_waiters(Lookup *lookup, int64_t now)
{
	Engine *engine = lookup->goal.engine;
	uint64_t size = announced_size(lookup);
	bool too_large = false;
	for (guint left = lookup->waiters.length; left > 0; left--) {
		Waiter *waiter = g_queue_pop_head(&lookup->waiters);
		const FetchRequest *request = &waiter->request;
		if (request->max_size && size > request->max_size) {
			verdict_add_for(&engine->verdicts, waiter, FETCH_FAILED,
			                g_strdup_printf("the file is over the %" PRIu64 " bytes asked for",
			                                request->max_size));
			too_large = true;
		} else if (request->wait_seconds &&
		           now - waiter->asked_at > SECONDS(request->wait_seconds)) {
			verdict_add_for(&engine->verdicts, waiter, FETCH_FAILED,
			                g_strdup("the file is still on its way: ask again"))
			    ->result.still_running = true;
		} else if (waiter->joined && must_go_alone(engine, waiter)) {
			start(engine, waiter, lookup->goal.path, false);
		} else {
			g_queue_push_tail(&lookup->waiters, waiter);
		}
	}
	return too_large;
}

static void lookup_tick(Lookup *lookup, int64_t now)
{
	if (lookup->waiters.length > 0)
		lookup->wanted_at = now;
	bool too_large = dismiss_waiters(lookup, now);
	if (lookup->waiters.length == 0 &&
	    (too_large || (now - lookup->wanted_at > GRACE && !has_asked(lookup)))) {
		lookup_free(lookup);
		return;
	}
	bool any_ended = false;
	for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++)
		any_ended |= attempt_tick(attempt, now);
	steer_race(lookup, now);
	if (any_ended)
		settle(&lookup->goal);
}

void lookups_tick(Engine *engine, int64_t now)
{
	for (GList *link = engine->lookups.head, *next; link; link = next) {
		next = link->next;
		lookup_tick(link->data, now);
	}
}

void lookups_abandon(Engine *engine, const char *reason)
{
	while (engine->lookups.head)
		conclude(engine->lookups.head->data, FETCH_FAILED, g_strdup(reason), NULL);
}

void lookups_list_downloads(Engine *engine, FetchStatus *status)
{
	for (GList *link = engine->lookups.head; link; link = link->next) {
		Lookup *lookup = link->data;
		const Attempt *best = NULL;
		for (Attempt *attempt = lookup->attempts; attempt < lookup->end; attempt++) {
			if (attempt->download.received > (best ? best->download.received : 0))
				best = attempt;
		}
		if (!best)
			continue;
		FetchDownload download = {
		    .key = lookup->goal.key,
		    .upstream = g_string_chunk_insert_const(status->strings, best->upstream->spec->url),
		    .received = best->download.received,
		    .size = best->download.size};
		if (download.key.source)
			download.key.source = g_string_chunk_insert(status->strings, download.key.source);
		g_array_append_val(status->downloads, download);
	}
}
