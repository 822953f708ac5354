/* Imports any bytes. Whatever that lets into the cache must then verify. */
#include "cache/import.h"
#include "cache/upkeep.h"
#include "tests/fuzz/fuzzer.h"

#include <ftw.h>

static void ignore(G_GNUC_UNUSED const char *message, G_GNUC_UNUSED void *data)
{
}

static int remove_file(const char *path, G_GNUC_UNUSED const struct stat *status,
                       G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *position)
{
	return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *folder = g_strdup_printf("%s/import-fuzzer-%d", g_get_tmp_dir(), getpid());
	if (!g_getenv("DEBUGINFOD_CACHE_PATH"))
		g_setenv("DEBUGINFOD_CACHE_PATH", folder, TRUE);
	g_autoptr(Cache) cache = cache_open(folder, 1 << 20, NULL);
	g_autoptr(Importer) importer = importer_new(cache, &(ImportOptions){1 << 20, ignore, NULL});
	if (!importer_add(importer, fuzz_file(data, size), NULL))
		abort();
	Verification result = cache_verify(cache);
	if (result.problems->len > 0)
		abort();
	g_ptr_array_unref(result.problems);
	nftw(folder, remove_file, 16, FTW_DEPTH | FTW_PHYS);
	return 0;
}
