/* Where the output ends up: a pipe, a terminal and its pager, or a file that appears whole or not
 * at all. A process has at most one. */
#pragma once

#include "cli/report/arguments.h"

typedef struct {
	Output output; /* first, so that its callback can find the rest */
	bool is_terminal, is_file;

	/* Private. */
	const char *name;
	const char *pager;
	GPid pager_pid;
} Destination;

bool destination_open(Destination *destination, const Arguments *arguments, GError **error);

/* Whether a line of progress would not get in the output's way. */
static inline bool destination_allows_progress(const Destination *destination)
{
	return destination->is_file || destination->output.before_writing;
}

/* Takes the terminal's size afresh, and limits the output to one screen that replaces the last. */
void destination_begin_screen(Destination *destination);

/* Writes the rest, and puts the file in place. A reader that went away is no error. */
bool destination_commit(Destination *destination, GError **error);

/* Waits for the pager, and removes a file that was not committed. It may be called twice. */
void destination_close(Destination *destination);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_close)
