/* Text under construction. Views write a line per frame, so this does without printf and without a
 * call per piece. A zeroed buffer is empty; its bytes are not terminated. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef VECTOR(char) Buffer;

static inline void buffer_done(Buffer *buffer)
{
	vector_done(buffer);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_done)

/* Adds `size` bytes for the caller to fill. */
static inline char *buffer_extend(Buffer *buffer, size_t size)
{
	vector_reserve(buffer, size + 1);
	g_assert(buffer->items);
	buffer->count += size;
	return buffer->items + buffer->count - size;
}

static inline void buffer_add_bytes(Buffer *buffer, const void *bytes, size_t size)
{
	if (bytes)
		memcpy(buffer_extend(buffer, size), bytes, size);
}

static inline void buffer_add(Buffer *buffer, const char *text)
{
	buffer_add_bytes(buffer, text, strlen(text));
}

static inline void buffer_add_char(Buffer *buffer, char character)
{
	*buffer_extend(buffer, 1) = character;
}

/* A count below one adds nothing. */
static inline void buffer_fill(Buffer *buffer, char character, ptrdiff_t count)
{
	if (count > 0)
		memset(buffer_extend(buffer, count), character, count);
}

/* The bytes as a string, until the next change. */
static inline const char *buffer_string(Buffer *buffer)
{
	*buffer_extend(buffer, 0) = '\0';
	return buffer->items;
}

/* A piece of a buffer, which stays good as that grows. */
typedef struct {
	size_t offset, size;
} Slice;

static inline Slice buffer_since(const Buffer *buffer, size_t offset)
{
	return (Slice){offset, buffer->count - offset};
}

static inline void buffer_add_slice(Buffer *buffer, const Buffer *from, Slice slice)
{
	if (slice.size)
		buffer_add_bytes(buffer, from->items + slice.offset, slice.size);
}

/* Replaces a character from `offset` on. */
static inline void buffer_replace(Buffer *buffer, size_t offset, char old, char replacement)
{
	for (; offset < buffer->count; offset++) {
		if (buffer->items[offset] == old)
			buffer->items[offset] = replacement;
	}
}

/* For headings, not for what is written per frame. */
void buffer_printf(Buffer *buffer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Numbers are aligned to the right of `width` columns, padded with `pad` or with blanks. */
void buffer_add_unsigned(Buffer *buffer, uint64_t value, int width, char pad);
void buffer_add_signed(Buffer *buffer, int64_t value, int width);
void buffer_add_hex(Buffer *buffer, uint64_t value, int width, char pad);

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* As printf's "%.2f%%" would; `width` includes the sign. */
void buffer_add_percent(Buffer *buffer, double percent, int width);

/* The rest take untrusted text. This one makes it safe for a terminal and for formats of lines. */
void buffer_add_printable(Buffer *buffer, const char *text);

/* Printable, with template arguments replaced by an ellipsis. */
void buffer_add_shortened(Buffer *buffer, const char *name);

/* A JSON string, or null. */
void buffer_add_json(Buffer *buffer, const char *text);

/* The terminal columns that a slice of printable text takes. */
size_t buffer_columns(const Buffer *buffer, Slice slice);
