/* What the parts of an import share. import.c finds files in folders and archives, import_stream.c
 * and import_decoder.c read them, import_file.c recognises them, and import_store.c stores them. */
#pragma once

#include "cache/bundle.h"
#include "cache/import.h"

#include <archive.h>

enum {
	STREAM_HEAD_SIZE = 512,
	STREAM_BLOCK_SIZE = 128 << 10,
};

struct Importer {
	Cache *cache;
	ImportOptions options;
	ImportTotals totals;
	GHashTable *ids; /* a set of BuildId pointers */
	GError *fatal;   /* the cache cannot be written */

	/* Of the present file on disk. */
	uint64_t bytes_read, bytes_unpacked;
	bool abandoned;  /* it is past a limit */
	GPtrArray *held; /* the files taken from it that wait for its checksums; see import_store.c */
	Draft *keeper;   /* of their drafts; NULL while there are none */
};

void importer_report(Importer *importer, const char *problem);
bool importer_is_stopped(const Importer *importer);

typedef struct Decoder Decoder;
typedef struct archive ArchiveReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveReader, archive_read_free)

/* The bytes of a file on disk, of a member of an archive, or of another stream decompressed. */
typedef struct Stream {
	Importer *importer;
	struct Stream *parent; /* NULL on disk */
	ArchiveReader *archive;
	Decoder *decoder; /* owned; in place of `archive` */
	int fd;
	bool is_regular; /* on disk, and can be read again */
	bool is_recording;
	const char *path; /* within the parent */
	struct timespec modified;
	unsigned depth; /* 0 for a file that the user named */

	char head[STREAM_HEAD_SIZE]; /* read ahead, and given out again by stream_read */
	size_t head_size;
	bool head_given;
	char *block;
	bool broken;  /* reading failed, and that has been reported */
	bool corrupt; /* and not for an early end, so what it gave before may be wrong */
	bool ran_dry; /* libarchive has asked it for more than it had */
} Stream;

void stream_done(Stream *stream);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_done)

/* Call first; false if the stream broke. */
bool stream_read_head(Stream *stream);
bool stream_starts_with(const Stream *stream, const char *magic);
bool stream_is_zip_member(const Stream *stream);

#define RPM_MAGIC "\xed\xab\xee\xdb"

/* NULL unless the stream's head shows it to be compressed. An rpm decodes to its payload, which is
 * still compressed. */
Decoder *decoder_new(Stream *input);
void decoder_free(Decoder *decoder);

#define FAULT_ENDS_EARLY "the compressed data ends early"

/* As read(), but setting `fault` rather than errno. */
ssize_t decoder_read(Decoder *decoder, void *buffer, size_t capacity, const char **fault);

/* libarchive's callback for reading a stream. */
la_ssize_t stream_feed_archive(struct archive *archive, void *stream, const void **bytes);

/* Reads the first header, and returns libarchive's status. What is no archive has the raw format.
 */
int stream_open_archive(Stream *stream, ArchiveReader **reader, struct archive_entry **entry);

/* Counts bytes against the limit on expansion; false once it is passed. */
bool stream_charge(Stream *stream, size_t unpacked);
void stream_drain(Stream *stream);

/* The next bytes, which last until the next call: their number, 0 at the end, -1 once broken. */
ssize_t stream_read(Stream *stream, const void **bytes);

/* Reports a problem, naming the stream and the archives around it. */
void stream_problem(const Stream *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One fault breaks every stream inside the one where it lies, so this says nothing if `container`
 * is broken. */
void stream_report_damage(const Stream *subject, const Stream *container, const char *reason);

/* Stores a file. One whose only checksum is still to come is held for now. */
void import_store(Stream *stream, Draft *draft, const BundleItem *item);

/* For a stream that has been read to its end, and the files held from index `first` on. */
void import_judge_held(Stream *stream, size_t first);

/* Stores what is held, once the file on disk has been read. */
void import_store_held(Stream *outermost);

/* Stores the stream if its head shows a kind of file that the cache holds, and says whether so. */
bool import_by_content(Stream *stream);

/* The last member that had contents. A hard link in a bundle stands for it, whatever it names. */
typedef struct {
	Draft *draft;
	char *checksum;
} BundleTwin;

void bundle_twin_done(BundleTwin *twin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BundleTwin, bundle_twin_done)

#define PROBLEM_REPACKED                                                                           \
	"this bundle was packed again, which hides some of its files: unpack it and import the folder"

void import_bundle_item(Stream *stream, const BundleItem *item, bool is_link, BundleTwin *twin);
