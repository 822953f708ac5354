/* The search for one file: merging the requests for it, racing the upstreams, and the verdict. */
#pragma once

#include "fetch/engine.h"

/* Takes a waiter, and answers it or has it join or start a lookup. */
void lookups_admit(Engine *engine, Waiter *waiter);

/* Keeps the deadlines. Call several times a second while there are lookups. */
void lookups_tick(Engine *engine, int64_t now);

/* Fails them all. */
void lookups_abandon(Engine *engine, const char *reason);

void lookups_list_downloads(Engine *engine, FetchStatus *status);
