/* Reads a perf.data file, pipe or directory once, in time order, as batches of samples.
 *
 * One thread calls these functions. A batch may be read by any thread until it is freed, which
 * releases the input behind it: memory follows the batches held, not the size of the file. */
#pragma once

#include "base/error.h"
#include "perfdata/sample.h"

typedef struct Recording Recording;

typedef struct {
	const char *name; /* as perf prints it, such as "cycles:u" */
	bool has_chains;  /* recorded with any kind of call graph */
	bool has_time, has_cpu;
	bool is_tracepoint;
	bool is_dummy; /* carries only side-band records */
} Event;

/* In a pipe these facts arrive ahead of the first sample, so look after the first read. Strings
 * last until the recording is closed, and are NULL where it does not say. */
typedef struct {
	const char *path; /* as given */
	bool is_stream;   /* cannot be read a second time */
	const char *hostname, *os_release, *perf_version, *arch, *cpu_description, *command_line;
	uint32_t cpus_online, cpus_available;
	uint64_t total_memory_kb;
	uint64_t first_sample_time, last_sample_time; /* from the header; 0 if it has none */
	/* Wall-clock nanoseconds since 1970, as near to the start of recording as the file can show; a
	 * file changed later than this is not the one that ran. 0 for a live stream. */
	int64_t recorded_at;
	int64_t modified_at; /* the file's own time, likewise */
	/* Hex digits that stay the same when the recording is copied, and differ between recordings. */
	const char *fingerprint;

	/* These grow as it is read. */
	uint64_t sample_records;
	uint64_t lost_samples;
	uint64_t bytes_read, bytes_total; /* the total is 0 for a stream */
	const char *cut_short;            /* why it ended early, as a note for the user */
} RecordingInfo;

typedef struct {
	Sample *samples;
	size_t count;
} SampleBatch;

/* "-" is standard input. */
Recording *recording_open(const char *path, GError **error);
void recording_close(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_close)

/* For a reader that can start over, before its first read. It saves the pass that finds out whether
 * any path held two files. If one did, recording_read fails with DBG_ERROR_AGAIN. */
void recording_read_hopefully(Recording *recording);

/* The next batch, or NULL: at the end, or with `error` set. On a live pipe it returns what is ready
 * rather than wait to fill a batch, and an empty batch after a quarter of a second of silence. */
SampleBatch *recording_read(Recording *recording, GError **error);
void sample_batch_free(SampleBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SampleBatch, sample_batch_free)

const RecordingInfo *recording_info(const Recording *recording);

/* Those known so far. The pointers last until the recording is closed. */
size_t recording_event_count(const Recording *recording);
const Event *recording_event(const Recording *recording, size_t index);
size_t recording_object_count(const Recording *recording);
const MappedObject *recording_object(const Recording *recording, size_t index);
