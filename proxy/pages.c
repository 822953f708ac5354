#include "proxy/pages.h"

#include "base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>

/* Decoded and encoded again, so that it can only ever be one value in an upstream's query. */
static char *query_argument(const Request *request, const char *name)
{
	const char *sent =
	    MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
	g_autofree char *plain = sent ? route_unescape(sent) : NULL;
	return plain && *plain ? g_uri_escape_string(plain, NULL, FALSE) : NULL;
}

static void answer_metadata(Request *request)
{
	const Fetched *fetched = &request->fetched;
	if (fetched->is_ready && fetched->outcome == FETCH_FAILED) {
		request_send_unknown(request, fetched->text);
	} else if (fetched->is_ready) {
		request_send(request, MHD_HTTP_OK, response_text("application/json", fetched->text));
	} else {
		g_autofree char *key = query_argument(request, "key");
		g_autofree char *value = query_argument(request, "value");
		g_autofree char *query = g_strconcat("key=", key, "&value=", value, NULL);
		if (key && value)
			request_fetch(request, (FetchRequest){.metadata_query = query});
		else
			request_refuse(request, MHD_HTTP_BAD_REQUEST, "write /metadata?key=KEY&value=VALUE");
	}
}

static json_t *describe_upstream(const FetchUpstreamStatus *upstream)
{
	g_autofree char *fault = upstream->fault ? text_printable(upstream->fault) : NULL;
	return json_pack("{ss sb sb ss? sI sI sI sI sI}", "url", upstream->url, "optional",
	                 upstream->optional, "up", !fault, "fault", fault, "requests",
	                 (json_int_t)upstream->requests, "files", (json_int_t)upstream->files, "misses",
	                 (json_int_t)upstream->misses, "errors", (json_int_t)upstream->errors, "bytes",
	                 (json_int_t)upstream->bytes);
}

static json_t *describe_download(const FetchDownload *download)
{
	return json_pack("{ss ss ss sI sI}", "build_id", build_id_hex(&download->key.id).text, "kind",
	                 artifact_kind_name(download->key.kind), "upstream", download->upstream,
	                 "received", (json_int_t)download->received, "size",
	                 (json_int_t)download->size);
}

/* fetch/probe.h shows the layout. */
static char *status_text(Server *server, const FetchStatus *status)
{
	json_t *answers = json_object(), *upstreams = json_array(), *downloads = json_array();
	for (Answer answer = 0; answer < ANSWER_KINDS; answer++)
		json_object_set_new(answers, answer_name(answer), json_integer(server->answers[answer]));
	for (guint i = 0; i < status->upstreams->len; i++)
		json_array_append_new(upstreams, describe_upstream(&g_array_index(status->upstreams,
		                                                                  FetchUpstreamStatus, i)));
	for (guint i = 0; i < status->downloads->len; i++)
		json_array_append_new(
		    downloads, describe_download(&g_array_index(status->downloads, FetchDownload, i)));
	g_autofree char *folder = text_printable(server->options.cache_folder);
	json_int_t uptime = (g_get_monotonic_time() - server->started_at) / G_USEC_PER_SEC;
	json_auto_t *page = json_pack(
	    "{ss si ss sb sI so sI sI so so}", "version", DBGPROXY_VERSION, "pid", (int)getpid(),
	    "cache", folder, "offline", status->upstreams->len == 0, "uptime_seconds", uptime,
	    "answers", answers, "merged", (json_int_t)status->merged, "lookups",
	    (json_int_t)status->lookups, "upstreams", upstreams, "downloads", downloads);
	return json_dumps(page, JSON_INDENT(2));
}

static void add_heading(GString *page, const char *name, const char *help)
{
	g_string_append_printf(page, "# HELP dbgproxy_%s %s\n# TYPE dbgproxy_%s %s\n", name, help, name,
	                       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add_metric(GString *page, const char *name, const char *help, uint64_t value)
{
	add_heading(page, name, help);
	g_string_append_printf(page, "dbgproxy_%s %" PRIu64 "\n", name, value);
}

static void add_upstream_metrics(GString *page, const GArray *upstreams)
{
	static const char *const metrics[][2] = {
	    {"upstream_up", "Whether the upstream was well when last asked."},
	    {"upstream_requests_total", "Requests sent, probes aside."},
	    {"upstream_files_total", "Verified files received."},
	    {"upstream_misses_total", "Answers that there is no such file."},
	    {"upstream_errors_total", "Lookups that failed or brought a bad copy."},
	    {"upstream_bytes_total", "Bytes of files received."},
	};
	for (size_t m = 0; m < G_N_ELEMENTS(metrics); m++) {
		add_heading(page, metrics[m][0], metrics[m][1]);
		for (guint i = 0; i < upstreams->len; i++) {
			const FetchUpstreamStatus *one = &g_array_index(upstreams, FetchUpstreamStatus, i);
			const uint64_t values[] = {!one->fault, one->requests, one->files,
			                           one->misses, one->errors,   one->bytes};
			/* The URL is percent-encoded, so it holds no quote, backslash or line break. */
			g_string_append_printf(page, "dbgproxy_%s{upstream=\"%s\"} %" PRIu64 "\n",
			                       metrics[m][0], one->url, values[m]);
		}
	}
}

static char *metrics_text(Server *server, const FetchStatus *status)
{
	GString *page = g_string_new(NULL);
	add_heading(page, "answers_total", "Requests, by how they were answered.");
	for (Answer answer = 0; answer < ANSWER_KINDS; answer++)
		g_string_append_printf(page, "dbgproxy_answers_total{answer=\"%s\"} %" PRIu64 "\n",
		                       answer_name(answer), atomic_load(&server->answers[answer]));
	add_metric(page, "merged_total", "Requests that joined a lookup under way.", status->merged);
	add_metric(page, "connections", "Open connections from clients.", server->connections);
	add_metric(page, "lookups", "Lookups under way or queued.", status->lookups);
	add_metric(page, "downloads", "Files whose bytes are arriving.", status->downloads->len);
	add_upstream_metrics(page, status->upstreams);
	return g_string_free(page, FALSE);
}

static void send_report(Request *request, const char *type,
                        char *write(Server *server, const FetchStatus *status))
{
	g_autoptr(FetchStatus) status = fetcher_status(request->server->fetcher);
	g_autofree char *text = write(request->server, status);
	request_send(request, MHD_HTTP_OK, response_text(type, text));
}

void pages_answer(Request *request)
{
	if (request->route.kind == ROUTE_METADATA)
		answer_metadata(request);
	else if (request->route.kind == ROUTE_METRICS)
		send_report(request, "text/plain; version=0.0.4; charset=utf-8", metrics_text);
	else if (request->route.kind == ROUTE_STATUS)
		send_report(request, "application/json", status_text);
	else
		request_send(request, MHD_HTTP_OK,
		             response_text(RESPONSE_PLAIN,
		                           "dbgproxy " DBGPROXY_VERSION ", a caching debuginfod proxy\n"));
}
