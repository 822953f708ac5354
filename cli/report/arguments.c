#include "cli/report/arguments.h"

#include "cli/command.h"
#include "cli/percent.h"
#include "cli/report/help.h"
#include "cli/report/values.h"

#include <unistd.h>

enum {
	OPTION_FORMAT = 256,
	OPTION_ANNOTATE,
	OPTION_DISASSEMBLE,
	OPTION_ALL,
	OPTION_STATS,
	OPTION_LIVE,
	OPTION_HEADER,
	OPTION_HEADER_ONLY,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_SHOW_PERIOD,
	OPTION_PERCENT_LIMIT,
	OPTION_PERCENTAGE,
	OPTION_PID,
	OPTION_TID,
	OPTION_SYMBOL_FILTER,
	OPTION_TIME,
	OPTION_EVENT,
	OPTION_MAX_STACK,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_FULL_NAMES,
	OPTION_FULL_SOURCE_PATH,
	OPTION_NS,
	OPTION_FETCH,
	OPTION_SYMFS,
	OPTION_BUILDID_DIR,
	OPTION_KALLSYMS,
	OPTION_NO_PAGER,
	OPTION_STDIO,
	OPTION_VERSION,
};

static const char SHORT_OPTIONS[] = ":i:o:g::Gs:nqc:d:S:C:F:k:fh";
static const struct option OPTIONS[] = {
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"annotate", required_argument, NULL, OPTION_ANNOTATE},
    {"disassemble", no_argument, NULL, OPTION_DISASSEMBLE},
    {"all", no_argument, NULL, OPTION_ALL},
    {"stats", no_argument, NULL, OPTION_STATS},
    {"live", no_argument, NULL, OPTION_LIVE},
    {"header", no_argument, NULL, OPTION_HEADER},
    {"header-only", no_argument, NULL, OPTION_HEADER_ONLY},
    {"input", required_argument, NULL, 'i'},
    {"output", required_argument, NULL, 'o'},
    {"call-graph", optional_argument, NULL, 'g'},
    {"inverted", no_argument, NULL, 'G'},
    {"children", no_argument, NULL, OPTION_CHILDREN},
    {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
    {"sort", required_argument, NULL, 's'},
    {"show-nr-samples", no_argument, NULL, 'n'},
    {"show-total-period", no_argument, NULL, OPTION_SHOW_PERIOD},
    {"percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT},
    {"percentage", required_argument, NULL, OPTION_PERCENTAGE},
    {"quiet", no_argument, NULL, 'q'},
    {"comms", required_argument, NULL, 'c'},
    {"pid", required_argument, NULL, OPTION_PID},
    {"tid", required_argument, NULL, OPTION_TID},
    {"dsos", required_argument, NULL, 'd'},
    {"symbols", required_argument, NULL, 'S'},
    {"symbol-filter", required_argument, NULL, OPTION_SYMBOL_FILTER},
    {"cpu", required_argument, NULL, 'C'},
    {"time", required_argument, NULL, OPTION_TIME},
    {"event", required_argument, NULL, OPTION_EVENT},
    {"max-stack", required_argument, NULL, OPTION_MAX_STACK},
    {"inline", no_argument, NULL, OPTION_INLINE},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    {"demangle", no_argument, NULL, OPTION_DEMANGLE},
    {"no-demangle", no_argument, NULL, OPTION_NO_DEMANGLE},
    {"full-names", no_argument, NULL, OPTION_FULL_NAMES},
    {"full-source-path", no_argument, NULL, OPTION_FULL_SOURCE_PATH},
    {"fields", required_argument, NULL, 'F'},
    {"ns", no_argument, NULL, OPTION_NS},
    {"fetch", no_argument, NULL, OPTION_FETCH},
    {"symfs", required_argument, NULL, OPTION_SYMFS},
    {"buildid-dir", required_argument, NULL, OPTION_BUILDID_DIR},
    {"kallsyms", required_argument, NULL, OPTION_KALLSYMS},
    {"vmlinux", required_argument, NULL, 'k'},
    SETTINGS_OPTIONS,
    {"no-pager", no_argument, NULL, OPTION_NO_PAGER},
    {"stdio", no_argument, NULL, OPTION_STDIO},
    {"force", no_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

typedef struct {
	Arguments *arguments;
	char **argv;
	bool has_order;
	/* The last option given that only that format takes. */
	const char *report_option, *script_option, *annotate_option;
} Parser;

static void set_format(Arguments *arguments, const Format *format)
{
	if (arguments->format && arguments->format != format)
		command_usage_error("one run prints one thing, but both %s and %s were asked for",
		                    arguments->format->name, format->name);
	arguments->format = format;
}

static const Format *parse_format(const char *text)
{
	const Format *formats[] = {&FORMAT_REPORT,     &FORMAT_SCRIPT, &FORMAT_FOLDED,
	                           &FORMAT_FLAMEGRAPH, &FORMAT_PPROF,  &FORMAT_JSON};
	const char *names[G_N_ELEMENTS(formats) + 1] = {0};
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		names[i] = formats[i]->name;
	return formats[parse_choice("--format", text, names)];
}

static void set_input(Arguments *arguments, const char *path)
{
	if (arguments->input)
		command_usage_error("one recording at a time: got both '%s' and '%s'", arguments->input,
		                    path);
	arguments->input = path;
}

/* perf lets -g stand alone, and else takes the next word, which here may be the recording. */
static void take_call_graph(Parser *parser)
{
	const char *next = parser->argv[optind], *text = optarg;
	bool is_recording = next && (strchr(next, '/') || strstr(next, ".data") ||
	                             g_file_test(next, G_FILE_TEST_IS_REGULAR));
	if (!text && next && next[0] != '-' && !is_recording)
		text = parser->argv[optind++];
	if (text)
		parser->has_order |= parse_call_graph(text, &parser->arguments->view.graph);
}

static bool take_output_option(Parser *parser, int option)
{
	Arguments *arguments = parser->arguments;
	ViewOptions *view = &arguments->view;
	switch (option) {
	case 'i':
		set_input(arguments, optarg);
		break;
	case 'o':
		arguments->output_path = strcmp(optarg, "-") == 0 ? NULL : optarg;
		break;
	case OPTION_FORMAT:
		set_format(arguments, parse_format(optarg));
		break;
	case OPTION_STATS:
		set_format(arguments, &FORMAT_STATS);
		break;
	case OPTION_ANNOTATE:
		set_format(arguments, &FORMAT_ANNOTATE);
		view->annotate = optarg;
		break;
	case OPTION_DISASSEMBLE:
		parser->annotate_option = "--disassemble";
		view->disassemble = true;
		break;
	case OPTION_ALL:
		parser->annotate_option = "--all";
		view->everything = true;
		break;
	case 'F':
		parser->script_option = "--fields";
		view->fields = parse_fields(optarg, view->fields);
		break;
	case OPTION_LIVE:
		parser->report_option = "--live";
		arguments->live = true;
		break;
	case OPTION_PERCENT_LIMIT:
		view->percent_limit = view->graph.threshold = parse_percent("--percent-limit", optarg);
		break;
	default:
		return false;
	}
	return true;
}

static bool take_report_option(Parser *parser, int option)
{
	static const char *const bases[] = {"absolute", "relative", NULL};
	ViewOptions *view = &parser->arguments->view;
	switch (option) {
	case 'g':
		parser->report_option = "--call-graph";
		take_call_graph(parser);
		break;
	case 'G':
		parser->report_option = "--inverted";
		parser->has_order = true;
		view->graph.callee_first = false;
		break;
	case 's':
		parser->report_option = "--sort";
		parse_sort(optarg, view);
		break;
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		view->children = option == OPTION_CHILDREN;
		break;
	case OPTION_PERCENTAGE:
		view->relative = parse_choice("--percentage", optarg, bases);
		break;
	default:
		return false;
	}
	return true;
}

static bool take_filter(Filters *filters, int option)
{
	GPtrArray **names = filters->names;
	if (option == 'c')
		parse_names("--comms", optarg, &names[BY_COMM]);
	else if (option == 'd')
		parse_names("--dsos", optarg, &names[BY_DSO]);
	else if (option == 'S')
		parse_names("--symbols", optarg, &names[BY_SYMBOL]);
	else if (option == OPTION_SYMBOL_FILTER)
		parse_names("--symbol-filter", optarg, &names[BY_SYMBOL_PART]);
	else if (option == OPTION_EVENT)
		parse_names("--event", optarg, &names[BY_EVENT]);
	else if (option == OPTION_PID)
		parse_ids("--pid", optarg, &names[BY_PID]);
	else if (option == OPTION_TID)
		parse_ids("--tid", optarg, &names[BY_TID]);
	else if (option == 'C')
		parse_cpus(optarg, &filters->cpus);
	else if (option == OPTION_TIME)
		parse_times(optarg, filters);
	else
		return false;
	return true;
}

static const char *existing_path(const char *option)
{
	if (access(optarg, R_OK) != 0)
		command_usage_error("%s: cannot read %s: %s", option, optarg, g_strerror(errno));
	return optarg;
}

static bool take_symbol_option(Arguments *arguments, int option)
{
	if (option == OPTION_MAX_STACK)
		arguments->profile.max_stack = MAX(parse_count("--max-stack", optarg), 1);
	else if (option == OPTION_INLINE || option == OPTION_NO_INLINE)
		arguments->profile.no_inlines = option == OPTION_NO_INLINE;
	else if (option == OPTION_DEMANGLE || option == OPTION_NO_DEMANGLE)
		arguments->profile.no_demangle = option == OPTION_NO_DEMANGLE;
	else if (option == OPTION_SYMFS)
		arguments->locator.symfs = existing_path("--symfs");
	else if (option == OPTION_BUILDID_DIR)
		arguments->locator.buildid_dir = existing_path("--buildid-dir");
	else if (option == OPTION_KALLSYMS)
		arguments->locator.kallsyms = existing_path("--kallsyms");
	else if (option == 'k')
		arguments->locator.vmlinux = existing_path("--vmlinux");
	else
		return false;
	return true;
}

static bool take_switch(Arguments *arguments, int option)
{
	const struct {
		int option;
		bool *value;
	} switches[] = {
	    {'n', &arguments->view.show_samples},
	    {'q', &arguments->view.quiet},
	    {OPTION_SHOW_PERIOD, &arguments->view.show_period},
	    {OPTION_HEADER, &arguments->view.header},
	    {OPTION_HEADER_ONLY, &arguments->header_only},
	    {OPTION_NS, &arguments->view.nanoseconds},
	    {OPTION_FULL_SOURCE_PATH, &arguments->view.full_source_path},
	    {OPTION_FULL_NAMES, &arguments->full_names},
	    {OPTION_FETCH, &arguments->fetch},
	    {OPTION_NO_PAGER, &arguments->no_pager},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(switches); i++) {
		if (switches[i].option == option)
			return *switches[i].value = true;
	}
	return option == OPTION_STDIO || option == 'f';
}

static bool take_setting(Arguments *arguments, int option, const char *name)
{
	if (!settings_option(&arguments->settings, option, optarg))
		return false;
	bool is_network = option == OPTION_UPSTREAM || option == OPTION_OFFLINE;
	g_ptr_array_add(is_network ? arguments->network_options : arguments->cache_options,
	                g_strconcat("--", name, optarg ? "=" : NULL, optarg, NULL));
	return true;
}

static void check_combination(const Parser *parser)
{
	const Arguments *arguments = parser->arguments;
	const Format *format = arguments->format;
	if (parser->report_option && format != &FORMAT_REPORT && format != &FORMAT_STATS)
		command_usage_error("%s is for the report, not for %s", parser->report_option,
		                    format->name);
	if (parser->script_option && format != &FORMAT_SCRIPT)
		command_usage_error("%s is supported only with --format script", parser->script_option);
	if (parser->annotate_option && format != &FORMAT_ANNOTATE)
		command_usage_error("%s needs --annotate FUNCTION", parser->annotate_option);
	if (arguments->live && arguments->output_path)
		command_usage_error("--live draws on standard output, so it cannot take --output");
	if (arguments->fetch && strcmp(arguments->input, "-") == 0)
		command_usage_error("--fetch reads the recording twice: save standard input to a file");
	if (format->is_file && !arguments->output_path && isatty(STDOUT_FILENO))
		command_usage_error("%s is not for a terminal: name a file with -o", format->name);
}

void arguments_parse(Arguments *arguments, int argc, char **argv)
{
	*arguments = (Arguments){
	    .view = {.sort = {SORT_COMM, SORT_DSO, SORT_SYMBOL},
	             .sort_count = 3,
	             .graph = {.threshold = 0.5},
	             .children = true,
	             .percent_limit = -1,
	             .fields = FIELDS_DEFAULT},
	    .cache_options = g_ptr_array_new_with_free_func(g_free),
	    .network_options = g_ptr_array_new_with_free_func(g_free),
	};
	Parser parser = {.arguments = arguments, .argv = argv};
	for (int option, index = 0;
	     (option = getopt_long(argc, argv, SHORT_OPTIONS, OPTIONS, &index)) != -1;) {
		if (option == 'h')
			show_report_help();
		if (option == OPTION_VERSION)
			command_show_version();
		if (!take_output_option(&parser, option) && !take_report_option(&parser, option) &&
		    !take_filter(&arguments->filters, option) && !take_symbol_option(arguments, option) &&
		    !take_switch(arguments, option) &&
		    !take_setting(arguments, option, OPTIONS[index].name))
			command_option_error(option, argv);
	}
	while (optind < argc)
		set_input(arguments, argv[optind++]);

	if (!arguments->input)
		arguments->input = "perf.data";
	if (!arguments->format)
		arguments->format = &FORMAT_REPORT;
	if (!parser.has_order)
		arguments->view.graph.callee_first = !arguments->view.children;
	arguments->profile.with_lines = view_needs_lines(arguments->format, &arguments->view);
	check_combination(&parser);
}

void arguments_done(Arguments *arguments)
{
	filters_done(&arguments->filters);
	settings_done(&arguments->settings);
	g_clear_pointer(&arguments->cache_options, g_ptr_array_unref);
	g_clear_pointer(&arguments->network_options, g_ptr_array_unref);
}
