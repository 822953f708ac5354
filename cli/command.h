/* What every command does alike: its name in messages, notes, failure and exit status. */
#pragma once

#include "base/error.h"

enum {
	EXIT_USAGE = 2
};

/* Call first in main. `name` is static. */
void command_init(const char *name);

/* Prints "NAME: text" on standard error, with anything that could steer a terminal escaped. */
void command_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error and returns the exit status that it calls for. */
int command_fail(const GError *error);

/* For a wrong command line: prints the message and where help is, and exits with EXIT_USAGE. */
G_NORETURN void command_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For getopt_long's '?' (unknown) and ':' (no argument), with opterr off. */
G_NORETURN void command_option_error(int result, char **argv);

/* These print to standard output and exit. */
G_NORETURN void command_show_help(const char *text);
G_NORETURN void command_show_version(void);

/* Flushes standard output. Returns `status`, or 1 with a message if a write had failed. */
int command_finish(int status);
