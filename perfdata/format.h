/* The parts of the perf.data format that <linux/perf_event.h> lacks, and a record's framing. */
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

enum {
	RECORD_CALLCHAIN_DEFERRED = 22,
	RECORD_FIRST_USER_TYPE = 64, /* these are perf's own, and have no time */
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum {
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = UINT16_MAX,
	RECORDED_ID_SIZE = 20,
};

static inline uint32_t record_type(const uint8_t *record)
{
	return load_u32(record);
}

static inline uint16_t record_misc(const uint8_t *record)
{
	return load_u16(record + 4);
}

static inline uint16_t record_size(const uint8_t *record)
{
	return load_u16(record + 6);
}

/* A record whose size has been checked. The size is kept apart from the bytes, since a mapped file
 * can change under its reader. */
typedef struct {
	const uint8_t *bytes;
	size_t size;
} Record;

/* The record at `at`; its size is 0 unless all of it lies before `end`. */
static inline Record record_at(const uint8_t *at, const uint8_t *end)
{
	size_t left = end - at;
	size_t size = left >= RECORD_HEADER_SIZE ? record_size(at) : 0;
	return (Record){at, size >= RECORD_HEADER_SIZE && size <= left ? size : 0};
}

/* Each record's place depends on the one before, so a walk waits on memory unless it guesses ahead.
 * Neighbours are mostly of one size. */
static inline void record_prefetch_ahead(Record record)
{
	size_t ahead = record.size < 256 ? 2048 : 8 * record.size;
	__builtin_prefetch((const void *)((uintptr_t)record.bytes + ahead));
}

static inline Cursor record_body(Record record)
{
	return (Cursor){.at = record.bytes + RECORD_HEADER_SIZE, .end = record.bytes + record.size};
}

static inline unsigned record_cpumode(Record record)
{
	return record_misc(record.bytes) & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool record_is_compressed(Record record)
{
	uint32_t type = record_type(record.bytes);
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* The bytes that follow a record without being counted in its size. */
static inline uint64_t record_payload_size(Record record)
{
	Cursor body = record_body(record);
	switch (record_type(record.bytes)) {
	case RECORD_TRACING_DATA:
		return cursor_u32(&body);
	case RECORD_AUXTRACE:
		return cursor_u64(&body);
	default:
		return 0;
	}
}
