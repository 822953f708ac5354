#include "fetch/metadata.h"

#include "fetch/upstream.h"

#include <jansson.h>

enum {
	TIMEOUT_SECONDS = 15
};

typedef struct {
	Engine *engine;
	Waiter *waiter;
	json_t *results;
	bool complete;
	guint pending;
	Exchange *exchanges[]; /* in the order of the upstreams; NULL where none is under way */
} Search;

static void conclude(Search *search)
{
	Engine *engine = search->engine;
	for (guint i = 0; i < engine->upstreams->len; i++)
		upstream_release(engine->upstreams->pdata[i], search->exchanges[i]);
	json_t *answer = json_pack("{so sb}", "results", search->results, "complete",
	                           search->complete && !search->pending);
	verdict_add_for(&engine->verdicts, search->waiter, FETCH_DOWNLOADED, NULL)->result.metadata =
	    json_dumps(answer, JSON_COMPACT);
	json_decref(answer);
	g_queue_remove(&engine->searches, search);
	g_free(search);
}

/* Returns whether the upstream has said all that it knows. */
static bool take_results(Search *search, const Exchange *exchange)
{
	if (exchange->status != 200 || exchange->code != CURLE_OK)
		return false;
	json_auto_t *answer = json_loadb(exchange->text->str, exchange->text->len, 0, NULL);
	return json_array_extend(search->results, json_object_get(answer, "results")) == 0 &&
	       json_is_true(json_object_get(answer, "complete"));
}

static void on_ended(Exchange *exchange)
{
	Search *search = exchange->data;
	search->complete &= take_results(search, exchange);
	guint i = 0;
	while (search->exchanges[i] != exchange)
		i++;
	upstream_release(search->engine->upstreams->pdata[i], g_steal_pointer(&search->exchanges[i]));
	if (--search->pending == 0)
		conclude(search);
}

void searches_admit(Engine *engine, Waiter *waiter)
{
	guint count = engine->upstreams->len;
	Search *search = g_malloc0(sizeof *search + count * sizeof(Exchange *));
	*search = (Search){
	    .engine = engine, .waiter = waiter, .results = json_array(), .complete = count > 0};
	g_queue_push_tail(&engine->searches, search);
	g_autofree char *path = g_strconcat("/metadata?", waiter->request.metadata_query, NULL);
	for (guint i = 0; i < count; i++) {
		Upstream *upstream = engine->upstreams->pdata[i];
		if (upstream_is_folder(upstream) || upstream_closed(upstream) ||
		    !upstream_has_room(upstream)) {
			search->complete = false;
			continue;
		}
		search->exchanges[i] =
		    upstream_ask(upstream, (ExchangeOptions){.path = path,
		                                             .hops = waiter->request.hops,
		                                             .timeout_seconds = TIMEOUT_SECONDS,
		                                             .ended = on_ended,
		                                             .data = search});
		search->pending++;
	}
	if (search->pending == 0)
		conclude(search);
}

void searches_abandon(Engine *engine)
{
	while (engine->searches.head)
		conclude(engine->searches.head->data);
}
