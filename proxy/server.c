#include "proxy/server.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/perf_cache.h"
#include "proxy/admission.h"
#include "proxy/artifacts.h"
#include "proxy/pages.h"

#include <string.h>

enum {
	THREADS_MAX = 8,
	CONNECTIONS_MAX = 4096,
	/* Beyond the limit, this many more are accepted in order to be told so. */
	CONNECTIONS_TO_REFUSE = 128,
	DESCRIPTORS_RESERVED = 256,
	CONNECTION_MEMORY = 12 << 10, /* for both sets of headers; cleared at every request */
	IDLE_SECONDS = 30,
	DRAIN_SECONDS = 2,
};

static void answer_routed(Request *request)
{
	if (request->route.kind == ROUTE_FILE || request->route.kind == ROUTE_SECTION)
		artifacts_answer(request);
	else
		pages_answer(request);
}

static bool answer_as_lately(Request *request)
{
	Server *server = request->server;
	const RequestHeaders *headers = &request->headers;
	if (headers->range || headers->max_size)
		return false;
	/* Another proxy must be told how long the miss has left. */
	if (!headers->via && recent_is_miss(server->recent, request->url)) {
		fetcher_count(server->fetcher, LOOKUP_KNOWN_MISS);
		request_send_absent(request, ANSWER_ABSENT, 0);
		return true;
	}
	if (!recent_answer(server->recent, request->url, request->connection))
		return false;
	fetcher_count(server->fetcher, LOOKUP_HIT);
	request_count(request, ANSWER_HIT, NULL);
	return true;
}

static void answer_afresh(Request *request)
{
	g_autoptr(GError) error = NULL;
	request->is_routed = true;
	if (route_parse(&request->route, request->url, &error))
		answer_routed(request);
	else
		request_refuse(request,
		               error->code == DBG_ERROR_ABSENT ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST,
		               error->message);
}

static enum MHD_Result on_request(G_GNUC_UNUSED void *server, struct MHD_Connection *connection,
                                  const char *url, const char *method,
                                  G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *body,
                                  size_t *body_size, void **state)
{
	Request *request = *state;
	if (!request) {
		/* An answer at this first call would also close the connection. */
		request = *state =
		    MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
		request->url = url;
		request->may_close_gently = false;
		admit_request(request, method);
	} else if (*body_size > 0) {
		return MHD_NO;
	} else if (request->is_routed) {
		answer_routed(request);
	} else if (!answer_as_lately(request)) {
		answer_afresh(request);
	}
	return MHD_YES;
}

static void on_request_over(G_GNUC_UNUSED void *server, struct MHD_Connection *connection,
                            void **state, enum MHD_RequestTerminationCode code)
{
	Request *request = g_steal_pointer(state);
	if (!request)
		return;
	/* After a reset in the middle of a body, a client would ask again and append the answer. */
	request->may_close_gently =
	    code == MHD_REQUEST_TERMINATED_COMPLETED_OK ||
	    (request->has_long_body && code != MHD_REQUEST_TERMINATED_DAEMON_SHUTDOWN);
	if (request->has_long_body && code == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
		MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
		                          (unsigned)IDLE_SECONDS);
		socket_set_resetting(request->fd, true);
	}
	request_reset(request);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
	Server *server = data;
	Request *request = *context;
	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		request = *context = g_new(Request, 1);
		*request = (Request){
		    .server = server,
		    .connection = connection,
		    .fd =
		        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		    .is_over_limit = atomic_fetch_add(&server->connections, 1) >= server->max_connections};
		socket_set_resetting(request->fd, true);
		return;
	}
	/* A reset would discard the end of the last answer. */
	if (request->may_close_gently)
		socket_set_resetting(request->fd, false);
	atomic_fetch_sub(&server->connections, 1);
	request_reset(request);
	g_free(request);
}

/* The library's own decoding cuts a path at %00 and cannot be undone. */
static size_t leave_escaped(G_GNUC_UNUSED void *server,
                            G_GNUC_UNUSED struct MHD_Connection *connection, char *text)
{
	return strlen(text);
}

/* A connection takes up to three descriptors: its own, its file's, and its response's. */
static unsigned affordable_connections(void)
{
	uint64_t limit = file_reserve_descriptors();
	uint64_t spare = limit - MIN(limit / 2, DESCRIPTORS_RESERVED);
	return MIN(spare / 3, CONNECTIONS_MAX);
}

static struct MHD_Daemon *start_daemon(Server *server, int fd)
{
	unsigned threads = MIN(parallel_width(), THREADS_MAX);
	/* TURBO also leaves out the shutdown() that would make every close an orderly one. */
	unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO;
	/* clang-format off */
	return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0,
		MHD_OPTION_CONNECTION_LIMIT, server->max_connections + CONNECTIONS_TO_REFUSE,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_over, server,
		MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, server,
		MHD_OPTION_END);
	/* clang-format on */
}

/* The library shuts its listening socket down, which would leave systemd's deaf for the next proxy,
 * and its call for taking a socket back can abort under load. So it is given another to shut. */
static void stop_daemon(Server *server)
{
	if (server->socket_outlives_us) {
		AUTO_CLOSE int decoy = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
		dup2(decoy, server->listening_fd);
	}
	MHD_stop_daemon(server->daemon);
}

static void server_free(Server *server)
{
	fetcher_free(server->fetcher);
	recent_free(server->recent);
	jit_ids_free(server->jit);
	MHD_destroy_response(server->not_found);
	g_free(server);
}

Server *server_start(Listener *listener, const ServerOptions *options, GError **error)
{
	g_autofree char *perf_cache = perf_cache_default_root();
	Server *server = g_new(Server, 1);
	*server = (Server){.options = *options,
	                   .recent = recent_new(options->cache),
	                   .jit = jit_ids_new(perf_cache),
	                   .not_found = response_text(RESPONSE_PLAIN, "not found\n"),
	                   .started_at = g_get_monotonic_time(),
	                   .listening_fd = listener->fd,
	                   .socket_outlives_us = listener->inherited,
	                   .max_connections = affordable_connections(),
	                   .lock = PTHREAD_MUTEX_INITIALIZER};
	server->fetcher = fetcher_new(
	    &(FetchOptions){.cache = options->cache, .upstreams = options->upstreams}, error);
	if (server->fetcher) {
		server->daemon = start_daemon(server, g_steal_fd(&listener->fd));
		if (server->daemon)
			return server;
		error_set_from_errno(error, "cannot start the server");
	}
	server_free(server);
	return NULL;
}

static bool is_draining(Server *server, int64_t deadline)
{
	LOCK_SCOPE(&server->lock);
	return server->suspended > 0 || (server->unfinished > 0 && g_get_monotonic_time() < deadline);
}

bool server_stop(Server *server, uint64_t answers[ANSWER_KINDS], GError **error)
{
	pthread_mutex_lock(&server->lock);
	server->stopping = true;
	pthread_mutex_unlock(&server->lock);
	fetcher_stop(server->fetcher);
	int64_t deadline = g_get_monotonic_time() + DRAIN_SECONDS * G_TIME_SPAN_SECOND;
	while (is_draining(server, deadline))
		g_usleep(G_TIME_SPAN_MILLISECOND);
	stop_daemon(server);

	for (Answer answer = 0; answer < ANSWER_KINDS; answer++)
		answers[answer] = server->answers[answer];
	MissLog *misses = server->options.misses;
	bool is_complete = !misses || miss_log_finish(misses, server->jit, error);
	server_free(server);
	return is_complete;
}
