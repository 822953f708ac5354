#include "perfdata/batcher.h"

#include "perfdata/decode.h"

enum {
	MAX_WAITING_BYTES = 32 << 20
};

typedef struct {
	SampleBatch public;
	VECTOR(Sample) samples;
	VECTOR(Chunk *) chunks;
} Batch;

typedef struct {
	Sample sample;
	Chunk *copy; /* of its record: a sleeping thread must not hold a whole window of input */
} WaitingSample;

/* One thread's samples from a single stay in the kernel. */
typedef struct {
	uint64_t cookie;
	VECTOR(WaitingSample) samples;
} WaitingList;

struct Batcher {
	const EventTable *events;
	Machine *machine;
	Batch *batch;
	uint64_t batch_number;

	FlatTable reading_by_counter;
	VECTOR(uint64_t) readings;

	FlatTable list_by_tid;
	VECTOR(WaitingList) lists;
	size_t waiting_bytes;
};

static void begin_batch(Batcher *batcher)
{
	batcher->batch = g_new0(Batch, 1);
	batcher->batch_number++;
}

Batcher *batcher_new(const EventTable *events, Machine *machine)
{
	Batcher *batcher = g_new(Batcher, 1);
	*batcher = (Batcher){.events = events, .machine = machine};
	begin_batch(batcher);
	return batcher;
}

void sample_batch_free(SampleBatch *public)
{
	Batch *batch = (Batch *)public;
	if (!batch)
		return;
	for (size_t i = 0; i < batch->chunks.count; i++)
		chunk_unref(batch->chunks.items[i]);
	vector_done(&batch->chunks);
	vector_done(&batch->samples);
	g_free(batch);
}

void batcher_free(Batcher *batcher)
{
	if (!batcher)
		return;
	batcher_stop_waiting(batcher);
	sample_batch_free(&batcher->batch->public);
	flat_table_done(&batcher->reading_by_counter);
	vector_done(&batcher->readings);
	g_free(batcher);
}

size_t batcher_count(const Batcher *batcher)
{
	return batcher->batch->samples.count;
}

SampleBatch *batcher_take(Batcher *batcher)
{
	Batch *batch = batcher->batch;
	batch->public = (SampleBatch){batch->samples.items, batch->samples.count};
	begin_batch(batcher);
	return &batch->public;
}

static inline void hold_chunk(Batcher *batcher, Chunk *chunk)
{
	if (G_UNLIKELY(chunk->last_batch != batcher->batch_number)) {
		chunk->last_batch = batcher->batch_number;
		vector_push(&batcher->batch->chunks, chunk_ref(chunk));
	}
}

static void release_list(Batcher *batcher, WaitingList *list, const DeferredChain *deferred)
{
	for (size_t i = 0; i < list->samples.count; i++) {
		WaitingSample *waiting = &list->samples.items[i];
		if (deferred) {
			waiting->sample.user_chain = deferred->chain;
			waiting->sample.user_depth = deferred->depth;
		}
		vector_push(&batcher->batch->samples, waiting->sample);
		vector_push(&batcher->batch->chunks, waiting->copy);
		batcher->waiting_bytes -= sizeof *waiting + waiting->copy->size;
	}
	list->samples.count = 0;
}

void batcher_stop_waiting(Batcher *batcher)
{
	for (size_t i = 0; i < batcher->lists.count; i++) {
		release_list(batcher, &batcher->lists.items[i], NULL);
		vector_done(&batcher->lists.items[i].samples);
	}
	vector_done(&batcher->lists);
	flat_table_done(&batcher->list_by_tid);
}

static const uint8_t *within_copy(const uint8_t *field, Record record, const Chunk *copy)
{
	return field ? copy->bytes + (field - record.bytes) : NULL;
}

static void wait_for_chain(Batcher *batcher, Sample sample, Record record, uint64_t cookie)
{
	if (batcher->waiting_bytes > MAX_WAITING_BYTES)
		batcher_stop_waiting(batcher);
	uint32_t index =
	    flat_table_intern(&batcher->list_by_tid, (uint32_t)sample.tid, batcher->lists.count);
	if (index == batcher->lists.count)
		vector_push(&batcher->lists, (WaitingList){0});
	WaitingList *list = &batcher->lists.items[index];
	/* The thread has been back in user space since, so the chain for the last cookie was lost. */
	if (list->cookie != cookie)
		release_list(batcher, list, NULL);
	list->cookie = cookie;

	Chunk *copy = chunk_new(record.size);
	memcpy(copy->bytes, record.bytes, record.size);
	sample.kernel_chain = within_copy(sample.kernel_chain, record, copy);
	sample.user_chain = within_copy(sample.user_chain, record, copy);
	sample.lbr_calls = within_copy(sample.lbr_calls, record, copy);
	sample.registers = within_copy(sample.registers, record, copy);
	sample.stack = within_copy(sample.stack, record, copy);
	vector_push(&list->samples, (WaitingSample){sample, copy});
	batcher->waiting_bytes += sizeof(WaitingSample) + record.size;
}

bool batcher_add_deferred_chain(Batcher *batcher, Record record, Chunk *chunk)
{
	const EventLayout *layout = event_table_find(batcher->events, record);
	DeferredChain deferred;
	if (!layout)
		return true;
	if (!deferred_chain_decode(layout, record, &deferred))
		return false;
	uint32_t index = flat_table_get(&batcher->list_by_tid, (uint32_t)deferred.tid);
	if (index != FLAT_NONE && batcher->lists.items[index].cookie == deferred.cookie) {
		hold_chunk(batcher, chunk);
		release_list(batcher, &batcher->lists.items[index], &deferred);
	}
	return true;
}

/* Makes the sample one of this counter's event, weighted by its increase; false if it had none. */
static bool apply_reading(Batcher *batcher, Sample *sample, uint64_t id, uint64_t value)
{
	const EventTable *events = batcher->events;
	uint32_t counter = flat_table_get(&events->counter_by_id, id);
	if (counter == FLAT_NONE)
		return false;
	sample->event = events->event_by_counter.items[counter];
	bool per_thread = events->layouts.items[sample->event]->attr.inherit;
	uint32_t index =
	    flat_table_intern(&batcher->reading_by_counter,
	                      flat_key(counter, per_thread ? sample->tid : 0), batcher->readings.count);
	if (index == batcher->readings.count)
		vector_push(&batcher->readings, 0);
	uint64_t previous = batcher->readings.items[index];
	batcher->readings.items[index] = value;
	/* A count that fell belongs to a new thread with an old one's id. */
	sample->period = value >= previous ? value - previous : value;
	return sample->period;
}

static void add_unusual(Batcher *batcher, Sample sample, Record record, const SampleExtras *extras)
{
	for (uint32_t i = 0; i < MAX(extras->counter_count, 1); i++) {
		if (extras->counter_count) {
			const uint8_t *counter = extras->counters + i * extras->counter_stride;
			if (!apply_reading(batcher, &sample, load_u64(counter + extras->id_offset),
			                   load_u64(counter)))
				continue;
		}
		if (extras->is_deferred)
			wait_for_chain(batcher, sample, record, extras->cookie);
		else
			vector_push(&batcher->batch->samples, sample);
	}
}

bool batcher_add_sample(Batcher *batcher, Record record, Chunk *chunk)
{
	const EventLayout *layout = event_table_find(batcher->events, record);
	if (!layout)
		return batcher->events->layouts.count > 0;
	Batch *batch = batcher->batch;
	vector_reserve(&batch->samples, batch->samples.count ? 1 : BATCH_SAMPLES);
	Sample *sample = &batch->samples.items[batch->samples.count];
	SampleExtras extras;
	if (!sample_decode(layout, record, sample, &extras))
		return false;
	machine_place(batcher->machine, sample);
	hold_chunk(batcher, chunk);
	if (G_UNLIKELY(extras.counter_count || extras.is_deferred))
		add_unusual(batcher, *sample, record, &extras);
	else
		batch->samples.count++;
	return true;
}
