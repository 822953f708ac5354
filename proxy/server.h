/* The debuginfod server in front of the cache and the fetcher. docs/protocol.md describes it. */
#pragma once

#include "fetch/fetcher.h"
#include "proxy/listener.h"
#include "proxy/miss_log.h"

typedef enum {
	ANSWER_HIT,
	ANSWER_FETCHED,
	ANSWER_ABSENT,
	ANSWER_JIT,
	ANSWER_UNKNOWN,
	ANSWER_REFUSED,
	ANSWER_KINDS,
} Answer;

const char *answer_name(Answer answer);

/* All that the pointers lead to must outlive the server. */
typedef struct {
	Cache *cache;
	const char *cache_folder;
	const GPtrArray *upstreams; /* NULL or empty for offline */
	const char *token;          /* that clients must present, or NULL */
	bool is_public;
	unsigned redirect_seconds; /* how long a client waits before it is told to ask again */
	MissLog *misses;           /* may be NULL */
	/* Called on any thread with raw text. `url` is the client's, and `why` may be NULL. */
	void (*log)(Answer answer, const char *url, const char *why);
	bool logs_all; /* and not only the unknown and the refused */
} ServerOptions;

typedef struct Server Server;

/* Takes over the listener's socket, and raises the limit on descriptors. */
Server *server_start(Listener *listener, const ServerOptions *options, GError **error);

/* Answers those who wait, gives bodies in flight a moment to finish, and frees the server. Fails
 * only if the file of misses is incomplete. */
bool server_stop(Server *server, uint64_t answers[ANSWER_KINDS], GError **error);
