#include "perfdata/recording.h"

#include "perfdata/batcher.h"
#include "perfdata/container.h"
#include "perfdata/order.h"

#include <inttypes.h>

enum {
	BATCH_BYTES = 2 << 20,
	QUIET_MS = 250,
	FINGERPRINT_DIGITS = 32,
	FINGERPRINT_SAMPLE_BYTES = 256,
	MISC_DROPPED_BY_FILTER = 1 << 15,
};

struct Recording {
	const char *name; /* for messages */
	Description description;
	Container container;
	Order *order;
	Machine *machine;
	Batcher *batcher;
	unsigned faults_at_open;
	/* The kernel reports losses as they happen, and newer perfs the same ones again at the end. */
	uint64_t lost_records, lost_samples;
	bool has_ended;
};

static void survey_input(ObjectTable *objects, Input *input)
{
	do {
		for (Record record; (record = record_at(input->at, input->end)).size;) {
			uint32_t type = record_type(record.bytes);
			MapRecord map;
			if (type == PERF_RECORD_SAMPLE) {
				record_prefetch_ahead(record);
				input->at += record.size;
				continue;
			}
			if (record_is_compressed(record) && !input->is_decompressed)
				input = input_decompressing(input);
			else
				input_skip_record(input, record);
			if (type == PERF_RECORD_MMAP2 && map_record_parse(record, &map))
				object_table_note_map(objects, &map);
		}
	} while (input_fill(input, 0, NULL) == INPUT_MORE);
	input_free(input);
}

/* Whether a path held two files is known only at the end, but its id is needed from the start. */
static void survey_maps(void *data)
{
	Recording *recording = data;
	const Container *container = &recording->container;
	for (size_t i = 0; i < container->parts.count && !container->is_pipe; i++)
		survey_input(recording->description.objects, container_input(container, i));
}

static bool describe(Record record, void *data)
{
	return description_add_record(data, record);
}

Recording *recording_open(const char *path, GError **error)
{
	g_autoptr(Recording) recording = g_new0(Recording, 1);
	Description *description = &recording->description;
	description->strings = g_string_chunk_new(1024);
	description->objects = object_table_new(survey_maps, recording);
	description->info.path = g_string_chunk_insert(description->strings, path);
	recording->name = g_str_equal(path, "-") ? "standard input" : description->info.path;
	recording->faults_at_open = chunk_fault_count();
	if (!container_open(&recording->container, path, recording->name, description, error))
		return NULL;

	recording->order = order_new(&description->events, describe, description);
	for (size_t i = 0; i < recording->container.parts.count; i++)
		order_add_input(recording->order, container_input(&recording->container, i));
	recording->machine = machine_new(description);
	recording->batcher = batcher_new(&description->events, recording->machine);
	return g_steal_pointer(&recording);
}

void recording_close(Recording *recording)
{
	if (!recording)
		return;
	batcher_free(recording->batcher);
	machine_free(recording->machine);
	order_free(recording->order);
	container_done(&recording->container);
	event_table_done(&recording->description.events);
	object_table_free(recording->description.objects);
	g_string_chunk_free(recording->description.strings);
	g_free(recording);
}

void recording_read_hopefully(Recording *recording)
{
	if (!recording->description.info.is_stream)
		object_table_skip_survey(recording->description.objects);
}

/* The first sample has a time in nanoseconds, a process and an address, and the kernel numbers its
 * counters afresh for each recording. A pipe gives the same whether it is live or saved. */
static void take_fingerprint(Recording *recording, Record first_sample)
{
	Description *description = &recording->description;
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	const FlatTable *counters = &description->events.counter_by_id;
	uint64_t id_sum = 0;
	for (size_t i = 0; i < counters->capacity; i++)
		id_sum += counters->slots[i].value == FLAT_NONE ? 0 : counters->slots[i].key;
	g_checksum_update(sum, (const uint8_t *)&id_sum, sizeof id_sum);
	if (description->info.hostname)
		g_checksum_update(sum, (const uint8_t *)description->info.hostname, -1);
	g_checksum_update(sum, first_sample.bytes,
	                  (gssize)MIN(first_sample.size, FINGERPRINT_SAMPLE_BYTES));
	description->info.fingerprint = g_string_chunk_insert_len(
	    description->strings, g_checksum_get_string(sum), FINGERPRINT_DIGITS);
}

static void note_first_sample(Recording *recording, Record record)
{
	Description *description = &recording->description;
	if (!description->start_time)
		description->start_time = event_table_time(&description->events, record);
	take_fingerprint(recording, record);
}

static bool count_lost(Recording *recording, Record record)
{
	Cursor body = record_body(record);
	if (record_type(record.bytes) == PERF_RECORD_LOST) {
		cursor_u64(&body); /* the counter's id */
		recording->lost_records += cursor_u64(&body);
	} else if (!(record_misc(record.bytes) & MISC_DROPPED_BY_FILTER)) {
		recording->lost_samples += cursor_u64(&body);
	}
	recording->description.info.lost_samples =
	    MAX(recording->lost_records, recording->lost_samples);
	return !body.failed;
}

static inline bool apply_record(Recording *recording, Record record, Chunk *chunk)
{
	switch (record_type(record.bytes)) {
	case PERF_RECORD_SAMPLE:
		if (G_UNLIKELY(recording->description.info.sample_records++ == 0))
			note_first_sample(recording, record);
		return batcher_add_sample(recording->batcher, record, chunk);
	case RECORD_CALLCHAIN_DEFERRED:
		return batcher_add_deferred_chain(recording->batcher, record, chunk);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return count_lost(recording, record);
	default:
		return machine_apply(recording->machine, record);
	}
}

static bool finish(Recording *recording, bool was_cut, GError **error)
{
	RecordingInfo *info = &recording->description.info;
	recording->has_ended = true;
	if (!recording->description.events.layouts.count)
		return fail(error, DBG_ERROR_INVALID,
		            "%s ends before its first event: did `perf record` fail?", recording->name);
	batcher_stop_waiting(recording->batcher);
	if (!info->fingerprint)
		take_fingerprint(recording, (Record){0});
	if (was_cut || recording->container.is_unfinished) {
		g_autofree char *note = g_strdup_printf(
		    "%s was cut short, as by a killed perf or a full disk; it was read as far as it goes",
		    recording->name);
		info->cut_short = g_string_chunk_insert(recording->description.strings, note);
	}
	return true;
}

/* Sets `quiet` if a pipe had nothing more. */
static bool read_more(Recording *recording, bool *quiet, GError **error)
{
	int wait_ms = batcher_count(recording->batcher) ? 0 : QUIET_MS;
	InputStatus status = order_read(recording->order, wait_ms, error);
	recording->description.info.bytes_read = order_bytes_read(recording->order);
	*quiet = status == INPUT_QUIET;
	switch (status) {
	case INPUT_END:
	case INPUT_CUT:
		return finish(recording, status == INPUT_CUT, error);
	case INPUT_DAMAGED:
		/* After a crash, the end of a file may never have reached the disk. */
		if (!recording->container.is_unfinished)
			return fail(error, DBG_ERROR_INVALID,
			            "%s is damaged, near byte %" PRIu64 ": copy or record it again",
			            recording->name, order_offset(recording->order));
		order_cut_input(recording->order);
		return true;
	case INPUT_FAILED:
		g_prefix_error(error, "%s: ", recording->name);
		return false;
	default:
		return true;
	}
}

static bool fill_batch(Recording *recording, GError **error)
{
	const RecordingInfo *info = &recording->description.info;
	/* A batch holds the input around its samples too, so count both what it took and passed. */
	uint64_t bytes_taken = 0, first_byte = 0;
	for (bool quiet = false; !quiet && !recording->has_ended;) {
		size_t count = batcher_count(recording->batcher);
		if (!count) {
			bytes_taken = 0;
			first_byte = info->bytes_read;
		} else if (count >= BATCH_SAMPLES || bytes_taken >= BATCH_BYTES ||
		           info->bytes_read - first_byte >= BATCH_BYTES) {
			break;
		}
		Record record;
		Chunk *chunk;
		if (!order_next(recording->order, &record, &chunk)) {
			if (!read_more(recording, &quiet, error))
				return false;
			continue;
		}
		bytes_taken += record.size;
		if (!apply_record(recording, record, chunk))
			return fail(error, DBG_ERROR_INVALID,
			            "%s is damaged, in a record of type %" PRIu32 " before byte %" PRIu64
			            ": copy or record it again",
			            recording->name, record_type(record.bytes), order_offset(recording->order));
	}
	return true;
}

SampleBatch *recording_read(Recording *recording, GError **error)
{
	bool filled = fill_batch(recording, error);
	g_autoptr(SampleBatch) batch = batcher_take(recording->batcher);
	if (filled && object_table_needed_survey(recording->description.objects))
		filled = fail(error, DBG_ERROR_AGAIN, "%s has two files at one path", recording->name);
	if (chunk_fault_count() != recording->faults_at_open) {
		g_clear_error(error);
		filled = fail(error, DBG_ERROR_FAILED,
		              "%s shrank or became unreadable while it was being read: is something still "
		              "writing it?",
		              recording->name);
	}
	recording->has_ended |= !filled;
	return filled && (batch->count || !recording->has_ended) ? g_steal_pointer(&batch) : NULL;
}

const RecordingInfo *recording_info(const Recording *recording)
{
	return &recording->description.info;
}

size_t recording_event_count(const Recording *recording)
{
	return recording->description.events.layouts.count;
}

const Event *recording_event(const Recording *recording, size_t index)
{
	return &recording->description.events.layouts.items[index]->event;
}

size_t recording_object_count(const Recording *recording)
{
	return object_table_count(recording->description.objects);
}

const MappedObject *recording_object(const Recording *recording, size_t index)
{
	return object_table_get(recording->description.objects, index);
}
