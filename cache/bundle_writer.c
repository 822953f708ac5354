#include "cache/bundle_writer.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/entry.h"
#include "cache/info.h"
#include "cache/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/mman.h>

enum {
	BLOCK_SIZE = 256 << 10
};

typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

struct BundleWriter {
	const Cache *cache;
	struct archive *archive;
	char *block;
	GHashTable *checksums; /* of the members so far, by path */
	const char *last_path; /* in `checksums`: the last member with contents */
	BundleTotals totals;
};

static bool fail_damaged(const char *path, GError **error)
{
	return fail(error, DBG_ERROR_INVALID, "%s is damaged: run 'dbgcache verify'", path);
}

static bool fail_to_write(BundleWriter *writer, GError **error)
{
	int cause = archive_errno(writer->archive);
	return fail(error, DBG_ERROR_FAILED, "cannot write the bundle: %s",
	            cause > 0 ? g_strerror(cause) : archive_error_string(writer->archive));
}

static ArchiveEntry *new_member(const char *path, int64_t size, struct timespec modified)
{
	ArchiveEntry *entry = archive_entry_new();
	archive_entry_copy_pathname(entry, path);
	/* Unpacked, a recording stays as private as perf made it. */
	archive_entry_set_mode(entry,
	                       AE_IFREG | (g_str_has_prefix(path, RECORDINGS_FOLDER) ? 0600 : 0644));
	archive_entry_set_size(entry, size);
	archive_entry_set_mtime(entry, modified.tv_sec, modified.tv_nsec);
	return entry;
}

BundleWriter *bundle_writer_new(const Cache *cache, int fd, GError **error)
{
	g_autoptr(BundleWriter) writer = g_new0(BundleWriter, 1);
	struct archive *archive = writer->archive = archive_write_new();
	writer->block = g_malloc(BLOCK_SIZE);
	writer->cache = cache;
	writer->checksums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	/* GNU tar passes over attributes in the SCHILY form without a warning. */
	g_autofree char *options =
	    g_strdup_printf("xattrheader=SCHILY,zstd:threads=%u", parallel_width());
	const char format[] = BUNDLE_FORMAT "\n";
	g_autoptr(ArchiveEntry) marker =
	    new_member(BUNDLE_MARKER, strlen(format), (struct timespec){.tv_sec = time(NULL)});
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
	g_hash_table_unref(writer->checksums);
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
	g_hash_table_insert(writer->checksums, path, g_strdup(checksum));
	g_autoptr(ArchiveEntry) entry = new_member(path, status->st_size, status->st_mtim);
	g_autofree char *headers = item->headers ? g_strjoinv("\n", (char **)item->headers) : NULL;
	set_attribute(entry, BUNDLE_ATTRIBUTE("xxh3"), checksum);
	set_attribute(entry, BUNDLE_ATTRIBUTE("pinned"), item->pinned ? "yes" : "no");
	set_attribute(entry, BUNDLE_ATTRIBUTE("name"),
	              item->key.source ? item->key.source : item->name);
	set_attribute(entry, BUNDLE_ATTRIBUTE("headers"), headers);

	/* One file under several names, as an unstripped one is, is stored once. */
	bool is_link = !item->key.source && writer->last_path &&
	               g_str_equal(g_hash_table_lookup(writer->checksums, writer->last_path), checksum);
	if (is_link) {
		archive_entry_copy_hardlink(entry, writer->last_path);
		archive_entry_set_size(entry, 0);
	} else {
		writer->last_path = path;
	}
	writer->totals.files++;
	writer->totals.has_recording |= item->fingerprint && is_recording_part(item->file_name);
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

/* `info` is NULL for a file outside the cache. */
static bool add_open_file(BundleWriter *writer, const BundleItem *item, const char *path, int fd,
                          const FileInfo *info, GError **error)
{
	g_autofree char *member = member_path(item);
	if (g_hash_table_contains(writer->checksums, member))
		return true;
	struct stat status;
	if (fstat(fd, &status) != 0)
		return fail_errno(error, "cannot read %s", path);
	AUTO_CLOSE int copy = -1;
	if (status.st_size == 0 && ((fd = copy = snapshot(writer, fd)) < 0 || fstat(fd, &status) != 0))
		return fail_errno(error, "cannot read %s", path);
	/* A JIT map may still be growing. */
	g_autofree char *checksum = file_checksum_up_to(fd, status.st_size, NULL);
	if (info && !file_info_allows(info, checksum))
		return fail_damaged(path, error);
	if (!checksum)
		return fail_errno(error, "cannot read %s", path);
	return write_member(writer, item, fd, &status, checksum, error);
}

bool bundle_add(BundleWriter *writer, BundleItem item, const char *path, GError **error)
{
	bool is_cached = cache_holds_path(writer->cache, path);
	AUTO_CLOSE int fd = is_cached ? open_unnoticed(path) : file_open_regular(path, NULL, NULL);
	if (fd < 0)
		return fail_errno(error, "cannot read %s", path);
	if (!is_cached)
		return add_open_file(writer, &item, path, fd, NULL, error);
	g_auto(FileInfo) info;
	file_info_read(&info, path);
	item.name = item.name ?: info.name;
	item.headers = (const char *const *)info.headers;
	if (item.key.kind == ARTIFACT_SOURCE && !item.key.source && !(item.key.source = info.name))
		return fail_damaged(path, error);
	return add_open_file(writer, &item, path, fd, &info, error);
}

static bool add_cached_file(BundleWriter *writer, const Entry *entry, BundleItem item,
                            size_t *damaged, GError **error)
{
	g_autofree char *path = g_build_filename(entry->folder, item.file_name, NULL);
	g_autoptr(GError) fault = NULL;
	bundle_add(writer, item, path, &fault);
	if (!fault || fault->code == DBG_ERROR_ABSENT)
		return true;
	*damaged += fault->code == DBG_ERROR_INVALID;
	return fault->code == DBG_ERROR_INVALID || fail(error, fault->code, "%s", fault->message);
}

bool bundle_add_cache(BundleWriter *writer, bool with_sources, bool with_recordings,
                      size_t *damaged, GError **error)
{
	g_autoptr(GArray) entries = entries_scan(writer->cache);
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
