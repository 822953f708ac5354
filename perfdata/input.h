/* A stream of records, from part of a file, from a pipe or out of zstd, seen through a window.
 *
 * Take whole records from [at, end) by advancing `at`; when none is left, call input_fill. To keep
 * a record beyond that, take a reference to `chunk`. */
#pragma once

#include "perfdata/chunk.h"
#include "perfdata/format.h"

typedef enum {
	INPUT_MORE,
	INPUT_QUIET, /* a pipe had nothing within the time allowed */
	INPUT_END,
	INPUT_CUT,     /* it ended within a record */
	INPUT_DAMAGED, /* what comes next is no record */
	INPUT_FAILED,  /* the error is set */
} InputStatus;

typedef struct Input Input;
struct Input {
	Chunk *chunk;
	const uint8_t *at, *end;
	uint64_t position; /* of `end` in the file or pipe; roughly, once decompressing */
	uint64_t to_skip;  /* bytes of a payload that lie beyond `end` */
	bool is_pipe, is_decompressed;
	InputStatus (*fill)(Input *input, int wait_ms, GError **error);
	void (*done)(Input *input); /* may be NULL */
};

/* The descriptors are borrowed. `window` is how much of the file to map at a time. */
Input *input_from_file(int fd, uint64_t start, uint64_t end, size_t window);
Input *input_from_pipe(int fd, uint64_t position);

/* Takes over `outer`, and yields its records with the compressed ones expanded in place. */
Input *input_decompressing(Input *outer);

void input_free(Input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

InputStatus input_fill(Input *input, int wait_ms, GError **error);

/* Steps over the record at `at`, and any payload after it. */
void input_skip_record(Input *input, Record record);

static inline uint64_t input_offset(const Input *input)
{
	return input->position - (input->is_decompressed ? 0 : input->end - input->at);
}
