#include "base/elf_identity.h"
#include "base/file.h"
#include "cache/content.h"
#include "cache/entry.h"
#include "cache/import_parts.h"
#include "cache/info.h"

#include <string.h>

enum {
	ROOM_STEP = 16 << 20
};

static bool pour(Stream *stream, int fd)
{
	Cache *cache = stream->importer->cache;
	struct stat status;
	if (stream->is_regular && fstat(stream->fd, &status) == 0) {
		cache_make_room(cache, status.st_size);
		return copy_contents(stream->fd, fd);
	}
	const void *bytes;
	size_t since_room = 0;
	for (ssize_t size; (size = stream_read(stream, &bytes)) > 0;) {
		if (!file_write_all(fd, bytes, size))
			return false;
		if ((since_room += size) >= ROOM_STEP) {
			cache_make_room(cache, ROOM_STEP);
			since_room = 0;
		}
	}
	return true;
}

/* NULL if the stream broke or the cache is full. */
static Draft *draft_of(Stream *stream)
{
	Importer *importer = stream->importer;
	g_autoptr(Draft) draft = draft_new(importer->cache, "import", &importer->fatal);
	if (!draft)
		return NULL;
	if (!pour(stream, draft_fd(draft))) {
		error_set_from_errno(&importer->fatal, "cannot copy %s to the cache %s", stream->path,
		                     cache_folder(importer->cache));
		return NULL;
	}
	if (stream->broken && stream->parent && stream->parent->broken && !stream->decoder &&
	    !importer_is_stopped(importer))
		stream_problem(stream, "this file, and any after it, could not be imported");
	/* Symbol indexes know their inputs by size and time, and packages give all files one time, so
	 * only a recording keeps its own: it tells which files can be those that ran. */
	if (stream->is_recording)
		futimens(draft_fd(draft), (struct timespec[]){{.tv_nsec = UTIME_OMIT}, stream->modified});
	return stream->broken ? NULL : g_steal_pointer(&draft);
}

/* The last step of the path's folder. */
static char *parent_name(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	return g_path_get_basename(folder);
}

/* perf keeps a file in ITS/PATH/ID/, and a package keeps debug files under their ids alone, so that
 * the package's own name says more. A debuginfod cache's paths say nothing, which gives NULL. */
static char *familiar_name(const Stream *stream, const BuildId *id)
{
	const Stream *outermost = stream;
	while (outermost->parent)
		outermost = outermost->parent;
	BuildIdHex hex = build_id_hex(id);
	const char *path = stream->path + (g_str_has_prefix(stream->path, "./") && stream->parent);
	g_autofree char *parent = parent_name(path);
	if (strcmp(parent, hex.text) == 0) {
		ArtifactKind kind;
		if (entry_file_kind(basename(path), &kind))
			return NULL;
		g_autofree char *folder = g_path_get_dirname(path);
		g_autofree char *original = g_path_get_dirname(folder);
		const char *within = strstr(original, "/.debug/");
		return g_strdup(within ? within + strlen("/.debug") : original);
	}
	if (stream->parent && strstr(path, ".build-id/"))
		return g_path_get_basename(outermost->path);
	return g_strdup(path);
}

/* Whether an ELF file is worth keeping. One that was named by itself and is not gets a reason. */
static bool examine_elf(Stream *stream, int fd, ElfIdentity *elf)
{
	if (!elf_identity_read(elf, fd, NULL) || !elf->whole) {
		stream_problem(stream, "the ELF file is cut short or damaged");
		return false;
	}
	bool is_useful = elf->has_code || elf->has_dwarf || elf->has_symbols;
	stream->importer->totals.without_id += elf->id.size == 0;
	if (stream->depth == 0 && elf->id.size == 0)
		stream_problem(stream, "the ELF file has no build-id: link it with -Wl,--build-id");
	else if (stream->depth == 0 && !is_useful)
		stream_problem(stream, "the ELF file holds no code, symbols or DWARF");
	return elf->id.size > 0 && is_useful;
}

static void import_elf(Stream *stream)
{
	ElfIdentity elf;
	/* Most ELF files of a build folder are objects without an id, not worth copying to find out. */
	if (stream->is_regular && !examine_elf(stream, stream->fd, &elf))
		return;
	g_autoptr(Draft) draft = draft_of(stream);
	if (!draft || !examine_elf(stream, draft_fd(draft), &elf))
		return;
	g_autofree char *name = familiar_name(stream, &elf.id);
	BundleItem item = {.key = {elf.id, ARTIFACT_DEBUGINFO, NULL}, .name = name, .pinned = true};
	if (elf.has_dwarf || !elf.has_code)
		import_store(stream, draft, &item);
	item.key.kind = ARTIFACT_EXECUTABLE;
	if (elf.has_code)
		import_store(stream, draft, &item);
}

/* A symbol list has no notes, so its id is the name of its folder. */
static bool import_kallsyms(Stream *stream)
{
	BundleItem item = {.key.kind = ARTIFACT_KALLSYMS, .name = "[kernel.kallsyms]", .pinned = true};
	g_autofree char *parent = parent_name(stream->path);
	if (!g_str_has_suffix(stream->path, "/kallsyms") ||
	    !build_id_parse(&item.key.id, parent, strlen(parent)))
		return false;
	g_autoptr(Draft) draft = draft_of(stream);
	if (draft)
		import_store(stream, draft, &item);
	return true;
}

/* As `perf archive --all` packs one. It has no files of its own, so any unique folder will do. */
static void import_recording(Stream *stream)
{
	if (strcmp(basename(stream->path), RECORDING_FOLDER_HEAD) == 0) {
		stream_problem(stream,
		               "this is part of a recording in a folder: unpack the archive to read it");
		return;
	}
	stream->is_recording = true;
	g_autoptr(Draft) draft = draft_of(stream);
	g_autofree char *sum = draft ? file_checksum(draft_fd(draft), &stream->importer->fatal) : NULL;
	BundleItem item = {
	    .fingerprint = sum, .file_name = RECORDING_FILE, .name = stream->path, .pinned = true};
	if (sum)
		import_store(stream, draft, &item);
}

bool import_by_content(Stream *stream)
{
	bool is_recording = stream_starts_with(stream, "PERFILE2");
	if (stream_starts_with(stream, ELFMAG))
		import_elf(stream);
	else if (is_recording && stream->parent)
		import_recording(stream);
	else if (is_recording && stream->depth == 0)
		stream_problem(stream, "this is a recording: dbgprefetch fetches what it needs");
	else
		return content_is_kallsyms(stream->head, stream->head_size) && import_kallsyms(stream);
	return true;
}

void bundle_twin_done(BundleTwin *twin)
{
	g_clear_pointer(&twin->draft, draft_free);
	g_clear_pointer(&twin->checksum, g_free);
}

void import_bundle_item(Stream *stream, const BundleItem *item, bool is_link, BundleTwin *twin)
{
	if (!is_link) {
		bundle_twin_done(twin);
		stream->is_recording = item->fingerprint && is_recording_part(item->file_name);
		if ((twin->draft = draft_of(stream)))
			twin->checksum = file_checksum(draft_fd(twin->draft), &stream->importer->fatal);
	}
	if (!twin->checksum)
		return;
	if (is_link && !item->checksum && item->key.kind != ARTIFACT_EXECUTABLE)
		stream_problem(stream, PROBLEM_REPACKED);
	else if (item->checksum && strcmp(item->checksum, twin->checksum) != 0)
		stream_problem(stream, "the file is damaged: its checksum is wrong");
	else
		import_store(stream, twin->draft, item);
}
