/* A /metadata query, put to every upstream, with their results joined. Nothing of it is cached. */
#pragma once

#include "fetch/engine.h"

/* Takes a waiter that has a metadata_query. */
void searches_admit(Engine *engine, Waiter *waiter);

/* Answers them all with what has come so far. */
void searches_abandon(Engine *engine);
