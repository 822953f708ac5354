#include "cache/bundle.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/entry.h"
#include "cache/info.h"
#include "cache/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/mman.h>

#define ATTRIBUTE(name) "user.dbgproxy." name

enum {
	BLOCK_SIZE = 256 << 10
};

typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

struct BundleWriter {
	struct archive *archive;
	char *block;
	GHashTable *paths;     /* of the members so far */
	const char *last_path; /* in `paths`: the last member with contents */
	char *last_checksum;
	BundleTotals totals;
};

bool is_recording_part(const char *file_name)
{
	const char *prefix = RECORDING_FOLDER_HEAD ".";
	return !strcmp(file_name, RECORDING_FILE) || !strcmp(file_name, RECORDING_FOLDER_HEAD) ||
	       (g_str_has_prefix(file_name, prefix) &&
	        g_ascii_string_to_unsigned(file_name + strlen(prefix), 10, 0, G_MAXUINT, NULL, NULL));
}

static bool fail_to_write(BundleWriter *writer, GError **error)
{
	int cause = archive_errno(writer->archive);
	return fail(error, DBG_ERROR_FAILED, "cannot write the bundle: %s",
	            cause > 0 ? g_strerror(cause) : archive_error_string(writer->archive));
}

static ArchiveEntry *new_member(const char *path, int64_t size, time_t modified)
{
	ArchiveEntry *entry = archive_entry_new();
	archive_entry_copy_pathname(entry, path);
	/* Unpacked, a recording stays as private as perf made it. */
	archive_entry_set_mode(entry,
	                       AE_IFREG | (g_str_has_prefix(path, RECORDINGS_FOLDER) ? 0600 : 0644));
	archive_entry_set_size(entry, size);
	archive_entry_set_mtime(entry, modified, 0);
	return entry;
}

BundleWriter *bundle_writer_new(int fd, GError **error)
{
	g_autoptr(BundleWriter) writer = g_new0(BundleWriter, 1);
	struct archive *archive = writer->archive = archive_write_new();
	writer->block = g_malloc(BLOCK_SIZE);
	writer->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	/* GNU tar passes over attributes in the SCHILY form without a warning. */
	g_autofree char *options =
	    g_strdup_printf("xattrheader=SCHILY,zstd:threads=%u", parallel_width());
	const char format[] = BUNDLE_FORMAT "\n";
	g_autoptr(ArchiveEntry) marker = new_member(BUNDLE_MARKER, strlen(format), time(NULL));
	if (archive_write_set_format_pax_restricted(archive) == ARCHIVE_OK &&
	    archive_write_add_filter_zstd(archive) == ARCHIVE_OK &&
	    archive_write_set_options(archive, options) == ARCHIVE_OK &&
	    archive_write_set_bytes_per_block(archive, BLOCK_SIZE) == ARCHIVE_OK &&
	    archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
	    archive_write_open_fd(archive, fd) == ARCHIVE_OK &&
	    archive_write_header(archive, marker) == ARCHIVE_OK &&
	    archive_write_data(archive, format, strlen(format)) > 0)
		return g_steal_pointer(&writer);
	fail_to_write(writer, error);
	return NULL;
}

void bundle_writer_free(BundleWriter *writer)
{
	archive_write_free(writer->archive);
	g_hash_table_unref(writer->paths);
	g_free(writer->last_checksum);
	g_free(writer->block);
	g_free(writer);
}

static char *member_path(const BundleItem *item)
{
	ArtifactKind kind = item->key.kind;
	if (item->fingerprint)
		return g_strconcat(RECORDINGS_FOLDER "/", item->fingerprint, "/", item->file_name, NULL);
	g_autofree char *source =
	    kind == ARTIFACT_SOURCE ? cache_canonical_source(item->key.source) : NULL;
	return g_strconcat(BUILDID_FOLDER "/", build_id_hex(&item->key.id).text, "/",
	                   artifact_kind_name(kind), source, NULL);
}

static void set_attribute(ArchiveEntry *entry, const char *name, const char *text)
{
	g_autofree char *escaped = text && *text ? g_uri_escape_string(text, "/: ", FALSE) : NULL;
	if (escaped)
		archive_entry_xattr_add_entry(entry, name, escaped, strlen(escaped));
}

static bool write_contents(BundleWriter *writer, const char *path, int fd, off_t size,
                           GError **error)
{
	for (off_t at = 0; at < size;) {
		ssize_t got = pread(fd, writer->block, MIN(BLOCK_SIZE, size - at), at);
		if (got <= 0)
			return fail(error, DBG_ERROR_FAILED, "cannot read the file for %s: %s", path,
			            got < 0 ? g_strerror(errno) : "it shrank");
		if (archive_write_data(writer->archive, writer->block, got) != got)
			return fail_to_write(writer, error);
		at += got;
	}
	writer->totals.bytes += size;
	return true;
}

static bool write_member(BundleWriter *writer, const BundleItem *item, int fd,
                         const struct stat *status, const char *checksum, GError **error)
{
	char *path = member_path(item);
	g_hash_table_add(writer->paths, path);
	g_autoptr(ArchiveEntry) entry = new_member(path, status->st_size, status->st_mtime);
	g_autofree char *headers = item->headers ? g_strjoinv("\n", (char **)item->headers) : NULL;
	set_attribute(entry, ATTRIBUTE("xxh3"), checksum);
	set_attribute(entry, ATTRIBUTE("pinned"), item->pinned ? "yes" : "no");
	set_attribute(entry, ATTRIBUTE("name"), item->key.source ? item->key.source : item->name);
	set_attribute(entry, ATTRIBUTE("headers"), headers);

	/* One file under several names, as an unstripped one is, is stored once. */
	bool is_link = !item->key.source && g_strcmp0(writer->last_checksum, checksum) == 0;
	if (is_link) {
		archive_entry_copy_hardlink(entry, writer->last_path);
		archive_entry_set_size(entry, 0);
	} else {
		writer->last_path = path;
		g_free(writer->last_checksum);
		writer->last_checksum = g_strdup(checksum);
	}
	writer->totals.files++;
	/* A path that is not ASCII draws a warning, and is stored as it is. */
	if (archive_write_header(writer->archive, entry) < ARCHIVE_WARN)
		return fail_to_write(writer, error);
	return is_link || write_contents(writer, path, fd, status->st_size, error);
}

/* A file of /proc has no size until it is read. */
static int snapshot(BundleWriter *writer, int fd)
{
	AUTO_CLOSE int copy = memfd_create("snapshot", MFD_CLOEXEC);
	ssize_t got;
	while ((got = read(fd, writer->block, BLOCK_SIZE)) > 0) {
		if (!file_write_all(copy, writer->block, got))
			return -1;
	}
	return got == 0 ? g_steal_fd(&copy) : -1;
}

bool bundle_add(BundleWriter *writer, const BundleItem *item, int fd, GError **error)
{
	g_autofree char *path = member_path(item);
	if (g_hash_table_contains(writer->paths, path))
		return true;
	struct stat status;
	if (fstat(fd, &status) != 0)
		return fail_errno(error, "cannot read the file for %s", path);
	AUTO_CLOSE int copy = -1;
	if (status.st_size == 0 && ((fd = copy = snapshot(writer, fd)) < 0 || fstat(fd, &status) != 0))
		return fail_errno(error, "cannot read the file for %s", path);
	/* A JIT map may still be growing. */
	g_autofree char *checksum = file_checksum_up_to(fd, status.st_size, error);
	return checksum && write_member(writer, item, fd, &status, checksum, error);
}

static bool add_cached_file(BundleWriter *writer, const Entry *entry, BundleItem item,
                            size_t *damaged, GError **error)
{
	g_autofree char *path = g_build_filename(entry->folder, item.file_name, NULL);
	AUTO_CLOSE int fd = open_unnoticed(path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return errno == ENOENT || fail_errno(error, "cannot read %s", path);
	g_auto(FileInfo) info;
	file_info_read(&info, path);
	g_autofree char *checksum = file_checksum(fd, NULL);
	bool is_source = !item.fingerprint && item.key.kind == ARTIFACT_SOURCE;
	if (!file_info_allows(&info, checksum) || (is_source && !info.name)) {
		++*damaged;
		return true;
	}
	item.key.source = is_source ? info.name : NULL;
	item.name = info.name;
	item.headers = (const char *const *)info.headers;
	g_autofree char *member = member_path(&item);
	return g_hash_table_contains(writer->paths, member) ||
	       write_member(writer, &item, fd, &status, checksum, error);
}

bool bundle_add_cache(BundleWriter *writer, const Cache *cache, bool with_sources,
                      bool with_recordings, size_t *damaged, GError **error)
{
	g_autoptr(GArray) entries = entries_scan(cache);
	for (size_t i = 0; i < entries->len; i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		BundleItem item = {.pinned = entry->pinned};
		if (entry->kind == ENTRY_RECORDING)
			item.fingerprint = entry->name;
		else if (entry->kind == ENTRY_DERIVED ||
		         !build_id_parse(&item.key.id, entry->name, strlen(entry->name)))
			continue;
		g_autoptr(GPtrArray) files = entry_files(entry->folder);
		for (size_t j = 0; j < files->len; j++) {
			item.file_name = files->pdata[j];
			bool wanted = item.fingerprint ? with_recordings || !is_recording_part(item.file_name)
			                               : entry_file_kind(item.file_name, &item.key.kind) &&
			                                     (with_sources || item.key.kind != ARTIFACT_SOURCE);
			if (wanted && !add_cached_file(writer, entry, item, damaged, error))
				return false;
		}
	}
	return true;
}

bool bundle_finish(BundleWriter *writer, BundleTotals *totals, GError **error)
{
	*totals = writer->totals;
	return archive_write_close(writer->archive) == ARCHIVE_OK || fail_to_write(writer, error);
}

static char *get_attribute(ArchiveEntry *entry, const char *wanted)
{
	const char *name;
	const void *value;
	size_t size;
	if (!entry)
		return NULL;
	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
		if (strcmp(name, wanted) != 0 || size == 0)
			continue;
		g_autofree char *escaped = g_strndup(value, size);
		return g_uri_unescape_string(escaped, NULL);
	}
	return NULL;
}

static bool parse_member_path(BundleMember *member)
{
	BundleItem *item = &member->item;
	char **parts = member->path_parts;
	size_t count = g_strv_length(parts);
	if (count < 3 || !is_entry_name(parts[1]))
		return false;
	if (strcmp(parts[0], RECORDINGS_FOLDER) == 0) {
		item->fingerprint = parts[1];
		item->file_name = parts[2];
		return count == 3 && (is_entry_name(parts[2]) || is_recording_part(parts[2]));
	}
	if (strcmp(parts[0], BUILDID_FOLDER) != 0 ||
	    !build_id_parse(&item->key.id, parts[1], strlen(parts[1])))
		return false;
	if (count == 3)
		return entry_file_kind(parts[2], &item->key.kind) && item->key.kind != ARTIFACT_SOURCE;
	item->key.kind = ARTIFACT_SOURCE;
	item->key.source = member->name ? member->name : parts[3];
	return strcmp(parts[2], artifact_kind_name(ARTIFACT_SOURCE)) == 0;
}

bool bundle_member_read(BundleMember *member, const char *path, struct archive_entry *entry)
{
	g_autofree char *pinned = get_attribute(entry, ATTRIBUTE("pinned"));
	g_autofree char *headers = get_attribute(entry, ATTRIBUTE("headers"));
	*member = (BundleMember){
	    .path_parts = g_strsplit(path, "/", 4),
	    .headers = g_strsplit_set(headers ? headers : "", "\r\n", -1),
	    .name = get_attribute(entry, ATTRIBUTE("name")),
	    .checksum = get_attribute(entry, ATTRIBUTE("xxh3")),
	};
	/* A proxy replays these, so a bundle may not bring any other kind. */
	char **kept = member->headers;
	for (char **header = member->headers; *header; header++) {
		if (g_ascii_strncasecmp(*header, "X-DEBUGINFOD-", strlen("X-DEBUGINFOD-")) == 0)
			*kept++ = *header;
		else
			g_free(*header);
	}
	*kept = NULL;
	member->item = (BundleItem){.name = member->name,
	                            .headers = (const char *const *)member->headers,
	                            .checksum = member->checksum,
	                            .pinned = g_strcmp0(pinned, "no") != 0};
	return parse_member_path(member);
}

void bundle_member_done(BundleMember *member)
{
	g_strfreev(member->path_parts);
	g_strfreev(member->headers);
	g_free(member->name);
	g_free(member->checksum);
}
