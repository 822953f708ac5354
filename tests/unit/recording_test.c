/* Whatever happens to a recording's bytes, reading it gives a result or a one-line error. */
#include "base/file.h"
#include "prefetch/needs.h"

#include <fcntl.h>

#include "tests/unit/support.h"

enum {
	SPECIMEN_SAMPLE_RECORDS = 4
};

static const char *const specimens[] = {"file", "pipe", "compressed-file", "compressed-pipe"};

static int write_specimens(void **state)
{
	if (scratch_setup(state) != 0)
		return -1;
	const char *command[] = {"/usr/bin/python3", "-Bm", "support.specimens", *state, NULL};
	int status;
	bool ran = g_spawn_sync("tests", (char **)command, NULL, G_SPAWN_DEFAULT, NULL, NULL, NULL,
	                        NULL, &status, NULL);
	return ran ? status : -1;
}

/* The number of sample records; -1 for an error. */
static int64_t read_all(const char *path, bool *is_cut)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Needs) needs = needs_read(path, &(NeedsOptions){0}, &error);
	if (!needs) {
		assert_true(g_error_matches(error, DBG_ERROR, DBG_ERROR_INVALID));
		assert_true(g_str_has_prefix(error->message, path) && !strchr(error->message, '\n'));
		return -1;
	}
	const RecordingInfo *info = recording_info(needs->recording);
	assert_null(error);
	assert_non_null(info->fingerprint);
	*is_cut = info->cut_short;
	return (int64_t)info->sample_records;
}

static char *copy_specimen(const char *folder, const char *name, size_t *size)
{
	g_autofree char *original = g_build_filename(folder, name, NULL);
	g_autofree char *bytes = NULL;
	char *path = g_strconcat(original, ".copy", NULL);
	assert_true(g_file_get_contents(original, &bytes, size, NULL));
	assert_true(g_file_set_contents_full(path, bytes, (gssize)*size, 0, 0600, NULL));
	return path;
}

static void every_truncation_gives_what_came_before(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specimens); i++) {
		size_t size;
		g_autofree char *path = copy_specimen(*state, specimens[i], &size);
		bool is_cut = true;
		int64_t before = read_all(path, &is_cut);
		assert_int_equal(before, SPECIMEN_SAMPLE_RECORDS);
		assert_false(is_cut);
		while (size-- > 0) {
			assert_int_equal(truncate(path, (off_t)size), 0);
			int64_t samples = read_all(path, &is_cut);
			assert_true(samples <= before);
			/* A pipe that ends between two records looks whole. */
			assert_true(samples < 0 || is_cut || strstr(specimens[i], "pipe"));
			before = samples;
		}
		assert_int_equal(before, -1);
	}
}

static void any_damaged_byte_gives_a_result_or_an_error(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	for (size_t i = 0; i < G_N_ELEMENTS(specimens); i++) {
		size_t size, errors = 0;
		g_autofree char *path = copy_specimen(*state, specimens[i], &size);
		AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
		for (off_t at = 0; at < (off_t)size; at++) {
			uint8_t original;
			assert_int_equal(pread(fd, &original, 1, at), 1);
			const uint8_t values[] = {original ? 0 : 0xff, g_rand_int(random), original};
			for (size_t j = 0; j < G_N_ELEMENTS(values); j++) {
				bool is_cut;
				assert_int_equal(pwrite(fd, &values[j], 1, at), 1);
				errors += values[j] != original && read_all(path, &is_cut) < 0;
			}
		}
		assert_in_range(errors, 16, size * 2);
	}
}

static void a_file_that_shrinks_is_an_error(void **state)
{
	size_t size;
	g_autofree char *path = copy_specimen(*state, "file", &size);
	g_autoptr(GError) error = NULL;
	g_autoptr(Recording) recording = recording_open(path, &error);
	g_autoptr(SampleBatch) batch = recording_read(recording, &error);
	const volatile uint8_t *stack = batch->samples[0].stack;
	assert_int_not_equal(*stack, 0);
	assert_int_equal(truncate(path, 0), 0);

	assert_int_equal(*stack, 0);
	assert_null(recording_read(recording, &error));
	assert_non_null(strstr(error->message, "shrank"));
}

static char *fingerprint_of(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(Recording) recording = recording_open(path, NULL);
	g_autoptr(SampleBatch) batch = recording_read(recording, NULL);
	assert_non_null(batch);
	/* The specimens have clock data. */
	assert_int_equal(recording_info(recording)->recorded_at, INT64_C(1700000000000000000));
	return g_strdup(recording_info(recording)->fingerprint);
}

static void the_fingerprint_follows_the_content(void **state)
{
	size_t size;
	g_free(copy_specimen(*state, "pipe", &size));
	g_autofree char *original = fingerprint_of(*state, "pipe");
	g_autofree char *copy = fingerprint_of(*state, "pipe.copy");
	g_autofree char *other = fingerprint_of(*state, "file");
	assert_string_equal(original, copy);
	assert_string_not_equal(original, other);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    /* First, since cmocka replaces the SIGBUS handler around each test. */
	    cmocka_unit_test(a_file_that_shrinks_is_an_error),
	    cmocka_unit_test(every_truncation_gives_what_came_before),
	    cmocka_unit_test(any_damaged_byte_gives_a_result_or_an_error),
	    cmocka_unit_test(the_fingerprint_follows_the_content),
	};
	return cmocka_run_group_tests_name("recording", tests, write_specimens, scratch_teardown);
}
