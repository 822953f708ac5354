/* Publishing, ranking, locks, eviction and perf's cache. */
#include "base/file.h"
#include "cache/entry.h"
#include "cache/perf_cache.h"
#include "cache/upkeep.h"
#include "tests/unit/cache_samples.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "tests/unit/support.h"

enum {
	SIZE = 10000,
	ROOMY = 1 << 30
};

static CacheKey debuginfo(uint32_t number)
{
	return (CacheKey){sample_id(number), ARTIFACT_DEBUGINFO, NULL};
}

static void put(Cache *cache, uint32_t number, bool pin)
{
	g_autoptr(GBytes) elf = sample_elf(number, WITH_DWARF, SIZE);
	CacheKey key = debuginfo(number);
	assert_true(sample_publish(cache, &key, elf, &(PublishOptions){.pin = pin}, NULL));
}

static bool has(const Cache *cache, uint32_t number)
{
	BuildId id = sample_id(number);
	g_autofree char *path = cache_artifact_path(cache, &id, ARTIFACT_DEBUGINFO, NULL);
	return g_file_test(path, G_FILE_TEST_EXISTS);
}

static uint64_t total_size(const Cache *cache)
{
	g_autoptr(GArray) entries = entries_scan(cache);
	uint64_t total = 0;
	for (size_t i = 0; i < entries->len; i++)
		total += g_array_index(entries, Entry, i).size;
	return total;
}

static char *make_file(const char *home, const char *relative, const char *text)
{
	char *path = g_build_filename(home, relative, NULL);
	g_autofree char *folder = g_path_get_dirname(path);
	g_mkdir_with_parents(folder, 0700);
	assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static void refuses_what_is_not_the_file(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	g_autoptr(GBytes) good = sample_elf(1, WITH_DWARF, SIZE);
	const struct {
		GBytes *bytes;
		ArtifactKind kind;
	} cases[] = {
	    {g_bytes_new_static("<html>", 6), ARTIFACT_DEBUGINFO},
	    {g_bytes_new_from_bytes(good, 0, SIZE - 1), ARTIFACT_DEBUGINFO},
	    {sample_elf(2, WITH_DWARF, SIZE), ARTIFACT_DEBUGINFO},
	    {sample_elf(1, WITH_CODE, SIZE), ARTIFACT_DEBUGINFO},
	    {g_bytes_ref(good), ARTIFACT_EXECUTABLE},
	    {g_bytes_new_static("<html>", 6), ARTIFACT_KALLSYMS},
	    {g_bytes_new_static("", 0), ARTIFACT_SOURCE},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		CacheKey key = {sample_id(1), cases[i].kind, "/a.c"};
		assert_false(sample_publish(cache, &key, cases[i].bytes, NULL, &error));
		assert_int_equal(error->code, DBG_ERROR_INVALID);
		assert_true(sample_is_served(cache, &key, NULL));
		g_bytes_unref(cases[i].bytes);
	}
}

static void a_better_copy_replaces_a_worse_and_never_the_reverse(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	g_autoptr(GBytes) symbols = sample_elf(1, WITH_SYMBOLS, SIZE);
	g_autoptr(GBytes) dwarf = sample_elf(1, WITH_DWARF, SIZE);
	CacheKey key = debuginfo(1);
	const char *const headers[] = {"X-DEBUGINFOD-FILE: /a;b \xff", "X-DEBUGINFOD-SIZE: 1", NULL};
	bool kept;
	g_auto(CachedFile) file = CACHED_FILE_INIT;
	assert_true(sample_publish(cache, &key, symbols, NULL, NULL));
	assert_true(sample_publish(
	    cache, &key, dwarf,
	    &(PublishOptions){.name = "odd\n[name]", .headers = headers, .kept_present = &kept}, NULL));
	assert_false(kept);
	assert_true(sample_publish(cache, &key, symbols,
	                           &(PublishOptions){.kept_present = &kept, .opened = &file}, NULL));
	assert_true(kept && file.has_dwarf && sample_is_served(cache, &key, dwarf));
	assert_string_equal(file.name, "odd\n[name]");
	assert_true(g_strv_equal((const char *const *)file.headers, headers));

	/* As after a power cut. */
	assert_int_equal(truncate(file.path, SIZE / 2), 0);
	assert_true(sample_is_served(cache, &key, NULL));
	assert_true(sample_publish(cache, &key, symbols, NULL, NULL));
	assert_true(sample_is_served(cache, &key, symbols));
}

static void a_source_is_found_by_any_spelling(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	g_autoptr(GBytes) text = g_bytes_new_static("int x;\n", 7);
	CacheKey key = {sample_id(1), ARTIFACT_SOURCE, "//usr/./lib/../src//a.c"};
	assert_true(sample_publish(cache, &key, text, NULL, NULL));
	key.source = "/../usr/src/a.c";
	assert_true(sample_is_served(cache, &key, text));
	key.source = "/usr/src/b.c";
	assert_true(sample_is_served(cache, &key, NULL));
}

static void hidden_addresses_do_not_replace_a_good_symbol_list(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	g_autoptr(GBytes) good = g_bytes_new_static("00000000 A a\nc1000000 T b\n", 26);
	g_autoptr(GBytes) hidden = g_bytes_new_static("00000000 A a\n00000000 T b\n", 26);
	CacheKey key = {sample_id(1), ARTIFACT_KALLSYMS, NULL};
	assert_true(sample_publish(cache, &key, good, NULL, NULL));
	assert_true(sample_publish(cache, &key, hidden, NULL, NULL));
	assert_true(sample_is_served(cache, &key, good));
}

static void publishing_deletes_only_the_clients_empty_markers(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	BuildId id = sample_id(1);
	g_autofree char *client = g_build_filename(*state, "client", NULL);
	g_autofree char *folder = g_build_filename(client, build_id_hex(&id).text, NULL);
	g_setenv("DEBUGINFOD_CACHE_PATH", client, TRUE);
	g_autofree char *marker = make_file(folder, "debuginfo", "");
	g_autofree char *section = make_file(folder, "section-.text", "");
	g_autofree char *full = make_file(folder, "section-.data", "bytes");
	g_autofree char *other = make_file(folder, "executable", "");
	g_autofree char *download = make_file(folder, "section-.text.Ab12Cd", "");
	assert_int_equal(chmod(download, 0600), 0);
	put(cache, 1, false);
	assert_true(access(marker, F_OK) != 0 && access(section, F_OK) != 0);
	assert_true(!access(full, F_OK) && !access(other, F_OK) && !access(download, F_OK));
}

static void a_download_lock_is_per_upstream_and_dies_with_its_holder(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	CacheKey key = debuginfo(1);
	int ready[2];
	assert_int_equal(pipe(ready), 0);
	pid_t holder = fork();
	if (holder == 0) {
		char held = cache_try_download_lock(cache, &key, "http://a") != NULL;
		if (file_write_all(ready[1], &held, 1))
			pause();
		_exit(1);
	}
	char held = 0;
	assert_true(read(ready[0], &held, 1) == 1 && held);
	CacheLock *refused = cache_try_download_lock(cache, &key, "http://a");
	g_autoptr(CacheLock) other = cache_try_download_lock(cache, &key, "http://b");
	kill(holder, SIGKILL);
	waitpid(holder, NULL, 0);
	assert_true(!refused && other);
	g_autoptr(CacheLock) lock = cache_try_download_lock(cache, &key, "http://a");
	assert_non_null(lock);
	assert_null(cache_try_download_lock(cache, &key, "http://a"));
}

static void eviction_takes_the_least_recently_used_and_spares_pins(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 4 * SIZE);
	for (uint32_t number = 1; number <= 4; number++)
		put(cache, number, number == 1);
	g_auto(CachedFile) third = CACHED_FILE_INIT;
	g_auto(CachedFile) second = CACHED_FILE_INIT;
	assert_true(cache_open_file(cache, &(CacheKey){.id = sample_id(3)}, &third, NULL));
	assert_true(cache_open_file(cache, &(CacheKey){.id = sample_id(2)}, &second, NULL));
	put(cache, 5, false);
	assert_true(has(cache, 1) && has(cache, 2) && has(cache, 3) && !has(cache, 4) && has(cache, 5));

	/* Derived data counts too, and an open file outlives its eviction. */
	static char table[SIZE];
	BuildId id = sample_id(1);
	assert_true(cache_store_derived(cache, 1, &id, "table", &(struct iovec){table, SIZE}, 1, NULL));
	assert_true(has(cache, 2) && !has(cache, 3));
	assert_int_equal(pread(third.fd, table, SIZE, 0), SIZE);
	assert_int_equal(total_size(cache), 4 * SIZE);
}

static void pins_over_the_cap_leave_room_for_downloads_until_gc(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 8 * SIZE);
	for (uint32_t number = 1; number <= 13; number++)
		put(cache, number, number <= 10);
	assert_true(!has(cache, 11) && has(cache, 12) && has(cache, 13));
	Collection result;
	assert_true(cache_collect(cache, &result, NULL));
	assert_int_equal(result.removed_entries, 2);
	assert_int_equal(total_size(cache), 10 * SIZE);
}

static void eviction_leaves_foreign_files_alone(void **state)
{
	g_autoptr(Cache) cache = cache_open(*state, 0, NULL);
	g_autofree char *song = make_file(*state, "recordings/holiday/song.ogg", "la");
	g_autofree char *letter = make_file(*state, "incoming/a-letter-from-home.txt", "dear");
	put(cache, 1, false);
	assert_true(has(cache, 1));
	Collection result;
	assert_true(cache_collect(cache, &result, NULL));
	assert_true(!has(cache, 1) && !access(song, F_OK) && !access(letter, F_OK));
}

static void *churn(void *cache)
{
	static _Atomic uint32_t next;
	bool sound = true;
	for (int round = 0; round < 100; round++) {
		uint32_t number = next++ * 7 % 24;
		g_autoptr(GBytes) elf = sample_elf(number, WITH_DWARF, SIZE);
		g_auto(CachedFile) file = CACHED_FILE_INIT;
		CacheKey key = debuginfo(number);
		sound &= sample_publish(cache, &key, elf, &(PublishOptions){.opened = &file}, NULL) &&
		         file.status.st_size == SIZE;
	}
	return sound ? cache : NULL;
}

static void writers_at_once_keep_the_cap_and_the_pins(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 8 * SIZE);
	put(cache, 3, true);
	pthread_t threads[4];
	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		pthread_create(&threads[i], NULL, churn, cache);
	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
		void *sound;
		pthread_join(threads[i], &sound);
		assert_non_null(sound);
	}
	assert_true(has(cache, 3));
	assert_in_range(total_size(cache), 2 * SIZE, 8 * SIZE);
	Verification result = cache_verify(cache);
	assert_int_equal(result.problems->len, 0);
	g_ptr_array_unref(result.problems);
}

static void a_removed_folder_is_made_again_and_a_newer_one_refused(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	put(cache, 1, false);
	g_autofree char *elsewhere = g_build_filename(*state, "gone", NULL);
	g_autoptr(Draft) draft = draft_new(cache, "in flight", NULL);
	g_autoptr(GBytes) elf = sample_elf(2, WITH_DWARF, SIZE);
	assert_true(file_write_all(draft_fd(draft), g_bytes_get_data(elf, NULL), SIZE));
	assert_int_equal(rename(cache_folder(cache), elsewhere), 0);
	assert_true(draft_publish(draft, &(CacheKey){.id = sample_id(2)}, &(PublishOptions){0}, NULL));
	struct stat status = {0};
	assert_true(!has(cache, 1) && has(cache, 2) && stat(cache_folder(cache), &status) == 0);
	assert_int_equal(status.st_mode & 0777, 0700);
	g_free(make_file(*state, "cache/FORMAT", "2\n"));
	assert_null(sample_cache(*state, ROOMY));
}

static void perfs_cache_gains_and_loses_only_what_we_add(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, ROOMY);
	put(cache, 1, false);
	BuildId id = sample_id(1);
	BuildIdHex hex = build_id_hex(&id);
	g_autofree char *root = g_build_filename(*state, "perf", NULL);
	g_autofree char *debug = cache_artifact_path(cache, &id, ARTIFACT_DEBUGINFO, NULL);
	g_autofree char *link = g_strdup_printf("%s/.build-id/%.2s/%s", root, hex.text, hex.text + 2);
	g_autofree char *linked_debug = g_build_filename(link, "debug", NULL);
	g_autofree char *program = make_file(*state, "app", "program");
	PerfCacheObject object = {.id = id, .recorded_path = "/../../bin/app", .debuginfo = debug};
	bool added;
	assert_true(perf_cache_add(cache, root, &object, &added, NULL) && !added);

	object.executable = program;
	assert_true(perf_cache_add(cache, root, &object, &added, NULL) && added);
	g_autofree char *target = g_file_read_link(link, NULL);
	assert_true(g_str_has_prefix(target, "../../bin/app/") && access(linked_debug, F_OK) == 0);
	assert_true(perf_cache_add(cache, root, &object, &added, NULL) && !added);
	Forgotten counts = {0};
	assert_true(cache_forget(cache, hex.text, true, &counts, NULL));
	g_autofree char *tree = g_build_filename(root, "bin", NULL);
	assert_true(!g_file_test(link, G_FILE_TEST_IS_SYMLINK) && access(tree, F_OK) != 0);

	/* Now perf has the executable already. */
	put(cache, 1, false);
	g_autofree char *folder = g_build_filename(root, "elsewhere", hex.text, NULL);
	g_autofree char *own = make_file(folder, "elf", "perf's own");
	g_autofree char *parent = g_path_get_dirname(link);
	assert_true(g_mkdir_with_parents(parent, 0700) == 0 && symlink(folder, link) == 0);
	assert_true(perf_cache_add(cache, root, &object, &added, NULL) && !access(linked_debug, F_OK));
	g_autoptr(Cache) tiny = sample_cache(*state, 0);
	assert_true(cache_collect(tiny, &(Collection){0}, NULL));
	g_autofree char *text = NULL;
	assert_true(access(linked_debug, F_OK) != 0 && access(link, F_OK) == 0);
	assert_true(g_file_get_contents(own, &text, NULL, NULL));
	assert_string_equal(text, "perf's own");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    scratch_test(refuses_what_is_not_the_file),
	    scratch_test(a_better_copy_replaces_a_worse_and_never_the_reverse),
	    scratch_test(a_source_is_found_by_any_spelling),
	    scratch_test(hidden_addresses_do_not_replace_a_good_symbol_list),
	    scratch_test(publishing_deletes_only_the_clients_empty_markers),
	    scratch_test(a_download_lock_is_per_upstream_and_dies_with_its_holder),
	    scratch_test(eviction_takes_the_least_recently_used_and_spares_pins),
	    scratch_test(pins_over_the_cap_leave_room_for_downloads_until_gc),
	    scratch_test(eviction_leaves_foreign_files_alone),
	    scratch_test(writers_at_once_keep_the_cap_and_the_pins),
	    scratch_test(a_removed_folder_is_made_again_and_a_newer_one_refused),
	    scratch_test(perfs_cache_gains_and_loses_only_what_we_add),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
