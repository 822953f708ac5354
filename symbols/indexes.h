/* An object's three indexes: each is loaded from the cache, or built and stored there, in the
 * background and at most once. All functions may be called from any thread. */
#pragma once

#include "symbols/locator.h"
#include "symbols/records.h"

typedef enum {
	INDEX_SYMBOLS = 1,
	INDEX_CALLS = 2,
	INDEX_LINES = 4,
	INDEX_FRAMES = INDEX_SYMBOLS | INDEX_CALLS,
} IndexSet;

typedef struct Indexes Indexes;

/* The arguments must outlive it. `cache` may be NULL. */
Indexes *indexes_new(Cache *cache, const ObjectQuery *query, const ObjectFiles *files);
void indexes_free(Indexes *indexes);

void indexes_prepare(Indexes *indexes, IndexSet wanted);
void indexes_wait(Indexes *indexes, IndexSet wanted);
bool indexes_are_ready(Indexes *indexes, IndexSet wanted);
void indexes_resolve(Indexes *indexes, IndexSet wanted, uint64_t address, Resolution *resolution);

/* What was wrong with the inputs of the indexes asked for so far; NULL if nothing was. */
const char *indexes_note(Indexes *indexes);

/* The work that this process has done, for --stats. */
typedef struct {
	uint64_t indexes_built, indexes_loaded, sections_inflated;
} SymbolStats;

SymbolStats symbol_stats(void);
