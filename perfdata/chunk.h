/* A counted piece of input, on the heap or mapped from a file, that lives while records in it are
 * in use. Any thread may drop a reference. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
	CHUNK_BUFFER_SIZE = 1 << 20 /* heap chunks of this size are recycled */
};

typedef struct {
	uint8_t *bytes;
	size_t size;
	atomic_uint references;
	bool mapped;
	uint64_t last_batch; /* the reader's note of which batch took the latest reference */
	GList link;
} Chunk;

Chunk *chunk_new(size_t size);

/* `offset` is a multiple of the page size. If the file later shrinks, the chunk reads as zeros
 * instead of raising SIGBUS, and chunk_fault_count() goes up. */
Chunk *chunk_map(int fd, uint64_t offset, size_t size, GError **error);
unsigned chunk_fault_count(void);

static inline Chunk *chunk_ref(Chunk *chunk)
{
	atomic_fetch_add_explicit(&chunk->references, 1, memory_order_relaxed);
	return chunk;
}

/* Accepts NULL. */
void chunk_unref(Chunk *chunk);
