/* One request to an upstream and its answer, through any redirects.
 *
 * Redirects are followed here rather than by libcurl, which would send an upstream's credential
 * headers on to other hosts. Times are g_get_monotonic_time()'s. */
#pragma once

#include "fetch/upstream_spec.h"

#include <curl/curl.h>
#include <stdint.h>

#define SECONDS(count) ((int64_t)((count)*G_USEC_PER_SEC))

typedef struct Exchange Exchange;

typedef struct {
	const UpstreamSpec *upstream; /* outlives the exchange */
	const char *path;             /* escaped, with its query if any */
	const char *hops;
	const char *if_range; /* with `resume_at`, asks for the rest of a file */
	uint64_t resume_at;
	bool uncompressed;
	bool new_connection;
	unsigned timeout_seconds; /* for each step of the way; 0 for none */
	/* Takes the body of a 200 or 206, and returns false to end the exchange. Without it, that body
	 * is gathered in `text`. */
	bool (*receive)(Exchange *exchange, const char *bytes, size_t size);
	void (*ended)(Exchange *exchange); /* may free it */
	void *data;
} ExchangeOptions;

struct Exchange {
	void *data;
	int64_t started_at;
	int64_t heard_at; /* when the server last sent anything; 0 if never */
	long status;      /* of the last answer; 0 before its headers have ended */
	CURLcode code;
	GString *text; /* the body that nobody took, or the start of a long error page */
	unsigned redirects;
	CURL *curl;

	/* Private. */
	CURLM *multi;
	ExchangeOptions options; /* without its strings */
	struct curl_slist *public_headers, *all_headers;
	const char *refusal;
	char detail[CURL_ERROR_SIZE];
};

/* Adds a request to a multi handle, whose owner then calls exchanges_advance. */
Exchange *exchange_start(CURLM *multi, const ExchangeOptions *options);
void exchanges_advance(CURLM *multi);

/* Blocks until the exchange has ended. */
Exchange *exchange_perform(const ExchangeOptions *options);

/* Cancels it if need be. Not from within `receive`. */
void exchange_free(Exchange *exchange);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exchange, exchange_free)

/* A header of the last answer, or NULL. It lasts until the next call. */
const char *exchange_header(const Exchange *exchange, const char *name);

/* False if the header is missing or is not a whole number. */
bool exchange_header_number(const Exchange *exchange, const char *name, uint64_t *number);

bool exchange_is_with_dbgproxy(const Exchange *exchange);

/* Whether it ended without a connection to the upstream being made. */
bool exchange_could_not_connect(const Exchange *exchange);

/* What went wrong, or else the status, in printable words. */
char *exchange_describe(const Exchange *exchange);

bool url_is_loopback(const char *url);
