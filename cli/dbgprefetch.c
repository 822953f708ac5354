/* dbgprefetch: fetches what recordings need, and readies it for dbgreport and for perf. */
#include "base/file.h"
#include "base/text.h"
#include "cache/perf_cache.h"
#include "cli/command.h"
#include "cli/prefetch/options.h"
#include "cli/prefetch/summary.h"
#include "cli/progress.h"
#include "fetch/probe.h"

#include <signal.h>
#include <stdio.h>

enum {
	DESCRIPTORS_PER_DOWNLOAD = 6, /* its socket, file and lock, and three while it is stored */
	DESCRIPTORS_IN_RESERVE = 32,
};

typedef struct {
	const PrefetchCommand *command;
	uint64_t descriptor_limit;
	Cache *cache;
	Locator *locator;
	GPtrArray *needs, *id_lists;
	Fetcher *fetcher;
	bool is_offline;
	char *perf_root;
	Prefetch *prefetch;
} Run;

static void run_done(Run *run)
{
	prefetch_free(run->prefetch);
	g_free(run->perf_root);
	g_clear_pointer(&run->fetcher, fetcher_free);
	g_ptr_array_unref(run->id_lists);
	g_ptr_array_unref(run->needs);
	locator_free(run->locator);
	g_clear_pointer(&run->cache, cache_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_done)

static bool read_inputs(Run *run, GError **error)
{
	const PrefetchCommand *command = run->command;
	for (size_t i = 0; i < command->id_files->len; i++) {
		IdList *list = id_list_read(command->id_files->pdata[i], error);
		if (!list)
			return false;
		g_ptr_array_add(run->id_lists, list);
	}
	const NeedsOptions options = {.all = command->all, .progress = summary_show_reading};
	for (size_t i = 0; i < command->recordings->len; i++) {
		Needs *needs = needs_read(command->recordings->pdata[i], &options, error);
		progress_stop();
		if (!needs)
			return false;
		g_ptr_array_add(run->needs, needs);
		if (recording_info(needs->recording)->cut_short)
			command_note("%s", recording_info(needs->recording)->cut_short);
	}
	return true;
}

static void print_once(GHashTable *printed, const BuildId *id, const char *kind, const char *path)
{
	GString *line = g_string_new(build_id_hex(id).text);
	if (kind)
		g_string_append_printf(line, " %s", kind);
	if (path)
		text_append_printable(g_string_append_c(line, ' '), path);
	char *text = g_string_free(line, FALSE);
	if (g_hash_table_add(printed, text))
		puts(text);
}

static void print_list(const Run *run)
{
	g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	size_t inferred = 0, unknown = 0;
	for (size_t i = 0; i < run->needs->len; i++) {
		const Needs *needs = run->needs->pdata[i];
		for (size_t j = 0; j < needs->list.count; j++) {
			const ObjectQuery *query = &needs->list.items[j].query;
			g_auto(ObjectFiles) files = {.id = query->id};
			if (query->kind == OBJECT_JIT_MAP)
				continue;
			if (!query->id.size)
				locator_find(run->locator, query, &files);
			if (files.id.size)
				print_once(printed, &files.id, NULL, query->path);
			inferred += files.id.size && !query->id.size;
			unknown += !files.id.size;
		}
	}
	for (size_t i = 0; i < run->id_lists->len; i++) {
		const IdList *list = run->id_lists->pdata[i];
		for (size_t j = 0; j < list->entries.count; j++) {
			const IdEntry *entry = &list->entries.items[j];
			print_once(printed, &entry->id,
			           entry->has_kind ? artifact_kind_name(entry->kind) : NULL, entry->path);
		}
	}
	fflush(stdout);
	if ((inferred || unknown) && !run->command->quiet)
		command_note("objects recorded without a build-id: %zu taken from the files here, %zu left "
		             "out",
		             inferred, unknown);
}

/* DEBUGINFOD_URLS names the proxy whether or not it is running. */
static bool is_worth_asking(const UpstreamSpec *upstream, void *unused G_GNUC_UNUSED)
{
	return !upstream->inherited || !fetch_is_stopped_proxy(upstream);
}

/* Under a low `ulimit -Hn`, downloads must take turns rather than fail. */
static unsigned affordable_downloads(uint64_t limit, unsigned upstreams)
{
	uint64_t spare = limit - MIN(limit, DESCRIPTORS_IN_RESERVE);
	uint64_t each = spare / DESCRIPTORS_PER_DOWNLOAD / MAX(upstreams, 1);
	return CLAMP(each, 1, UINT_MAX);
}

static bool start_prefetch(Run *run, GError **error)
{
	const PrefetchCommand *command = run->command;
	g_autoptr(GPtrArray) upstreams = NULL;
	if (!command->settings.is_offline &&
	    !(upstreams = settings_upstreams(&command->settings, is_worth_asking, NULL, error)))
		return false;
	run->is_offline = !upstreams || !upstreams->len;
	if (upstreams && !upstreams->len) {
		g_autofree char *note = settings_no_upstream_note();
		command_note("%s", note);
	}
	const FetchOptions options = {.cache = run->cache,
	                              .upstreams = upstreams,
	                              .connections = command->connections,
	                              .max_downloads = affordable_downloads(
	                                  run->descriptor_limit, upstreams ? upstreams->len : 0)};
	if (!(run->fetcher = fetcher_new(&options, error)))
		return false;
	run->perf_root = command->no_perf_cache ? NULL : perf_cache_default_root();
	run->prefetch = prefetch_new(&(PrefetchOptions){run->locator, run->fetcher, run->perf_root});
	for (size_t i = 0; i < run->needs->len; i++)
		prefetch_add_needs(run->prefetch, run->needs->pdata[i]);
	for (size_t i = 0; i < run->id_lists->len; i++)
		prefetch_add_ids(run->prefetch, run->id_lists->pdata[i]);
	return true;
}

static _Atomic int interruption;

static void note_interruption(int number)
{
	interruption = number;
}

/* A signal that was ignored, as under nohup, stays so. A second one ends the program at once. */
static void handle_interruptions(void (*handler)(int))
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_RESETHAND};
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		struct sigaction present;
		if (sigaction(numbers[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
}

static void finish_targets(Run *run)
{
	handle_interruptions(note_interruption);
	while (!interruption && prefetch_step(run->prefetch, SUMMARY_PROGRESS_MS))
		summary_show_progress(run->prefetch, run->fetcher);
	handle_interruptions(SIG_DFL);
	progress_stop();
	if (!interruption)
		return;
	prefetch_interrupt(run->prefetch);
	command_note("interrupted; files fetched and kept: %zu. Run it again for the rest",
	             prefetch_progress(run->prefetch).files_fetched);
	/* This saves the misses. Indexes being built are not waited for. */
	g_clear_pointer(&run->fetcher, fetcher_free);
	raise(interruption);
}

static bool fetch_sources(Run *run, GError **error)
{
	bool listed = true;
	progress_show(0, 0, "finding the source files");
	for (size_t i = 0; i < run->needs->len && listed; i++)
		listed = prefetch_add_sources(run->prefetch, run->needs->pdata[i], error);
	progress_stop();
	if (listed)
		finish_targets(run);
	return listed;
}

static bool check_all_fit(const Run *run, GError **error)
{
	size_t evicted = 0;
	for (size_t i = 0; i < prefetch_progress(run->prefetch).total; i++)
		evicted += target_was_evicted(prefetch_target(run->prefetch, i), run->cache);
	return evicted == 0 || fail(error, DBG_ERROR_FAILED,
	                            "the files and their indexes do not fit in the cache, which has "
	                            "dropped %zu again: raise --max-size, or free some disk",
	                            evicted);
}

static bool check_symbols(const Run *run, GError **error)
{
	double required = run->command->required_percent;
	for (size_t i = 0; i < run->needs->len && required > 0; i++) {
		const Needs *needs = run->needs->pdata[i];
		const char *path = recording_info(needs->recording)->path;
		uint64_t named;
		if (!needs->sample_count)
			return fail(error, DBG_ERROR_FAILED, "%s has no samples to name", path);
		if (!needs_count_named(needs, run->locator, &named, error))
			return false;
		double percent = 100.0 * (double)named / (double)needs->sample_count;
		if (percent < required)
			return fail(error, DBG_ERROR_FAILED,
			            "only %.1f%% of the samples in %s can be named, and %g%% are required",
			            (int)(percent * 10) / 10.0, path, required);
	}
	return true;
}

static int fetch_all(Run *run)
{
	const PrefetchCommand *command = run->command;
	g_autoptr(GError) error = NULL;
	if (!start_prefetch(run, &error))
		return command_fail(error);
	finish_targets(run);
	bool complete = !command->sources || fetch_sources(run, &error);

	Needs *const *needs = (Needs *const *)run->needs->pdata;
	const RecordingInfo *info = run->needs->len ? recording_info(needs[0]->recording) : NULL;
	const SummaryOptions options = {.every_object = command->verbose,
	                                .is_offline = run->is_offline,
	                                .recording = info && !info->is_stream ? info->path : NULL,
	                                .settings = &command->settings,
	                                .places = &command->places};
	if (!command->quiet)
		summary_print(run->prefetch, &options);
	bool failed = summary_report_failures(run->prefetch);
	if (!complete || !check_all_fit(run, &error) || !check_symbols(run, &error))
		return command_fail(error);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	command_init("dbgprefetch");
	g_auto(PrefetchCommand) command;
	prefetch_command_parse(&command, argc, argv);
	g_auto(Run) run = {.command = &command,
	                   .descriptor_limit = file_reserve_descriptors(),
	                   .needs = g_ptr_array_new_with_free_func((GDestroyNotify)needs_free),
	                   .id_lists = g_ptr_array_new_with_free_func((GDestroyNotify)id_list_free)};
	g_autoptr(GError) error = NULL;
	if (!settings_load(&command.settings, &error) ||
	    !(run.cache = settings_open_cache(&command.settings, &error)) || !read_inputs(&run, &error))
		return command_fail(error);
	LocatorOptions places = command.places;
	places.cache = run.cache;
	run.locator = locator_new(&places);
	if (!command.list)
		return command_finish(fetch_all(&run));
	print_list(&run);
	return command_finish(EXIT_SUCCESS);
}
