/* What settings.c and settings_upstreams.c share. */
#pragma once

#include "cli/settings.h"

/* Appends a Setting, making the list if it is NULL. */
void setting_list_add(GPtrArray **list, const char *text, const char *origin);

/* Sets an error that starts with the origin, and is a usage error if that is an option. */
void setting_blame(GError **error, const char *origin, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A path under /etc. */
char *settings_system_path(const char *relative);
