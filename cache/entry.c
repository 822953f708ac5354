#include "cache/entry.h"

#include "base/file.h"
#include "base/parallel.h"
#include "cache/layout.h"
#include "cache/perf_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

enum {
	LOCK_PATIENCE_MS = 10000,
	ENTRIES_PER_TASK = 256,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static bool is_content(const char *name)
{
	return name[0] != '.' && !g_str_has_prefix(name, INFO_FILE) && strcmp(name, PINNED_FILE) != 0 &&
	       !g_str_has_prefix(name, PERF_LINKS_FILE);
}

bool entry_file_kind(const char *file_name, ArtifactKind *kind)
{
	for (*kind = 0; *kind < ARTIFACT_SOURCE; ++*kind) {
		if (strcmp(file_name, artifact_kind_name(*kind)) == 0)
			return true;
	}
	return g_str_has_prefix(file_name, SOURCE_PREFIX);
}

bool is_recording_part(const char *file_name)
{
	const char *prefix = RECORDING_FOLDER_HEAD ".";
	return !strcmp(file_name, RECORDING_FILE) || !strcmp(file_name, RECORDING_FOLDER_HEAD) ||
	       (g_str_has_prefix(file_name, prefix) &&
	        g_ascii_string_to_unsigned(file_name + strlen(prefix), 10, 0, G_MAXUINT, NULL, NULL));
}

static void measure_entry(Entry *entry)
{
	g_autoptr(DIR) folder = opendir(entry->folder);
	ino_t elf_inode = 0;
	for (const struct dirent *file; folder && (file = readdir(folder));) {
		struct stat status;
		entry->pinned |= strcmp(file->d_name, PINNED_FILE) == 0;
		if (!is_content(file->d_name) ||
		    fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		/* An unstripped file is stored once under two names. */
		if (status.st_ino != elf_inode)
			entry->size += status.st_size;
		int64_t used_at =
		    CLAMP(status.st_atim.tv_sec, 0, G_MAXUINT32) * 1000000000 + status.st_atim.tv_nsec;
		entry->used_at = MAX(entry->used_at, used_at);
		entry->has_recording |= entry->kind == ENTRY_RECORDING && is_recording_part(file->d_name);
		ArtifactKind kind;
		if (entry->kind != ENTRY_BUILD_ID || !entry_file_kind(file->d_name, &kind))
			continue;
		entry->file_counts[kind]++;
		if (kind == ARTIFACT_DEBUGINFO || kind == ARTIFACT_EXECUTABLE)
			elf_inode = status.st_ino;
	}
}

static void measure_batch(size_t batch, G_GNUC_UNUSED unsigned lane, void *data)
{
	GArray *entries = data;
	size_t end = MIN(entries->len, (batch + 1) * ENTRIES_PER_TASK);
	for (size_t i = batch * ENTRIES_PER_TASK; i < end; i++)
		measure_entry(&g_array_index(entries, Entry, i));
}

static void list_entries(GArray *entries, const char *parent, EntryKind kind)
{
	g_autoptr(DIR) folder = opendir(parent);
	for (const struct dirent *child; folder && (child = readdir(folder));) {
		if (!is_entry_name(child->d_name) ||
		    (child->d_type != DT_DIR && child->d_type != DT_UNKNOWN))
			continue;
		/* Until it is measured, used_at holds the inode, to visit the disk in order. */
		Entry entry = {.folder = g_strconcat(parent, "/", child->d_name, NULL),
		               .kind = kind,
		               .used_at = child->d_ino};
		entry.name = entry.folder + strlen(parent) + 1;
		g_array_append_val(entries, entry);
	}
}

static void entry_done(void *entry)
{
	g_free(((Entry *)entry)->folder);
}

static int by_use(const void *a, const void *b)
{
	int64_t first = ((const Entry *)a)->used_at, second = ((const Entry *)b)->used_at;
	return (first > second) - (first < second);
}

GArray *entries_scan(const Cache *cache)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
	g_array_set_clear_func(entries, entry_done);
	g_autofree char *ids = cache_path(cache, BUILDID_FOLDER);
	g_autofree char *recordings = cache_path(cache, RECORDINGS_FOLDER);
	g_autofree char *derived = cache_path(cache, DERIVED_FOLDER);
	list_entries(entries, ids, ENTRY_BUILD_ID);
	list_entries(entries, recordings, ENTRY_RECORDING);
	g_autoptr(GDir) versions = g_dir_open(derived, 0, NULL);
	for (const char *version; versions && (version = g_dir_read_name(versions));) {
		g_autofree char *parent = g_build_filename(derived, version, NULL);
		if (g_ascii_string_to_unsigned(version, 10, 0, G_MAXUINT, NULL, NULL))
			list_entries(entries, parent, ENTRY_DERIVED);
	}

	g_array_sort(entries, by_use);
	for (size_t i = 0; i < entries->len; i++)
		g_array_index(entries, Entry, i).used_at = 0;
	parallel_for((entries->len + ENTRIES_PER_TASK - 1) / ENTRIES_PER_TASK, measure_batch, entries);
	g_array_sort(entries, by_use);
	return entries;
}

char *entry_folder(const Cache *cache, EntryKind kind, const char *name)
{
	return g_build_filename(
	    cache->folder, kind == ENTRY_BUILD_ID ? BUILDID_FOLDER : RECORDINGS_FOLDER, name, NULL);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *entry_files(const char *folder)
{
	GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
	for (const char *name; names && (name = g_dir_read_name(names));) {
		if (is_content(name))
			g_ptr_array_add(files, g_strdup(name));
	}
	g_ptr_array_sort(files, by_name);
	return files;
}

CacheLock *entry_lock(Cache *cache, const char *folder, GError **error)
{
	CacheLock *lock = cache_lock(cache, folder, LOCK_PATIENCE_MS);
	if (!lock)
		g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED,
		            "%s is locked by another process, which may be stopped", folder);
	return lock;
}

CacheLock *entry_begin_write(Cache *cache, const char *folder, GError **error)
{
	g_autoptr(CacheLock) lock = entry_lock(cache, folder, error);
	if (!lock)
		return NULL;
	if (g_mkdir_with_parents(folder, 0777) == 0)
		return g_steal_pointer(&lock);
	error_set_from_errno(error, "cannot make %s", folder);
	return NULL;
}

bool entry_is_pinned(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, PINNED_FILE, NULL);
	return access(path, F_OK) == 0;
}

/* The lines of a pin, less that of `holder`. */
static GString *other_holders(const char *path, const char *holder)
{
	g_auto(GStrv) lines = file_read_lines(path);
	GString *others = g_string_new(NULL);
	for (char **line = lines; *line; line++) {
		if (**line && g_strcmp0(*line, holder) != 0)
			g_string_append_printf(others, "%s\n", *line);
	}
	return others;
}

/* In place, so that at no moment is there no pin. */
static bool write_pin(const char *path, const GString *holders, GError **error)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	return (fd >= 0 && file_write_all(fd, holders->str, holders->len) &&
	        ftruncate(fd, (off_t)holders->len) == 0) ||
	       fail_errno(error, "cannot write %s", path);
}

bool entry_pin(const char *folder, const char *holder, GError **error)
{
	if (!holder && entry_is_pinned(folder))
		return true;
	g_autofree char *path = g_build_filename(folder, PINNED_FILE, NULL);
	g_autoptr(GString) holders = other_holders(path, holder);
	if (holder)
		g_string_append_printf(holders, "%s\n", holder);
	return write_pin(path, holders, error);
}

bool entry_unpin(const char *folder, const char *holder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, PINNED_FILE, NULL);
	g_autoptr(GString) holders = other_holders(path, holder);
	if (holder && holders->len > 0)
		return write_pin(path, holders, error);
	return unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

bool entry_remove(const char *folder, GError **error)
{
	perf_cache_withdraw(folder);
	g_autoptr(DIR) files = opendir(folder);
	for (const struct dirent *file; files && (file = readdir(files));) {
		if (file->d_type != DT_DIR)
			unlinkat(dirfd(files), file->d_name, 0);
	}
	return rmdir(folder) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", folder);
}
