/* One upstream's copy of one file on its way into a draft, over as many exchanges as it takes.
 *
 * It refuses what can be told from the answer itself: a wrong length, a file past the limit, a
 * compression bomb, a web page in place of a source file. Publishing checks the rest. */
#pragma once

#include "cache/store.h"
#include "fetch/exchange.h"

typedef struct {
	Cache *cache;
	const CacheKey *key;

	Draft *draft;
	GPtrArray *headers; /* the X-DEBUGINFOD lines to replay */
	uint64_t received;
	uint64_t size;   /* 0 while unknown */
	bool receiving;  /* the present exchange has begun its body */
	GError *refusal; /* no use trying again: DBG_ERROR_INVALID blames the upstream */

	/* Private. */
	char *validator;
	bool encoded, uncompressed;
} Download;

/* Start from a Download with only its first two fields set. */
void download_done(Download *download);

/* The options for the next exchange, which resume the body where that is safe. */
ExchangeOptions download_prepare(Download *download);

bool download_can_resume(const Download *download);

/* False ends the exchange: for good if `refusal` is set, and otherwise for a fresh start. */
bool download_receive(Download *download, const Exchange *exchange, const char *bytes, size_t size);

/* For an exchange that ended well: whether the draft is fit to publish. If not, see `refusal`. */
bool download_finish(Download *download, const Exchange *exchange);

/* Forgets what was received. */
void download_restart(Download *download);
