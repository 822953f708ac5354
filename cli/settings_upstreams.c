#include "base/text.h"
#include "cli/settings_parts.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

enum {
	URL_LIST_LIMIT = 1 << 20
};

UpstreamSpec *settings_parse_upstream(const char *url, const char *origin, GError **error)
{
	/* libdebuginfod, through libcurl, takes a bare host:port. */
	bool is_bare = !strstr(url, ":/") && g_ascii_isalnum(*url) && strpbrk(url, ".:");
	g_autofree char *whole = g_strconcat(is_bare ? "http://" : "", url, NULL);
	g_autoptr(GError) problem = NULL;
	UpstreamSpec *upstream = upstream_spec_new(whole, &problem);
	if (upstream)
		upstream->origin = g_strdup(origin);
	else
		setting_blame(error, origin, "%s", problem->message);
	return upstream;
}

/* The first to give a header wins: the URL itself, then the user's file, then the system's. */
static void offer_header(UpstreamSpec *upstream, const char *header)
{
	for (char **present = upstream->headers; *present; present++) {
		if (g_ascii_strncasecmp(*present, header, strcspn(header, ":") + 1) == 0)
			return;
	}
	upstream_spec_add_header(upstream, header);
}

typedef struct {
	const Settings *settings;
	UpstreamFilter *filter;
	void *data;
	bool inherited;
	GPtrArray *chosen;
} Search;

static gboolean same_url(const void *a, const void *b)
{
	return strcmp(((const UpstreamSpec *)a)->url, ((const UpstreamSpec *)b)->url) == 0;
}

static bool consider(Search *search, const char *url, const char *origin, GError **error)
{
	g_autoptr(UpstreamSpec) upstream = settings_parse_upstream(url, origin, error);
	if (!upstream)
		return false;
	upstream->inherited = search->inherited;
	const GPtrArray *sections = search->settings->sections;
	for (size_t i = 0; i < sections->len; i++) {
		const UpstreamSpec *section = sections->pdata[i];
		if (!same_url(section, upstream))
			continue;
		upstream->optional |= section->optional;
		for (char **header = section->headers; *header; header++)
			offer_header(upstream, *header);
	}
	if (!g_ptr_array_find_with_equal_func(search->chosen, upstream, same_url, NULL) &&
	    (!search->filter || search->filter(upstream, search->data)))
		g_ptr_array_add(search->chosen, g_steal_pointer(&upstream));
	return true;
}

static bool consider_words(Search *search, const char *text, const char *origin, GError **error)
{
	/* A folder's name may hold blanks, so a line with one file URL is not split. */
	if (!search->inherited && g_str_has_prefix(text, "file:///") && !strstr(text + 5, "://")) {
		g_autofree char *trimmed = g_strchomp(g_strdup(text));
		return consider(search, trimmed, origin, error);
	}
	/* A comma before an @ is part of a password. */
	g_auto(GStrv) words =
	    g_regex_split_simple("[ \t\r\n]|,(?![^ \t\r\n/@]*@)", text, G_REGEX_RAW, 0);
	for (char **word = words; *word && **word != '#'; word++) {
		/* The ima: words set libdebuginfod's signature policy. */
		if (**word && !g_str_has_prefix(*word, "ima:") && !consider(search, *word, origin, error))
			return false;
	}
	return true;
}

static bool consider_list(Search *search, const GPtrArray *list, GError **error)
{
	if (!list || search->chosen->len > 0)
		return true;
	for (size_t i = 0; i < list->len; i++) {
		const Setting *setting = list->pdata[i];
		if (!consider_words(search, setting->text, setting->origin, error))
			return false;
	}
	return true;
}

static bool consider_variable(Search *search, const char *name, GError **error)
{
	const char *text = g_getenv(name);
	return !text || search->chosen->len > 0 || consider_words(search, text, name, error);
}

static bool consider_system_files(Search *search, GError **error)
{
	const char *urls = g_getenv("DEBUGINFOD_URLS");
	if (search->chosen->len > 0 || (urls && !urls[strspn(urls, " \t")]))
		return true;
	g_autofree char *pattern = settings_system_path("debuginfod/*.urls");
	g_autoptr(GPtrArray) list = NULL;
	glob_t files = {0};
	glob(pattern, 0, NULL, &files);
	bool readable = true;
	for (size_t i = 0; readable && i < files.gl_pathc; i++) {
		if (access(files.gl_pathv[i], R_OK) != 0)
			continue;
		g_autofree char *text = text_read_file(files.gl_pathv[i], URL_LIST_LIMIT, error);
		readable = text;
		TextLines lines = text ? text_lines(text) : (TextLines){0};
		for (const char *line; text && (line = text_lines_next(&lines));) {
			g_autofree char *origin = g_strdup_printf("%s:%u", files.gl_pathv[i], lines.number);
			setting_list_add(&list, line, origin);
		}
	}
	globfree(&files);
	return readable && consider_list(search, list, error);
}

GPtrArray *settings_upstreams(const Settings *settings, UpstreamFilter *filter, void *data,
                              GError **error)
{
	g_autoptr(GPtrArray) chosen =
	    g_ptr_array_new_with_free_func((GDestroyNotify)upstream_spec_free);
	Search search = {settings, filter, data, false, chosen};
	if (!consider_list(&search, settings->option_upstreams, error) ||
	    !consider_variable(&search, "DBGPROXY_UPSTREAMS", error) ||
	    !consider_list(&search, settings->user_upstreams, error) ||
	    !consider_list(&search, settings->system_upstreams, error))
		return NULL;
	search.inherited = true;
	if (!consider_variable(&search, "DEBUGINFOD_URLS", error) ||
	    !consider_system_files(&search, error))
		return NULL;
	return g_steal_pointer(&chosen);
}

char *settings_no_upstream_note(void)
{
	g_autofree char *path = settings_user_config_path();
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *quoted_path = g_shell_quote(path);
	g_autofree char *quoted_folder = g_shell_quote(folder);
	return g_strdup_printf("no upstream is set, so working offline. To add one: mkdir -p %s && "
	                       "echo 'upstream = https://debuginfod.elfutils.org' >> %s",
	                       quoted_folder, quoted_path);
}
