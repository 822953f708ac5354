#include "cli/proxy/addr2line_shim.h"

#include "cache/perf_config.h"

#include <unistd.h>

static char *find_dbgaddr2line(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(self ?: ".");
	g_autofree char *beside = g_build_filename(folder, "dbgaddr2line", NULL);
	return g_find_program_in_path(beside);
}

/* PERF_CONFIG replaces perf's usual files, so theirs must be carried over. Later lines win. */
static char *perf_config(const ShimOptions *options)
{
	/* By default perf gives up on an address after a second, and a first one builds an index. Zero
	 * means no limit, which also spares it a poll() before each read. */
	GString *config = g_string_new("[core]\n\taddr2line-timeout = 0\n");
	g_autofree char *theirs = perf_config_text();
	g_string_append(config, theirs);
	if (options->replaces_libdw)
		g_string_append(config, "[addr2line]\n\tstyle = addr2line\n");
	if (options->perf_cache) {
		g_autoptr(GString) path = g_string_new(options->perf_cache);
		g_string_replace(path, "\\", "\\\\", 0);
		g_string_replace(path, "\"", "\\\"", 0);
		g_string_replace(path, "\n", "\\n", 0);
		g_string_append_printf(config, "[buildid]\n\tdir = \"%s\"\n", path->str);
	}
	return g_string_free(config, FALSE);
}

bool addr2line_shim_install(const ShimOptions *options, char ***environment, GError **error)
{
	const char *folder = options->folder;
	g_autofree char *program = find_dbgaddr2line();
	if (!program)
		return fail(error, DBG_ERROR_FAILED,
		            "dbgaddr2line is not beside dbgproxy: install it, or say --no-addr2line");
	g_autofree char *link = g_build_filename(folder, "addr2line", NULL);
	g_autofree char *config_path = g_build_filename(folder, "perfconfig", NULL);
	g_autofree char *config = perf_config(options);
	if (symlink(program, link) != 0)
		return fail_errno(error, "cannot make %s", link);
	if (!g_file_set_contents_full(config_path, config, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
		return false;
	g_autofree char *path = g_strconcat(folder, ":", g_getenv("PATH") ?: "/bin:/usr/bin", NULL);
	*environment = g_environ_setenv(*environment, "PATH", path, TRUE);
	*environment = g_environ_setenv(*environment, "PERF_CONFIG", config_path, TRUE);
	return true;
}
