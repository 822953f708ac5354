/* Reading an import's streams: from disk, from archives and through decompression, within limits.
 */
#include "base/file.h"
#include "cache/import_parts.h"

#include <string.h>

enum {
	/* Stack dumps repeat, so recordings may expand this many times further than other files. */
	RECORDING_LENIENCE = 16,
};

void importer_report(Importer *importer, const char *message)
{
	importer->totals.problems++;
	importer->options.on_problem(message, importer->options.data);
}

void stream_problem(const Stream *stream, const char *format, ...)
{
	Importer *importer = stream->importer;
	g_autoptr(GString) message = g_string_new(NULL);
	for (const Stream *at = stream; at; at = at->parent) {
		/* A compressed file and its contents share a path. */
		if (!at->parent || at->path != at->parent->path)
			g_string_prepend(g_string_prepend(message, ": "), at->path);
	}
	va_list arguments;
	va_start(arguments, format);
	g_string_append_vprintf(message, format, arguments);
	va_end(arguments);
	importer_report(importer, message->str);
}

bool importer_is_stopped(const Importer *importer)
{
	return importer->fatal || importer->abandoned;
}

bool stream_charge(Stream *stream, size_t unpacked)
{
	Importer *importer = stream->importer;
	importer->bytes_unpacked += unpacked / (stream->is_recording ? RECORDING_LENIENCE : 1);
	if (!importer->abandoned &&
	    importer->bytes_unpacked >
	        importer->options.expansion_allowance + IMPORT_MAX_EXPANSION * importer->bytes_read) {
		stream_problem(stream,
		               "it unpacks to over %d times its size, which is the limit: if it is "
		               "genuine, unpack it and import the folder",
		               IMPORT_MAX_EXPANSION);
		importer->abandoned = true;
	}
	return !importer->abandoned;
}

void stream_report_damage(const Stream *subject, const Stream *container, const char *reason)
{
	if (!container->broken && !importer_is_stopped(subject->importer))
		stream_problem(subject, "the archive is damaged or cut short here (%s)",
		               reason ? reason : "unreadable data");
}

static ssize_t read_unpacked(Stream *stream, void *buffer, size_t capacity)
{
	const char *fault = NULL;
	ssize_t size = stream->decoder ? decoder_read(stream->decoder, buffer, capacity, &fault)
	                               : archive_read_data(stream->archive, buffer, capacity);
	if (size < 0) {
		fault = stream->decoder ? fault : archive_error_string(stream->archive);
		stream->corrupt = !stream->parent->broken && !stream->parent->ran_dry &&
		                  g_strcmp0(fault, FAULT_ENDS_EARLY) != 0;
		stream_report_damage(stream, stream->parent, fault);
	}
	return size > 0 && !stream_charge(stream, size) ? -1 : size;
}

static ssize_t read_fresh(Stream *stream, void *buffer, size_t capacity)
{
	if (stream->broken)
		return -1;
	ssize_t size;
	if (stream->parent) {
		size = read_unpacked(stream, buffer, capacity);
	} else if ((size = TEMP_FAILURE_RETRY(read(stream->fd, buffer, capacity))) < 0) {
		stream_problem(stream, "%s", g_strerror(errno));
	} else {
		stream->importer->bytes_read += size;
	}
	stream->broken = size < 0;
	return MAX(size, -1);
}

ssize_t stream_read(Stream *stream, const void **bytes)
{
	*bytes = stream->head;
	if (!stream->head_given) {
		stream->head_given = true;
		return stream->head_size;
	}
	if (!stream->block)
		stream->block = g_malloc(STREAM_BLOCK_SIZE);
	*bytes = stream->block;
	return read_fresh(stream, stream->block, STREAM_BLOCK_SIZE);
}

bool stream_read_head(Stream *stream)
{
	ssize_t size = 1;
	while (stream->head_size < STREAM_HEAD_SIZE &&
	       (size = read_fresh(stream, stream->head + stream->head_size,
	                          STREAM_HEAD_SIZE - stream->head_size)) > 0)
		stream->head_size += size;
	return !stream->broken;
}

void stream_drain(Stream *stream)
{
	const void *bytes;
	stream->head_given = true;
	while (!importer_is_stopped(stream->importer) && stream_read(stream, &bytes) > 0)
		;
}

void stream_done(Stream *stream)
{
	decoder_free(stream->decoder);
	g_free(stream->block);
}

bool stream_starts_with(const Stream *stream, const char *magic)
{
	return stream->head_size >= strlen(magic) && memcmp(stream->head, magic, strlen(magic)) == 0;
}

bool stream_is_zip_member(const Stream *stream)
{
	return stream->archive &&
	       (archive_format(stream->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
}

la_ssize_t stream_feed_archive(G_GNUC_UNUSED struct archive *archive, void *stream,
                               const void **bytes)
{
	ssize_t size = stream_read(stream, bytes);
	((Stream *)stream)->ran_dry = size == 0;
	return size;
}

int stream_open_archive(Stream *stream, ArchiveReader **reader, struct archive_entry **entry)
{
	struct archive *archive = *reader = archive_read_new();
	archive_read_support_format_ar(archive);
	archive_read_support_format_cpio(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip_streamable(archive);
	archive_read_support_format_raw(archive);
	int status = archive_read_open(archive, stream, NULL, stream_feed_archive, NULL);
	return status == ARCHIVE_OK ? archive_read_next_header(archive, entry) : status;
}
