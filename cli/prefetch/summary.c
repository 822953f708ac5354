#include "cli/prefetch/summary.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/suggestion.h"

#include <stdio.h>

/* An object with no more of the samples than this cannot fail the run. */
#define NEGLIGIBLE_SHARE 0.01

enum {
	ROWS_PER_OUTCOME = 8,
	MAX_REASONS = 5,
	NAME_WIDTH = 28,
};

static const struct {
	const char *label, *colour;
} outcomes[TARGET_OUTCOMES] = {
    [TARGET_FETCHED] = {"fetched", "\033[32m"},
    [TARGET_HERE] = {"already here", "\033[2m"},
    [TARGET_ABSENT] = {"absent", "\033[33m"},
    [TARGET_FAILED] = {"failed", "\033[31m"},
};

static char *name_of(const Target *target)
{
	const char *path = target->query.path;
	return path && *path ? g_path_get_basename(path)
	                     : g_strdup(build_id_hex(&target->query.id).text);
}

static void show_downloads(const PrefetchProgress *progress, Fetcher *fetcher)
{
	g_autoptr(FetchStatus) status = fetcher_status(fetcher);
	uint64_t to_come = 0;
	for (size_t i = 0; i < status->downloads->len; i++) {
		const FetchDownload *download = &g_array_index(status->downloads, FetchDownload, i);
		to_come += download->size - MIN(download->received, download->size);
	}
	g_autofree char *received = g_format_size(status->bytes);
	g_autofree char *known = g_format_size(status->bytes + to_come);
	progress_show(to_come ? status->bytes : 0, to_come ? status->bytes + to_come : 0,
	              "fetching: %zu of %zu done, %s%s%s", progress->finished, progress->total,
	              received, to_come ? " of " : "", to_come ? known : "");
}

void summary_show_reading(const RecordingInfo *info)
{
	progress_show(info->bytes_read, info->bytes_total, "reading %s", info->path);
}

void summary_show_progress(const Prefetch *prefetch, Fetcher *fetcher)
{
	if (!progress_is_wanted())
		return;
	PrefetchProgress progress = prefetch_progress(prefetch);
	if (progress.downloading || !progress.indexing) {
		show_downloads(&progress, fetcher);
		return;
	}
	g_autofree char *name = name_of(progress.indexing);
	progress_show(progress.finished, progress.total, "indexing %s", name);
}

static void append_parts(GString *out, const char *lead, PartSet parts)
{
	static const char *const names[] = {"debuginfo", "executable", "dwz file", "source"};
	if (!parts)
		return;
	g_string_append_printf(out, "%s%s", out->len ? "; " : "", lead);
	for (unsigned i = 0, count = 0; i < G_N_ELEMENTS(names); i++) {
		if (parts & 1U << i)
			g_string_append_printf(out, "%s%s", count++ ? ", " : "", names[i]);
	}
}

static char *describe(const Target *target, bool is_offline)
{
	const ObjectFiles *files = &target->files;
	GString *text = g_string_new(NULL);
	append_parts(text, "", target->fetched);
	if (target->fetched) {
		g_autofree char *size = g_format_size(target->bytes);
		g_string_append_printf(text, " (%s)", size);
	}
	append_parts(text, "could not get its ", target->failed);
	append_parts(text, is_offline ? "offline, without its " : "no server has its ", target->absent);
	const char *remark = target->note;
	if (!remark && target->absent & PART_DEBUGINFO && (files->debuginfo || files->symbol_list))
		remark = "its symbols are here";
	else if (!remark && !target->asked && target_outcome(target) == TARGET_ABSENT)
		remark = target->query.kind == OBJECT_JIT_MAP ? "the program wrote no map of its JIT code"
		         : files->id.size                     ? "the file is gone"
		                          : "no build-id was recorded: use `perf record --buildid-mmap`";
	if (remark)
		g_string_append_printf(text, "%s%s", text->len ? "; " : "", remark);
	return g_string_free(text, FALSE);
}

static void print_label(TargetOutcome outcome)
{
	bool coloured = terminal_takes_colour(STDOUT_FILENO);
	printf("%s%-12s%s", coloured ? outcomes[outcome].colour : "", outcomes[outcome].label,
	       coloured ? "\033[0m" : "");
}

static void print_row(const Target *target, bool is_offline)
{
	g_autofree char *name = name_of(target);
	g_autofree char *details = describe(target, is_offline);
	g_autofree char *share =
	    target->samples ? g_strdup_printf("%.1f%%", 100 * target->share) : NULL;
	g_autofree char *row =
	    g_strdup_printf(" %6s  %-*s  %s", share ? share : "", NAME_WIDTH, name, details);
	g_autofree char *printable = text_printable(g_strchomp(row));
	print_label(target_outcome(target));
	puts(printable);
}

/* Returns how many targets had this outcome. */
static size_t print_rows(const Prefetch *prefetch, TargetOutcome outcome,
                         const SummaryOptions *options)
{
	size_t count = 0, shown = 0;
	for (size_t i = 0; i < prefetch_progress(prefetch).total; i++) {
		const Target *target = prefetch_target(prefetch, i);
		if (target_outcome(target) != outcome)
			continue;
		if (++count <= ROWS_PER_OUTCOME || options->every_object) {
			print_row(target, options->is_offline);
			shown++;
		}
	}
	if (shown < count) {
		print_label(outcome);
		printf("         and %zu more, which --verbose lists\n", count - shown);
	}
	return count;
}

static void print_next_steps(const SummaryOptions *options, bool perf_gained)
{
	g_autofree char *command =
	    suggest_command("dbgreport", options->settings, options->places, options->recording);
	g_autofree char *printable = text_printable(command);
	printf("Next: %s\n", printable);
	g_autofree char *quoted = shell_word(options->recording);
	g_autofree char *word = text_printable(quoted);
	if (perf_gained)
		printf("perf can use these files too, but DWARF makes it slow, unless run as:\n"
		       "      dbgproxy run -- perf report -i %s\n",
		       word);
}

void summary_print(const Prefetch *prefetch, const SummaryOptions *options)
{
	size_t counts[TARGET_OUTCOMES];
	for (TargetOutcome outcome = 0; outcome < TARGET_OUTCOMES; outcome++)
		counts[outcome] = print_rows(prefetch, outcome, options);
	uint64_t bytes = 0;
	bool perf_gained = false;
	for (size_t i = 0; i < prefetch_progress(prefetch).total; i++) {
		bytes += prefetch_target(prefetch, i)->bytes;
		perf_gained |= prefetch_target(prefetch, i)->is_in_perf_cache;
	}
	g_autofree char *size = g_format_size(bytes);
	g_autofree char *amount = bytes ? g_strdup_printf(" (%s)", size) : NULL;
	printf("%zu fetched%s, %zu already here, %zu absent, %zu failed\n", counts[TARGET_FETCHED],
	       amount ? amount : "", counts[TARGET_HERE], counts[TARGET_ABSENT], counts[TARGET_FAILED]);
	if (options->recording)
		print_next_steps(options, perf_gained);
}

bool summary_report_failures(const Prefetch *prefetch)
{
	g_autoptr(GHashTable) reasons = g_hash_table_new(g_str_hash, g_str_equal);
	bool matters = false;
	fflush(stdout);
	for (size_t i = 0; i < prefetch_progress(prefetch).total; i++) {
		const Target *target = prefetch_target(prefetch, i);
		if (!target->failed)
			continue;
		matters |= target->is_named || target->share > NEGLIGIBLE_SHARE;
		if (target->reason && g_hash_table_size(reasons) < MAX_REASONS &&
		    g_hash_table_add(reasons, target->reason)) {
			g_autofree char *name = name_of(target);
			command_note("%s: %s", name, target->reason);
		}
	}
	if (matters)
		command_note("run it again to fetch what is left; `dbgcache doctor` checks the servers");
	return matters;
}
