#include "cli/prefetch/options.h"

#include "cli/command.h"
#include "cli/percent.h"

enum {
	DEFAULT_CONNECTIONS = 128,
	MAX_CONNECTIONS = 256,
	DEFAULT_REQUIRED_PERCENT = 90,
};

enum {
	OPTION_SOURCES = 0x100,
	OPTION_IDS,
	OPTION_REQUIRE_SYMBOLS,
	OPTION_SYMFS,
	OPTION_BUILDID_DIR,
	OPTION_NO_PERF_CACHE,
	OPTION_CONNECTIONS,
	OPTION_VERSION,
};

static const char help[] =
    "Usage: dbgprefetch [OPTION]... [RECORDING]...\n"
    "Fetch, in parallel, the debug files that perf recordings need, and ready them\n"
    "for dbgreport and for perf. RECORDING defaults to perf.data; - is standard input.\n"
    "\n"
    "  -l, --list              print BUILD-ID PATH lines, and fetch nothing\n"
    "  -a, --all               include mapped objects that no sample touches\n"
    "      --sources           also fetch the source files that the samples touch\n"
    "      --ids FILE          fetch what FILE lists, as BUILD-ID [KIND [SOURCE-PATH]]\n"
    "                          lines; KIND is debuginfo, executable or source\n"
    "      --require-symbols[=PERCENT]\n"
    "                          fail unless that share of the samples (90) can be named\n"
    "      --symfs DIR         look for the recorded paths under DIR first\n"
    "      --buildid-dir DIR   look in this build-id cache of perf's, such as root's\n"
    "      --no-perf-cache     add nothing to your own build-id cache, ~/.debug\n"
    "      --connections N     open at most N to each server (default 128)\n"
    "  -q, --quiet             print no summary, only failures\n"
    "  -v, --verbose           give every object a line in the summary\n" SETTINGS_HELP
    "  -h, --help              show this help\n"
    "      --version           show the version\n"
    "\n"
    "A file that no server has is no failure. The status is 1 if a server's error left\n"
    "an object with over 1% of the samples, or one listed in --ids, unknown.\n";

static const struct option long_options[] = {
    {"list", no_argument, NULL, 'l'},
    {"all", no_argument, NULL, 'a'},
    {"sources", no_argument, NULL, OPTION_SOURCES},
    {"ids", required_argument, NULL, OPTION_IDS},
    {"require-symbols", optional_argument, NULL, OPTION_REQUIRE_SYMBOLS},
    {"symfs", required_argument, NULL, OPTION_SYMFS},
    {"buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR},
    {"no-perf-cache", no_argument, NULL, OPTION_NO_PERF_CACHE},
    {"connections", required_argument, NULL, OPTION_CONNECTIONS},
    {"quiet", no_argument, NULL, 'q'},
    {"verbose", no_argument, NULL, 'v'},
    SETTINGS_OPTIONS,
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

static unsigned parse_connections(const char *text)
{
	guint64 count;
	if (!g_ascii_string_to_unsigned(text, 10, 1, MAX_CONNECTIONS, &count, NULL))
		command_usage_error("--connections takes a number from 1 to %d, not \"%s\"",
		                    MAX_CONNECTIONS, text);
	return count;
}

static const char *existing_folder(const char *option, const char *path)
{
	if (!g_file_test(path, G_FILE_TEST_IS_DIR))
		command_usage_error("%s: %s is not a folder that you can reach", option, path);
	return path;
}

static void take_option(PrefetchCommand *command, int option, char **argv)
{
	switch (option) {
	case 'l':
		command->list = true;
		break;
	case 'a':
		command->all = true;
		break;
	case 'q':
		command->quiet = true;
		break;
	case 'v':
		command->verbose = true;
		break;
	case OPTION_SOURCES:
		command->sources = true;
		break;
	case OPTION_NO_PERF_CACHE:
		command->no_perf_cache = true;
		break;
	case OPTION_IDS:
		g_ptr_array_add(command->id_files, optarg);
		break;
	case OPTION_REQUIRE_SYMBOLS:
		command->required_percent =
		    optarg ? parse_percent("--require-symbols", optarg) : DEFAULT_REQUIRED_PERCENT;
		break;
	case OPTION_CONNECTIONS:
		command->connections = parse_connections(optarg);
		break;
	case OPTION_SYMFS:
		command->places.symfs = existing_folder("--symfs", optarg);
		break;
	case OPTION_BUILDID_DIR:
		command->places.buildid_dir = existing_folder("--buildid-dir", optarg);
		break;
	case 'h':
		command_show_help(help);
	case OPTION_VERSION:
		command_show_version();
	default:
		if (!settings_option(&command->settings, option, optarg))
			command_option_error(option, argv);
	}
}

void prefetch_command_parse(PrefetchCommand *command, int argc, char **argv)
{
	*command = (PrefetchCommand){.recordings = g_ptr_array_new(),
	                             .id_files = g_ptr_array_new(),
	                             .connections = DEFAULT_CONNECTIONS};
	for (int option; (option = getopt_long(argc, argv, ":laqvh", long_options, NULL)) != -1;)
		take_option(command, option, argv);
	for (int i = optind; i < argc; i++)
		g_ptr_array_add(command->recordings, argv[i]);
	if (!command->recordings->len && !command->id_files->len)
		g_ptr_array_add(command->recordings, (char *)"perf.data");

	bool reads_samples = command->sources || command->required_percent > 0;
	if (reads_samples && command->list)
		command_usage_error("--list fetches nothing, so it cannot go with --sources or "
		                    "--require-symbols");
	if (reads_samples && !command->recordings->len)
		command_usage_error("--sources and --require-symbols need a recording");
}

void prefetch_command_done(PrefetchCommand *command)
{
	settings_done(&command->settings);
	g_ptr_array_unref(command->recordings);
	g_ptr_array_unref(command->id_files);
}
