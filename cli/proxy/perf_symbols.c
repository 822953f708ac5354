#include "cli/proxy/perf_symbols.h"

#include "cli/command.h"
#include "cli/prefetch/summary.h"
#include "cli/progress.h"
#include "prefetch/perf_view.h"

enum {
	MAX_DOWNLOADS = 32, /* the limit on descriptors is still the one that perf is to inherit */
};

static bool is_pending(const sigset_t *signals)
{
	sigset_t pending;
	sigpending(&pending);
	sigandset(&pending, &pending, signals);
	return !sigisemptyset(&pending);
}

static bool lacks_files(const ObjectQuery *query, const Locator *locator)
{
	Target target = {.query = *query};
	bool lacks = query->kind == OBJECT_ELF && target_examine(&target, locator);
	target_done(&target);
	return lacks;
}

static bool fetch(const Needs *wanted, const Locator *locator, const ServerOptions *options,
                  const sigset_t *ending, GError **error)
{
	const FetchOptions fetching = {
	    .cache = options->cache, .upstreams = options->upstreams, .max_downloads = MAX_DOWNLOADS};
	g_autoptr(Fetcher) fetcher = fetcher_new(&fetching, error);
	if (!fetcher)
		return false;
	g_autoptr(Prefetch) prefetch = prefetch_new(&(PrefetchOptions){locator, fetcher, NULL});
	prefetch_add_needs(prefetch, wanted);
	while (!is_pending(ending) && prefetch_step(prefetch, SUMMARY_PROGRESS_MS))
		summary_show_progress(prefetch, fetcher);
	progress_stop();
	if (is_pending(ending)) {
		prefetch_interrupt(prefetch);
		return true;
	}
	size_t fetched = prefetch_progress(prefetch).files_fetched;
	if (fetched)
		command_note("files fetched for perf: %zu", fetched);
	summary_report_failures(prefetch);
	return true;
}

static bool fetch_missing(const Needs *needs, const Locator *locator, const ServerOptions *options,
                          const sigset_t *ending, GError **error)
{
	if (!options->upstreams || options->upstreams->len == 0)
		return true;
	Needs wanted = {.sample_count = needs->sample_count};
	for (size_t i = 0; i < needs->list.count; i++) {
		if (lacks_files(&needs->list.items[i].query, locator))
			vector_push(&wanted.list, needs->list.items[i]);
	}
	bool done = wanted.list.count == 0 || fetch(&wanted, locator, options, ending, error);
	vector_done(&wanted.list);
	return done;
}

bool perf_symbols_prepare(const char *recording, const char *view, const ServerOptions *options,
                          const sigset_t *ending)
{
	/* If it cannot be read, perf either can or will say why not. */
	g_autoptr(Needs) needs =
	    needs_read(recording, &(NeedsOptions){.progress = summary_show_reading}, NULL);
	progress_stop();
	if (!needs)
		return false;
	g_autoptr(Locator) locator = locator_new(&(LocatorOptions){.cache = options->cache});
	g_autoptr(GError) error = NULL;
	if (fetch_missing(needs, locator, options, ending, &error) &&
	    perf_view_make(view, needs, locator, &error))
		return true;
	command_note("perf will look for debug files by itself: %s", error->message);
	return false;
}
