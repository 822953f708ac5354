/* Where a view's bytes go: one buffer in front of a descriptor, and what a terminal needs.
 *
 * A view adds to `buffer`, calls output_commit between lines, and stops when that returns false. */
#pragma once

#include "report/views/buffer.h"

typedef struct Output Output;

struct Output {
	Buffer buffer;
	int fd;
	int failure; /* errno of the write that failed; nothing is written after it */
	void (*before_writing)(
	    Output *output); /* if set, is called once and cleared; may change `fd` */

	/* For a person at a terminal. All are zero for a file or a pipe. */
	bool colour;
	unsigned columns;
	bool shortens; /* lines are cut at `columns`, and template arguments are left out */
	unsigned rows; /* if not 0, lines past this many are dropped */
	unsigned rows_written;
};

/* Writes all that is buffered. False if there is no point in adding more. */
bool output_flush(Output *output);

static inline bool output_commit(Output *output)
{
	/* As much as a pipe holds, and little enough to stay in the processor's cache. */
	if (output->buffer.count >= 64 * 1024)
		return output_flush(output);
	return !output->failure && (!output->rows || output->rows_written < output->rows);
}

typedef enum {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_BOLD,
	STYLE_WARM,
	STYLE_HOT,
} Style;

/* Does nothing without colour. A line must end in STYLE_PLAIN. */
void output_style(Output *output, Style style);

/* A percentage, coloured by its size. */
void output_percent(Output *output, double percent, int width);

/* Adds a function's name to any buffer, in the form that suits this output. */
void output_add_name(const Output *output, Buffer *buffer, const char *name);
