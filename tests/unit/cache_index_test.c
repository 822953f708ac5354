/* Misses and counts, and how they bear with a lost, corrupt or locked index. */
#include "cache/index.h"
#include "tests/unit/cache_samples.h"

#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/support.h"

#define A "http://a"

enum {
	NOW = 1000000
};

static unsigned miss(CacheIndex *index, uint32_t number, int64_t now)
{
	return cache_miss_record(index, &(CacheKey){.id = sample_id(number)}, A, now,
	                         MISS_LONGEST_SECONDS);
}

static unsigned left(CacheIndex *index, uint32_t number, int64_t now)
{
	return cache_miss_remaining(index, &(CacheKey){.id = sample_id(number)}, A, now);
}

static unsigned left_after_restart(Cache *cache, uint32_t number)
{
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	return left(index, number, NOW);
}

static void lifetimes_double_up_to_a_day_across_restarts(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	int64_t now = NOW;
	for (unsigned expected = 600, round = 0; round < 10; round++) {
		g_autoptr(CacheIndex) index = cache_index_open(cache);
		assert_int_equal(left(index, 1, now), 0);
		assert_int_equal(miss(index, 1, now), expected);
		assert_int_equal(miss(index, 1, now), expected);
		assert_int_equal(left(index, 1, now + expected - 1), 1);
		now += expected;
		expected = MIN(2 * expected, 86400);
	}
	/* The clock was set back. */
	assert_int_equal(left_after_restart(cache, 1), 0);
}

static void a_miss_belongs_to_its_upstream_and_key_and_can_be_shortened(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	CacheKey key = {sample_id(1), ARTIFACT_SOURCE, "/x/../a.c"};
	assert_int_equal(cache_miss_record(index, &key, A, NOW, 42), 42);
	key.source = "/a.c";
	assert_int_equal(cache_miss_remaining(index, &key, A, NOW), 42);
	assert_int_equal(cache_miss_remaining(index, &key, "http://b", NOW), 0);
	key.source = "/b.c";
	assert_int_equal(cache_miss_remaining(index, &key, A, NOW), 0);
	assert_int_equal(left(index, 1, NOW), 0);
}

static void forgetting_reaches_a_running_process(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	g_autoptr(CacheIndex) running = cache_index_open(cache);
	g_autoptr(CacheIndex) command = cache_index_open(cache);
	miss(running, 1, NOW);
	miss(running, 2, NOW);
	BuildId id = sample_id(1);
	assert_int_equal(cache_misses_forget(command, &id, 1), 1);
	g_usleep(1000);
	assert_true(left(running, 1, NOW) == 0 && left(running, 2, NOW) == 600);
	assert_int_equal(cache_misses_forget(command, NULL, 0), 1);
	g_usleep(1000);
	assert_int_equal(left(running, 2, NOW), 0);
}

static void a_lost_or_corrupt_index_is_started_again(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	g_autofree char *path = g_build_filename(cache_folder(cache), "index.sqlite", NULL);
	miss(index, 0, NOW);
	assert_int_equal(unlink(path), 0);
	miss(index, 1, NOW);
	assert_int_equal(left_after_restart(cache, 1), 600);

	const size_t sizes[] = {0, 50, 5000, 100000};
	for (uint32_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autofree char *rubbish = g_strnfill(sizes[i], 'x');
		FILE *file = fopen(path, "w");
		assert_true(file && fputs(rubbish, file) >= 0 && fclose(file) == 0);
		miss(index, 2 + i, NOW);
		assert_int_equal(left_after_restart(cache, 2 + i), 600);
	}
}

static void a_locked_index_fails_no_lookup_and_loses_no_count(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	g_autofree char *path = g_build_filename(cache_folder(cache), "index.sqlite", NULL);
	miss(index, 1, NOW);
	sqlite3 *blocker;
	assert_int_equal(sqlite3_open(path, &blocker), SQLITE_OK);
	assert_int_equal(sqlite3_exec(blocker, "BEGIN EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
	for (uint32_t number = 2; number < 1000; number++) {
		assert_int_equal(left(index, number, NOW), 0);
		assert_int_equal(miss(index, number, NOW), 600);
		assert_int_equal(left(index, number, NOW), 600);
	}
	cache_count(index, LOOKUP_HIT);
	cache_index_flush(index);
	sqlite3_close(blocker);

	uint64_t counts[LOOKUP_OUTCOMES] = {0};
	for (int tries = 0; tries < 600 && counts[LOOKUP_HIT] == 0; tries++) {
		g_usleep(100000);
		cache_index_flush(index);
		cache_read_counts(index, counts);
	}
	assert_int_equal(counts[LOOKUP_HIT], 1);
	assert_int_equal(left_after_restart(cache, 1), 600);
}

static void the_oldest_misses_make_way(void **state)
{
	g_autoptr(Cache) cache = sample_cache(*state, 0);
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	g_autofree char *path = g_build_filename(cache_folder(cache), "index.sqlite", NULL);
	miss(index, 1, NOW);
	/* In one transaction, which is quicker than recording them. */
	g_autofree char *fill = g_strdup_printf(
	    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
	    " INSERT INTO misses SELECT x'00', i, %d, 600 FROM n",
	    MISSES_KEPT - 1, NOW + 600);
	sqlite3 *database;
	assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
	assert_int_equal(sqlite3_exec(database, fill, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(database);
	assert_int_equal(left_after_restart(cache, 1), 600);
	for (uint32_t number = 2; number < 100; number++)
		miss(index, number, NOW);
	assert_int_equal(cache_misses_standing(index, NOW), MISSES_KEPT);
	assert_true(left_after_restart(cache, 1) == 0 && left_after_restart(cache, 99) == 600);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    scratch_test(lifetimes_double_up_to_a_day_across_restarts),
	    scratch_test(a_miss_belongs_to_its_upstream_and_key_and_can_be_shortened),
	    scratch_test(forgetting_reaches_a_running_process),
	    scratch_test(a_lost_or_corrupt_index_is_started_again),
	    scratch_test(a_locked_index_fails_no_lookup_and_loses_no_count),
	    scratch_test(the_oldest_misses_make_way),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
