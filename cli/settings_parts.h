/* What settings.c and settings_upstreams.c share. */
#pragma once

#include "cli/settings.h"

/* Appends a Setting, making the list if it is NULL. */
void setting_list_add(GPtrArray **list, const char *text, const char *origin);

/* Sets an error that starts with the origin, and is a usage error if that is an option. */
void setting_blame(GError **error, const char *origin, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* A path under /etc. */
char *settings_system_path(const char *relative);

/* A user name and password in the URL become a header. */
UpstreamSetting *upstream_setting_parse(const char *url, const char *origin, GError **error);
void upstream_setting_free(UpstreamSetting *upstream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UpstreamSetting, upstream_setting_free)

/* Does nothing if the upstream has a header of that name. */
void upstream_setting_add_header(UpstreamSetting *upstream, const char *header);
