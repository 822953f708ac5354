/* Gathers samples into batches that keep their input alive. A record may give several samples, one
 * per counter read, or none until the user part of its call chain arrives. */
#pragma once

#include "perfdata/chunk.h"
#include "perfdata/events.h"
#include "perfdata/machine.h"

typedef struct Batcher Batcher;

/* Both arguments must outlive the batcher. */
Batcher *batcher_new(const EventTable *events, Machine *machine);
void batcher_free(Batcher *batcher);

/* These return false if the record is damaged. */
bool batcher_add_sample(Batcher *batcher, Record record, Chunk *chunk);
bool batcher_add_deferred_chain(Batcher *batcher, Record record, Chunk *chunk);

/* Adds the samples that still wait for a user chain, without it. */
void batcher_stop_waiting(Batcher *batcher);

enum {
	BATCH_SAMPLES = 1024 /* what a batch is sized for; one record can take it beyond */
};

size_t batcher_count(const Batcher *batcher);

/* Hands over the batch so far, and begins another. */
SampleBatch *batcher_take(Batcher *batcher);
