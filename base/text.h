/* Text from users, binaries and servers: reading it by lines, and making it safe to show. */
#pragma once

#include "base/error.h"

/* Appends `text` with control characters, direction overrides and invalid UTF-8 written as \xNN. */
void text_append_printable(GString *out, const char *text);
char *text_printable(const char *text);

/* The lines of a text as people save it: any line ending, with or without a UTF-8 byte-order mark.
 * Start from text_lines(); the text is modified in place and must outlive the lines. */
typedef struct {
	char *rest;
	unsigned number; /* of the line last returned, from 1 */
} TextLines;

TextLines text_lines(char *text);

/* The next line without its surrounding blanks, skipping empty ones and # comments; NULL at the
 * end. */
char *text_lines_next(TextLines *lines);

/* Reads a whole text file of at most `limit` bytes, which may be a pipe. UTF-16 is refused by name.
 */
char *text_read_file(const char *path, size_t limit, GError **error);
