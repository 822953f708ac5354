/* What the user asked of the views. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
	/* These tell sources apart, */
	SORT_COMM,
	SORT_PID, /* a thread, as in perf */
	SORT_TID,
	SORT_TGID,
	SORT_CPU,
	/* and these, frames. */
	SORT_DSO,
	SORT_SYMBOL,
	SORT_INLINE,
	SORT_SRCLINE,
	SORT_SRCFILE,
	SORT_KEY_COUNT
} SortKey;

typedef enum {
	GRAPH_ABSOLUTE,
	GRAPH_FRACTAL,
	GRAPH_FLAT,
	GRAPH_FOLDED,
	GRAPH_NONE,
} GraphStyle;

typedef enum {
	GRAPH_BY_FUNCTION,
	GRAPH_BY_ADDRESS,
	GRAPH_BY_SRCLINE,
} GraphKey;

typedef enum {
	GRAPH_PERCENT,
	GRAPH_PERIOD,
	GRAPH_COUNT,
} GraphValue;

typedef struct {
	GraphStyle style;
	GraphKey key;
	GraphValue value;
	bool callee_first;
	double threshold;     /* percent */
	unsigned print_limit; /* branches shown at a fork; 0 for all */
} GraphOptions;

typedef enum {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_TIME = 1 << 4,
	FIELD_PERIOD = 1 << 5,
	FIELD_EVENT = 1 << 6,
	FIELD_IP = 1 << 7,
	FIELD_SYM = 1 << 8,
	FIELD_SYMOFF = 1 << 9,
	FIELD_DSO = 1 << 10,
	FIELD_SRCLINE = 1 << 11,
	FIELDS_DEFAULT = (FIELD_SRCLINE - 1) & ~FIELD_PID,
} ScriptFields;

typedef struct {
	SortKey sort[SORT_KEY_COUNT];
	size_t sort_count;
	GraphOptions graph;
	bool children;
	double percent_limit; /* negative if not given */
	bool relative;        /* percentages are of the samples that pass the filters */
	bool show_samples, show_period;
	bool header, quiet;
	bool full_source_path;

	unsigned fields; /* ScriptFields */
	bool nanoseconds;

	const char *annotate;
	bool disassemble, everything;
} ViewOptions;

static inline bool options_sort_by(const ViewOptions *options, SortKey key)
{
	for (size_t i = 0; i < options->sort_count; i++) {
		if (options->sort[i] == key)
			return true;
	}
	return false;
}
