/* dbgprefetch's command line. */
#pragma once

#include "cli/settings.h"
#include "symbols/locator.h"

typedef struct {
	Settings settings;
	GPtrArray *recordings, *id_files; /* of paths, borrowed from argv */
	LocatorOptions places;            /* without the cache */
	unsigned connections;
	double required_percent; /* 0 unless asked for */
	bool list, all, sources, no_perf_cache, quiet, verbose;
} PrefetchCommand;

/* Exits for --help, --version and a wrong command line. */
void prefetch_command_parse(PrefetchCommand *command, int argc, char **argv);
void prefetch_command_done(PrefetchCommand *command);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PrefetchCommand, prefetch_command_done)
