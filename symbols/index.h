/* A map from addresses to fixed-size records, in a form that is used straight from a mapped file.
 *
 * Symbols, inlined calls and lines each have one, with their own kind of record. Records are
 * grouped in units and numbered within them; strings are offsets into one table. A finished index
 * may be read from any thread. Lookups check every offset, so no file can make them stray. */
#pragma once

#include "cache/cache.h"
#include "symbols/ranges.h"

/* Raise this with any change to the layout, to a kind of record, or to what goes into one. */
enum {
	INDEX_VERSION = 2
};

typedef struct Index Index;

/* Names a stored index, and what it must have been made from to be of use. */
typedef struct {
	Cache *cache;
	const BuildId *id;
	char name[32];
	uint64_t inputs;
} IndexKey;

typedef struct {
	uint32_t unit, record;
} IndexPlace;

/* Building: any threads add strings and units, then one finishes. A record is 32-bit aligned. */
Index *index_new(size_t record_size);
uint32_t index_add_string(Index *index, const char *text);
void index_add_unit(Index *index, uint32_t unit, const Ranges *ranges, const void *records,
                    size_t record_count);
/* Drops all that was added. */
void index_clear(Index *index);
void index_finish(Index *index);

/* A failure to store is not reported: the index is simply built again next time. */
void index_store(const Index *index, const IndexKey *key);

/* NULL if the file is missing, damaged or made from other inputs. */
Index *index_load(const IndexKey *key, size_t record_size);

/* Views bytes that outlive the index, leaving their checksum unchecked. NULL if they are no index.
 */
Index *index_from_bytes(const void *bytes, size_t size, size_t record_size);

void index_free(Index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Index, index_free)

/* These return NULL where there is nothing, which for a string includes an empty one. */
const void *index_find(const Index *index, uint64_t address, IndexPlace *place);
const void *index_record(const Index *index, IndexPlace place);
const char *index_string(const Index *index, uint32_t offset);
