/* The commands that dbgprefetch and dbgreport tell the user to type next. */
#pragma once

#include "cli/settings.h"
#include "symbols/locator.h"

/* A line for the shell that runs `program` on a recording, with those of this run's options that
 * both programs need in order to see the same files. It is not yet safe for a terminal. */
char *suggest_command(const char *program, const Settings *settings, const LocatorOptions *places,
                      const char *recording);

/* In quotes only if it needs them. */
char *shell_word(const char *text);
