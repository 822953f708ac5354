/* Checked reading of untrusted bytes in the host's byte order, at any alignment.
 *
 * A read that does not fit yields zero or NULL, leaves the position alone and sets `failed`, which
 * stays set. So read a whole structure, then test `failed` once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size)
{
	return (Cursor){.at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes};
}

static inline size_t cursor_left(const Cursor *cursor)
{
	return cursor->end - cursor->at;
}

/* Steps over `count` items of `size` bytes and returns the first. */
static inline const uint8_t *cursor_take_array(Cursor *cursor, uint64_t count, size_t size)
{
	uint64_t total;
	if (__builtin_mul_overflow(count, size, &total) || total > cursor_left(cursor)) {
		cursor->failed = true;
		return NULL;
	}
	const uint8_t *start = cursor->at;
	if (total)
		cursor->at += total;
	return start;
}

static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size)
{
	return cursor_take_array(cursor, size, 1);
}

/* A string whose terminator lies within the cursor's bytes. */
static inline const char *cursor_string(Cursor *cursor)
{
	size_t left = cursor_left(cursor);
	return (const char *)cursor_take(cursor,
	                                 left ? strnlen((const char *)cursor->at, left) + 1 : 1);
}

/* Defines load_uN, for bytes already known to be there, and the checked cursor_uN. */
#define DEFINE_READERS(bits)                                                                       \
	static inline uint##bits##_t load_u##bits(const void *bytes)                                   \
	{                                                                                              \
		uint##bits##_t value;                                                                      \
		memcpy(&value, bytes, sizeof value);                                                       \
		return value;                                                                              \
	}                                                                                              \
	static inline uint##bits##_t cursor_u##bits(Cursor *cursor)                                    \
	{                                                                                              \
		const uint8_t *bytes = cursor_take(cursor, (bits) / 8);                                    \
		return bytes ? load_u##bits(bytes) : 0;                                                    \
	}

DEFINE_READERS(8)
DEFINE_READERS(16)
DEFINE_READERS(32)
DEFINE_READERS(64)
#undef DEFINE_READERS
