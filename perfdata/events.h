/* A recording's events: their names, how their records are laid out, and which a record is of. */
#pragma once

#include "base/flat_table.h"
#include "base/vector.h"
#include "perfdata/format.h"
#include "perfdata/recording.h"

/* Offsets of a field: from the start of a sample, and back from the end of any other record of the
 * kernel's. Zero where it is absent. */
typedef struct {
	uint8_t in_sample, from_end;
} FieldPlace;

typedef struct {
	Event event;
	uint32_t index;
	struct perf_event_attr attr;
	FieldPlace time;
	Sample blank; /* what its samples are before their fields are read */
} EventLayout;

/* A zeroed table is empty. */
typedef struct {
	VECTOR(EventLayout *) layouts;
	FlatTable counter_by_id; /* a counter is one event on one CPU or thread */
	VECTOR(uint32_t) event_by_counter;
	FieldPlace id;
	bool time_places_differ;
	GStringChunk *names;
} EventTable;

void event_table_done(EventTable *table);

/* `attr` starts with a perf_event_attr of any version. False if it or the number of events is
 * beyond belief. event_table_add_ids gives ids to the event added last. */
bool event_table_add(EventTable *table, Cursor *attr);
void event_table_add_ids(EventTable *table, Cursor ids);

/* Names the event that has this id, or failing that the one at `index`, if there is one. */
void event_table_name(EventTable *table, uint64_t id, size_t index, const char *name);
void event_table_name_tracepoint(EventTable *table, uint64_t config, const char *name);

static inline uint64_t record_field(Record record, FieldPlace place)
{
	size_t offset = record_type(record.bytes) == PERF_RECORD_SAMPLE ? place.in_sample
	                                                                : record.size - place.from_end;
	bool present = offset >= RECORD_HEADER_SIZE && offset <= record.size - sizeof(uint64_t);
	return present ? load_u64(record.bytes + offset) : 0;
}

/* NULL if the record names no known event. */
static inline const EventLayout *event_table_find(const EventTable *table, Record record)
{
	uint64_t id = table->layouts.count > 1 ? record_field(record, table->id) : 0;
	if (!id)
		return table->layouts.count ? table->layouts.items[0] : NULL;
	uint32_t counter = flat_table_get(&table->counter_by_id, id);
	return counter == FLAT_NONE ? NULL
	                            : table->layouts.items[table->event_by_counter.items[counter]];
}

/* The time by which one of the kernel's records is ordered; 0 if it has none. */
static inline uint64_t event_table_time(const EventTable *table, Record record)
{
	const EventLayout *layout = table->time_places_differ ? event_table_find(table, record)
	                            : table->layouts.count    ? table->layouts.items[0]
	                                                      : NULL;
	uint64_t time = layout ? record_field(record, layout->time) : 0;
	return time == UINT64_MAX ? 0 : time;
}
