/* What a recording says of itself: its events, build-ids and machine. A file has these in its
 * header and feature sections; a pipe has the same in records. */
#pragma once

#include "perfdata/events.h"
#include "perfdata/objects.h"

enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_DESCRIPTION = 8,
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

typedef struct {
	RecordingInfo info;
	EventTable events;
	ObjectTable *objects;
	GStringChunk *strings;
	bool has_clock;      /* so info.recorded_at is exact */
	uint64_t start_time; /* info.recorded_at on the samples' clock; 0 until that is known */
	int64_t written_at;  /* the file's wall-clock time, which nothing in it can be later than */
} Description;

/* Whether a feature is of any use here; the others can be large, and need not be read. */
bool description_wants(uint64_t feature);

/* These return false on damage. Records of other types are ignored. */
bool description_add_feature(Description *description, uint64_t feature, Cursor bytes);
bool description_add_record(Description *description, Record record);

/* A record's time on the wall clock, as near as can be told; 0 for a live stream. */
int64_t description_wall_time(const Description *description, Record record);
