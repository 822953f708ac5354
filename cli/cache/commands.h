/* dbgcache's commands. Each prints its result and its errors, and returns the exit status. */
#pragma once

#include "cli/command.h"
#include "cli/settings.h"

#include <jansson.h>

typedef struct {
	const Settings *settings;
	Cache *cache;
	char **arguments; /* NULL-terminated */

	const char *output, *proxy, *symfs, *buildid_dir;
	bool json, all, sources, symbols_only, print_recordings, misses;
} Invocation;

int run_status(const Invocation *invocation);
int run_list(const Invocation *invocation);
int run_import(const Invocation *invocation);
int run_export(const Invocation *invocation);
int run_verify(const Invocation *invocation);
int run_gc(const Invocation *invocation);
int run_forget(const Invocation *invocation);
int run_pin(const Invocation *invocation);
int run_unpin(const Invocation *invocation);
int run_doctor(const Invocation *invocation);

/* Makes a cached recording a holder of the pins that its files have, so that unpinning another
 * leaves them. One that is not pinned, or cannot be read, holds none. */
void hold_pins_for(Cache *cache, const char *recording);

/* Returned by value, so that the text lasts until the end of its statement. */
typedef struct {
	char text[64];
} Phrase;

Phrase size_phrase(uint64_t bytes);

/* "1 file", "2 files". */
Phrase count_phrase(uint64_t count, const char *noun);

/* Prints a line on standard output, with anything that could steer a terminal escaped. */
void print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A JSON string from any bytes, or null from NULL. */
json_t *json_text(const char *text);
