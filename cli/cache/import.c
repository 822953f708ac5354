#include "cache/import.h"
#include "cli/cache/commands.h"

#include <stdio.h>

enum {
	PROBLEMS_SHOWN = 20
};

static void show_problem(const char *message, void *data)
{
	size_t *shown = data;
	if (++*shown <= PROBLEMS_SHOWN)
		command_note("%s", message);
}

static void add_part(GString *summary, size_t count, const char *noun)
{
	if (count > 0)
		g_string_append_printf(summary, "%s%s", summary->len ? ", " : "",
		                       count_phrase(count, noun).text);
}

static void print_summary(const ImportTotals *totals)
{
	g_autoptr(GString) parts = g_string_new(NULL);
	add_part(parts, totals->stored[ARTIFACT_DEBUGINFO], "debug file");
	add_part(parts, totals->stored[ARTIFACT_EXECUTABLE], "executable");
	add_part(parts, totals->stored[ARTIFACT_KALLSYMS], "kernel symbol list");
	add_part(parts, totals->stored[ARTIFACT_SOURCE], "source file");
	add_part(parts, totals->stored_for_recordings, "recording file");
	print_line("Found %s. Imported %s.", count_phrase(totals->build_ids, "build-id").text,
	           parts->len ? parts->str : "nothing");
	if (totals->already_here > 0)
		print_line("Already here, as good or better: %s.",
		           count_phrase(totals->already_here, "file").text);
	if (totals->without_id > 0)
		print_line("Passed over, for lack of a build-id: %s.",
		           count_phrase(totals->without_id, "ELF file").text);
	for (size_t i = 0; i < totals->recordings->len; i++) {
		g_autofree char *quoted = g_shell_quote(totals->recordings->pdata[i]);
		print_line("To read the recording: dbgreport %s", quoted);
	}
}

int run_import(const Invocation *invocation)
{
	if (!invocation->arguments[0])
		command_usage_error("import needs a file or folder");
	size_t shown = 0;
	ImportOptions options = {IMPORT_EXPANSION_ALLOWANCE, show_problem, &shown};
	g_autoptr(Importer) importer = importer_new(invocation->cache, &options);
	g_autoptr(GError) error = NULL;
	for (char **path = invocation->arguments; *path && !error; path++)
		importer_add(importer, *path, &error);

	const ImportTotals *totals = importer_finish(importer);
	for (size_t i = 0; i < totals->recordings->len; i++)
		hold_pins_for(invocation->cache, totals->recordings->pdata[i]);
	if (totals->problems > PROBLEMS_SHOWN)
		command_note("and %s",
		             count_phrase(totals->problems - PROBLEMS_SHOWN, "more problem").text);
	bool found_any = totals->build_ids + totals->stored_for_recordings + totals->already_here > 0;
	if (found_any && !cache_sync(invocation->cache, error ? NULL : &error))
		return command_fail(error);
	if (invocation->print_recordings) {
		for (size_t i = 0; i < totals->recordings->len; i++)
			puts(totals->recordings->pdata[i]);
	} else if (found_any || (!error && totals->problems == 0)) {
		print_summary(totals);
	}
	if (error)
		return command_fail(error);
	return totals->problems > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
