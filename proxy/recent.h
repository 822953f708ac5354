/* Ready responses for the small files that were served lately, by URL, in bounded memory.
 *
 * Each use checks that the cache still holds that very file, so nothing here goes stale. Any thread
 * may call anything. */
#pragma once

#include "proxy/response.h"

typedef struct Recent Recent;

Recent *recent_new(Cache *cache);
void recent_free(Recent *recent);

/* Queues the URL's response on the connection, if there is one. */
bool recent_answer(Recent *recent, const char *url, struct MHD_Connection *connection);

/* Takes a response that holds all of `file` in memory. */
void recent_add(Recent *recent, const char *url, const CachedFile *file, Response *response);
