/* A set of strings in one buffer, each known by its offset. Offset 0 is the empty string. A zeroed
 * interner is empty. Not locked. */
#pragma once

#include "base/flat_table.h"
#include "base/vector.h"

typedef struct {
	VECTOR(char) bytes; /* moves as it grows */
	FlatTable offsets;
} Interner;

void interner_done(Interner *interner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Interner, interner_done)

/* `text` holds no NUL within `length`. Once 4 GiB are stored, new strings come back as empty. */
uint32_t interner_add(Interner *interner, const char *text, size_t length);
