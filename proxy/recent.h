/* Ready responses for the small files that were served lately, by URL, in bounded memory.
 *
 * What was true of a URL is trusted for half a millisecond, which is less than any command that
 * changes the cache takes to run. After that, a response is used only if the cache still holds that
 * very file. Any thread may call anything. */
#pragma once

#include "proxy/response.h"

typedef struct Recent Recent;

Recent *recent_new(Cache *cache);
void recent_free(Recent *recent);

/* Queues the URL's response on the connection, if there is one. */
bool recent_answer(Recent *recent, const char *url, struct MHD_Connection *connection);

/* Takes a response that holds all of `file` in memory. */
void recent_add(Recent *recent, const char *url, const CachedFile *file, Response *response);

/* For a miss that stands, so that a crowd asking for it costs no look at the disk. */
void recent_add_miss(Recent *recent, const char *url);
bool recent_is_miss(Recent *recent, const char *url);
