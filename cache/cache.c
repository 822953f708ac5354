#include "cache/cache.h"

#include "base/file.h"
#include "cache/draft.h"
#include "cache/entry.h"
#include "cache/evict.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

enum {
	NAME_HASH_DIGITS = 32
};

Cache *cache_open(const char *folder, uint64_t max_size, GError **error)
{
	/* GLib makes a lock with its first error, by means that ThreadSanitizer takes for a race. */
	g_error_free(g_error_new_literal(DBG_ERROR, DBG_ERROR_FAILED, ""));

	g_autoptr(Cache) cache = g_new0(Cache, 1);
	cache->folder = g_canonicalize_filename(folder, NULL);
	cache->max_size = max_size;

	g_autofree char *path = cache_path(cache, "FORMAT");
	AUTO_CLOSE int fd = file_open_regular(path, NULL, NULL);
	char format[16] = "";
	if (fd >= 0 && read(fd, format, sizeof format - 1) > 0 &&
	    strcmp(g_strstrip(format), CACHE_FORMAT) != 0) {
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "the cache %s has format '%s', and this version reads format " CACHE_FORMAT
		            ": upgrade, or name another folder with --cache",
		            cache->folder, format);
		return NULL;
	}
	return g_steal_pointer(&cache);
}

void cache_close(Cache *cache)
{
	if (cache)
		g_free(cache->folder);
	g_free(cache);
}

const char *cache_folder(const Cache *cache)
{
	return cache->folder;
}

char *cache_path(const Cache *cache, const char *relative)
{
	return g_strconcat(cache->folder, "/", relative, NULL);
}

bool cache_holds_path(const Cache *cache, const char *path)
{
	return path && g_str_has_prefix(path, cache->folder) && path[strlen(cache->folder)] == '/';
}

bool cache_prepare(const Cache *cache, GError **error)
{
	g_autofree char *path = cache_path(cache, "FORMAT");
	struct stat status;
	if (stat(path, &status) == 0 && status.st_size > 0)
		return true;
	if (g_mkdir_with_parents(cache->folder, 0700) != 0)
		return fail_errno(error, "cannot make the cache folder %s", cache->folder);
	/* Racing writers write the same bytes, and an empty file reads as a missing one. */
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 || !file_write_all(fd, CACHE_FORMAT "\n", sizeof CACHE_FORMAT))
		return fail_errno(error, "cannot write to the cache %s", cache->folder);
	return true;
}

bool is_entry_name(const char *name)
{
	size_t length = strspn(name, "0123456789abcdef");
	return length >= 2 && length <= 2 * BUILD_ID_MAX && !name[length];
}

const char *artifact_kind_name(ArtifactKind kind)
{
	static const char *const names[] = {"debuginfo", "executable", "kallsyms", "source"};
	return names[kind];
}

char *cache_canonical_source(const char *source)
{
	return g_canonicalize_filename(source + strspn(source, "/"), "/");
}

static char *hashed_name(const char *path)
{
	char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
	hash[NAME_HASH_DIGITS] = '\0';
	return hash;
}

char *cache_artifact_path(const Cache *cache, const BuildId *id, ArtifactKind kind,
                          const char *source)
{
	g_autofree char *canonical = kind == ARTIFACT_SOURCE ? cache_canonical_source(source) : NULL;
	g_autofree char *hash = canonical ? hashed_name(canonical) : NULL;
	return g_strconcat(cache->folder, "/" BUILDID_FOLDER "/", build_id_hex(id).text, "/",
	                   hash ? SOURCE_PREFIX : artifact_kind_name(kind), hash, NULL);
}

char *cache_recording_path(const Cache *cache, const char *fingerprint, const char *recorded_path)
{
	g_autofree char *hash = hashed_name(recorded_path);
	return g_strconcat(cache->folder, "/" RECORDINGS_FOLDER "/", fingerprint, "/", hash, NULL);
}

char *cache_derived_path(const Cache *cache, unsigned version, const BuildId *id, const char *name)
{
	return g_strdup_printf("%s/" DERIVED_FOLDER "/%u/%s/%s", cache->folder, version,
	                       build_id_hex(id).text, name);
}

bool cache_store_derived(Cache *cache, unsigned version, const BuildId *id, const char *name,
                         const struct iovec *parts, size_t part_count, GError **error)
{
	g_autofree char *label = g_strconcat(build_id_hex(id).text, " ", name, NULL);
	g_autoptr(Draft) draft = draft_new(cache, label, error);
	if (!draft)
		return false;
	for (size_t i = 0; i < part_count; i++) {
		if (!file_write_all(draft_fd(draft), parts[i].iov_base, parts[i].iov_len))
			return fail_errno(error, "cannot write to the cache %s", cache->folder);
	}

	g_autofree char *path = cache_derived_path(cache, version, id, name);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(CacheLock) lock = entry_begin_write(cache, folder, error);
	int64_t growth;
	if (!lock || !draft_move(draft, path, &growth, error))
		return false;
	g_clear_pointer(&lock, cache_unlock);
	cache_account(cache, growth, folder);
	return true;
}

void cache_touch(Cache *cache, const char *path)
{
	/* The kernel's own "now" is too coarse to order uses that follow each other closely. */
	struct timespec times[2] = {[1].tv_nsec = UTIME_OMIT};
	if (cache_holds_path(cache, path) && clock_gettime(CLOCK_REALTIME, &times[0]) == 0)
		utimensat(AT_FDCWD, path, times, 0);
}

bool cache_sync(const Cache *cache, GError **error)
{
	AUTO_CLOSE int fd = open(cache->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return (fd >= 0 && syncfs(fd) == 0) ||
	       fail_errno(error, "cannot write the cache %s to the disk", cache->folder);
}

char *cache_client_folder(void)
{
	const char *chosen = g_getenv("DEBUGINFOD_CACHE_PATH");
	if (chosen && *chosen)
		return g_strdup(chosen);
	g_autofree char *old = g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
	if (g_file_test(old, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&old);
	return g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
}
