#include "cli/proxy/addr2line_shim.h"

#include "base/text.h"

#include <unistd.h>

enum {
	CONFIG_LIMIT = 1 << 20
};

bool addr2line_shim_suits(char **command)
{
	static const char *const take_values[] = {"--buildid-dir", "--debug", "--debug-file",
	                                          "--debugfs-dir", NULL};
	static const char *const readers[] = {"report", "script", "annotate", "top",  "diff",
	                                      "c2c",    "mem",    "data",     "lock", NULL};
	g_autofree char *name = g_path_get_basename(command[0]);
	if (!g_regex_match_simple("^perf([-_][a-z]+|[-_]?[0-9].*)?$", name, G_REGEX_RAW, 0))
		return false;
	char **word = command + 1;
	for (; *word && **word == '-'; word++) {
		if (word[1] && g_strv_contains(take_values, *word))
			word++;
	}
	return *word && g_strv_contains(readers, *word);
}

static char *find_dbgaddr2line(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(self ?: ".");
	g_autofree char *beside = g_build_filename(folder, "dbgaddr2line", NULL);
	return g_find_program_in_path(beside);
}

static void append_config(GString *config, const char *path)
{
	g_autofree char *text = text_read_file(path, CONFIG_LIMIT, NULL);
	if (text)
		g_string_append_printf(config, "%s\n", text);
}

static bool is_switched_on(const char *variable)
{
	const char *value = g_getenv(variable);
	return value && !g_regex_match_simple("^(0|false|no|off|)$", value, G_REGEX_CASELESS, 0);
}

/* PERF_CONFIG replaces perf's usual files, so theirs must be carried over. Later lines win. */
static char *perf_config(void)
{
	/* By default perf gives up on an address after a second, and a first one builds an index. Zero
	 * means no limit, which also spares it a poll() before each read. */
	GString *config = g_string_new("[core]\n\taddr2line-timeout = 0\n");
	g_autofree char *own = g_build_filename(g_get_home_dir(), ".perfconfig", NULL);
	if (g_getenv("PERF_CONFIG")) {
		append_config(config, g_getenv("PERF_CONFIG"));
	} else {
		if (!is_switched_on("PERF_CONFIG_NOSYSTEM"))
			append_config(config, "/etc/perfconfig");
		if (!is_switched_on("PERF_CONFIG_NOGLOBAL"))
			append_config(config, own);
	}
	return g_string_free(g_string_append(config, "[addr2line]\n\tstyle = addr2line\n"), FALSE);
}

bool addr2line_shim_install(const char *folder, char ***environment, GError **error)
{
	g_autofree char *program = find_dbgaddr2line();
	if (!program)
		return fail(error, DBG_ERROR_FAILED,
		            "dbgaddr2line is not beside dbgproxy: install it, or say --no-addr2line");
	g_autofree char *link = g_build_filename(folder, "addr2line", NULL);
	g_autofree char *config_path = g_build_filename(folder, "perfconfig", NULL);
	g_autofree char *config = perf_config();
	if (symlink(program, link) != 0)
		return fail_errno(error, "cannot make %s", link);
	if (!g_file_set_contents_full(config_path, config, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
		return false;
	g_autofree char *path = g_strconcat(folder, ":", g_getenv("PATH") ?: "/bin:/usr/bin", NULL);
	*environment = g_environ_setenv(*environment, "PATH", path, TRUE);
	*environment = g_environ_setenv(*environment, "PERF_CONFIG", config_path, TRUE);
	return true;
}
