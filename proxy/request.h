/* What the parts of the server share: its state, and one request with the ways to answer it. */
#pragma once

#include "proxy/recent.h"
#include "proxy/route.h"
#include "proxy/server.h"

#include <pthread.h>
#include <stdatomic.h>

struct Server {
	ServerOptions options;
	struct MHD_Daemon *daemon;
	Fetcher *fetcher;
	Recent *recent;
	JitIds *jit;
	Response *not_found;
	int64_t started_at;
	int listening_fd; /* the daemon's */
	bool socket_outlives_us;
	unsigned max_connections;

	_Atomic uint64_t answers[ANSWER_KINDS];
	atomic_uint connections;
	atomic_uint unfinished; /* requests that have waited, or whose bodies are long */

	pthread_mutex_t lock; /* guards these two: the daemon must not stop with any suspended */
	unsigned suspended;
	bool stopping;
};

/* The values are libmicrohttpd's, and NULL where the header is missing. */
typedef struct {
	const char *host, *authorization, *user_agent, *via, *range, *if_range, *max_size;
	bool is_cross_site; /* a browser made it for a page from elsewhere */
	size_t size;
} RequestHeaders;

/* What became of the fetch that a request waited for. */
typedef struct {
	bool is_ready;
	FetchOutcome outcome;
	CachedFile file;
	char *text; /* the reason, or the metadata */
	unsigned miss_seconds;
	bool still_running;
} Fetched;

/* One for each connection, which its requests use in turn. */
typedef struct {
	Server *server;
	struct MHD_Connection *connection;
	int fd;
	bool is_over_limit;
	bool may_close_gently;

	const char *url;
	RequestHeaders headers;
	Route route;
	bool is_routed, is_unfinished, has_long_body;
	Fetched fetched;
} Request;

/* Forgets the present request, to be ready for the connection's next. */
void request_reset(Request *request);

/* The proxies that it came through, or NULL. */
char *request_hops(const Request *request);

/* The client's X-DEBUGINFOD-MAXSIZE, or 0. */
uint64_t request_max_size(const Request *request);

/* Counts and logs an answer. */
void request_count(Request *request, Answer answer, const char *why);

/* Each of these answers the request. The first takes the response. */
void request_send(Request *request, unsigned status, Response *response);
void request_send_file(Request *request, const Extent *extent, Answer answer);
void request_send_absent(Request *request, Answer answer, unsigned miss_seconds);
void request_send_unknown(Request *request, const char *why);
void request_refuse(Request *request, unsigned status, const char *why);

/* These two let the thread serve others, after which the request is handled again: at once, or with
 * `fetched` ready. A server that is stopping answers it instead. */
void request_yield(Request *request);
void request_fetch(Request *request, FetchRequest fetch);

/* Whether closing the connection, or dying, resets it. A client remembers an orderly close in the
 * middle of a request as a miss, but asks again after a reset. */
void socket_set_resetting(int fd, bool resets);
