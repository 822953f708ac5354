/* A GNU build-id as a value. Unused bytes are zero, and size 0 means "none". */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	BUILD_ID_MAX = 64
};

typedef struct {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX];
} BuildId;

/* Returned by value, so `build_id_hex(id).text` lasts until the end of its statement. */
typedef struct {
	char text[2 * BUILD_ID_MAX + 1];
} BuildIdHex;

/* Both fail, leaving no id, on an empty or overlong one. Hex digits may be in either case. */
bool build_id_set(BuildId *id, const void *bytes, size_t size);
bool build_id_parse(BuildId *id, const char *hex, size_t length);

BuildIdHex build_id_hex(const BuildId *id);

/* These take BuildId pointers, in the form that GHashTable wants. */
gboolean build_id_equal(const void *a, const void *b);
guint build_id_hash(const void *id);

/* The ids that a recorded one may stand for, itself first: old perf versions pad 8- and 16-byte ids
 * with zeros to 20. Returns how many were stored. */
size_t build_id_spellings(const BuildId *recorded, BuildId spellings[3]);

/* Whether a file's id is the recorded one, allowing for that padding and for perf's 20-byte cut. */
bool build_id_matches(const BuildId *recorded, const BuildId *actual);
