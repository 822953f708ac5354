/* The Input for `perf record -z`. All compressed records continue one zstd stream, an inner record
 * can straddle them, and plain records lie between. The output is blocks of whole records, which
 * for a file are made ahead on another core. */
#include "perfdata/input.h"

#include "base/parallel.h"

#include <zstd.h>

enum {
	BLOCKS_AHEAD = 4,
	/* A block ends once it has no room for a partial record and a plain one before it. */
	BLOCK_SLACK = 2 * (RECORD_MAX_SIZE + 1),
};

typedef struct {
	Chunk *chunk;
	size_t size;
	uint64_t position;
} Block;

typedef struct {
	Block blocks[BLOCKS_AHEAD];
	size_t count, taken;
	InputStatus status; /* of what follows these blocks */
} BlockSet;

typedef struct {
	Input input;
	BlockSet current;
	Task task;
	bool working_ahead;

	/* The rest is the task's while it runs. */
	BlockSet next;
	GError *error;
	Input *outer;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed; /* within the outer window */
	bool zstd_holds_more;
	Chunk *buffer;
	size_t whole, filled; /* the bytes of whole records in `buffer`, and with the partial one */
} Decompressor;

static InputStatus expand(Decompressor *self)
{
	uint8_t *bytes = self->buffer->bytes;
	ZSTD_outBuffer output = {bytes, self->buffer->size, self->filled};
	if (ZSTD_isError(ZSTD_decompressStream(self->zstd, &output, &self->compressed)))
		return INPUT_DAMAGED;
	self->filled = output.pos;
	self->zstd_holds_more = output.pos == output.size;
	for (size_t size; (size = record_at(bytes + self->whole, bytes + self->filled).size);)
		self->whole += size;
	bool stuck = self->filled - self->whole >= RECORD_HEADER_SIZE &&
	             record_size(bytes + self->whole) < RECORD_HEADER_SIZE;
	return stuck ? INPUT_DAMAGED : INPUT_MORE;
}

static void insert_plain(Decompressor *self, Record record)
{
	uint8_t *place = self->buffer->bytes + self->whole;
	memmove(place + record.size, place, self->filled - self->whole);
	memcpy(place, record.bytes, record.size);
	self->whole += record.size;
	self->filled += record.size;
}

static InputStatus take_outer_record(Decompressor *self, int wait_ms)
{
	Record record = record_at(self->outer->at, self->outer->end);
	/* perf does not flush its compressor at the end, so a partial record is left even then. */
	if (!record.size)
		return input_fill(self->outer, wait_ms, &self->error);
	if (record_is_compressed(record)) {
		Cursor body = record_body(record);
		uint64_t size =
		    record_type(record.bytes) == RECORD_COMPRESSED ? cursor_left(&body) : cursor_u64(&body);
		const uint8_t *bytes = cursor_take(&body, size);
		if (body.failed)
			return INPUT_DAMAGED;
		self->compressed = (ZSTD_inBuffer){bytes, size, 0};
	} else if (!record_payload_size(record)) {
		insert_plain(self, record);
	}
	input_skip_record(self->outer, record);
	return INPUT_MORE;
}

static void make_block(Decompressor *self, int wait_ms)
{
	InputStatus status = INPUT_MORE;
	while (status == INPUT_MORE && self->whole + BLOCK_SLACK <= self->buffer->size) {
		if (self->compressed.pos < self->compressed.size || self->zstd_holds_more)
			status = expand(self);
		else
			status = take_outer_record(self, self->whole ? 0 : wait_ms);
	}
	self->next.status = status;
	if (!self->whole)
		return;
	Block block = {self->buffer, self->whole, input_offset(self->outer)};
	self->next.blocks[self->next.count++] = block;
	self->buffer = chunk_new(CHUNK_BUFFER_SIZE);
	self->filled -= self->whole;
	self->whole = 0;
	memcpy(self->buffer->bytes, block.chunk->bytes + block.size, self->filled);
}

static void work_ahead(void *data)
{
	Decompressor *self = data;
	while (self->next.status == INPUT_MORE && self->next.count < BLOCKS_AHEAD)
		make_block(self, 0);
}

static void advance_blocks(Decompressor *self, int wait_ms)
{
	if (self->working_ahead)
		task_wait(&self->task);
	else
		make_block(self, wait_ms);
	self->current = self->next;
	self->next = (BlockSet){0};
	/* Waiting on a pipe would hold one of the pool's threads idle. */
	self->working_ahead = self->current.status == INPUT_MORE && !self->input.is_pipe;
	if (self->working_ahead)
		task_start(&self->task, work_ahead, self);
}

static InputStatus fill_decompressed(Input *input, int wait_ms, GError **error)
{
	Decompressor *self = (Decompressor *)input;
	BlockSet *set = &self->current;
	if (set->taken == set->count && (set->status == INPUT_MORE || set->status == INPUT_QUIET))
		advance_blocks(self, wait_ms);
	if (set->taken == set->count) {
		if (set->status == INPUT_FAILED)
			g_propagate_error(error, g_error_copy(self->error));
		return set->status;
	}
	Block block = set->blocks[set->taken++];
	chunk_unref(input->chunk);
	input->chunk = block.chunk;
	input->at = block.chunk->bytes;
	input->end = input->at + block.size;
	input->position = block.position;
	return INPUT_MORE;
}

static void block_set_done(BlockSet *set)
{
	for (size_t i = set->taken; i < set->count; i++)
		chunk_unref(set->blocks[i].chunk);
}

static void decompressor_done(Input *input)
{
	Decompressor *self = (Decompressor *)input;
	task_wait(&self->task);
	block_set_done(&self->current);
	block_set_done(&self->next);
	chunk_unref(self->buffer);
	g_clear_error(&self->error);
	ZSTD_freeDCtx(self->zstd);
	input_free(self->outer);
}

Input *input_decompressing(Input *outer)
{
	Decompressor *self = g_new0(Decompressor, 1);
	self->input = (Input){.position = input_offset(outer),
	                      .is_pipe = outer->is_pipe,
	                      .is_decompressed = true,
	                      .fill = fill_decompressed,
	                      .done = decompressor_done};
	self->outer = outer;
	self->buffer = chunk_new(CHUNK_BUFFER_SIZE);
	self->zstd = ZSTD_createDCtx();
	if (!self->zstd)
		g_error("out of memory");
	return &self->input;
}
