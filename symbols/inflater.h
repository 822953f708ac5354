/* Inflates a zlib or zstd stream of known size, piece by piece. Not locked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Inflater Inflater;

/* The input must be a mapping of a file: its pages are given back once they are used. */
Inflater *inflater_new(bool is_zstd, const uint8_t *input, size_t input_size, uint8_t *output,
                       size_t output_size);
void inflater_free(Inflater *inflater);

/* Produces at least the first `wanted` bytes, or all that there are, and returns how many are
 * there. Returns 0 from the moment that the stream proves damaged, which its checksum shows only at
 * the end. */
size_t inflater_advance(Inflater *inflater, size_t wanted);

/* Gives the kernel back the whole pages within a range. */
void release_pages(const uint8_t *start, const uint8_t *end);
