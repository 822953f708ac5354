/* dbgreport's command line. Options that it shares with perf are spelled and read as perf's are. */
#pragma once

#include "cli/settings.h"
#include "report/views/view.h"

typedef struct {
	const char *input;
	const char *output_path; /* NULL for standard output */
	const Format *format;
	ViewOptions view;
	Filters filters;
	ProfileOptions profile;
	LocatorOptions locator;
	Settings settings;
	GPtrArray *cache_options, *network_options; /* as given, for the commands that we run */
	bool fetch, live, header_only, full_names, no_pager;
} Arguments;

/* Exits on a wrong command line, and after --help or --version. Borrows argv's strings. */
void arguments_parse(Arguments *arguments, int argc, char **argv);
void arguments_done(Arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_done)
