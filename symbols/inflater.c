#include "symbols/inflater.h"

#include <glib.h>
#include <isa-l/igzip_lib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
	PIECE = 512 << 10
};

struct Inflater {
	ZSTD_DStream *zstd;
	struct inflate_state *zlib;
	ZSTD_inBuffer in;
	ZSTD_outBuffer out; /* its size is the end of the current piece */
	size_t output_size, input_released;
	bool ended, damaged;
};

static void advise(const uint8_t *start, const uint8_t *end, int advice)
{
	uintptr_t page = getpagesize();
	uintptr_t first = ((uintptr_t)start + page - 1) & -page, last = (uintptr_t)end & -page;
	if (first < last)
		madvise((void *)first, last - first, advice);
}

void release_pages(const uint8_t *start, const uint8_t *end)
{
	advise(start, end, MADV_DONTNEED);
}

Inflater *inflater_new(bool is_zstd, const uint8_t *input, size_t input_size, uint8_t *output,
                       size_t output_size)
{
	Inflater *inflater = g_new(Inflater, 1);
	*inflater =
	    (Inflater){.in = {input, input_size, 0}, .out = {output, 0, 0}, .output_size = output_size};
	if (is_zstd) {
		inflater->zstd = ZSTD_createDStream();
		inflater->damaged = !inflater->zstd;
	} else {
		inflater->zlib = g_new(struct inflate_state, 1);
		isal_inflate_init(inflater->zlib);
		inflater->zlib->crc_flag = ISAL_ZLIB;
	}
	return inflater;
}

void inflater_free(Inflater *inflater)
{
	if (!inflater)
		return;
	ZSTD_freeDStream(inflater->zstd);
	g_free(inflater->zlib);
	g_free(inflater);
}

static void step_zlib(Inflater *inflater)
{
	struct inflate_state *state = inflater->zlib;
	uint8_t *input = (uint8_t *)inflater->in.src, *output = inflater->out.dst;
	state->next_in = input + inflater->in.pos;
	state->avail_in = MIN(inflater->in.size - inflater->in.pos, 1 << 30);
	state->next_out = output + inflater->out.pos;
	state->avail_out = inflater->out.size - inflater->out.pos;
	inflater->damaged = isal_inflate(state) != ISAL_DECOMP_OK;
	inflater->ended = state->block_state == ISAL_BLOCK_FINISH;
	inflater->in.pos = state->next_in - input;
	inflater->out.pos = state->next_out - output;
}

/* Linkers that compress in parallel write several frames. */
static void step_zstd(Inflater *inflater)
{
	size_t status = ZSTD_decompressStream(inflater->zstd, &inflater->out, &inflater->in);
	inflater->damaged = ZSTD_isError(status);
	inflater->ended = status == 0 && inflater->out.pos == inflater->output_size;
}

static void step(Inflater *inflater)
{
	const uint8_t *input = inflater->in.src, *output = inflater->out.dst;
	size_t progress = inflater->in.pos + inflater->out.pos;
	inflater->out.size = MIN(inflater->out.pos + PIECE, inflater->output_size);
	/* One call costs less than a fault for each page. */
	advise(output + inflater->out.pos, output + inflater->out.size, MADV_POPULATE_WRITE);
	(inflater->zstd ? step_zstd : step_zlib)(inflater);
	inflater->damaged |= inflater->ended ? inflater->out.pos < inflater->output_size
	                                     : inflater->in.pos + inflater->out.pos == progress;
	if (inflater->in.pos - inflater->input_released >= 8 * PIECE) {
		release_pages(input + inflater->input_released, input + inflater->in.pos);
		inflater->input_released = inflater->in.pos;
	}
}

size_t inflater_advance(Inflater *inflater, size_t wanted)
{
	/* The last byte counts only once the checksum after it has been read. */
	while (!inflater->damaged && !inflater->ended &&
	       (inflater->out.pos < wanted || inflater->out.pos == inflater->output_size))
		step(inflater);
	return inflater->damaged ? 0 : inflater->out.pos;
}
