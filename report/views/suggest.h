/* Finding a name that the user typed, and saying what they may have meant. */
#pragma once

#include "report/profile.h"

/* Whether `wanted` is the function's name, with or without its symbol version, clone suffix,
 * template arguments or parameters. `name` may be NULL. */
bool function_name_matches(const char *name, const char *wanted);

/* A sentence's end that lists the few names nearest to `wanted`: "; the nearest are a, b". Empty if
 * there are no names. */
char *suggest_names(const char *wanted, const GPtrArray *names);

/* The names of the functions in the profile's stacks, some more than once. */
GPtrArray *function_names(Profile *profile);
