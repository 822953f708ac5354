#include "cache/upkeep.h"

#include "base/elf_identity.h"
#include "base/file.h"
#include "base/parallel.h"
#include "cache/content.h"
#include "cache/info.h"
#include "cache/layout.h"
#include "cache/perf_cache.h"

#include <stdio.h>
#include <string.h>

static bool remove_derived(Cache *cache, const char *name, GError **error)
{
	g_autofree char *derived = cache_path(cache, DERIVED_FOLDER);
	g_autoptr(GDir) versions = g_dir_open(derived, 0, NULL);
	for (const char *version; versions && (version = g_dir_read_name(versions));) {
		g_autofree char *folder = g_build_filename(derived, version, name, NULL);
		if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
			continue;
		g_autoptr(CacheLock) lock = entry_lock(cache, folder, error);
		if (!lock || !entry_remove(folder, error))
			return false;
	}
	return true;
}

/* A file that has gone is not a bad one. */
static bool check_file(const Entry *entry, const char *file_name, uint64_t *bytes, GError **error)
{
	g_autofree char *path = g_build_filename(entry->folder, file_name, NULL);
	AUTO_CLOSE int fd = open_unnoticed(path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return errno == ENOENT || fail_errno(error, "cannot open it");
	*bytes = status.st_size;

	BuildId id;
	ArtifactKind kind;
	unsigned rank;
	if (entry->kind == ENTRY_BUILD_ID && entry_file_kind(file_name, &kind) &&
	    build_id_parse(&id, entry->name, strlen(entry->name)) &&
	    !content_check(fd, &id, kind, &rank, error))
		return false;
	g_auto(FileInfo) info;
	file_info_read(&info, path);
	g_autofree char *checksum = file_checksum(fd, error);
	return checksum && (file_info_allows(&info, checksum) ||
	                    fail(error, DBG_ERROR_INVALID, "its checksum is wrong"));
}

static bool set_aside(Cache *cache, const Entry *entry, const char *file_name, GError **error)
{
	g_autofree char *path = g_build_filename(entry->folder, file_name, NULL);
	g_autofree char *folder = g_build_filename(cache->folder, DAMAGED_FOLDER, entry->name, NULL);
	g_autofree char *aside = g_build_filename(folder, file_name, NULL);
	if (g_mkdir_with_parents(folder, 0777) != 0 || rename(path, aside) != 0)
		return fail_errno(error, "cannot set it aside");
	/* perf's cache shares the bad bytes, and indexes may have been made from them. */
	perf_cache_withdraw(entry->folder);
	cache_reset_usage(cache);
	return remove_derived(cache, entry->name, error);
}

/* NULL if the file is sound. */
static char *verify_file(Cache *cache, const Entry *entry, const char *file_name, uint64_t *bytes)
{
	if (check_file(entry, file_name, bytes, NULL))
		return NULL;
	/* It may have been replaced while it was read. */
	g_autoptr(GError) fault = NULL;
	g_autoptr(GError) failure = NULL;
	g_autoptr(CacheLock) lock = entry_lock(cache, entry->folder, &failure);
	if (check_file(entry, file_name, bytes, &fault))
		return NULL;
	bool moved =
	    lock && fault->code == DBG_ERROR_INVALID && set_aside(cache, entry, file_name, &failure);
	return g_strdup_printf("%s/%s: %s; %s", entry->folder, file_name, fault->message,
	                       moved     ? "set aside"
	                       : failure ? failure->message
	                                 : "left in place");
}

typedef struct {
	Cache *cache;
	GArray *entries;
	pthread_mutex_t mutex; /* guards `result` */
	Verification result;
} Verifier;

static void verify_entry(size_t index, G_GNUC_UNUSED unsigned lane, void *data)
{
	Verifier *verifier = data;
	const Entry *entry = &g_array_index(verifier->entries, Entry, index);
	if (entry->kind == ENTRY_DERIVED)
		return;
	g_autoptr(GPtrArray) files = entry_files(entry->folder);
	for (size_t i = 0; i < files->len; i++) {
		uint64_t bytes = 0;
		char *problem = verify_file(verifier->cache, entry, files->pdata[i], &bytes);
		LOCK_SCOPE(&verifier->mutex);
		verifier->result.files++;
		verifier->result.bytes += bytes;
		if (problem)
			g_ptr_array_add(verifier->result.problems, problem);
	}
}

Verification cache_verify(Cache *cache)
{
	g_autoptr(GArray) entries = entries_scan(cache);
	Verifier verifier = {cache, entries, PTHREAD_MUTEX_INITIALIZER,
	                     .result.problems = g_ptr_array_new_with_free_func(g_free)};
	parallel_for(entries->len, verify_entry, &verifier);
	return verifier.result;
}

static char *find_entry(const Cache *cache, const char *name)
{
	for (EntryKind kind = ENTRY_BUILD_ID; kind <= ENTRY_RECORDING && is_entry_name(name); kind++) {
		g_autofree char *folder = entry_folder(cache, kind, name);
		if (g_file_test(folder, G_FILE_TEST_IS_DIR))
			return g_steal_pointer(&folder);
	}
	return NULL;
}

static bool pin_entry(Cache *cache, const char *folder, const Pinning *pinning, GError **error)
{
	if (pinning->adds_no_pin && !entry_is_pinned(folder))
		return true;
	g_autoptr(CacheLock) lock = entry_lock(cache, folder, error);
	cache_reset_usage(cache);
	return lock && (pinning->pinned ? entry_pin : entry_unpin)(folder, pinning->holder, error);
}

bool cache_set_pinned(Cache *cache, const char *name, Pinning *pinning, GError **error)
{
	g_autofree char *folder = find_entry(cache, name);
	if (!folder)
		return true;
	if (!pin_entry(cache, folder, pinning, error))
		return false;
	++*(entry_is_pinned(folder) == pinning->pinned ? &pinning->done : &pinning->left_for_others);

	g_autofree char *path = g_build_filename(folder, artifact_kind_name(ARTIFACT_DEBUGINFO), NULL);
	AUTO_CLOSE int fd = pinning->pinned ? open_unnoticed(path) : -1;
	ElfIdentity elf;
	if (fd < 0 || !elf_identity_read(&elf, fd, NULL))
		return true;
	g_autofree char *alternate = find_entry(cache, build_id_hex(&elf.alternate_id).text);
	return !alternate || pin_entry(cache, alternate, pinning, error);
}

bool cache_forget(Cache *cache, const char *name, bool even_pinned, Forgotten *counts,
                  GError **error)
{
	g_autofree char *folder = find_entry(cache, name);
	if (folder) {
		g_autoptr(CacheLock) lock = entry_lock(cache, folder, error);
		bool stays = !even_pinned && entry_is_pinned(folder);
		if (!lock || (!stays && !entry_remove(folder, error)))
			return false;
		++*(stays ? &counts->left_pinned : &counts->removed);
	}
	cache_reset_usage(cache);
	return !is_entry_name(name) || remove_derived(cache, name, error);
}

char *entry_familiar_name(const Entry *entry)
{
	static const char *const files[] = {"executable", "debuginfo", "kallsyms", RECORDING_FILE,
	                                    RECORDING_FOLDER_HEAD};
	if (entry->kind == ENTRY_RECORDING && !entry->has_recording)
		return g_strdup("(a recording's files without a build-id)");
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		ArtifactKind kind;
		if (entry_file_kind(files[i], &kind) ? !entry->file_counts[kind]
		                                     : entry->kind != ENTRY_RECORDING)
			continue;
		g_autofree char *path = g_build_filename(entry->folder, files[i], NULL);
		g_auto(FileInfo) info;
		file_info_read(&info, path);
		if (info.name)
			return g_steal_pointer(&info.name);
	}
	return NULL;
}

void cache_name_file(Cache *cache, const char *path, const char *name)
{
	if (!name || !cache_holds_path(cache, path))
		return;
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(CacheLock) lock = entry_lock(cache, folder, NULL);
	g_auto(FileInfo) info;
	file_info_read(&info, path);
	if (!lock || (info.name && !strstr(info.name, "/.build-id/")) || access(path, F_OK) != 0)
		return;
	g_free(info.name);
	info.name = g_strdup(name);
	file_info_write(&info, path, NULL);
}
