#include "cache/import.h"

#include "base/file.h"
#include "cache/import_parts.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>

enum {
	MEMBER_COST = 512
};

Importer *importer_new(Cache *cache, const ImportOptions *options)
{
	Importer *importer = g_new(Importer, 1);
	*importer = (Importer){
	    .cache = cache,
	    .options = *options,
	    .totals.recordings = g_ptr_array_new_with_free_func(g_free),
	    .held = g_ptr_array_new(),
	    .ids = g_hash_table_new_full(build_id_hash, build_id_equal, g_free, NULL),
	};
	return importer;
}

void importer_free(Importer *importer)
{
	g_ptr_array_unref(importer->totals.recordings);
	g_ptr_array_unref(importer->held);
	g_hash_table_unref(importer->ids);
	g_free(importer);
}

/* What is kept while reading one archive or folder. */
typedef struct {
	bool is_bundle;
	bool has_items; /* any that came before the marker were not taken as such */
	BundleTwin twin;
} Container;

static void container_done(Container *container)
{
	bundle_twin_done(&container->twin);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Container, container_done)

static bool accept_bundle_format(Stream *marker)
{
	g_autofree char *format = g_strstrip(g_strndup(marker->head, MIN(marker->head_size, 16)));
	if (strcmp(format, BUNDLE_FORMAT) == 0)
		return true;
	stream_problem(marker,
	               "the bundle has format '%s', and this version reads format " BUNDLE_FORMAT
	               ": upgrade dbgproxy",
	               format);
	marker->importer->abandoned = true;
	return false;
}

static bool import_archive(Stream *stream);
static bool import_compressed(Stream *stream, Decoder *decoder);

/* Takes the decoder, if there is one. Returns whether the stream was of any known kind. */
static bool import_contents(Stream *stream, Decoder *decoder)
{
	if (decoder)
		return import_compressed(stream, decoder);
	return stream->head_size > 0 && (import_by_content(stream) || import_archive(stream));
}

static bool import_compressed(Stream *stream, Decoder *decoder)
{
	Importer *importer = stream->importer;
	size_t first = importer->held->len;
	g_auto(Stream) contents = {.importer = importer,
	                           .parent = stream,
	                           .decoder = decoder,
	                           .path = stream->path,
	                           .modified = stream->modified,
	                           .depth = stream->depth};
	if (stream_read_head(&contents)) {
		/* What only begins like an rpm decodes to itself. */
		bool is_payload =
		    stream_starts_with(stream, RPM_MAGIC) && !stream_starts_with(&contents, RPM_MAGIC);
		if (!import_contents(&contents, is_payload ? decoder_new(&contents) : NULL))
			return false;
		stream_drain(&contents);
	}
	import_judge_held(&contents, first);
	return true;
}

/* `place` is the stream's path within the container. Returns whether it was of any known kind. */
static bool import_stream(Stream *stream, Container *container, const char *place,
                          struct archive_entry *entry)
{
	if (!stream_read_head(stream))
		return true;
	place += g_str_has_prefix(place, "./") ? 2 : 0;
	if (strcmp(basename(place), BUNDLE_MARKER) == 0) {
		if (strcmp(place, BUNDLE_MARKER) == 0 && !container->has_items)
			container->is_bundle = accept_bundle_format(stream);
		else
			stream_problem(stream, PROBLEM_REPACKED);
		return true;
	}
	g_auto(BundleMember) member = {0};
	bool is_item = bundle_member_read(&member, place, entry);
	container->has_items |= is_item;
	if (is_item && container->is_bundle) {
		bool is_link = entry && archive_entry_hardlink(entry);
		import_bundle_item(stream, &member.item, is_link, &container->twin);
		return true;
	}
	return import_contents(stream, decoder_new(stream));
}

/* Returns whether the archive can be read further. */
static bool import_member(Stream *stream, ArchiveReader *archive, struct archive_entry *entry,
                          Container *container)
{
	const char *path = archive_entry_pathname(entry);
	g_auto(Stream)
	    member = {.importer = stream->importer,
	              .parent = stream,
	              .archive = archive,
	              .path = path ? path : "(unreadable name)",
	              .modified = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)},
	              .depth = stream->depth + 1};
	mode_t type = archive_entry_filetype(entry);
	size_t first = stream->importer->held->len;
	if (!stream_charge(&member, MEMBER_COST))
		return false;
	if (archive_entry_is_data_encrypted(entry)) {
		stream_problem(&member, "it is encrypted: unpack the archive and import the folder");
		return false;
	}
	if (type == AE_IFREG || type == 0)
		import_stream(&member, container, member.path, entry);
	/* Skipping would unpack the rest just the same, but uncounted. */
	stream_drain(&member);
	import_judge_held(&member, first);
	/* Only a zip file compresses each member by itself, and so can go on after a bad one. */
	return !member.broken || stream_is_zip_member(&member);
}

static bool import_archive(Stream *stream)
{
	ArchiveReader *opened;
	struct archive_entry *entry = NULL;
	int status = stream_open_archive(stream, &opened, &entry);
	g_autoptr(ArchiveReader) archive = opened;
	if (status == ARCHIVE_OK && archive_format(archive) == ARCHIVE_FORMAT_RAW)
		return false;
	if (stream->depth >= IMPORT_MAX_NESTING) {
		stream_problem(stream, "archives are nested past the limit of %d", IMPORT_MAX_NESTING);
		return true;
	}

	g_auto(Container) container = {0};
	bool reported = false;
	while ((status == ARCHIVE_OK || status == ARCHIVE_WARN) &&
	       !importer_is_stopped(stream->importer)) {
		size_t problems = stream->importer->totals.problems;
		if (!import_member(stream, archive, entry, &container))
			return true;
		reported = stream->importer->totals.problems > problems;
		status = archive_read_next_header(archive, &entry);
	}
	if (status != ARCHIVE_EOF && !reported)
		stream_report_damage(stream, stream, archive_error_string(archive));
	return true;
}

/* `place` is empty for a file that the user named, which must therefore be of some use. */
static void import_descriptor(Importer *importer, int fd, const char *path, const char *place,
                              Container *container)
{
	struct stat status = {0};
	bool is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	g_auto(Stream) stream = {.importer = importer,
	                         .fd = fd,
	                         .is_regular = is_regular && lseek(fd, 0, SEEK_CUR) == 0,
	                         .path = path,
	                         .modified = status.st_mtim,
	                         .depth = *place != '\0'};
	importer->bytes_read = importer->bytes_unpacked = 0;
	importer->abandoned = false;
	if (!import_stream(&stream, container, place, NULL) && stream.depth == 0)
		stream_problem(&stream, "not an ELF file, package, archive or bundle");
	import_store_held(&stream);
}

static void report_errno(Importer *importer, const char *path)
{
	g_autofree char *message = g_strdup_printf("cannot read %s: %s", path, g_strerror(errno));
	importer_report(importer, message);
}

static void import_tree(Importer *importer, const char *root);

static bool holds_marker(const char *folder)
{
	g_autofree char *marker = g_build_filename(folder, BUNDLE_MARKER, NULL);
	return access(marker, F_OK) == 0;
}

static void import_in_folder(Importer *importer, const char *root, const char *place,
                             Container *container)
{
	g_autofree char *path = g_build_filename(root, place, NULL);
	struct stat status, own;
	if ((*place ? lstat : stat)(path, &status) != 0) {
		if (errno != ENOENT)
			report_errno(importer, path);
	} else if (S_ISREG(status.st_mode)) {
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
		if (fd < 0)
			report_errno(importer, path);
		else
			import_descriptor(importer, fd, path, place, container);
	} else if (S_ISDIR(status.st_mode) && *place && holds_marker(path)) {
		import_tree(importer, path);
	} else if (S_ISDIR(status.st_mode) &&
	           (stat(cache_folder(importer->cache), &own) != 0 || own.st_ino != status.st_ino ||
	            own.st_dev != status.st_dev)) {
		g_autoptr(GDir) names = g_dir_open(path, 0, NULL);
		if (!names)
			report_errno(importer, path);
		for (const char *name; names && !importer->fatal && (name = g_dir_read_name(names));) {
			g_autofree char *child = g_build_filename(place, name, NULL);
			if (strcmp(child, BUNDLE_MARKER) != 0)
				import_in_folder(importer, root, child, container);
		}
	}
}

/* The folder may be an unpacked bundle, whose marker must then be read first. */
static void import_tree(Importer *importer, const char *root)
{
	g_auto(Container) container = {0};
	importer->abandoned = false;
	import_in_folder(importer, root, BUNDLE_MARKER, &container);
	if (!importer->abandoned)
		import_in_folder(importer, root, "", &container);
}

bool importer_add(Importer *importer, const char *path, GError **error)
{
	g_auto(Container) container = {0};
	if (strcmp(path, "-") == 0) {
		import_descriptor(importer, STDIN_FILENO, "standard input", "", &container);
	} else if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
		g_autofree char *root = g_canonicalize_filename(path, NULL);
		import_tree(importer, root);
	} else {
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
		if (fd < 0)
			report_errno(importer, path);
		else
			import_descriptor(importer, fd, path, "", &container);
	}
	if (!importer->fatal)
		return true;
	g_propagate_error(error, g_steal_pointer(&importer->fatal));
	return false;
}

const ImportTotals *importer_finish(Importer *importer)
{
	g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(BuildId));
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, importer->ids);
	for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
		g_array_append_vals(ids, id, 1);
	importer->totals.build_ids = ids->len;
	g_autoptr(CacheIndex) index = cache_index_open(importer->cache);
	if (ids->len > 0)
		cache_misses_forget(index, (const BuildId *)(void *)ids->data, ids->len);
	return &importer->totals;
}
