#include "perfdata/container.h"

#include "base/file.h"

#include <fcntl.h>

enum {
	PIPE_HEADER_SIZE = 16,
	MAX_SECTION_SIZE = 256 << 20,
	MAX_PARTS = 8192,
	WINDOW_SIZE = 2 << 20,
	SMALL_WINDOW_SIZE = 256 << 10, /* where many parts are open at once */
};

typedef struct {
	uint64_t offset, size;
} Section;

typedef struct {
	char magic[8];
	uint64_t size, attr_size;
	Section attrs, data, event_types;
	uint64_t features[4];
} FileHeader;

/* The file that has the header, while it is being opened. */
typedef struct {
	const char *name;
	int fd;
	struct stat status;
	FileHeader header;
	Description *description;
} Opening;

void container_done(Container *container)
{
	for (size_t i = 0; i < container->parts.count; i++)
		close(container->parts.items[i].fd);
	vector_done(&container->parts);
}

Input *container_input(const Container *container, size_t index)
{
	const Part *part = &container->parts.items[index];
	if (container->is_pipe)
		return input_from_pipe(part->fd, part->start);
	return input_from_file(part->fd, part->start, part->end,
	                       container->parts.count > 8 ? SMALL_WINDOW_SIZE : WINDOW_SIZE);
}

/* `whole` is the recording that `path` is, or is part of. */
static bool fail_to_open(const char *path, const char *whole, GError **error)
{
	if (errno == ENOENT && g_str_equal(path, "perf.data"))
		return fail(error, DBG_ERROR_ABSENT,
		            "there is no perf.data here: name a recording, or make one with "
		            "`perf record --call-graph dwarf -- COMMAND`");
	if (errno != EACCES)
		return fail_errno(error, "cannot read %s", path);
	struct stat status;
	if (stat(whole, &status) != 0)
		return fail(error, DBG_ERROR_FAILED,
		            "cannot read %s: you may not enter a folder on the way to it; have its owner "
		            "move the recording to one that you can",
		            whole);
	g_autofree char *quoted = g_shell_quote(whole);
	const char *recursive = S_ISDIR(status.st_mode) ? "-R " : "";
	if (status.st_uid == geteuid())
		return fail(error, DBG_ERROR_FAILED, "cannot read %s: run `chmod %su+rX %s`", path,
		            recursive, quoted);
	return fail(error, DBG_ERROR_FAILED,
	            "cannot read %s, which belongs to %s: run `sudo chown %s%u %s` to make it yours",
	            path, status.st_uid ? "another user" : "root", recursive, (unsigned)geteuid(),
	            quoted);
}

static bool open_main_file(Opening *file, const char *path, bool *is_directory, GError **error)
{
	bool is_stdin = g_str_equal(path, "-");
	*is_directory = !is_stdin && g_file_test(path, G_FILE_TEST_IS_DIR);
	if (*is_directory) {
		g_autofree char *inner = g_build_filename(path, "data", NULL);
		file->fd = file_open_regular(inner, &file->status, NULL);
		if (file->fd < 0 && errno != EACCES)
			return fail(error, DBG_ERROR_INVALID,
			            "%s is a folder, and not one that `perf record --threads` made", path);
		return file->fd >= 0 || fail_to_open(inner, path, error);
	}
	file->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
		return fail_to_open(file->name, path, error);
	if (isatty(file->fd))
		return fail(error, DBG_ERROR_INVALID,
		            "%s is a terminal: pipe `perf record -o -` into this command", file->name);
	return true;
}

/* Returns how many bytes there were, or -1. A pipe is read from where it is. */
static ssize_t read_at(const Opening *file, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;
	while (done < size) {
		char *at = (char *)bytes + done;
		ssize_t count = TEMP_FAILURE_RETRY(
		    S_ISREG(file->status.st_mode) ? pread(file->fd, at, size - done, (off_t)(offset + done))
		                                  : read(file->fd, at, size - done));
		if (count <= 0)
			return count < 0 ? -1 : (ssize_t)done;
		done += count;
	}
	return (ssize_t)done;
}

static bool fail_damaged(const Opening *file, const char *part, GError **error)
{
	return fail(error, DBG_ERROR_INVALID, "%s is damaged, in its %s: copy or record it again",
	            file->name, part);
}

static bool read_magic(Opening *file, GError **error)
{
	const char *magic = file->header.magic;
	ssize_t size = read_at(file, &file->header, PIPE_HEADER_SIZE, 0);
	if (size < 0)
		return fail_errno(error, "cannot read %s", file->name);
	if (size == 0)
		return fail(error, DBG_ERROR_INVALID, "%s is empty: did `perf record` fail?", file->name);
	if (memcmp(magic, "2ELIFREP", 8) == 0)
		return fail(error, DBG_ERROR_INVALID,
		            "%s was recorded on a machine of the other byte order, which is not supported",
		            file->name);
	if (memcmp(magic, "PERFFILE", 8) == 0 || memcmp(magic, "ELIFFREP", 8) == 0)
		return fail(error, DBG_ERROR_INVALID,
		            "%s is in version 1 of perf's format, which is not supported", file->name);
	if (memcmp(magic, "PERFILE2", 8) != 0)
		return fail(error, DBG_ERROR_INVALID,
		            "%s is not a perf recording; if it is compressed or an archive, unpack it "
		            "first, or use dbgcache import",
		            file->name);
	return size == PIPE_HEADER_SIZE || fail_damaged(file, "header", error);
}

/* A file's description comes after its records, so one that arrives by pipe is stored first. */
static bool spool(Opening *file, GError **error)
{
	g_autofree char *path = NULL;
	AUTO_CLOSE int copy = g_file_open_tmp("dbgproxy-XXXXXX", &path, error);
	if (copy < 0)
		return false;
	unlink(path);
	g_autofree char *buffer = g_malloc(CHUNK_BUFFER_SIZE);
	memcpy(buffer, &file->header, PIPE_HEADER_SIZE);
	for (ssize_t size = PIPE_HEADER_SIZE; size > 0;) {
		if (!file_write_all(copy, buffer, size))
			return fail_errno(error, "cannot keep a copy of %s in %s (TMPDIR names another folder)",
			                  file->name, g_get_tmp_dir());
		if ((size = read_at(file, buffer, CHUNK_BUFFER_SIZE, 0)) < 0)
			return fail_errno(error, "cannot read %s", file->name);
	}
	close(file->fd);
	file->fd = g_steal_fd(&copy);
	return fstat(file->fd, &file->status) == 0 || fail_errno(error, "cannot read %s", file->name);
}

static bool lies_within(const Opening *file, Section section)
{
	uint64_t size = file->status.st_size;
	return section.offset <= size && section.size <= size - section.offset;
}

/* NULL unless all of it is there. */
static uint8_t *read_section(const Opening *file, Section section)
{
	if (!lies_within(file, section) || section.size > MAX_SECTION_SIZE)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(section.size + 1);
	bool whole = read_at(file, bytes, section.size, section.offset) == (ssize_t)section.size;
	return whole ? g_steal_pointer(&bytes) : NULL;
}

static bool read_events(const Opening *file)
{
	const FileHeader *header = &file->header;
	EventTable *events = &file->description->events;
	g_autofree uint8_t *entries = read_section(file, header->attrs);
	if (!entries || header->attr_size < sizeof(Section) || header->attrs.size < header->attr_size)
		return false;
	uint64_t id_bytes_left = MIN(file->status.st_size, MAX_SECTION_SIZE);
	for (uint64_t i = 0; i < header->attrs.size / header->attr_size; i++) {
		Cursor attr =
		    cursor_over(entries + i * header->attr_size, header->attr_size - sizeof(Section));
		Section place = {load_u64(attr.end), load_u64(attr.end + sizeof(uint64_t))};
		if (!event_table_add(events, &attr) || place.size > id_bytes_left)
			return false;
		id_bytes_left -= place.size;
		g_autofree uint8_t *ids = read_section(file, place);
		if (!ids)
			return false;
		event_table_add_ids(events, cursor_over(ids, place.size));
	}
	return true;
}

static bool has_feature(const FileHeader *header, unsigned feature)
{
	return header->features[feature / 64] >> feature % 64 & 1;
}

static bool read_features(Container *container, const Opening *file)
{
	uint64_t entry = file->header.data.offset + file->header.data.size;
	for (unsigned feature = 0; feature < 8 * sizeof file->header.features; feature++) {
		if (!has_feature(&file->header, feature))
			continue;
		Section place;
		bool is_there =
		    read_at(file, &place, sizeof place, entry) == sizeof place && lies_within(file, place);
		entry += sizeof place;
		container->is_unfinished |= !is_there;
		if (!is_there || !description_wants(feature))
			continue;
		g_autofree uint8_t *bytes = read_section(file, place);
		if (!bytes ||
		    !description_add_feature(file->description, feature, cursor_over(bytes, place.size)))
			return false;
	}
	return true;
}

static bool read_file_header(Container *container, Opening *file, Part *part, GError **error)
{
	FileHeader *header = &file->header;
	size_t size = MIN(header->size, sizeof *header);
	if (size < offsetof(FileHeader, features) || read_at(file, header, size, 0) != (ssize_t)size ||
	    header->data.offset < size || header->data.offset > part->end)
		return fail_damaged(file, "header", error);
	if (!read_events(file))
		return fail_damaged(file, "list of events", error);
	part->start = header->data.offset;
	/* perf fills in the size last. */
	container->is_unfinished = !header->data.size || !lies_within(file, header->data);
	if (container->is_unfinished)
		return true;
	part->end = part->start + header->data.size;
	return read_features(container, file) || fail_damaged(file, "closing sections", error);
}

static bool open_thread_files(Container *container, const char *folder, GError **error)
{
	for (unsigned i = 0; i < MAX_PARTS; i++) {
		g_autofree char *path = g_strdup_printf("%s/data.%u", folder, i);
		struct stat status;
		int fd = file_open_regular(path, &status, NULL);
		if (fd < 0)
			return errno == ENOENT || fail_to_open(path, folder, error);
		vector_push(&container->parts, (Part){fd, 0, status.st_size});
	}
	return fail(error, DBG_ERROR_INVALID, "%s has over %d parts", folder, MAX_PARTS);
}

/* Without clock data, the start is when the file was last written, less the time that the samples
 * span. If the header lacks that span, the file's birth will do, as perf makes a new one each time;
 * the shell does not, so that is no evidence for a saved pipe. */
static void read_times(const Opening *file)
{
	RecordingInfo *info = &file->description->info;
	struct statx times;
	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &times) != 0)
		return;
	info->modified_at = statx_nanoseconds(times.stx_mtime);
	if (file->description->has_clock)
		return;
	int64_t written = file->description->written_at = info->modified_at;
	int64_t born = times.stx_mask & STATX_BTIME ? statx_nanoseconds(times.stx_btime) : 0;
	uint64_t span = info->last_sample_time - info->first_sample_time;
	info->recorded_at = written;
	if (span && span < (uint64_t)written) {
		info->recorded_at -= (int64_t)span;
		file->description->start_time = info->first_sample_time;
	} else if (born && born < written && file->header.size != PIPE_HEADER_SIZE) {
		info->recorded_at = born;
	}
}

static bool open_parts(Container *container, Opening *file, const char *path, GError **error)
{
	bool is_directory;
	if (!open_main_file(file, path, &is_directory, error) || !read_magic(file, error))
		return false;
	RecordingInfo *info = &file->description->info;
	bool has_sections = file->header.size != PIPE_HEADER_SIZE;
	info->is_stream = !S_ISREG(file->status.st_mode);
	container->is_pipe = info->is_stream && !has_sections;
	if (info->is_stream && has_sections && !spool(file, error))
		return false;
	Part part = {.start = PIPE_HEADER_SIZE, .end = container->is_pipe ? 0 : file->status.st_size};
	if (has_sections && !read_file_header(container, file, &part, error))
		return false;
	if (!info->is_stream)
		read_times(file);
	part.fd = g_steal_fd(&file->fd);
	vector_push(&container->parts, part);

	if (is_directory)
		return open_thread_files(container, path, error);
	if (has_feature(&file->header, FEATURE_DIRECTORY))
		return fail(error, DBG_ERROR_INVALID,
		            "%s is one part of a `perf record --threads` recording: name its folder",
		            file->name);
	return true;
}

bool container_open(Container *container, const char *path, const char *name,
                    Description *description, GError **error)
{
	Opening file = {.name = name, .fd = -1, .description = description};
	bool opened = open_parts(container, &file, path, error);
	fd_close(&file.fd);
	for (size_t i = 0; i < container->parts.count && !container->is_pipe; i++) {
		const Part *part = &container->parts.items[i];
		description->info.bytes_total += part->end - part->start;
	}
	return opened;
}
