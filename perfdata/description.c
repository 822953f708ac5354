#include "perfdata/description.h"

enum {
	EVENT_UPDATE_NAME = 2
};

bool description_wants(uint64_t feature)
{
	return (feature >= FEATURE_BUILD_ID && feature <= FEATURE_EVENT_NAMES) ||
	       feature == FEATURE_SAMPLE_TIME || feature == FEATURE_CLOCK;
}

/* A feature's string is a length, then that many bytes, padded with zeros. */
static const char *take_string(Description *description, Cursor *bytes)
{
	uint32_t size = cursor_u32(bytes);
	const char *text = (const char *)cursor_take(bytes, size);
	if (!text || !size || !*text)
		return NULL;
	return g_string_chunk_insert_len(description->strings, text, (gssize)strnlen(text, size));
}

static const char *take_command_line(Description *description, Cursor *bytes)
{
	g_autoptr(GString) line = g_string_new(NULL);
	for (uint32_t left = cursor_u32(bytes); left > 0 && !bytes->failed; left--) {
		const char *word = take_string(description, bytes);
		g_string_append_printf(line, "%s%s", line->len ? " " : "", word ? word : "");
	}
	return line->len ? g_string_chunk_insert(description->strings, line->str) : NULL;
}

static void take_event_names(Description *description, Cursor *bytes)
{
	uint32_t count = cursor_u32(bytes);
	uint32_t attr_size = cursor_u32(bytes);
	for (uint32_t i = 0; i < count && !bytes->failed; i++) {
		cursor_take(bytes, attr_size);
		uint32_t id_count = cursor_u32(bytes);
		const char *name = take_string(description, bytes);
		const uint8_t *ids = cursor_take_array(bytes, id_count, sizeof(uint64_t));
		event_table_name(&description->events, ids && id_count ? load_u64(ids) : 0, i, name);
	}
}

static bool take_build_ids(Description *description, Cursor bytes)
{
	while (cursor_left(&bytes)) {
		Record entry = record_at(bytes.at, bytes.end);
		if (!entry.size || !object_table_add_id(description->objects, entry))
			return false;
		bytes.at += entry.size;
	}
	return true;
}

static void take_clock(Description *description, Cursor *bytes)
{
	cursor_take(bytes, 8); /* a version, and which clock the samples use */
	int64_t wall_clock = (int64_t)cursor_u64(bytes);
	uint64_t sample_clock = cursor_u64(bytes);
	if (wall_clock <= 0)
		return;
	description->has_clock = true;
	description->info.recorded_at = wall_clock;
	description->start_time = sample_clock;
	description->written_at = INT64_MAX;
}

bool description_add_feature(Description *description, uint64_t feature, Cursor bytes)
{
	RecordingInfo *info = &description->info;
	if (!cursor_left(&bytes))
		return true;
	switch (feature) {
	case FEATURE_BUILD_ID:
		return take_build_ids(description, bytes);
	case FEATURE_HOSTNAME:
		info->hostname = take_string(description, &bytes);
		break;
	case FEATURE_OS_RELEASE:
		info->os_release = take_string(description, &bytes);
		break;
	case FEATURE_VERSION:
		info->perf_version = take_string(description, &bytes);
		break;
	case FEATURE_ARCH:
		info->arch = take_string(description, &bytes);
		break;
	case FEATURE_CPU_COUNT:
		info->cpus_available = cursor_u32(&bytes);
		info->cpus_online = cursor_u32(&bytes);
		break;
	case FEATURE_CPU_DESCRIPTION:
		info->cpu_description = take_string(description, &bytes);
		break;
	case FEATURE_TOTAL_MEMORY:
		info->total_memory_kb = cursor_u64(&bytes);
		break;
	case FEATURE_COMMAND_LINE:
		info->command_line = take_command_line(description, &bytes);
		break;
	case FEATURE_EVENT_NAMES:
		take_event_names(description, &bytes);
		break;
	case FEATURE_SAMPLE_TIME:
		info->first_sample_time = cursor_u64(&bytes);
		info->last_sample_time = cursor_u64(&bytes);
		break;
	case FEATURE_CLOCK:
		take_clock(description, &bytes);
		break;
	default:
		break;
	}
	return !bytes.failed;
}

bool description_add_record(Description *description, Record record)
{
	EventTable *events = &description->events;
	Cursor body = record_body(record);
	uint32_t type = record_type(record.bytes);
	if (type == RECORD_ATTR) {
		if (!event_table_add(events, &body))
			return false;
		event_table_add_ids(events, body);
		return true;
	}
	uint64_t subject = cursor_u64(&body);
	if (type == RECORD_FEATURE)
		return !body.failed && description_add_feature(description, subject, body);
	if (type == RECORD_EVENT_TYPE) {
		event_table_name_tracepoint(events, subject, cursor_string(&body));
	} else if (type == RECORD_EVENT_UPDATE && subject == EVENT_UPDATE_NAME) {
		uint64_t id = cursor_u64(&body);
		event_table_name(events, id, SIZE_MAX, cursor_string(&body));
	}
	return true;
}

/* The latest that a record can have been made, if it was on this machine: perf's clock runs from
 * boot, much as the monotonic one does. A copy of a recording has a later date, which would make a
 * file that was overwritten meanwhile look unchanged. */
static int64_t latest_wall_time(uint64_t time)
{
	const int64_t drift = 1000000000 + time / 1000;
	int64_t clock_start = (g_get_real_time() - g_get_monotonic_time()) * 1000;
	return time == 0 || time > INT64_MAX / 4 ? INT64_MAX : clock_start + (int64_t)time + drift;
}

int64_t description_wall_time(const Description *description, Record record)
{
	int64_t wall_time = description->info.recorded_at;
	uint64_t time = event_table_time(&description->events, record);
	if (wall_time && description->start_time && time > description->start_time)
		wall_time += (int64_t)MIN(time - description->start_time,
		                          (uint64_t)(description->written_at - wall_time));
	return description->has_clock ? wall_time : MIN(wall_time, latest_wall_time(time));
}
