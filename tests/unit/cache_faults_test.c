/* Runs one sequence of changes again and again, spoiling its first write, then its second, until a
 * run ends untouched. The functions below stand in for libc's, in GLib and SQLite too. */
#include "cache/index.h"
#include "cache/upkeep.h"
#include "tests/unit/cache_samples.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/support.h"

typedef enum {
	FAULT_PASSING,
	FAULT_LASTING,
	FAULT_DEATH,
} Fault;

enum {
	SIZE = 4096,
	PUBLISHED = 1, /* bits of a run's exit status */
	UNTOUCHED = 2,
};

static Fault fault;
static int countdown = -1; /* negative while nothing is to fail */
static bool has_struck;

static bool strikes(void)
{
	if (countdown < 0 || (countdown > 0 && countdown--))
		return false;
	if (fault == FAULT_DEATH)
		syscall(SYS_exit_group, 0);
	countdown = fault == FAULT_PASSING ? -1 : 0;
	errno = ENOSPC;
	return has_struck = true;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	return strikes() ? -1 : syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t at)
{
	return strikes() ? -1 : syscall(SYS_pwrite64, fd, bytes, size, at);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t at)
{
	return pwrite(fd, bytes, size, at);
}

int mkdir(const char *path, mode_t mode)
{
	return strikes() ? -1 : mkdirat(AT_FDCWD, path, mode);
}

int rename(const char *from, const char *to)
{
	return strikes() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int rmdir(const char *path)
{
	return strikes() ? -1 : unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

typedef struct {
	CacheKey pinned, old, upgraded, fresh;
	GBytes *pinned_file, *old_file, *worse, *better, *fresh_file;
} Scene;

/* An upgrade, a miss, and a new file that forces an eviction. */
static int change(const char *home, const Scene *scene)
{
	g_autoptr(Cache) cache = sample_cache(home, 3 * SIZE);
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	bool published = sample_publish(cache, &scene->upgraded, scene->better, NULL, NULL);
	cache_miss_record(index, &scene->old, "http://a", 0, MISS_LONGEST_SECONDS);
	if (cache_miss_remaining(index, &scene->old, "http://a", 0) == 0)
		abort();
	published &= sample_publish(cache, &scene->fresh, scene->fresh_file,
	                            &(PublishOptions){.pin = true}, NULL);
	return published * PUBLISHED + !has_struck * UNTOUCHED;
}

static void check_aftermath(Cache *cache, const Scene *scene, bool published)
{
	assert_true(sample_is_served(cache, &scene->pinned, scene->pinned_file));
	assert_true(sample_is_served(cache, &scene->upgraded, scene->better) ||
	            (!published && sample_is_served(cache, &scene->upgraded, scene->worse)));
	assert_true(sample_is_served(cache, &scene->fresh, scene->fresh_file) ||
	            (!published && sample_is_served(cache, &scene->fresh, NULL)));
	Verification result = cache_verify(cache);
	assert_int_equal(result.problems->len, 0);
	g_ptr_array_unref(result.problems);

	g_ptr_array_unref(drafts_sweep(cache));
	g_autofree char *incoming = g_build_filename(cache_folder(cache), "incoming", NULL);
	assert_int_equal(rmdir(incoming), 0);

	/* And everything still works. */
	assert_true(sample_publish(cache, &scene->old, scene->old_file, NULL, NULL));
	g_autoptr(CacheIndex) writer = cache_index_open(cache);
	g_autoptr(CacheIndex) reader = cache_index_open(cache);
	cache_miss_record(writer, &scene->old, "http://b", 0, MISS_LONGEST_SECONDS);
	assert_int_not_equal(cache_miss_remaining(reader, &scene->old, "http://b", 0), 0);
}

static int run_with_fault(const char *home, const Scene *scene, int nth)
{
	g_autoptr(Cache) cache = sample_cache(home, 3 * SIZE);
	assert_true(sample_publish(cache, &scene->pinned, scene->pinned_file,
	                           &(PublishOptions){.pin = true}, NULL));
	assert_true(sample_publish(cache, &scene->old, scene->old_file, NULL, NULL));
	assert_true(sample_publish(cache, &scene->upgraded, scene->worse, NULL, NULL));
	pid_t child = fork();
	if (child == 0) {
		countdown = nth;
		syscall(SYS_exit_group, change(home, scene));
	}
	int status;
	assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
	assert_in_range(WEXITSTATUS(status), 0, PUBLISHED | UNTOUCHED);
	check_aftermath(cache, scene, WEXITSTATUS(status) & PUBLISHED);
	return WEXITSTATUS(status);
}

static void every_fault_leaves_whole_files(void **state)
{
	g_autoptr(GBytes) pinned = sample_elf(1, WITH_DWARF, SIZE);
	g_autoptr(GBytes) old = sample_elf(2, WITH_DWARF, SIZE);
	g_autoptr(GBytes) worse = sample_elf(3, WITH_SYMBOLS, SIZE);
	g_autoptr(GBytes) better = sample_elf(3, WITH_DWARF, SIZE);
	g_autoptr(GBytes) fresh = sample_elf(4, WITH_DWARF, SIZE);
	Scene scene = {{.id = sample_id(1)},
	               {.id = sample_id(2)},
	               {.id = sample_id(3)},
	               {.id = sample_id(4)},
	               pinned,
	               old,
	               worse,
	               better,
	               fresh};
	for (fault = FAULT_PASSING; fault <= FAULT_DEATH; fault++) {
		int nth = 0, failed_runs = 0;
		for (int status = 0; !(status & UNTOUCHED); nth++) {
			g_autofree char *home = g_strdup_printf("%s/%d-%d", (char *)*state, fault, nth);
			status = run_with_fault(home, &scene, nth);
			failed_runs += !(status & PUBLISHED);
		}
		assert_true(nth > 20 && failed_runs > 5);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {scratch_test(every_fault_leaves_whole_files)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
