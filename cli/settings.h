/* The settings that all commands share: options, then the environment, then the config files.
 *
 *     g_auto(Settings) settings = {0};
 *     ... getopt_long over {SETTINGS_OPTIONS, ...}; default: if (!settings_option(...)) ...
 *     settings_load(&settings, &error) && (cache = settings_open_cache(&settings, &error))
 *
 * docs/settings.md describes the file. DBGPROXY_SYSCONFDIR stands in for /etc. */
#pragma once

#include "cache/cache.h"
#include "fetch/upstream_spec.h"

#include <getopt.h>

enum {
	OPTION_CACHE = 0x1000,
	OPTION_MAX_SIZE,
	OPTION_UPSTREAM,
	OPTION_OFFLINE,
};

/* clang-format off */
#define SETTINGS_CACHE_OPTIONS \
	{"cache", required_argument, NULL, OPTION_CACHE}, \
	{"max-size", required_argument, NULL, OPTION_MAX_SIZE}
#define SETTINGS_OPTIONS \
	SETTINGS_CACHE_OPTIONS, \
	{"upstream", required_argument, NULL, OPTION_UPSTREAM}, \
	{"offline", no_argument, NULL, OPTION_OFFLINE}

#define SETTINGS_CACHE_HELP \
	"      --cache DIR         the cache folder (default ~/.cache/dbgproxy)\n" \
	"      --max-size SIZE     the cache's size cap, such as 500M (default 10G)\n"
#define SETTINGS_HELP \
	SETTINGS_CACHE_HELP \
	"      --upstream URL      a debuginfod server to ask; may be repeated\n" \
	"      --offline           use no network\n"
/* clang-format on */

typedef struct {
	char *text;   /* NULL if unset */
	char *origin; /* for the user: an option, a variable, "FILE:LINE" or "default" */
} Setting;

typedef struct {
	Setting cache; /* an absolute path */
	Setting max_size;
	Setting offline;
	Setting listen_token; /* DBGPROXY_TOKEN: what clients of the proxy must present */
	uint64_t max_bytes;
	bool is_offline;

	/* Private: upstreams as written (Setting pointers), and the config's [URL] sections. */
	GPtrArray *option_upstreams, *user_upstreams, *system_upstreams;
	GPtrArray *sections;
} Settings;

void settings_done(Settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_done)

/* Takes one result of getopt_long; false if it is not one of the options above. */
bool settings_option(Settings *settings, int option, const char *argument);

/* Call once, after the options. A bad option is DBG_ERROR_USAGE. */
bool settings_load(Settings *settings, GError **error);

Cache *settings_open_cache(const Settings *settings, GError **error);

/* The user's config file, which may not exist. */
char *settings_user_config_path(void);

/* upstream_spec_new, with the origin noted or blamed. A bare HOST:PORT means http. */
UpstreamSpec *settings_parse_upstream(const char *url, const char *origin, GError **error);

/* Whether to use an upstream: false for the proxy itself, or for a proxy that is not running. */
typedef bool UpstreamFilter(const UpstreamSpec *upstream, void *data);

/* The UpstreamSpec pointers of the first source that names any that `filter` accepts, whether or
 * not the settings say offline. It may be empty; NULL if a URL is bad. `filter` may be NULL. */
GPtrArray *settings_upstreams(const Settings *settings, UpstreamFilter *filter, void *data,
                              GError **error);

/* What to tell a user who has no upstream, with the line that adds one. */
char *settings_no_upstream_note(void);
