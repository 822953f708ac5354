#include "perfdata/events.h"

#include <inttypes.h>

enum {
	MAX_EVENTS = 1 << 16
};

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

void event_table_done(EventTable *table)
{
	for (size_t i = 0; i < table->layouts.count; i++)
		g_free(table->layouts.items[i]);
	vector_done(&table->layouts);
	vector_done(&table->event_by_counter);
	flat_table_done(&table->counter_by_id);
	g_clear_pointer(&table->names, g_string_chunk_free);
}

static void set_name(EventTable *table, EventLayout *layout, const char *name)
{
	if (!table->names)
		table->names = g_string_chunk_new(256);
	layout->event.name = g_string_chunk_insert_const(table->names, name);
}

/* For recordings that lost their event descriptions, or never had them. */
static char *name_from_attr(const struct perf_event_attr *attr)
{
	uint64_t config = attr->config;
	const char *modifier = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";
	if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)config < G_N_ELEMENTS(hardware_names))
		return g_strconcat(hardware_names[(uint32_t)config], modifier, NULL);
	if (attr->type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names))
		return g_strconcat(software_names[config], modifier, NULL);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return g_strdup_printf("tracepoint-%" PRIu64, config);
	return g_strdup_printf("event-%" PRIu32 "-0x%" PRIx64 "%s", attr->type, config, modifier);
}

static uint8_t bytes_of(uint64_t sample_type, uint64_t fields)
{
	return sizeof(uint64_t) * __builtin_popcountll(sample_type & fields);
}

static FieldPlace place_of_time(const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;
	/* If maps have no time, ordering the samples alone would part them from their maps. */
	if (!(type & PERF_SAMPLE_TIME) || !attr->sample_id_all)
		return (FieldPlace){0};
	return (FieldPlace){RECORD_HEADER_SIZE + bytes_of(type, PERF_SAMPLE_IDENTIFIER |
	                                                            PERF_SAMPLE_IP | PERF_SAMPLE_TID),
	                    bytes_of(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
	                                       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)};
}

static FieldPlace place_of_id(const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;
	FieldPlace place = {0};
	if (type & PERF_SAMPLE_IDENTIFIER) {
		place = (FieldPlace){RECORD_HEADER_SIZE, sizeof(uint64_t)};
	} else if (type & PERF_SAMPLE_ID) {
		place.in_sample =
		    RECORD_HEADER_SIZE +
		    bytes_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
		place.from_end = bytes_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	}
	if (!attr->sample_id_all)
		place.from_end = 0;
	return place;
}

static Event describe(const struct perf_event_attr *attr)
{
	return (Event){
	    .has_chains = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
	    .has_time = attr->sample_type & PERF_SAMPLE_TIME,
	    .has_cpu = attr->sample_type & PERF_SAMPLE_CPU,
	    .is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT,
	    .is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY,
	};
}

bool event_table_add(EventTable *table, Cursor *attr)
{
	if (cursor_left(attr) < PERF_ATTR_SIZE_VER0 || table->layouts.count >= MAX_EVENTS)
		return false;
	uint32_t size = load_u32(attr->at + offsetof(struct perf_event_attr, size));
	size = size ? size : PERF_ATTR_SIZE_VER0;
	const uint8_t *bytes = cursor_take(attr, size);
	if (!bytes || size < PERF_ATTR_SIZE_VER0)
		return false;

	EventLayout *layout = g_new0(EventLayout, 1);
	memcpy(&layout->attr, bytes, MIN(size, sizeof layout->attr));
	layout->index = table->layouts.count;
	layout->event = describe(&layout->attr);
	layout->blank = (Sample){.period = layout->attr.sample_period,
	                         .pid = -1,
	                         .tid = -1,
	                         .cpu = -1,
	                         .event = layout->index};
	layout->time = place_of_time(&layout->attr);
	g_autofree char *name = name_from_attr(&layout->attr);
	set_name(table, layout, name);
	vector_push(&table->layouts, layout);

	const EventLayout *first = table->layouts.items[0];
	table->id = place_of_id(&first->attr);
	table->time_places_differ |= layout->time.in_sample != first->time.in_sample ||
	                             layout->time.from_end != first->time.from_end;
	return true;
}

void event_table_add_ids(EventTable *table, Cursor ids)
{
	while (cursor_left(&ids) >= sizeof(uint64_t)) {
		uint32_t fresh = table->event_by_counter.count;
		if (flat_table_intern(&table->counter_by_id, cursor_u64(&ids), fresh) == fresh)
			vector_push(&table->event_by_counter, table->layouts.count - 1);
	}
}

void event_table_name(EventTable *table, uint64_t id, size_t index, const char *name)
{
	uint32_t counter = flat_table_get(&table->counter_by_id, id);
	if (counter != FLAT_NONE)
		index = table->event_by_counter.items[counter];
	if (index < table->layouts.count && name && *name)
		set_name(table, table->layouts.items[index], name);
}

void event_table_name_tracepoint(EventTable *table, uint64_t config, const char *name)
{
	for (size_t i = 0; i < table->layouts.count; i++) {
		EventLayout *layout = table->layouts.items[i];
		if (layout->event.is_tracepoint && layout->attr.config == config && name && *name)
			set_name(table, layout, name);
	}
}
