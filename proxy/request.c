#include "proxy/request.h"

#include "base/parallel.h"
#include "fetch/hops.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum {
	/* A client that is suspended in the middle of a file may carry on later. */
	LONG_BODY_IDLE_SECONDS = 3600
};

const char *answer_name(Answer answer)
{
	static const char *const names[] = {"hit", "fetched", "absent", "jit", "unknown", "refused"};
	return names[answer];
}

void socket_set_resetting(int fd, bool resets)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
	           sizeof(struct linger));
}

static void fetched_done(Fetched *fetched)
{
	if (fetched->is_ready) {
		cached_file_done(&fetched->file);
		g_free(fetched->text);
	}
	fetched->is_ready = false;
}

void request_reset(Request *request)
{
	if (request->is_unfinished)
		atomic_fetch_sub(&request->server->unfinished, 1);
	if (request->is_routed)
		route_done(&request->route);
	fetched_done(&request->fetched);
	request->is_routed = request->is_unfinished = request->has_long_body = false;
}

static void mark_unfinished(Request *request)
{
	if (!request->is_unfinished)
		atomic_fetch_add(&request->server->unfinished, 1);
	request->is_unfinished = true;
}

char *request_hops(const Request *request)
{
	return hops_parse(request->headers.via) ?: hops_parse(request->headers.user_agent);
}

uint64_t request_max_size(const Request *request)
{
	guint64 size = 0;
	if (request->headers.max_size)
		g_ascii_string_to_unsigned(request->headers.max_size, 10, 0, UINT64_MAX, &size, NULL);
	return size;
}

void request_count(Request *request, Answer answer, const char *why)
{
	const ServerOptions *options = &request->server->options;
	atomic_fetch_add_explicit(&request->server->answers[answer], 1, memory_order_relaxed);
	if (options->log && (options->logs_all || answer >= ANSWER_UNKNOWN))
		options->log(answer, request->url, why);
}

void request_send(Request *request, unsigned status, Response *response)
{
	MHD_queue_response(request->connection, status, response);
	MHD_destroy_response(response);
}

static Response *explanation(const char *why)
{
	g_autofree char *line = g_strconcat(why, "\n", NULL);
	Response *response = response_text(RESPONSE_PLAIN, line);
	MHD_add_response_header(response, "Cache-Control", "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	return response;
}

void request_send_unknown(Request *request, const char *why)
{
	request_count(request, ANSWER_UNKNOWN, why);
	Response *response = explanation(why);
	if (request->is_over_limit)
		MHD_add_response_header(response, "Connection", "close");
	request_send(request, MHD_HTTP_NOT_ACCEPTABLE, response);
}

void request_refuse(Request *request, unsigned status, const char *why)
{
	request_count(request, ANSWER_REFUSED, why);
	Response *response = explanation(why);
	if (status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	/* libdebuginfod would remember any other status as "no such file". */
	const char *agent = request->headers.user_agent;
	if (agent && g_str_has_prefix(agent, "elfutils/"))
		status = MHD_HTTP_NOT_ACCEPTABLE;
	request_send(request, status, response);
}

void request_send_absent(Request *request, Answer answer, unsigned miss_seconds)
{
	request_count(request, answer, NULL);
	g_autofree char *hops = request_hops(request);
	if (miss_seconds > 1)
		recent_add_miss(request->server->recent, request->url);
	if (!hops) {
		MHD_queue_response(request->connection, MHD_HTTP_NOT_FOUND, request->server->not_found);
		return;
	}
	Response *response = explanation("not found");
	response_add_header(response, FETCH_MISS_HEADER, "%u", miss_seconds);
	request_send(request, MHD_HTTP_NOT_FOUND, response);
}

static void begin_long_body(Request *request)
{
	mark_unfinished(request);
	request->has_long_body = true;
	MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
	                          (unsigned)LONG_BODY_IDLE_SECONDS);
	/* libdebuginfod appends the answer to a retry to what it had, and keeps the result. If systemd
	 * would start a proxy to give that answer, a miss for ten minutes is the lesser harm. */
	if (request->server->socket_outlives_us)
		socket_set_resetting(request->fd, false);
}

static void send_stretch(Request *request, const Extent *extent, Answer answer, const char *range)
{
	uint64_t start, length;
	RangeKind kind = route_parse_range(range, extent->size, &start, &length);
	Response *response = kind == RANGE_BEYOND_END ? explanation("the range is beyond the end")
	                                              : response_file(extent, start, length);
	if (!response) {
		request_send_unknown(request, "the cached file cannot be read");
		return;
	}
	request_count(request, answer, NULL);
	if (kind == RANGE_BEYOND_END) {
		response_add_header(response, "Content-Range", "bytes */%" PRIu64, extent->size);
		request_send(request, MHD_HTTP_RANGE_NOT_SATISFIABLE, response);
		return;
	}
	if (length > RESPONSE_SMALL)
		begin_long_body(request);
	if (kind == RANGE_PART) {
		response_add_header(response, "Content-Range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
		                    start, start + length - 1, extent->size);
		request_send(request, MHD_HTTP_PARTIAL_CONTENT, response);
	} else if (length <= RESPONSE_SMALL && !extent->is_section &&
	           copy_is_final(&request->route.key, extent->file)) {
		MHD_queue_response(request->connection, MHD_HTTP_OK, response);
		recent_add(request->server->recent, request->url, extent->file, response);
	} else {
		request_send(request, MHD_HTTP_OK, response);
	}
}

void request_send_file(Request *request, const Extent *extent, Answer answer)
{
	uint64_t max_size = request_max_size(request);
	if (max_size && extent->size > max_size) {
		g_autofree char *why =
		    g_strdup_printf("the file is over the %" PRIu64 " bytes asked for", max_size);
		request_refuse(request, MHD_HTTP_NOT_ACCEPTABLE, why);
		return;
	}
	const char *condition = request->headers.if_range;
	bool is_same = !condition || g_str_equal(condition, extent_tag(extent).text);
	send_stretch(request, extent, answer, is_same ? request->headers.range : NULL);
}

static bool suspend(Request *request)
{
	Server *server = request->server;
	pthread_mutex_lock(&server->lock);
	bool stopping = server->stopping;
	server->suspended += !stopping;
	pthread_mutex_unlock(&server->lock);
	mark_unfinished(request);
	if (stopping)
		request_send_unknown(request, "the proxy is stopping");
	else
		MHD_suspend_connection(request->connection);
	return !stopping;
}

/* The request may be gone as soon as its connection has resumed. */
static void resume(Request *request)
{
	Server *server = request->server;
	LOCK_SCOPE(&server->lock);
	MHD_resume_connection(request->connection);
	server->suspended--;
}

void request_yield(Request *request)
{
	if (suspend(request))
		resume(request);
}

static void on_fetched(const FetchResult *result, void *data)
{
	Request *request = data;
	Fetched *fetched = &request->fetched;
	*fetched = (Fetched){.is_ready = true,
	                     .outcome = result->outcome,
	                     .file = CACHED_FILE_INIT,
	                     .text = g_strdup(result->metadata ?: result->reason),
	                     .miss_seconds = result->miss_seconds,
	                     .still_running = result->still_running};
	if (result->file) {
		fetched->file = *result->file;
		fetched->file.fd = fcntl(result->file->fd, F_DUPFD_CLOEXEC, 0);
		fetched->file.path = g_strdup(result->file->path);
		fetched->file.name = g_strdup(result->file->name);
		fetched->file.headers = g_strdupv(result->file->headers);
	}
	if (result->file && fetched->file.fd < 0) {
		fetched->outcome = FETCH_FAILED;
		fetched->text = g_strdup("the proxy is out of file descriptors");
	}
	resume(request);
}

void request_fetch(Request *request, FetchRequest fetch)
{
	g_autofree char *hops = request_hops(request);
	fetch.hops = hops;
	fetch.done = on_fetched;
	fetch.data = request;
	fetched_done(&request->fetched);
	if (suspend(request))
		fetcher_request(request->server->fetcher, &fetch);
}
