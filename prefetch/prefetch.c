/* All decisions are made on the caller's thread. The fetcher's and the pool's only post replies. */
#include "prefetch/prefetch.h"

#include "base/parallel.h"

/* Enough to keep every connection busy, without a list of a million ids in the fetcher's queues. */
enum {
	MAX_DOWNLOADING = 2048
};

typedef struct {
	Target target;
	Prefetch *prefetch;
	Task readying;
	GList indexing_link;
} Job;

/* A request to the fetcher or, without a part, the news that a job is ready. */
typedef struct {
	Job *job;
	PartSet part;
	unsigned attempt;
	FetchOutcome outcome;
	uint64_t size;
	char *reason;
} Reply;

struct Prefetch {
	PrefetchOptions options;
	GPtrArray *jobs;
	GHashTable *jobs_by_name;
	GStringChunk *sources;
	size_t started;
	GQueue indexing;
	PrefetchProgress progress;

	pthread_mutex_t lock; /* guards the replies */
	pthread_cond_t replied;
	GQueue replies;
};

static void job_free(void *data)
{
	Job *job = data;
	target_done(&job->target);
	g_free(job);
}

static void reply_free(void *data)
{
	Reply *reply = data;
	g_free(reply->reason);
	g_free(reply);
}

Prefetch *prefetch_new(const PrefetchOptions *options)
{
	Prefetch *prefetch = g_new(Prefetch, 1);
	*prefetch = (Prefetch){
	    .options = *options,
	    .jobs = g_ptr_array_new_with_free_func(job_free),
	    .jobs_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	    .sources = g_string_chunk_new(1024),
	    .lock = PTHREAD_MUTEX_INITIALIZER,
	    .replied = PTHREAD_COND_INITIALIZER,
	};
	return prefetch;
}

void prefetch_free(Prefetch *prefetch)
{
	if (!prefetch)
		return;
	fetcher_stop(prefetch->options.fetcher);
	for (size_t i = 0; i < prefetch->jobs->len; i++)
		task_wait(&((Job *)prefetch->jobs->pdata[i])->readying);
	g_queue_clear_full(&prefetch->replies, reply_free);
	g_hash_table_unref(prefetch->jobs_by_name);
	g_ptr_array_unref(prefetch->jobs);
	g_string_chunk_free(prefetch->sources);
	g_free(prefetch);
}

static char *job_name(const ObjectQuery *query, PartSet only)
{
	if (query->id.size)
		return g_strdup_printf("%s %u %s", build_id_hex(&query->id).text, only,
		                       only == PART_SOURCE ? query->path : "");
	return g_strdup_printf("%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %s", query->fingerprint,
	                       query->inode, query->inode_generation, query->path);
}

static Target *add_target(Prefetch *prefetch, const ObjectQuery *query, PartSet only)
{
	g_autofree char *name = job_name(query, only);
	Job *job = g_hash_table_lookup(prefetch->jobs_by_name, name);
	if (!job) {
		job = g_new(Job, 1);
		*job = (Job){.target = {.query = *query, .only = only},
		             .prefetch = prefetch,
		             .indexing_link.data = job};
		g_hash_table_insert(prefetch->jobs_by_name, g_steal_pointer(&name), job);
		g_ptr_array_add(prefetch->jobs, job);
	}
	return &job->target;
}

void prefetch_add_needs(Prefetch *prefetch, const Needs *needs)
{
	for (size_t i = 0; i < needs->list.count; i++) {
		const Need *need = &needs->list.items[i];
		Target *target = add_target(prefetch, &need->query, 0);
		target->samples += need->samples;
		target->share =
		    MAX(target->share, (double)need->samples / (double)MAX(needs->sample_count, 1));
	}
}

void prefetch_add_ids(Prefetch *prefetch, const IdList *list)
{
	static const PartSet parts[] = {[ARTIFACT_DEBUGINFO] = PART_DEBUGINFO,
	                                [ARTIFACT_EXECUTABLE] = PART_EXECUTABLE,
	                                [ARTIFACT_SOURCE] = PART_SOURCE};
	for (size_t i = 0; i < list->entries.count; i++) {
		const IdEntry *entry = &list->entries.items[i];
		ObjectQuery query = {.kind = OBJECT_ELF, .id = entry->id, .path = entry->path};
		PartSet only = entry->has_kind ? parts[entry->kind] : 0;
		if (!only && g_strcmp0(entry->path, "[vdso]") == 0)
			query.kind = OBJECT_VDSO;
		/* Only a recording has what it takes to index a kernel. */
		if (!only && g_strcmp0(entry->path, KALLSYMS_PATH) == 0)
			only = PART_DEBUGINFO;
		add_target(prefetch, &query, only)->is_named = true;
	}
}

static void add_source(const BuildId *id, const char *path, void *data)
{
	Prefetch *prefetch = data;
	g_autofree char *found = locator_find_source(prefetch->options.locator, id, path);
	if (found || !id->size)
		return;
	ObjectQuery query = {.id = *id, .path = g_string_chunk_insert_const(prefetch->sources, path)};
	g_autofree char *owner_name = job_name(&query, 0);
	const Job *owner = g_hash_table_lookup(prefetch->jobs_by_name, owner_name);
	add_target(prefetch, &query, PART_SOURCE)->share = owner ? owner->target.share : 0;
}

bool prefetch_add_sources(Prefetch *prefetch, const Needs *needs, GError **error)
{
	return needs_each_source(needs, prefetch->options.locator, add_source, prefetch, error);
}

static void post(Reply *reply)
{
	Prefetch *prefetch = reply->job->prefetch;
	LOCK_SCOPE(&prefetch->lock);
	g_queue_push_tail(&prefetch->replies, reply);
	pthread_cond_signal(&prefetch->replied);
}

static void on_fetched(const FetchResult *result, void *data)
{
	Reply *reply = data;
	reply->outcome = result->outcome;
	reply->size = result->size;
	reply->reason = g_strdup(result->reason);
	post(reply);
}

static Reply *reply_new(Job *job, PartSet part, unsigned attempt)
{
	return g_memdup2(&(Reply){.job = job, .part = part, .attempt = attempt}, sizeof(Reply));
}

static bool request(Job *job, PartSet part, unsigned attempt)
{
	FetchRequest request = {.priority = (int64_t)job->target.samples, .done = on_fetched};
	if (!target_key(&job->target, part, attempt, &request.key))
		return false;
	request.data = reply_new(job, part, attempt);
	fetcher_request(job->prefetch->options.fetcher, &request);
	return true;
}

static void make_ready(void *data)
{
	Job *job = data;
	const PrefetchOptions *options = &job->prefetch->options;
	target_make_ready(&job->target, options->locator, options->perf_root);
	post(reply_new(job, 0, 0));
}

/* A file that has arrived may name another. */
static void ask_for_missing(Job *job)
{
	Target *target = &job->target;
	PartSet missing = target_examine(target, job->prefetch->options.locator);
	for (PartSet part = PART_DEBUGINFO; part <= PART_SOURCE; part <<= 1) {
		if (missing & part && request(job, part, 0))
			target->pending |= part;
	}
	target->asked |= missing;
}

static void move_on(Job *job)
{
	Prefetch *prefetch = job->prefetch;
	if (job->target.pending)
		return;
	prefetch->progress.downloading--;
	if (job->target.only) {
		prefetch->progress.finished++;
		return;
	}
	g_queue_push_tail_link(&prefetch->indexing, &job->indexing_link);
	task_start(&job->readying, make_ready, job);
}

static void note_outcome(Reply *reply)
{
	Target *target = &reply->job->target;
	target->pending &= ~reply->part;
	if (reply->outcome == FETCH_DOWNLOADED) {
		target->fetched |= reply->part;
		target->bytes += reply->size;
		reply->job->prefetch->progress.files_fetched++;
	} else if (reply->outcome == FETCH_ABSENT) {
		target->absent |= reply->part;
	} else if (reply->outcome == FETCH_FAILED) {
		target->failed |= reply->part;
		if (!target->reason)
			target->reason = g_steal_pointer(&reply->reason);
	}
}

static void take_reply(Prefetch *prefetch, Reply *reply)
{
	Job *job = reply->job;
	if (!reply->part) {
		g_queue_unlink(&prefetch->indexing, &job->indexing_link);
		prefetch->progress.finished++;
	} else if (reply->outcome != FETCH_ABSENT || !request(job, reply->part, reply->attempt + 1)) {
		note_outcome(reply);
		if (reply->outcome == FETCH_DOWNLOADED || reply->outcome == FETCH_PRESENT)
			ask_for_missing(job);
		move_on(job);
	}
}

/* NULL if none has come by the deadline, which is on g_get_monotonic_time()'s clock. */
static Reply *next_reply(Prefetch *prefetch, int64_t deadline)
{
	struct timespec until = {deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000};
	LOCK_SCOPE(&prefetch->lock);
	while (!prefetch->replies.head && pthread_cond_clockwait(&prefetch->replied, &prefetch->lock,
	                                                         CLOCK_MONOTONIC, &until) == 0)
		continue;
	return g_queue_pop_head(&prefetch->replies);
}

static int most_sampled_first(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	uint64_t first = (*(Job *const *)a)->target.samples,
	         second = (*(Job *const *)b)->target.samples;
	return (first < second) - (first > second);
}

bool prefetch_step(Prefetch *prefetch, int milliseconds)
{
	GPtrArray *jobs = prefetch->jobs;
	PrefetchProgress *progress = &prefetch->progress;
	if (prefetch->started == 0)
		g_ptr_array_sort_with_data(jobs, most_sampled_first, NULL);
	int64_t deadline = g_get_monotonic_time() + milliseconds * INT64_C(1000);
	while (progress->finished < jobs->len && g_get_monotonic_time() < deadline) {
		if (prefetch->started < jobs->len && progress->downloading < MAX_DOWNLOADING) {
			Job *job = jobs->pdata[prefetch->started++];
			progress->downloading++;
			ask_for_missing(job);
			move_on(job);
			continue;
		}
		Reply *reply = next_reply(prefetch, deadline);
		if (reply) {
			take_reply(prefetch, reply);
			reply_free(reply);
		}
	}
	return progress->finished < jobs->len;
}

void prefetch_interrupt(Prefetch *prefetch)
{
	fetcher_stop(prefetch->options.fetcher);
	for (Reply *reply; (reply = next_reply(prefetch, 0)); reply_free(reply))
		prefetch->progress.files_fetched += reply->part && reply->outcome == FETCH_DOWNLOADED;
}

PrefetchProgress prefetch_progress(const Prefetch *prefetch)
{
	PrefetchProgress progress = prefetch->progress;
	progress.total = prefetch->jobs->len;
	if (prefetch->indexing.head)
		progress.indexing = &((const Job *)prefetch->indexing.head->data)->target;
	return progress;
}

const Target *prefetch_target(const Prefetch *prefetch, size_t index)
{
	return &((const Job *)prefetch->jobs->pdata[index])->target;
}
