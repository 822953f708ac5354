/* A typed growable array for hot loops, where GArray costs a call per element. Zeroed is empty.
 * Growing moves the items. The macros evaluate `vector` more than once. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <string.h>

#define VECTOR(Type)                                                                               \
	struct {                                                                                       \
		Type *items;                                                                               \
		size_t count, capacity;                                                                    \
	}

/* Makes room for `extra` more items. */
#define vector_reserve(vector, extra)                                                              \
	((void)(G_UNLIKELY((vector)->count + (extra) > (vector)->capacity) &&                          \
	        ((vector)->capacity = 2 * (vector)->count + (extra) + 8,                               \
	         (vector)->items =                                                                     \
	             g_realloc_n((vector)->items, (vector)->capacity, sizeof *(vector)->items))))

#define vector_push(vector, ...)                                                                   \
	do {                                                                                           \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                        \
		vector_reserve(vector, 1);                                                                 \
		(vector)->items[(vector)->count++] = pushed_;                                              \
	} while (0)

#define vector_append(vector, source, extra)                                                       \
	do {                                                                                           \
		size_t added_ = (extra);                                                                   \
		if (added_ > 0) {                                                                          \
			vector_reserve(vector, added_);                                                        \
			memcpy((vector)->items + (vector)->count, source, added_ * sizeof *(vector)->items);   \
			(vector)->count += added_;                                                             \
		}                                                                                          \
	} while (0)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_done(vector)                                                                        \
	(g_free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
