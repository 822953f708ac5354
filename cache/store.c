#include "cache/store.h"

#include "base/file.h"
#include "cache/content.h"
#include "cache/entry.h"
#include "cache/info.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <string.h>

void cached_file_done(CachedFile *file)
{
	fd_close(&file->fd);
	g_free(file->path);
	g_free(file->name);
	g_strfreev(file->headers);
	*file = CACHED_FILE_INIT;
}

/* `key` is NULL for a recording's file. */
static bool open_path(const char *path, const CacheKey *key, CachedFile *file, GError **error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 || fstat(fd, &file->status) != 0) {
		if (errno == ENOTDIR)
			errno = ENOENT;
		return error && fail_errno(error, "cannot read %s", path);
	}
	/* A power cut during an import can leave a file short. */
	unsigned rank = 0;
	if (key && !content_check(fd, &key->id, key->kind, &rank, NULL))
		return fail(error, DBG_ERROR_ABSENT, "%s is damaged", path);

	g_auto(FileInfo) info;
	file_info_read(&info, path);
	file->fd = g_steal_fd(&fd);
	file->path = g_strdup(path);
	file->has_dwarf = rank & RANK_DWARF;
	file->name = g_steal_pointer(&info.name);
	file->headers = g_steal_pointer(&info.headers);
	return true;
}

bool cache_open_file(Cache *cache, const CacheKey *key, CachedFile *file, GError **error)
{
	g_autofree char *path = cache_artifact_path(cache, &key->id, key->kind, key->source);
	if (!open_path(path, key, file, error))
		return false;
	cache_touch(cache, path);
	return true;
}

/* libdebuginfod downloads into a private NAME.XXXXXX, which is empty at first, as a marker is. */
static bool is_client_download(const char *name, const struct stat *status)
{
	const char *dot = strrchr(name, '.');
	return dot && strlen(dot) == strlen(".XXXXXX") && (status->st_mode & 0777) == 0600;
}

/* The names of source and section markers differ between versions, so all of the id's go: that
 * costs a client only one more question. */
static void delete_client_markers(const CacheKey *key)
{
	g_autofree char *root = cache_client_folder();
	g_autofree char *folder = g_build_filename(root, build_id_hex(&key->id).text, NULL);
	g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
	const char *family = key->kind == ARTIFACT_SOURCE ? "source" : "section-";
	for (const char *name; names && (name = g_dir_read_name(names));) {
		if (strcmp(name, artifact_kind_name(key->kind)) != 0 && !g_str_has_prefix(name, family))
			continue;
		g_autofree char *path = g_build_filename(folder, name, NULL);
		struct stat status;
		if (lstat(path, &status) == 0 && status.st_size == 0 && !is_client_download(name, &status))
			unlink(path);
	}
}

typedef struct {
	Draft *draft;
	const CacheKey *key; /* NULL for a recording's file */
	const PublishOptions *options;
	const char *path;
	const char *name;
	const char *checksum;
	unsigned rank;
} Candidate;

/* ELF files and sources stay unless a better copy comes. Other files are snapshots of something
 * that changes, so the last one stored wins. A damaged copy always loses, and one
 * without a checksum loses a tie. */
static bool present_copy_stays(const Candidate *candidate, const FileInfo *present)
{
	const CacheKey *key = candidate->key;
	AUTO_CLOSE int fd = open_unnoticed(candidate->path);
	unsigned rank = 0;
	if (fd < 0 || (key && !content_check(fd, &key->id, key->kind, &rank, NULL)))
		return false;
	if (rank != candidate->rank)
		return rank > candidate->rank;
	g_autofree char *checksum = file_checksum(fd, NULL);
	if (!key || key->kind == ARTIFACT_KALLSYMS)
		return g_strcmp0(checksum, candidate->checksum) == 0;
	return present->checksums[0] && file_info_allows(present, checksum);
}

/* A name can reach the disk before its file's bytes do. After a power cut, that file could pass as
 * whole, and have displaced a sound one. */
static bool write_through(const Candidate *candidate, GError **error)
{
	return file_sync(draft_fd(candidate->draft)) ||
	       fail(error, DBG_ERROR_FAILED, "cannot store %s: %s", candidate->path, g_strerror(errno));
}

static bool replace_copy(const Candidate *candidate, const FileInfo *present, int64_t *growth,
                         GError **error)
{
	static const char *const none[] = {NULL};
	const char *const *headers = candidate->options->headers;
	bool displaces = access(candidate->path, F_OK) == 0;
	if (displaces && candidate->options->syncs_later && !write_through(candidate, error))
		return false;
	g_autoptr(GStrvBuilder) checksums = g_strv_builder_new();
	if (!candidate->options->is_doubtful) {
		g_strv_builder_add(checksums, candidate->checksum);
		if (displaces)
			g_strv_builder_addv(checksums, (const char **)present->checksums);
	}
	g_auto(FileInfo) info = {
	    .name = g_strdup(candidate->name ? candidate->name : present->name),
	    .headers = g_strdupv((char **)(headers ? headers : none)),
	    .checksums = g_strv_builder_end(checksums),
	};
	if (!file_info_write(&info, candidate->path, error))
		return false;
	if (draft_move(candidate->draft, candidate->path, growth, error))
		return true;
	file_info_write(present, candidate->path, NULL);
	return false;
}

static bool install(Candidate *candidate, GError **error)
{
	Cache *cache = draft_cache(candidate->draft);
	const PublishOptions *options = candidate->options;
	g_autofree char *checksum = file_checksum(draft_fd(candidate->draft), error);
	if (!checksum || (!options->syncs_later && !write_through(candidate, error)))
		return false;
	g_autofree char *folder = g_path_get_dirname(candidate->path);
	g_autoptr(CacheLock) lock = entry_begin_write(cache, folder, error);
	/* The pin comes first, so that no crash leaves an only copy open to eviction. */
	if (!lock || (options->pin && !entry_pin(folder, NULL, error)))
		return false;

	candidate->checksum = checksum;
	g_auto(FileInfo) present;
	file_info_read(&present, candidate->path);
	int64_t growth = 0;
	bool stays = present_copy_stays(candidate, &present);
	if (!stays && !replace_copy(candidate, &present, &growth, error))
		return false;
	if (options->kept_present)
		*options->kept_present = stays;
	if (stays)
		cache_touch(cache, candidate->path);
	bool opened =
	    !options->opened || open_path(candidate->path, candidate->key, options->opened, error);
	g_clear_pointer(&lock, cache_unlock);

	if (candidate->key)
		delete_client_markers(candidate->key);
	cache_account(cache, growth, folder);
	return opened;
}

bool draft_publish(Draft *draft, const CacheKey *key, const PublishOptions *options, GError **error)
{
	g_autofree char *path =
	    cache_artifact_path(draft_cache(draft), &key->id, key->kind, key->source);
	g_autofree char *source =
	    key->kind == ARTIFACT_SOURCE ? cache_canonical_source(key->source) : NULL;
	Candidate candidate = {.draft = draft,
	                       .key = key,
	                       .options = options,
	                       .path = path,
	                       .name = source ? source : options->name};
	return content_check(draft_fd(draft), &key->id, key->kind, &candidate.rank, error) &&
	       install(&candidate, error);
}

bool draft_publish_for_recording(Draft *draft, const char *fingerprint, const char *file_name,
                                 const PublishOptions *options, GError **error)
{
	g_autofree char *folder = entry_folder(draft_cache(draft), ENTRY_RECORDING, fingerprint);
	g_autofree char *path = g_build_filename(folder, file_name, NULL);
	Candidate candidate = {.draft = draft, .options = options, .path = path, .name = options->name};
	return install(&candidate, error);
}
