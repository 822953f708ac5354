#include "base/text.h"
#include "cli/command.h"
#include "cli/proxy/commands.h"
#include "cli/proxy/user_units.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROXY_URL "http://" LISTENER_DEFAULT
#define BLOCK_START "# From here on, saved by 'dbgproxy setup'."
#define BLOCK_END "# Up to here, saved by 'dbgproxy setup'."

enum {
	CONFIG_LIMIT = 1 << 20,
	OPTION_UNDO = 0x100,
	OPTION_VERSION,
};

/* The user's config file, in three parts. Setup changes only the middle one. */
typedef struct {
	char *path;
	char *before, *after;
	GString *saved;
} ConfigFile;

static void config_file_done(ConfigFile *file)
{
	g_free(file->path);
	g_free(file->before);
	g_free(file->after);
	g_string_free(file->saved, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConfigFile, config_file_done)

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');
	return *end ? end + 1 : end;
}

static bool config_file_read(ConfigFile *file, GError **error)
{
	g_autofree char *path = settings_user_config_path();
	/* It may be a link into the user's own collection of such files. */
	*file = (ConfigFile){.path = realpath(path, NULL) ?: g_strdup(path), .saved = g_string_new("")};
	g_autofree char *text =
	    access(path, F_OK) == 0 ? text_read_file(path, CONFIG_LIMIT, error) : g_strdup("");
	if (!text)
		return false;
	const char *start = strstr(text, BLOCK_START), *end = start ? strstr(start, BLOCK_END) : NULL;
	bool is_unended = !end && *text && !g_str_has_suffix(text, "\n");
	file->before =
	    end ? g_strndup(text, start - text) : g_strconcat(text, &"\n"[!is_unended], NULL);
	file->after = g_strdup(end ? next_line(end) : "");
	if (end && next_line(start) < end)
		g_string_append_len(file->saved, next_line(start), end - next_line(start));
	return true;
}

static bool config_file_write(const ConfigFile *file, GError **error)
{
	bool has_block = file->saved->len > 0;
	g_autofree char *text =
	    g_strconcat(file->before, has_block ? BLOCK_START "\n" : "", file->saved->str,
	                has_block ? BLOCK_END "\n" : "", file->after, NULL);
	g_autofree char *folder = g_path_get_dirname(file->path);
	if (!*text)
		return unlink(file->path) == 0 || fail_errno(error, "cannot remove %s", file->path);
	if (g_mkdir_with_parents(folder, 0700) != 0)
		return fail_errno(error, "cannot make %s", folder);
	/* An existing file keeps its mode, and a URL may have brought a password. */
	chmod(file->path, 0600);
	return g_file_set_contents_full(file->path, text, -1,
	                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
	                                0600, error);
}

typedef struct {
	char *config_prefix; /* of the origins that lie in the user's config */
	GPtrArray *found;
	bool has_own;     /* any came from our own settings or from DEBUGINFOD_URLS */
	bool has_unsaved; /* any came from elsewhere than the two config files */
} Survey;

/* Turning each one down makes the search go through every source. The user's tools ask the servers
 * in DEBUGINFOD_URLS today, even if our own settings name others, so those must be kept too. */
static bool note_upstream(const UpstreamSpec *upstream, void *data)
{
	Survey *survey = data;
	Listener proxy = {.port = 8033};
	inet_pton(AF_INET6, "::ffff:127.0.0.1", &proxy.address);
	bool is_last_resort = upstream->inherited && !g_str_equal(upstream->origin, "DEBUGINFOD_URLS");
	if (listener_is_named_by(&proxy, upstream->url) || (is_last_resort && survey->has_own))
		return false;
	survey->has_own |= !is_last_resort;
	survey->has_unsaved |= upstream->inherited || g_str_equal(upstream->origin, "--upstream") ||
	                       g_str_equal(upstream->origin, "DBGPROXY_UPSTREAMS");
	g_ptr_array_add(survey->found, upstream_spec_copy(upstream));
	return false;
}

static bool is_covered(const Survey *survey, guint index)
{
	const UpstreamSpec *upstream = survey->found->pdata[index];
	for (guint i = 0; i < survey->found->len; i++) {
		const UpstreamSpec *other = survey->found->pdata[i];
		if (g_str_equal(other->url, upstream->url) &&
		    (i < index || g_str_has_prefix(other->origin, survey->config_prefix)))
			return true;
	}
	return false;
}

static void save_upstream(ConfigFile *file, const UpstreamSpec *upstream)
{
	g_string_append_printf(file->saved, "upstream = %s\n", upstream->url);
	const char *first = upstream->headers[0];
	if (first && g_str_has_prefix(first, "Authorization: Basic ") && !strstr(file->before, first))
		g_string_append_printf(file->saved, "[%s]\nheader = %s\n", upstream->url, first);
	command_note("saved the upstream %s, from %s, in %s", upstream->url, upstream->origin,
	             file->path);
}

static bool save_upstreams(const Settings *settings, GError **error)
{
	g_autofree char *path = settings_user_config_path();
	g_autofree char *prefix = g_strconcat(path, ":", NULL);
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)upstream_spec_free);
	Survey survey = {.config_prefix = prefix, .found = found};
	g_autoptr(GPtrArray) none = settings_upstreams(settings, note_upstream, &survey, error);
	if (!none)
		return false;
	if (found->len == 0)
		return fail(error, DBG_ERROR_FAILED,
		            "no upstream is set, so the proxy would have nobody to ask. Name one: "
		            "dbgproxy setup --upstream https://debuginfod.elfutils.org");
	/* A copy of the system's list would hide later changes to it. */
	if (!survey.has_unsaved)
		return true;
	g_auto(ConfigFile) file;
	if (!config_file_read(&file, error))
		return false;
	size_t length = file.saved->len;
	for (guint i = 0; i < found->len; i++) {
		if (!is_covered(&survey, i))
			save_upstream(&file, found->pdata[i]);
	}
	return file.saved->len == length || config_file_write(&file, error);
}

static bool set_up(Settings *settings, GError **error)
{
	if (!settings_load(settings, error) || !save_upstreams(settings, error) ||
	    !user_units_enable(error))
		return false;
	command_note("the proxy now starts on demand. Put this line in your shell profile:");
	puts("export DEBUGINFOD_URLS=" PROXY_URL);
	return true;
}

static bool undo(GError **error)
{
	g_auto(ConfigFile) file;
	if (!config_file_read(&file, error))
		return false;
	user_units_disable();
	g_autoptr(GString) urls = g_string_new(NULL);
	TextLines lines = text_lines(file.saved->str);
	for (const char *line; (line = text_lines_next(&lines));) {
		if (g_str_has_prefix(line, "upstream = "))
			g_string_append_printf(urls, "%s%s", urls->len ? " " : "",
			                       line + strlen("upstream = "));
	}
	bool had_block = file.saved->len > 0;
	g_string_truncate(file.saved, 0);
	if (had_block && !config_file_write(&file, error))
		return false;
	command_note("the proxy is switched off; its cache is kept. Take the line with " PROXY_URL
	             " out of your shell profile%s",
	             urls->len ? ". This one names the servers that were saved:" : "");
	g_autofree char *quoted = g_shell_quote(urls->str);
	if (urls->len)
		printf("export DEBUGINFOD_URLS=%s\n", quoted);
	return true;
}

int proxy_setup(int argc, char **argv)
{
	static const struct option options[] = {{"upstream", required_argument, NULL, OPTION_UPSTREAM},
	                                        {"undo", no_argument, NULL, OPTION_UNDO},
	                                        {"help", no_argument, NULL, 'h'},
	                                        {"version", no_argument, NULL, OPTION_VERSION},
	                                        {0}};
	g_auto(Settings) settings = {0};
	g_autoptr(GError) error = NULL;
	bool undoes = false;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h')
			command_show_help(proxy_help);
		else if (option == OPTION_VERSION)
			command_show_version();
		else if (option == OPTION_UNDO)
			undoes = true;
		else if (!settings_option(&settings, option, optarg))
			command_option_error(option, argv);
	}
	if (optind < argc)
		command_usage_error("unexpected '%s'", argv[optind]);
	if (!(undoes ? undo(&error) : set_up(&settings, &error)))
		return command_fail(error);
	return command_finish(EXIT_SUCCESS);
}
