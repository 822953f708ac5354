#include "cli/command.h"

#include "base/text.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

void command_init(const char *name)
{
	g_set_prgname(name);
	opterr = 0;
}

G_GNUC_PRINTF(1, 0) static void print_note(const char *format, va_list arguments)
{
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text_printable(text);
	fprintf(stderr, "%s: %s\n", g_get_prgname(), printable);
}

void command_note(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_note(format, arguments);
	va_end(arguments);
}

int command_fail(const GError *error)
{
	command_note("%s", error->message);
	return g_error_matches(error, DBG_ERROR, DBG_ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}

void command_usage_error(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_note(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try '%s --help'.\n", g_get_prgname());
	exit(EXIT_USAGE);
}

void command_option_error(int result, char **argv)
{
	const char letter[] = {'-', (char)optopt, '\0'};
	const char *option = argv[optind - 1];
	if (!g_str_has_prefix(option, "--") && optopt > 0 && optopt < 128)
		option = letter;
	if (result == ':')
		command_usage_error("%s needs a value", option);
	command_usage_error("%s is not a supported option", option);
}

void command_show_help(const char *text)
{
	fputs(text, stdout);
	exit(command_finish(EXIT_SUCCESS));
}

void command_show_version(void)
{
	printf("%s %s\n", g_get_prgname(), DBGPROXY_VERSION);
	exit(command_finish(EXIT_SUCCESS));
}

int command_finish(int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	command_note("cannot write to standard output: %s", g_strerror(errno));
	return EXIT_FAILURE;
}
