#include "tests/unit/support.h"

#include <ftw.h>
#include <stdio.h>

int scratch_setup(void **state)
{
	char *folder = g_dir_make_tmp("dbgproxy-test-XXXXXX", NULL);
	if (!folder)
		return -1;
	g_setenv("HOME", folder, TRUE);
	g_setenv("DEBUGINFOD_URLS", "", TRUE);
	g_unsetenv("XDG_CACHE_HOME");
	g_unsetenv("XDG_CONFIG_HOME");
	g_unsetenv("DEBUGINFOD_CACHE_PATH");
	*state = folder;
	return 0;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *position G_GNUC_UNUSED)
{
	return remove(path);
}

int scratch_teardown(void **state)
{
	g_autofree char *folder = *state;
	return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
