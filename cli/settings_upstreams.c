#include "base/text.h"
#include "cli/settings_parts.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

enum {
	URL_LIST_LIMIT = 1 << 20
};

void upstream_setting_free(UpstreamSetting *upstream)
{
	g_free(upstream->url);
	g_strfreev(upstream->headers);
	g_free(upstream->origin);
	g_free(upstream);
}

void upstream_setting_add_header(UpstreamSetting *upstream, const char *header)
{
	size_t count = 0;
	for (; upstream->headers[count]; count++) {
		if (g_ascii_strncasecmp(upstream->headers[count], header, strcspn(header, ":") + 1) == 0)
			return;
	}
	upstream->headers = g_renew(char *, upstream->headers, count + 2);
	upstream->headers[count] = g_strdup(header);
	upstream->headers[count + 1] = NULL;
}

static bool is_server(GUri *uri)
{
	const char *scheme = g_uri_get_scheme(uri), *host = g_uri_get_host(uri);
	if (g_uri_get_query(uri) || g_uri_get_fragment(uri))
		return false;
	if (strcmp(scheme, "file") == 0)
		return (!host || !*host || !strcmp(host, "localhost")) && g_uri_get_path(uri)[0] == '/';
	return (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) && host && *host &&
	       !host[strspn(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._:%")];
}

/* One spelling for each server, since misses and credentials are kept by URL. */
static char *plain_url(GUri *uri)
{
	g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri) ? g_uri_get_host(uri) : "", -1);
	const char *scheme = g_uri_get_scheme(uri);
	int port = g_uri_get_port(uri);
	if (port == (strcmp(scheme, "https") == 0 ? 443 : 80))
		port = -1;
	g_autofree char *path = g_strdup(g_uri_get_path(uri));
	for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
		path[--length] = '\0';
	return g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, host, port, path, NULL, NULL);
}

UpstreamSetting *upstream_setting_parse(const char *url, const char *origin, GError **error)
{
	/* libdebuginfod, through libcurl, takes a bare host:port. */
	bool has_scheme = strstr(url, ":/");
	g_autofree char *whole = g_strconcat(has_scheme ? "" : "http://", url, NULL);
	g_autoptr(GUri) uri = g_uri_parse(whole, G_URI_FLAGS_ENCODED, NULL);
	if (!uri || !is_server(uri) || (!has_scheme && !strpbrk(url, ".:"))) {
		const char *at = strrchr(url, '@');
		setting_blame(error, origin, "'%s%.*s' is not an http://, https:// or file:/// URL%s",
		              at ? "..." : "", (int)strcspn(at ? at : url, "?"), at ? at : url,
		              strchr(url, '?') ? " without a query" : "");
		return NULL;
	}
	UpstreamSetting *upstream = g_new(UpstreamSetting, 1);
	*upstream = (UpstreamSetting){
	    .url = plain_url(uri), .headers = g_new0(char *, 1), .origin = g_strdup(origin)};
	g_autofree char *user = g_uri_unescape_string(g_uri_get_userinfo(uri), NULL);
	if (user) {
		g_autofree char *pair = g_strconcat(user, strchr(user, ':') ? "" : ":", NULL);
		g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
		g_autofree char *header = g_strconcat("Authorization: Basic ", encoded, NULL);
		upstream_setting_add_header(upstream, header);
	}
	return upstream;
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
	return strcmp(((const UpstreamSetting *)a)->url, ((const UpstreamSetting *)b)->url) == 0;
}

static bool consider(Search *search, const char *url, const char *origin, GError **error)
{
	g_autoptr(UpstreamSetting) upstream = upstream_setting_parse(url, origin, error);
	if (!upstream)
		return false;
	upstream->inherited = search->inherited;
	const GPtrArray *sections = search->settings->sections;
	for (size_t i = 0; i < sections->len; i++) {
		const UpstreamSetting *section = sections->pdata[i];
		if (!same_url(section, upstream))
			continue;
		upstream->optional |= section->optional;
		for (char **header = section->headers; *header; header++)
			upstream_setting_add_header(upstream, *header);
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
		g_autofree char *url = g_uri_escape_string(trimmed, "/:%", FALSE);
		return consider(search, url, origin, error);
	}
	g_auto(GStrv) words = g_strsplit_set(text, " \t\r\n,", -1);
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
	    g_ptr_array_new_with_free_func((GDestroyNotify)upstream_setting_free);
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
