/* What serving and `run` share: their options, and all that a server needs around it. */
#pragma once

#include "cli/settings.h"
#include "proxy/server.h"

enum {
	OPTION_LISTEN = 0x100,
	OPTION_MISSES,
	OPTION_REDIRECT_AFTER,
	OPTION_VERSION,
	OPTION_FIRST_FREE,
};

/* clang-format off */
#define SERVICE_OPTIONS \
	SETTINGS_OPTIONS, \
	{"listen", required_argument, NULL, OPTION_LISTEN}, \
	{"misses", required_argument, NULL, OPTION_MISSES}, \
	{"redirect-after", required_argument, NULL, OPTION_REDIRECT_AFTER}, \
	{"verbose", no_argument, NULL, 'v'}, \
	{"help", no_argument, NULL, 'h'}, \
	{"version", no_argument, NULL, OPTION_VERSION}
/* clang-format on */
#define SERVICE_LETTERS "+:hv"

typedef struct {
	Settings settings;
	const char *listen, *misses, *redirect_after; /* as given, or NULL */
	Listener listener;
	GPtrArray *upstreams;
	ServerOptions options;
} Service;

#define SERVICE_INIT ((Service){.listener = LISTENER_INIT})

/* After the server, if there was one, has stopped. */
void service_done(Service *service);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Service, service_done)

/* Takes one result of getopt_long; false if it is not one of the options above. */
bool service_option(Service *service, int option, const char *argument);

/* With the settings loaded and the listener open, completes `options`. It starts no thread.
 * `skips_stopped` passes over a proxy in DEBUGINFOD_URLS that is not running. */
bool service_prepare(Service *service, bool skips_stopped, GError **error);
