#include "perfdata/input.h"

#include "base/file.h"

#include <fcntl.h>
#include <poll.h>

typedef struct {
	Input input;
	int fd;
	uint64_t limit;
	size_t window;
} FileInput;

typedef struct {
	Input input;
	int fd;
} PipeInput;

static InputStatus status_at_end(const Input *input)
{
	return input->at == input->end && !input->to_skip ? INPUT_END : INPUT_CUT;
}

static InputStatus fill_from_file(Input *input, int wait_ms G_GNUC_UNUSED, GError **error)
{
	FileInput *file = (FileInput *)input;
	if (input->position >= file->limit)
		return status_at_end(input);
	uint64_t start = input_offset(input);
	if (input->to_skip >= file->limit - start)
		return input->to_skip == file->limit - start ? INPUT_END : INPUT_CUT;
	start += input->to_skip;

	/* A window that ends on a multiple of its size lets the kernel map large pages whole. */
	uint64_t first = start - start % sysconf(_SC_PAGESIZE);
	uint64_t last = (start + RECORD_MAX_SIZE) / file->window * file->window + file->window;
	last = MIN(last, file->limit);
	Chunk *chunk = chunk_map(file->fd, first, last - first, error);
	if (!chunk)
		return INPUT_FAILED;
	chunk_unref(input->chunk);
	input->chunk = chunk;
	input->at = chunk->bytes + (start - first);
	input->end = chunk->bytes + chunk->size;
	input->position = last;
	input->to_skip = 0;
	return INPUT_MORE;
}

Input *input_from_file(int fd, uint64_t start, uint64_t end, size_t window)
{
	FileInput *file = g_new(FileInput, 1);
	*file = (FileInput){{.position = start, .fill = fill_from_file}, fd, end, window};
	return &file->input;
}

/* Bytes that were handed out never change, so a buffer is filled up before the next is begun. */
static size_t make_room(Input *input)
{
	Chunk *full = input->chunk;
	if (!full || input->end == full->bytes + full->size) {
		size_t partial = input->end - input->at;
		input->chunk = chunk_new(CHUNK_BUFFER_SIZE);
		if (partial)
			memcpy(input->chunk->bytes, input->at, partial);
		input->at = input->chunk->bytes;
		input->end = input->at + partial;
		chunk_unref(full);
	}
	return input->chunk->bytes + input->chunk->size - input->end;
}

static void skip_bytes(Input *input, uint64_t size)
{
	size_t here = MIN(size, (size_t)(input->end - input->at));
	input->at += here;
	input->to_skip = size - here;
}

static InputStatus fill_from_pipe(Input *input, int wait_ms, GError **error)
{
	struct pollfd readable = {.fd = ((PipeInput *)input)->fd, .events = POLLIN};
	if (poll(&readable, 1, wait_ms) <= 0)
		return INPUT_QUIET;
	size_t room = make_room(input);
	ssize_t count = read(readable.fd, (uint8_t *)input->end, room);
	if (count == 0)
		return status_at_end(input);
	if (count < 0) {
		if (errno == EINTR || errno == EAGAIN)
			return INPUT_QUIET;
		error_set_from_errno(error, "cannot read it");
		return INPUT_FAILED;
	}
	input->end += count;
	input->position += count;
	skip_bytes(input, input->to_skip);
	return INPUT_MORE;
}

Input *input_from_pipe(int fd, uint64_t position)
{
	/* A larger pipe means fewer switches to the writer and back; a refusal is harmless. */
	fcntl(fd, F_SETPIPE_SZ, CHUNK_BUFFER_SIZE);
	PipeInput *piped = g_new(PipeInput, 1);
	*piped = (PipeInput){{.position = position, .is_pipe = true, .fill = fill_from_pipe}, fd};
	return &piped->input;
}

void input_free(Input *input)
{
	if (!input)
		return;
	if (input->done)
		input->done(input);
	chunk_unref(input->chunk);
	g_free(input);
}

InputStatus input_fill(Input *input, int wait_ms, GError **error)
{
	if (input->end - input->at >= RECORD_HEADER_SIZE && record_size(input->at) < RECORD_HEADER_SIZE)
		return INPUT_DAMAGED;
	return input->fill(input, wait_ms, error);
}

void input_skip_record(Input *input, Record record)
{
	input->at += record.size;
	skip_bytes(input, record_payload_size(record));
}
