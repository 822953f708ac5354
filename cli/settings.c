#include "cli/settings.h"

#include "base/text.h"
#include "cli/settings_parts.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	CONFIG_LIMIT = 1 << 20
};

static void setting_done(Setting *setting)
{
	g_clear_pointer(&setting->text, g_free);
	g_clear_pointer(&setting->origin, g_free);
}

static void setting_set(Setting *setting, const char *text, const char *origin)
{
	setting_done(setting);
	*setting = (Setting){g_strdup(text), g_strdup(origin)};
}

static void setting_free(void *setting)
{
	setting_done(setting);
	g_free(setting);
}

void setting_list_add(GPtrArray **list, const char *text, const char *origin)
{
	if (!*list)
		*list = g_ptr_array_new_with_free_func(setting_free);
	Setting *setting = g_new0(Setting, 1);
	setting_set(setting, text, origin);
	g_ptr_array_add(*list, setting);
}

void settings_done(Settings *settings)
{
	setting_done(&settings->cache);
	setting_done(&settings->max_size);
	setting_done(&settings->offline);
	setting_done(&settings->listen_token);
	g_clear_pointer(&settings->option_upstreams, g_ptr_array_unref);
	g_clear_pointer(&settings->user_upstreams, g_ptr_array_unref);
	g_clear_pointer(&settings->system_upstreams, g_ptr_array_unref);
	g_clear_pointer(&settings->sections, g_ptr_array_unref);
}

bool settings_option(Settings *settings, int option, const char *argument)
{
	if (option == OPTION_CACHE)
		setting_set(&settings->cache, argument, "--cache");
	else if (option == OPTION_MAX_SIZE)
		setting_set(&settings->max_size, argument, "--max-size");
	else if (option == OPTION_OFFLINE)
		setting_set(&settings->offline, "yes", "--offline");
	else if (option == OPTION_UPSTREAM)
		setting_list_add(&settings->option_upstreams, argument, "--upstream");
	else
		return false;
	return true;
}

void setting_blame(GError **error, const char *origin, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_set_error(error, DBG_ERROR, origin[0] == '-' ? DBG_ERROR_USAGE : DBG_ERROR_INVALID, "%s: %s",
	            origin, problem);
}

#define blame(...) (setting_blame(__VA_ARGS__), false)

static bool parse_flag(const char *text, const char *origin, bool *flag, GError **error)
{
	static const char *const yes[] = {"1", "yes", "true", "on", NULL};
	static const char *const no[] = {"0", "no", "false", "off", NULL};
	g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
	*flag = g_strv_contains(yes, word);
	return *flag || g_strv_contains(no, word) ||
	       blame(error, origin, "'%s' is neither yes nor no", text);
}

static bool parse_size(const Setting *setting, uint64_t *bytes, GError **error)
{
	static const char units[] = "kmgt";
	g_autofree char *text = g_strstrip(g_ascii_strdown(setting->text, -1));
	char *rest;
	double size = g_ascii_strtod(text, &rest);
	bool is_number = rest > text && rest == text + strspn(text, "0123456789.");
	rest += strspn(rest, " ");
	const char *unit = *rest ? strchr(units, *rest) : NULL;
	if (unit) {
		size *= UINT64_C(1) << 10 * (unit - units + 1);
		rest += rest[1] == 'i' ? 2 : 1;
	}
	if (!is_number || (*rest && strcmp(rest, "b") != 0) || size > 0x1p61)
		return blame(error, setting->origin, "'%s' is not a size such as 500M or 10G",
		             setting->text);
	*bytes = size;
	return true;
}

static char *expand_home(const char *path)
{
	if (path[0] == '~' && (!path[1] || path[1] == '/'))
		return g_strconcat(g_get_home_dir(), path + 1, NULL);
	return g_strdup(path);
}

/* One config file as it is read. */
typedef struct {
	Settings *settings;
	GPtrArray **upstreams;
	UpstreamSpec *section;
	const char *origin; /* of the present line */
	Setting cache, max_size, offline, listen_token;
} Config;

static void config_done(Config *config)
{
	setting_done(&config->cache);
	setting_done(&config->max_size);
	setting_done(&config->offline);
	setting_done(&config->listen_token);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Config, config_done)

static bool is_header(const char *text)
{
	size_t name = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");
	return name > 0 && text[name] == ':';
}

/* Messages here never quote a value, which may be a secret. */
static bool take_section_key(Config *config, const char *key, const char *value, GError **error)
{
	static const char *const keys[] = {"optional", "token", "header", NULL};
	if (!g_strv_contains(keys, key))
		return blame(error, config->origin,
		             "'%s' is not one of cache, max-size, offline, upstream, listen-token, "
		             "optional, token and header",
		             key);
	if (!config->section)
		return blame(error, config->origin, "%s belongs under a [URL] line naming its upstream",
		             key);
	if (strcmp(key, "optional") == 0)
		return parse_flag(value, config->origin, &config->section->optional, error);
	g_autofree char *printable = text_printable(value);
	if (strcmp(printable, value) != 0)
		return blame(error, config->origin, "the %s holds a control character", key);
	if (strcmp(key, "header") == 0 && !is_header(value))
		return blame(error, config->origin, "write a header as 'header = Name: value'");
	g_autofree char *header =
	    g_strconcat(strcmp(key, "token") == 0 ? "Authorization: Bearer " : "", value, NULL);
	upstream_spec_add_header(config->section, header);
	return true;
}

static bool take_key(Config *config, const char *key, const char *value, GError **error)
{
	if (!*value)
		return blame(error, config->origin, "%s has no value", key);
	if (strcmp(key, "upstream") == 0 || strcmp(key, "upstreams") == 0)
		setting_list_add(config->upstreams, value, config->origin);
	else if (strcmp(key, "max-size") == 0)
		setting_set(&config->max_size, value, config->origin);
	else if (strcmp(key, "offline") == 0)
		setting_set(&config->offline, value, config->origin);
	else if (strcmp(key, "listen-token") == 0)
		setting_set(&config->listen_token, value, config->origin);
	else if (strcmp(key, "cache") != 0)
		return take_section_key(config, key, value, error);
	else if (value[0] == '/' || g_str_has_prefix(value, "~/"))
		setting_set(&config->cache, value, config->origin);
	else
		return blame(error, config->origin, "the cache folder must start with / or ~/");
	return true;
}

/* Drops quotes, or else a comment: a # after a blank. NULL if a quote is not closed. */
static char *bare_value(char *value)
{
	if (*value == '"' || *value == '\'') {
		char *end = strchr(value + 1, *value);
		if (!end || !strchr("#", end[1 + strspn(end + 1, " \t")]))
			return NULL;
		*end = '\0';
		return value + 1;
	}
	for (char *at = value; *at; at++) {
		if (g_ascii_isspace(at[0]) && at[1] == '#')
			at[1] = '\0';
	}
	return g_strchomp(value);
}

static bool take_section(Config *config, char *line, GError **error)
{
	char *end = strrchr(bare_value(line), ']');
	if (!end || end[1])
		return blame(error, config->origin, "write a section as [URL]");
	*end = '\0';
	config->section = settings_parse_upstream(g_strstrip(line + 1), config->origin, error);
	if (!config->section)
		return false;
	g_ptr_array_add(config->settings->sections, config->section);
	return true;
}

static bool take_line(Config *config, char *line, GError **error)
{
	if (*line == ';')
		return true;
	if (*line == '[')
		return take_section(config, line, error);
	size_t key_length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z "-_");
	char *equals = line + key_length + strspn(line + key_length, " \t");
	if (key_length == 0 || *equals != '=')
		return blame(error, config->origin, "expected 'name = value', such as 'upstream = URL'");
	g_autofree char *key = g_strdelimit(g_ascii_strdown(line, key_length), "_", '-');
	const char *value = bare_value(g_strchug(equals + 1));
	if (!value)
		return blame(error, config->origin, "quotes must enclose the whole value");
	return take_key(config, key, value, error);
}

static void fall_back(Setting *setting, const char *text, const char *origin)
{
	if (!setting->text && text && *text)
		setting_set(setting, text, origin);
}

/* `optional` passes over a file that this user may not read: a team proxy's holds secrets. */
static bool read_config(Settings *settings, const char *path, bool optional, GPtrArray **upstreams,
                        GError **error)
{
	if (access(path, R_OK) != 0 &&
	    (errno != EACCES || optional || !g_file_test(path, G_FILE_TEST_EXISTS)))
		return true;
	g_autofree char *text = text_read_file(path, CONFIG_LIMIT, error);
	if (!text)
		return false;
	/* Lines pasted from a web page bring no-break spaces. */
	g_autoptr(GString) plain = g_string_new(text);
	g_string_replace(plain, "\u00a0", " ", 0);
	g_auto(Config) config = {.settings = settings, .upstreams = upstreams};
	TextLines lines = text_lines(plain->str);
	for (char *line; (line = text_lines_next(&lines));) {
		g_autofree char *origin = g_strdup_printf("%s:%u", path, lines.number);
		config.origin = origin;
		if (!take_line(&config, line, error))
			return false;
	}
	fall_back(&settings->cache, config.cache.text, config.cache.origin);
	fall_back(&settings->max_size, config.max_size.text, config.max_size.origin);
	fall_back(&settings->offline, config.offline.text, config.offline.origin);
	fall_back(&settings->listen_token, config.listen_token.text, config.listen_token.origin);
	return true;
}

char *settings_user_config_path(void)
{
	return g_build_filename(g_get_user_config_dir(), "dbgproxy", "config", NULL);
}

char *settings_system_path(const char *relative)
{
	const char *root = g_getenv("DBGPROXY_SYSCONFDIR");
	return g_build_filename(root && *root ? root : "/etc", relative, NULL);
}

static void fall_back_on_variable(Setting *setting, const char *name)
{
	fall_back(setting, g_getenv(name), name);
}

bool settings_load(Settings *settings, GError **error)
{
	fall_back_on_variable(&settings->cache, "DBGPROXY_CACHE");
	fall_back_on_variable(&settings->max_size, "DBGPROXY_MAX_SIZE");
	fall_back_on_variable(&settings->offline, "DBGPROXY_OFFLINE");
	fall_back_on_variable(&settings->listen_token, "DBGPROXY_TOKEN");

	settings->sections = g_ptr_array_new_with_free_func((GDestroyNotify)upstream_spec_free);
	g_autofree char *user = settings_user_config_path();
	g_autofree char *system = settings_system_path("dbgproxy/config");
	if (!read_config(settings, user, false, &settings->user_upstreams, error) ||
	    !read_config(settings, system, true, &settings->system_upstreams, error))
		return false;

	g_autofree char *usual = g_build_filename(g_get_user_cache_dir(), "dbgproxy", NULL);
	fall_back(&settings->cache, usual, "default");
	fall_back(&settings->max_size, "10G", "default");
	fall_back(&settings->offline, "no", "default");
	if (!*settings->cache.text)
		return blame(error, settings->cache.origin, "the folder's name is empty");
	g_autofree char *folder = expand_home(settings->cache.text);
	g_free(settings->cache.text);
	settings->cache.text = g_canonicalize_filename(folder, NULL);
	return parse_size(&settings->max_size, &settings->max_bytes, error) &&
	       parse_flag(settings->offline.text, settings->offline.origin, &settings->is_offline,
	                  error);
}

Cache *settings_open_cache(const Settings *settings, GError **error)
{
	return cache_open(settings->cache.text, settings->max_bytes, error);
}
