#include "proxy/response.h"

#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

enum {
	BLOCK_SIZE = 64 << 10,
	NAME_LENGTH_MAX = 1024,
};

void response_add_header(Response *response, const char *name, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *value = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	MHD_add_response_header(response, name, value);
}

static Response *labelled(Response *response, const char *type)
{
	MHD_add_response_header(response, "Server", "dbgproxy/" DBGPROXY_VERSION);
	MHD_add_response_header(response, "Content-Type", type);
	return response;
}

Response *response_text(const char *type, const char *text)
{
	return labelled(
	    MHD_create_response_from_buffer_with_free_callback(strlen(text), g_strdup(text), g_free),
	    type);
}

static Response *from_memory(int fd, uint64_t offset, size_t length)
{
	g_autofree char *bytes = g_malloc(length);
	if (pread(fd, bytes, length, offset) != (ssize_t)length)
		return NULL;
	return MHD_create_response_from_buffer_with_free_callback(length, g_steal_pointer(&bytes),
	                                                          g_free);
}

typedef struct {
	int fd;
	uint64_t offset;
} Stream;

static ssize_t stream_read(void *data, uint64_t position, char *block, size_t size)
{
	const Stream *stream = data;
	ssize_t count = pread(stream->fd, block, size, stream->offset + position);
	return count > 0 ? count : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void stream_free(void *data)
{
	fd_close(&((Stream *)data)->fd);
	g_free(data);
}

/* Over loopback, blocks that stay in the processor's cache reach the client faster than sendfile's
 * pages do; and unlike a mapping, they keep the proxy small. */
static Response *from_blocks(int fd, uint64_t offset, uint64_t length)
{
	Stream stream = {fcntl(fd, F_DUPFD_CLOEXEC, 0), offset};
	if (stream.fd < 0)
		return NULL;
	return MHD_create_response_from_callback(length, BLOCK_SIZE, stream_read,
	                                         g_memdup2(&stream, sizeof stream), stream_free);
}

EntityTag extent_tag(const Extent *extent)
{
	const struct stat *status = &extent->file->status;
	EntityTag tag;
	g_snprintf(tag.text, sizeof tag.text, "\"%jx-%jx-%jx\"", (uintmax_t)status->st_ino,
	           (uintmax_t)status->st_size, (uintmax_t)status->st_mtime);
	return tag;
}

static void replay_headers(Response *response, const Extent *extent)
{
	for (char **line = extent->file->headers; *line; line++) {
		g_auto(GStrv) parts = g_strsplit(*line, ": ", 2);
		/* A signature is of the whole file. */
		if (g_str_has_prefix(*line, "X-DEBUGINFOD-") && parts[1] &&
		    !(extent->is_section && strstr(parts[0], "SIGNATURE")))
			MHD_add_response_header(response, parts[0], parts[1]);
	}
	const char *name = extent->file->name;
	if (name && strlen(name) <= NAME_LENGTH_MAX &&
	    !MHD_get_response_header(response, "X-DEBUGINFOD-FILE"))
		MHD_add_response_header(response, "X-DEBUGINFOD-FILE", name);
}

Response *response_file(const Extent *extent, uint64_t start, uint64_t length)
{
	const CachedFile *file = extent->file;
	Response *response = length <= RESPONSE_SMALL
	                         ? from_memory(file->fd, extent->offset + start, length)
	                         : from_blocks(file->fd, extent->offset + start, length);
	if (!response)
		return NULL;
	labelled(response, "application/octet-stream");
	response_add_header(response, "X-DEBUGINFOD-SIZE", "%" PRIu64, extent->size);
	replay_headers(response, extent);
	MHD_add_response_header(response, "ETag", extent_tag(extent).text);
	MHD_add_response_header(response, "Accept-Ranges", "bytes");
	char date[64];
	struct tm modified;
	/* The program never leaves the C locale, whose names HTTP uses. */
	if (gmtime_r(&file->status.st_mtime, &modified) &&
	    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", &modified))
		MHD_add_response_header(response, "Last-Modified", date);
	return response;
}
