/* Turns the bytes of a SAMPLE record into a Sample, copying nothing that has a length. */
#pragma once

#include "perfdata/events.h"

/* What a record holds beyond its Sample. */
typedef struct {
	/* Under sample-read: each counter's value, with its id `id_offset` bytes on. */
	const uint8_t *counters;
	uint32_t counter_count, counter_stride, id_offset;
	/* Whether the user part of its chain comes later, and the cookie that it will bear. */
	bool is_deferred;
	uint64_t cookie;
} SampleExtras;

/* Sets all but the name and the maps. False if the record is too short for its layout. */
bool sample_decode(const EventLayout *layout, Record record, Sample *sample, SampleExtras *extras);

/* The user part of the chains that bear `cookie` in one thread. */
typedef struct {
	uint64_t cookie;
	int32_t tid;
	const uint8_t *chain;
	uint32_t depth;
} DeferredChain;

bool deferred_chain_decode(const EventLayout *layout, Record record, DeferredChain *deferred);
