#include "cli/suggestion.h"

#include <string.h>

char *shell_word(const char *text)
{
	size_t plain = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-=+");
	return plain && !text[plain] ? g_strdup(text) : g_shell_quote(text);
}

/* The environment and the config files will reach the next command by themselves. */
static const char *if_option(const Setting *setting)
{
	return setting->text && setting->origin[0] == '-' ? setting->text : NULL;
}

char *suggest_command(const char *program, const Settings *settings, const LocatorOptions *places,
                      const char *recording)
{
	const char *words[][2] = {
	    {" --cache ", if_option(&settings->cache)},
	    {" --max-size ", if_option(&settings->max_size)},
	    {" --symfs ", places->symfs},
	    {" --buildid-dir ", places->buildid_dir},
	    {recording[0] == '-' ? " -- " : " ", recording},
	};
	GString *command = g_string_new(program);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (!words[i][1])
			continue;
		g_autofree char *word = shell_word(words[i][1]);
		g_string_append_printf(command, "%s%s", words[i][0], word);
	}
	return g_string_free(command, FALSE);
}
