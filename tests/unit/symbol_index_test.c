#include "symbols/demangle.h"
#include "symbols/symbol_list.h"

#include <stdio.h>

#include "tests/unit/support.h"

static void random_ranges_resolve_to_the_last_that_covers(void **unused G_GNUC_UNUSED)
{
	enum {
		MOST = 60,
		WIDTH = 700
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 300; round++) {
		uint64_t base = round % 2 ? UINT64_C(0xffffffff81000000) : 0x1000;
		uint32_t records[MOST], expected[WIDTH + 100];
		memset(expected, 0xff, sizeof expected);
		Ranges ranges = {0};
		for (uint32_t i = 0, count = g_rand_int_range(random, 0, MOST); i < count; i++) {
			int start = g_rand_int_range(random, 0, WIDTH), size = g_rand_int_range(random, 0, 100);
			vector_push(&ranges, (Range){base + start, base + start + size, i});
			records[i] = i;
			for (int at = start; at < start + size; at++)
				expected[at] = i;
		}
		g_autoptr(Index) index = index_new(sizeof *records);
		index_add_unit(index, 3, &ranges, records, ranges.count);
		index_finish(index);
		for (size_t at = 0; at < G_N_ELEMENTS(expected); at++) {
			const uint32_t *found = index_find(index, base + at, &(IndexPlace){0});
			assert_int_equal(found ? *found : NO_RECORD, expected[at]);
		}
		vector_done(&ranges);
	}
}

static char *write_list(const char *folder, const char *text)
{
	char *path = g_build_filename(folder, "a list", NULL);
	assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static const char *name_at(const Index *index, uint64_t address)
{
	g_auto(Resolution) resolution = {0};
	records_resolve(index, NULL, NULL, address, &resolution);
	return resolution.frames.items[0].name ? resolution.frames.items[0].name : "none";
}

static void jit_maps_are_read_as_people_save_them(void **folder)
{
	g_autofree char *path = write_list(*folder, "\xef\xbb\xbf# made by hand\r\n\r\n"
	                                            "1A00 20 JS:*f /my app/a.js:1 \r\n"
	                                            "0x2000\t0x40\told\n"
	                                            "what is this\n"
	                                            "2000 10 new");
	g_autoptr(Index) index = index_new(sizeof(SymbolRecord));
	g_autoptr(GError) error = NULL;
	assert_false(jit_map_index(path, index, &error));
	assert_non_null(strstr(error->message, "a list:5 is not"));
	index_finish(index);
	assert_string_equal(name_at(index, 0x1a1f), "JS:*f /my app/a.js:1");
	assert_string_equal(name_at(index, 0x1a20), "none");
	assert_string_equal(name_at(index, 0x2000), "new");
}

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000100 t __alias\n"
                               "ffffffff81000100 T __do_it\n"
                               "ffffffff81000100 T do_it\n"
                               "ffffffff81000200 W last\n"
                               "ffffffffc0001040 t second\t[ext4]\n"
                               "ffffffffc0001000 t first\t[ext4]\n";

static void kallsyms_keeps_the_kernel_and_its_modules_apart(void **folder)
{
	g_autofree char *path = write_list(*folder, kallsyms);
	assert_int_equal(kallsyms_find(path, "_text"), 0xffffffff81000000);
	g_autoptr(Index) kernel = index_new(sizeof(SymbolRecord));
	assert_true(kallsyms_index(path, NULL, 0, kernel, NULL));
	index_finish(kernel);
	assert_string_equal(name_at(kernel, 0xffffffff810001ff), "do_it");
	assert_string_equal(name_at(kernel, 0xffffffffc0001000), "none");

	g_autoptr(Index) module = index_new(sizeof(SymbolRecord));
	assert_false(kallsyms_index(path, "[ext4]", 0xffffffffc0000000, module, NULL));
	assert_true(kallsyms_index(path, "[ext4]", 0xffffffffc0001000, module, NULL));
	index_finish(module);
	assert_string_equal(name_at(module, 0x3f), "first");
	assert_string_equal(name_at(module, 0x40), "second");
}

static void a_stored_index_is_refused_if_stale_cut_or_damaged_anywhere(void **folder)
{
	g_autofree char *list = write_list(*folder, kallsyms);
	g_autofree char *cache_folder = g_build_filename(*folder, "cache", NULL);
	g_autoptr(Cache) cache = cache_open(cache_folder, 1 << 30, NULL);
	g_autoptr(Index) built = index_new(sizeof(SymbolRecord));
	kallsyms_index(list, NULL, 0, built, NULL);
	index_finish(built);
	IndexKey key = {cache, &(BuildId){.size = 8}, "symbols", .inputs = 5};
	index_store(built, &key);

	Index *loaded = index_load(&key, sizeof(SymbolRecord));
	assert_non_null(loaded);
	assert_string_equal(name_at(loaded, 0xffffffff81000200), "last");
	index_free(loaded);
	assert_null(
	    index_load(&(IndexKey){cache, key.id, "symbols", .inputs = 6}, sizeof(SymbolRecord)));

	g_autofree char *path = cache_derived_path(cache, INDEX_VERSION, key.id, key.name);
	g_autofree char *bytes = NULL;
	size_t size;
	assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	for (size_t at = 0; at < 2 * size; at++) {
		bytes[at / 2] ^= 1 << at % 8;
		assert_int_equal(remove(path), 0);
		assert_true(g_file_set_contents_full(path, bytes, at % 2 ? size : at / 2,
		                                     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
		assert_null(index_load(&key, sizeof(SymbolRecord)));
		bytes[at / 2] ^= 1 << at % 8;
	}
}

static void names_are_made_readable(void **unused G_GNUC_UNUSED)
{
	static const char *const cases[][2] = {
	    {"_ZN1a3runEi", "a::run"},
	    {"_ZN1a3runEi.isra.0.cold", "a::run.isra.0.cold"},
	    {"_Znwm@plt", "operator new@plt"},
	    {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
	    {"_RNvCs1234_5words5round", "words::round"},
	    {"camlStdlib__Map__update_412", "Stdlib.Map.update_412"},
	    {"camlWords__$2b$2b_7", "Words.++_7"},
	    {"caml_alloc", NULL},
	    {"_start", NULL},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = demangle(cases[i][0], false);
		assert_string_equal(name ? name : "unchanged", cases[i][1] ? cases[i][1] : "unchanged");
	}
}

static void a_name_that_would_double_forever_stays_mangled(void **unused G_GNUC_UNUSED)
{
	/* Each parameter is a pair of the one before. */
	g_autoptr(GString) name = g_string_new("_Z1f1PIiiE");
	for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *previous; previous++) {
		g_string_append_printf(name, "S_IS%c_S%c_E", *previous, *previous);
		g_autofree char *readable = demangle(name->str, true);
		assert_true(*previous > '5' || readable);
		assert_true(*previous < 'F' || !readable);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    cmocka_unit_test(random_ranges_resolve_to_the_last_that_covers),
	    scratch_test(jit_maps_are_read_as_people_save_them),
	    scratch_test(kallsyms_keeps_the_kernel_and_its_modules_apart),
	    scratch_test(a_stored_index_is_refused_if_stale_cut_or_damaged_anywhere),
	    cmocka_unit_test(a_name_that_would_double_forever_stays_mangled),
	    cmocka_unit_test(names_are_made_readable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
