/* dbgcache: looks after the cache, and carries symbols to machines without a network. */
#include "cli/cache/commands.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: dbgcache COMMAND [OPTIONS] [ARGUMENTS]\n"
    "Look after dbgproxy's cache, and carry symbols to machines without a network.\n"
    "\n"
    "  status                  size, counts, hit rate, upstreams and downloads\n"
    "  list                    the build-ids in the cache, with their names\n"
    "      --json              print either as JSON\n"
    "  import FILE|FOLDER...   take in and pin ELF files, packages, archives, bundles\n"
    "      --print-recordings  print only the paths of the recordings that came along\n"
    "  export [RECORDING...]   write a bundle of recordings and all that they need\n"
    "  -o, --output BUNDLE     the .tar.zst to write; - is standard output\n"
    "      --all               the whole cache, with each file's pin\n"
    "      --sources           include source files\n"
    "      --symbols-only      leave out the recordings, which can hold stack memory\n"
    "      --symfs DIR         look for recorded paths under DIR first\n"
    "      --buildid-dir DIR   perf's build-id cache (default ~/.debug)\n"
    "  verify                  check every file, and set bad ones aside\n"
    "  gc                      evict down to the size cap, and delete leftovers\n"
    "  forget ID|RECORDING...  remove files and remembered misses\n"
    "      --misses            remove only misses: all of them, if nothing is named\n"
    "  pin ID|RECORDING...     keep files from eviction\n"
    "  unpin ID|RECORDING...   allow their eviction\n"
    "  doctor                  explain the set-up in force, and how to mend it\n"
    "      --proxy URL         where the proxy should be (default http://127.0.0.1:8033)\n"
    "\n"
    "For every command:\n" SETTINGS_HELP "  -h, --help              show this help\n"
    "      --version           show the version\n";

/* The letters are not short options, but for o and h: they say below which commands take each. */
static const struct option options[] = {
    {"json", no_argument, NULL, 'j'},
    {"print-recordings", no_argument, NULL, 'r'},
    {"output", required_argument, NULL, 'o'},
    {"all", no_argument, NULL, 'a'},
    {"sources", no_argument, NULL, 's'},
    {"symbols-only", no_argument, NULL, 'y'},
    {"symfs", required_argument, NULL, 'f'},
    {"buildid-dir", required_argument, NULL, 'b'},
    {"misses", no_argument, NULL, 'm'},
    {"proxy", required_argument, NULL, 'p'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    SETTINGS_OPTIONS,
    {0},
};

typedef struct {
	const char *name;
	int (*run)(const Invocation *invocation);
	const char *options;
	bool takes_arguments;
} Command;

static const Command commands[] = {
    {"status", run_status, "j", false}, {"list", run_list, "j", false},
    {"import", run_import, "r", true},  {"export", run_export, "oasyfb", true},
    {"verify", run_verify, "", false},  {"gc", run_gc, "", false},
    {"forget", run_forget, "m", true},  {"pin", run_pin, "", true},
    {"unpin", run_unpin, "", true},     {"doctor", run_doctor, "p", false},
};

static const Command *find_command(const char *name)
{
	if (!name)
		command_usage_error("name a command, such as status, import or export");
	if (strcmp(name, "help") == 0)
		command_show_help(help);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	}
	command_usage_error("'%s' is not a command", name);
}

static const Command *parse_command_line(int argc, char **argv, Settings *settings,
                                         Invocation *invocation)
{
	const char *given[128] = {0};
	for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
		if (option == 'h')
			command_show_help(help);
		else if (option == 'V')
			command_show_version();
		else if (option == '?' || option == ':')
			command_option_error(option, argv);
		else if (!settings_option(settings, option, optarg))
			given[option] = optarg ? optarg : "";
	}
	const Command *command = find_command(argv[optind]);
	for (const struct option *option = options; option->val != 'h'; option++) {
		if (given[option->val] && !strchr(command->options, option->val))
			command_usage_error("%s does not take --%s", command->name, option->name);
	}
	*invocation = (Invocation){
	    .settings = settings,
	    .arguments = argv + optind + 1,
	    .output = given['o'],
	    .proxy = given['p'],
	    .symfs = given['f'],
	    .buildid_dir = given['b'],
	    .json = given['j'],
	    .all = given['a'],
	    .sources = given['s'],
	    .symbols_only = given['y'],
	    .print_recordings = given['r'],
	    .misses = given['m'],
	};
	if (invocation->arguments[0] && !command->takes_arguments)
		command_usage_error("%s takes no arguments", command->name);
	return command;
}

int main(int argc, char **argv)
{
	command_init("dbgcache");
	/* Past `ulimit -f`, fail as on a full disk: with a message, and nothing half-written. */
	signal(SIGXFSZ, SIG_IGN);
	g_auto(Settings) settings = {0};
	Invocation invocation;
	const Command *command = parse_command_line(argc, argv, &settings, &invocation);

	g_autoptr(GError) error = NULL;
	g_autoptr(Cache) cache = NULL;
	if (!settings_load(&settings, &error) || !(cache = settings_open_cache(&settings, &error)))
		return command_fail(error);
	/* It would look empty, and sound. */
	g_autofree char *inside = g_build_filename(cache_folder(cache), ".", NULL);
	if (command->run != run_doctor && access(inside, R_OK) != 0 && errno != ENOENT) {
		error_set_from_errno(&error, "cannot read the cache %s", cache_folder(cache));
		return command_fail(error);
	}
	invocation.cache = cache;
	return command_finish(command->run(&invocation));
}
