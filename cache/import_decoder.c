/* Decompression for imports. libarchive does it, but for the three commonest kinds: it decodes xz
 * on one core, ignores gzip's checksum, refuses `zstd --long` windows over 128 MiB, and drops the
 * last whole bytes before a cut. */
#include "base/parallel.h"
#include "cache/import_parts.h"

#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#define CORRUPT "the compressed data is corrupt"
#define NO_MEMORY "there is no memory to decompress it"

enum {
	XZ_THREADING_MEMORY = 256 << 20,
	XZ_MEMORY_LIMIT = 1 << 30,
	GZIP_FIRST_BYTE = 0x1f,
	FILTER_BLOCK_SIZE = 64 << 10,
};

struct Decoder {
	Stream *input;
	/* Yields some bytes, or none; may set `finished` or `fault`, after which it is not called. */
	size_t (*step)(Decoder *decoder, void *buffer, size_t capacity);
	bool input_ended, finished;
	const char *fault;
	uint64_t position;

	lzma_stream xz;
	struct inflate_state *gzip;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer zstd_input;
	bool is_between_frames;
	ArchiveReader *filters;
};

static size_t more_input(Decoder *decoder, const void **bytes)
{
	ssize_t size = stream_read(decoder->input, bytes);
	decoder->input_ended = size <= 0;
	return MAX(size, 0);
}

static size_t step_xz(Decoder *decoder, void *buffer, size_t capacity)
{
	lzma_stream *xz = &decoder->xz;
	if (xz->avail_in == 0 && !decoder->input_ended) {
		const void *bytes;
		xz->avail_in = more_input(decoder, &bytes);
		xz->next_in = bytes;
	}
	xz->next_out = buffer;
	xz->avail_out = capacity;
	lzma_ret status = lzma_code(xz, decoder->input_ended ? LZMA_FINISH : LZMA_RUN);
	decoder->finished = status == LZMA_STREAM_END;
	if (status == LZMA_MEMLIMIT_ERROR)
		decoder->fault = "it needs over the limit of 1 GiB of memory";
	else if (status != LZMA_OK && status != LZMA_STREAM_END)
		decoder->fault = status == LZMA_BUF_ERROR ? FAULT_ENDS_EARLY : CORRUPT;
	return capacity - xz->avail_out;
}

static size_t step_gzip(Decoder *decoder, void *buffer, size_t capacity)
{
	struct inflate_state *gzip = decoder->gzip;
	if (gzip->avail_in == 0 && !decoder->input_ended) {
		const void *bytes;
		gzip->avail_in = more_input(decoder, &bytes);
		gzip->next_in = (uint8_t *)bytes;
	}
	/* Another member may follow, or padding. */
	if (gzip->block_state == ISAL_BLOCK_FINISH) {
		decoder->finished = gzip->avail_in == 0 || *gzip->next_in != GZIP_FIRST_BYTE;
		if (decoder->finished)
			return 0;
		isal_inflate_reset(gzip);
	}
	gzip->crc_flag = ISAL_GZIP;
	gzip->next_out = buffer;
	gzip->avail_out = capacity;
	uint32_t offered = gzip->avail_in;
	int status = isal_inflate(gzip);
	size_t size = capacity - gzip->avail_out;
	bool is_stuck =
	    size == 0 && gzip->avail_in == offered && gzip->block_state != ISAL_BLOCK_FINISH;
	if (status != ISAL_DECOMP_OK || is_stuck)
		decoder->fault =
		    status == ISAL_DECOMP_OK && decoder->input_ended ? FAULT_ENDS_EARLY : CORRUPT;
	return size;
}

static bool may_start_zstd_frame(uint8_t byte)
{
	return byte == (uint8_t)ZSTD_MAGICNUMBER ||
	       (uint8_t)(byte & ZSTD_MAGIC_SKIPPABLE_MASK) == (uint8_t)ZSTD_MAGIC_SKIPPABLE_START;
}

static size_t step_zstd(Decoder *decoder, void *buffer, size_t capacity)
{
	ZSTD_inBuffer *input = &decoder->zstd_input;
	if (input->pos == input->size && !decoder->input_ended) {
		input->size = more_input(decoder, &input->src);
		input->pos = 0;
	}
	/* Another frame may follow, or padding. */
	decoder->finished =
	    decoder->is_between_frames &&
	    (decoder->input_ended || !may_start_zstd_frame(((const uint8_t *)input->src)[input->pos]));
	if (decoder->finished)
		return 0;
	ZSTD_outBuffer output = {buffer, capacity, 0};
	size_t status = ZSTD_decompressStream(decoder->zstd, &output, input);
	decoder->is_between_frames = status == 0;
	if (ZSTD_isError(status))
		decoder->fault = ZSTD_getErrorName(status);
	else if (decoder->input_ended && status != 0 && output.pos == 0)
		decoder->fault = FAULT_ENDS_EARLY;
	return output.pos;
}

static size_t step_filters(Decoder *decoder, void *buffer, size_t capacity)
{
	/* A read that fails yields nothing, so none spans two of the filter's blocks. */
	size_t to_boundary = FILTER_BLOCK_SIZE - decoder->position % FILTER_BLOCK_SIZE;
	ssize_t size = archive_read_data(decoder->filters, buffer, MIN(capacity, to_boundary));
	decoder->finished = size == 0;
	if (size < 0)
		decoder->fault = archive_error_string(decoder->filters) ?: CORRUPT;
	return MAX(size, 0);
}

static void start_xz(Decoder *decoder)
{
	lzma_mt options = {.flags = LZMA_CONCATENATED,
	                   .threads = parallel_width(),
	                   .memlimit_threading = XZ_THREADING_MEMORY,
	                   .memlimit_stop = XZ_MEMORY_LIMIT};
	decoder->step = step_xz;
	if (lzma_stream_decoder_mt(&decoder->xz, &options) != LZMA_OK)
		decoder->fault = NO_MEMORY;
}

static void start_gzip(Decoder *decoder)
{
	decoder->step = step_gzip;
	decoder->gzip = g_new(struct inflate_state, 1);
	isal_inflate_init(decoder->gzip);
}

static void start_zstd(Decoder *decoder)
{
	decoder->step = step_zstd;
	decoder->zstd = ZSTD_createDCtx();
	/* The largest window, 2 GiB, takes memory only as it fills. */
	if (decoder->zstd)
		ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax,
		                       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	else
		decoder->fault = NO_MEMORY;
}

static void start_filters(Decoder *decoder)
{
	decoder->step = step_filters;
	struct archive *archive = decoder->filters = archive_read_new();
	/* Named one by one, because "all" includes filters that run other programs. */
	if (stream_starts_with(decoder->input, RPM_MAGIC)) {
		archive_read_support_filter_rpm(archive);
	} else {
		archive_read_support_filter_bzip2(archive);
		archive_read_support_filter_lz4(archive);
		archive_read_support_filter_lzma(archive);
	}
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	struct archive_entry *entry;
	int status = archive_read_open(archive, decoder->input, NULL, stream_feed_archive, NULL);
	if (status == ARCHIVE_OK)
		status = archive_read_next_header(archive, &entry);
	decoder->finished = status == ARCHIVE_EOF;
	if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
		decoder->fault = archive_error_string(archive) ?: CORRUPT;
}

Decoder *decoder_new(Stream *input)
{
	static const struct {
		const char *magic;
		void (*start)(Decoder *decoder);
	} kinds[] = {
	    {"\3757zXZ", start_xz},
	    {"\x1f\x8b\x08", start_gzip},
	    {"BZh", start_filters},
	    {"\x28\xb5\x2f\xfd", start_zstd},
	    {"\x50\x2a\x4d\x18", start_zstd},    /* as pzstd starts */
	    {"\x04\x22\x4d\x18", start_filters}, /* lz4 */
	    {"\x5d", start_filters},             /* lzma */
	    {RPM_MAGIC, start_filters},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (!stream_starts_with(input, kinds[i].magic))
			continue;
		Decoder *decoder = g_new0(Decoder, 1);
		decoder->input = input;
		kinds[i].start(decoder);
		return decoder;
	}
	return NULL;
}

void decoder_free(Decoder *decoder)
{
	if (!decoder)
		return;
	lzma_end(&decoder->xz);
	g_free(decoder->gzip);
	ZSTD_freeDCtx(decoder->zstd);
	archive_read_free(decoder->filters);
	g_free(decoder);
}

ssize_t decoder_read(Decoder *decoder, void *buffer, size_t capacity, const char **fault)
{
	size_t size = 0;
	while (size == 0 && !decoder->finished && !decoder->fault)
		size = decoder->step(decoder, buffer, capacity);
	decoder->position += size;
	*fault = decoder->fault;
	return size == 0 && decoder->fault ? -1 : (ssize_t)size;
}
