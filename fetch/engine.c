#include "fetch/engine.h"

Waiter *waiter_new(const FetchRequest *request)
{
	Waiter *waiter = g_new(Waiter, 1);
	*waiter = (Waiter){.request = *request, .asked_at = g_get_monotonic_time()};
	waiter->request.key.source =
	    request->key.source ? cache_canonical_source(request->key.source) : NULL;
	waiter->request.hops = g_strdup(request->hops);
	waiter->request.metadata_query = g_strdup(request->metadata_query);
	return waiter;
}

static void waiter_free(Waiter *waiter)
{
	g_free((char *)waiter->request.key.source);
	g_free((char *)waiter->request.hops);
	g_free((char *)waiter->request.metadata_query);
	g_free(waiter);
}

Verdict *verdict_add(GQueue *verdicts, FetchOutcome outcome, char *reason)
{
	Verdict *verdict = g_new(Verdict, 1);
	*verdict =
	    (Verdict){.result = {.outcome = outcome, .reason = reason}, .file = CACHED_FILE_INIT};
	g_queue_push_tail(verdicts, verdict);
	return verdict;
}

Verdict *verdict_add_for(GQueue *verdicts, Waiter *waiter, FetchOutcome outcome, char *reason)
{
	Verdict *verdict = verdict_add(verdicts, outcome, reason);
	g_queue_push_tail(&verdict->waiters, waiter);
	return verdict;
}

static LookupOutcome counted_as(const Verdict *verdict)
{
	switch (verdict->result.outcome) {
	case FETCH_DOWNLOADED:
		return LOOKUP_DOWNLOADED;
	case FETCH_PRESENT:
		return LOOKUP_HIT;
	case FETCH_ABSENT:
		return verdict->asked_upstream ? LOOKUP_MISS : LOOKUP_KNOWN_MISS;
	default:
		return LOOKUP_FAILED;
	}
}

void verdicts_deliver(GQueue *verdicts, CacheIndex *index)
{
	for (Verdict *verdict; (verdict = g_queue_pop_head(verdicts)); g_free(verdict)) {
		FetchResult *result = &verdict->result;
		if (verdict->file.fd >= 0) {
			result->file = &verdict->file;
			result->size = verdict->file.status.st_size;
		}
		for (Waiter *waiter; (waiter = g_queue_pop_head(&verdict->waiters)); waiter_free(waiter)) {
			if (!result->still_running && !waiter->request.metadata_query)
				cache_count(index, counted_as(verdict));
			waiter->request.done(result, waiter->request.data);
		}
		cached_file_done(&verdict->file);
		g_free((char *)result->reason);
		g_free((char *)result->metadata);
	}
}
