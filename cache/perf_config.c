#include "cache/perf_config.h"

#include "base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	TEXT_LIMIT = 1 << 20
};

static void append_file(GString *config, const char *path)
{
	g_autofree char *text = text_read_file(path, TEXT_LIMIT, NULL);
	if (text)
		g_string_append_printf(config, "%s\n", text);
}

static bool is_switched_on(const char *variable)
{
	const char *value = g_getenv(variable);
	return value && !g_regex_match_simple("^(0|false|no|off|)$", value, G_REGEX_CASELESS, 0);
}

/* perf ignores another user's, as `sudo -E` would bring it. */
static bool is_ours_or_roots(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && (status.st_uid == 0 || status.st_uid == geteuid());
}

char *perf_config_text(void)
{
	GString *config = g_string_new(NULL);
	g_autofree char *own = g_build_filename(g_get_home_dir(), ".perfconfig", NULL);
	if (g_getenv("PERF_CONFIG")) {
		append_file(config, g_getenv("PERF_CONFIG"));
	} else {
		if (!is_switched_on("PERF_CONFIG_NOSYSTEM"))
			append_file(config, "/etc/perfconfig");
		if (!is_switched_on("PERF_CONFIG_NOGLOBAL") && is_ours_or_roots(own))
			append_file(config, own);
	}
	return g_string_free(config, FALSE);
}

/* Outside quotes, # and ; start a comment, and a run of blanks counts as one. */
static char *unquote(const char *text)
{
	GString *value = g_string_new(NULL);
	for (bool is_quoted = false, follows_blank = false; *text; text++) {
		if (!is_quoted && strchr("#;", *text))
			break;
		if (!is_quoted && g_ascii_isspace(*text)) {
			follows_blank = value->len > 0;
			continue;
		}
		if (follows_blank)
			g_string_append_c(value, ' ');
		follows_blank = false;
		if (*text == '"') {
			is_quoted = !is_quoted;
		} else if (*text == '\\' && text[1]) {
			text++;
			g_string_append_c(value, *text == 'n' ? '\n' : *text == 't' ? '\t' : *text);
		} else {
			g_string_append_c(value, *text);
		}
	}
	return g_string_free(value, FALSE);
}

char *perf_config_value(const char *section, const char *key)
{
	g_autofree char *text = perf_config_text();
	TextLines lines = text_lines(text);
	bool in_section = false;
	char *value = NULL;
	for (char *line; (line = text_lines_next(&lines));) {
		/* A key may follow its section's name on one line. */
		char *bracket = *line == '[' ? strchr(line, ']') : NULL;
		if (bracket) {
			*bracket = '\0';
			in_section = g_ascii_strcasecmp(line + 1, section) == 0;
		}
		g_auto(GStrv) pair = g_strsplit(bracket ? bracket + 1 : line, "=", 2);
		if (in_section && g_strv_length(pair) == 2 &&
		    !g_ascii_strcasecmp(g_strstrip(pair[0]), key)) {
			g_free(value);
			value = unquote(pair[1]);
		}
	}
	return value;
}
