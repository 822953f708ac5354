#include "base/file.h"
#include "cli/addr2line/translate.h"
#include "cli/command.h"
#include "cli/settings.h"

#include <stdlib.h>

static const char help[] =
    "Usage: dbgaddr2line [OPTIONS] [ADDRESS...]\n"
    "Turns hexadecimal addresses into files and lines, as GNU addr2line does. With no\n"
    "ADDRESS it reads them from standard input. Debug files are found by build-id.\n"
    "\n"
    "  -e, --exe FILE          the program or library (default a.out)\n"
    "  -a, --addresses         print each address before its answer\n"
    "  -f, --functions         print function names\n"
    "  -i, --inlines           print the callers of inlined functions too\n"
    "  -p, --pretty-print      print each frame on one line\n"
    "  -s, --basenames         leave out folders\n"
    "  -C, --demangle          demangle function names\n"
    "  -j, --section NAME      take addresses as offsets into this section\n" SETTINGS_CACHE_HELP
    "  -h, --help              show this help\n"
    "  -V, --version           show the version\n";

typedef struct {
	Layout layout;
	const char *path, *section;
} Options;

static Options parse_options(int argc, char **argv, Settings *settings)
{
	static const struct option known[] = {
	    {"exe", required_argument, NULL, 'e'},
	    {"addresses", no_argument, NULL, 'a'},
	    {"functions", no_argument, NULL, 'f'},
	    {"inlines", no_argument, NULL, 'i'},
	    {"pretty-print", no_argument, NULL, 'p'},
	    {"basenames", no_argument, NULL, 's'},
	    {"demangle", optional_argument, NULL, 'C'},
	    {"section", required_argument, NULL, 'j'},
	    {"help", no_argument, NULL, 'h'},
	    {"version", no_argument, NULL, 'V'},
	    SETTINGS_CACHE_OPTIONS,
	    {0},
	};
	Options options = {.path = "a.out"};
	for (int option; (option = getopt_long(argc, argv, ":e:afipsCj:hVv", known, NULL)) != -1;) {
		switch (option) {
		case 'e':
			options.path = optarg;
			break;
		case 'j':
			options.section = optarg;
			break;
		case 'a':
			options.layout.addresses = true;
			break;
		case 'f':
			options.layout.functions = true;
			break;
		case 'i':
			options.layout.inlines = true;
			break;
		case 'p':
			options.layout.pretty = true;
			break;
		case 's':
			options.layout.basenames = true;
			break;
		case 'C':
			options.layout.demangle = true;
			break;
		case 'h':
			command_show_help(help);
		case 'v':
		case 'V':
			command_show_version();
		default:
			if (!settings_option(settings, option, optarg))
				command_option_error(option, argv);
		}
	}
	return options;
}

/* Fills in what comes from the named file itself. */
static bool examine_file(const Options *options, Translator *translator, BuildId *id,
                         GError **error)
{
	AUTO_CLOSE int fd = file_open_regular(options->path, NULL, error);
	if (fd < 0)
		return false;
	ElfIdentity identity;
	g_autoptr(ElfFile) file = elf_file_open(options->path);
	if (!file || !elf_identity_read(&identity, fd, NULL) || !identity.whole)
		return fail(error, DBG_ERROR_INVALID,
		            "%s is not a whole ELF file in this machine's byte order", options->path);
	*id = identity.id;
	translator->address_digits = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 16 : 8;
	translator->size = UINT64_MAX;
	if (!options->section)
		return true;
	for (ElfSection section = {0}; elf_next_section(file->elf, &section);) {
		if (strcmp(section.name, options->section) == 0) {
			translator->base = file->section_addresses.items[elf_ndxscn(section.handle)];
			translator->size = section.header.sh_size;
			return true;
		}
	}
	return fail(error, DBG_ERROR_ABSENT, "%s has no section %s", options->path, options->section);
}

static bool flush(GString *out, GError **error)
{
	if (!file_write_all(STDOUT_FILENO, out->str, out->len))
		return fail_errno(error, "cannot write to standard output");
	g_string_truncate(out, 0);
	return true;
}

/* Answers all that has arrived before reading again, since the other side may be waiting. */
static bool translate_input(Translator *translator, GString *out, GError **error)
{
	char buffer[16384];
	for (size_t held = 0;;) {
		ssize_t size =
		    TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer + held, sizeof buffer - 1 - held));
		if (size < 0)
			return fail_errno(error, "cannot read standard input");
		char *line = buffer, *end = buffer + held + size;
		if (size == 0 && held > 0)
			*end++ = '\n';
		translator->layout.for_perf |= end - line >= 2 && memcmp(end - 2, ",\n", 2) == 0;
		for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
			*newline = '\0';
			translate(translator, line, out);
		}
		held = end - line;
		memmove(buffer, line, held);
		if (held == sizeof buffer - 1)
			return fail(error, DBG_ERROR_INVALID,
			            "a line of input is over 16 kB: give one address per line");
		if (!flush(out, error))
			return false;
		if (size == 0)
			return true;
	}
}

static bool run(const Options *options, Settings *settings, char **queries, GError **error)
{
	Translator translator = {.layout = options->layout};
	ObjectQuery query = {.kind = OBJECT_ELF, .path = options->path, .trust_path = true};
	if (!settings_load(settings, error) || !examine_file(options, &translator, &query.id, error))
		return false;
	g_autoptr(Cache) cache = settings_open_cache(settings, error);
	if (!cache)
		return false;
	g_autoptr(Locator) locator = locator_new(&(LocatorOptions){.cache = cache});
	g_autoptr(Object) object = translator.object = object_open(locator, &query);
	object_prepare(object, INDEX_FRAMES | INDEX_LINES);

	g_autoptr(GString) out = g_string_new(NULL);
	for (char **address = queries; *address; address++)
		translate(&translator, *address, out);
	bool done = queries[0] ? flush(out, error) : translate_input(&translator, out, error);
	resolution_done(&translator.resolution);
	if (done && object_note(object))
		command_note("%s: %s", options->path, object_note(object));
	return done;
}

int main(int argc, char **argv)
{
	command_init("dbgaddr2line");
	g_auto(Settings) settings = {0};
	Options options = parse_options(argc, argv, &settings);
	g_autoptr(GError) error = NULL;
	return run(&options, &settings, argv + optind, &error) ? EXIT_SUCCESS : command_fail(error);
}
