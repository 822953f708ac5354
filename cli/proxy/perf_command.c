#include "cli/proxy/perf_command.h"

#include <getopt.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The words from the subcommand on, or NULL if this is not perf with one. */
static char **find_subcommand(char **command)
{
	static const char *const take_values[] = {"--buildid-dir", "--debug", "--debug-file",
	                                          "--debugfs-dir", NULL};
	g_autofree char *name = g_path_get_basename(command[0]);
	if (!g_regex_match_simple("^perf([-_][a-z]+|[-_]?[0-9].*)?$", name, G_REGEX_RAW, 0))
		return NULL;
	char **word = command + 1;
	for (; *word && **word == '-'; word++) {
		if (word[1] && g_strv_contains(take_values, *word))
			word++;
	}
	return *word ? word : NULL;
}

bool perf_command_reads_symbols(char **command)
{
	static const char *const readers[] = {"report", "script", "annotate", "top",  "diff",
	                                      "c2c",    "mem",    "data",     "lock", NULL};
	char **words = find_subcommand(command);
	return words && g_strv_contains(readers, *words);
}

static bool only_reads_a_recording(char **words)
{
	static const char *const plain[] = {"report", "annotate", "data", NULL};
	if (g_strv_contains(plain, words[0]))
		return true;
	/* The others take a verb, which may follow options. What comes after `record`, or its short
	 * forms, is the workload's. */
	for (char **word = words + 1; *word && !g_str_equal(*word, "--"); word++) {
		if (g_str_equal(*word, "report"))
			return true;
		if (g_str_has_prefix(*word, "rec") && g_str_has_prefix("record", *word))
			return false;
	}
	/* `perf script NAME COMMAND` records too. */
	return g_str_equal(words[0], "script") && (!words[1] || words[1][0] == '-');
}

const char *perf_command_recording(char **command)
{
	char **words = find_subcommand(command);
	if (!words || !only_reads_a_recording(words))
		return NULL;
	for (char **word = command; word < words; word++) {
		if (g_str_has_prefix(*word, "--buildid-dir"))
			return NULL;
	}

	/* Under --symfs perf uses another build-id cache, and with the last two it needs none. */
	static const struct option known[] = {
	    {"input", required_argument, NULL, 'i'}, {"symfs", required_argument, NULL, 'h'},
	    {"header-only", no_argument, NULL, 'h'}, {"help", no_argument, NULL, 'h'},
	    {"header", no_argument, NULL, '?'},      {0}};
	struct stat status;
	bool is_piped = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
	const char *path = is_piped && !g_str_equal(words[0], "annotate") ? "-" : "perf.data";
	optind = 0;
	for (int option;
	     (option = getopt_long(g_strv_length(words), words, "-:i:", known, NULL)) != -1;) {
		if (option == 'h')
			return NULL;
		/* The other options are unknown here, so the i may be a letter of a value, as in -Fip. */
		if (option == 'i' && (g_str_equal(optarg, "-") || access(optarg, F_OK) == 0))
			path = optarg;
	}
	bool is_stored = !g_str_equal(path, "-") && stat(path, &status) == 0 &&
	                 (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
	return is_stored ? path : NULL;
}
