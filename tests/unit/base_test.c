#include "base/build_id.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/text.h"

#include <stdatomic.h>

#include "tests/unit/support.h"

static void padded_ids_match_their_files(void **unused G_GNUC_UNUSED)
{
	BuildId padded, actual, spellings[3];
	assert_true(build_id_parse(&padded, "0123456789ABCDEF000000000000000000000000", 40));
	assert_true(build_id_parse(&actual, "0123456789abcdef", 16));
	assert_true(build_id_matches(&padded, &actual));
	assert_int_equal(build_id_spellings(&padded, spellings), 3);
	assert_string_equal(build_id_hex(&spellings[2]).text, "0123456789abcdef");
	assert_false(build_id_matches(&(BuildId){0}, &(BuildId){0}));
	assert_false(build_id_parse(&actual, "abc", 3));
	assert_false(build_id_parse(&actual, "zz", 2));
}

static void a_cursor_never_passes_its_end(void **unused G_GNUC_UNUSED)
{
	Cursor cursor = cursor_over("abcdef", 6);
	assert_null(cursor_take_array(&cursor, UINT64_MAX / 2 + 1, 2));
	assert_null(cursor_string(&cursor));
	assert_int_equal(cursor_u64(&cursor), 0);
	assert_true(cursor.failed);
	assert_int_equal(cursor_left(&cursor), 6);
}

static void sorting_is_stable(void **unused G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	SortItem items[5000];
	for (uint32_t i = 0; i < G_N_ELEMENTS(items); i++)
		items[i] = (SortItem){
		    (uint64_t)g_rand_int_range(random, 0, 16) << g_rand_int_range(random, 0, 61), i};
	sort_items(items, G_N_ELEMENTS(items));
	for (size_t i = 1; i < G_N_ELEMENTS(items); i++)
		assert_true(items[i - 1].key < items[i].key ||
		            (items[i - 1].key == items[i].key && items[i - 1].value < items[i].value));
}

static void equal_strings_are_stored_once(void **unused G_GNUC_UNUSED)
{
	g_auto(Interner) interner = {0};
	uint32_t first = interner_add(&interner, "run", 3);
	for (int i = 0; i < 1000; i++) {
		g_autofree char *other = g_strdup_printf("run%d", i);
		uint32_t offset = interner_add(&interner, other, strlen(other));
		assert_string_equal(interner.bytes.items + offset, other);
	}
	assert_int_equal(interner_add(&interner, "running", 3), first);
}

static void count_one(size_t index, unsigned lane G_GNUC_UNUSED, void *total)
{
	*(atomic_size_t *)total += index;
}

static void count_many(size_t index G_GNUC_UNUSED, unsigned lane G_GNUC_UNUSED, void *total)
{
	parallel_for(100, count_one, total);
}

static void parallel_loops_nest(void **unused G_GNUC_UNUSED)
{
	atomic_size_t total = 0;
	parallel_for(200, count_many, &total);
	assert_int_equal(total, 200 * 4950);
}

static void text_cannot_steer_a_terminal(void **unused G_GNUC_UNUSED)
{
	g_autofree char *shown = text_printable("caf\xc3\xa9\x1b[2J\xff\xc2\x9b\n");
	assert_string_equal(shown, "caf\xc3\xa9\\x1b[2J\\xff\\xc2\\x9b\\x0a");
}

static void only_regular_files_are_opened(void **folder)
{
	g_autofree char *fifo = g_build_filename(*folder, "fifo", NULL);
	assert_int_equal(mkfifo(fifo, 0600), 0);
	assert_int_equal(file_open_regular(fifo, NULL, NULL), -1);
	assert_int_equal(file_open_regular("/dev/zero", NULL, NULL), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    cmocka_unit_test(padded_ids_match_their_files),
	    cmocka_unit_test(a_cursor_never_passes_its_end),
	    cmocka_unit_test(sorting_is_stable),
	    cmocka_unit_test(equal_strings_are_stored_once),
	    cmocka_unit_test(parallel_loops_nest),
	    cmocka_unit_test(text_cannot_steer_a_terminal),
	    scratch_test(only_regular_files_are_opened),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
