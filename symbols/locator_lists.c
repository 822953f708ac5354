/* The locator's search for symbols that come as text: kallsyms and JIT maps. */
#include "base/file.h"
#include "base/text.h"
#include "symbols/provenance.h"
#include "symbols/search.h"
#include "symbols/symbol_list.h"

static bool is_readable(const char *path)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path, NULL, NULL) : -1;
	return fd >= 0;
}

/* Any boot's list serves for the kernel, which moves as one. Modules move on their own, and without
 * a build-id the address is also the best sign that the kernel is the same. */
static bool offer_kallsyms(Search *search, const char *path, bool needs_same_address)
{
	const ObjectQuery *query = search->query;
	uint64_t address = path ? kallsyms_find(path, query->reference_symbol) : 0;
	if (address == 0 || (needs_same_address && address != query->reference_address))
		return false;
	search->files->symbol_list = g_strdup(path);
	search->files->matched_by_path = query->kind == OBJECT_KERNEL_MODULE || query->id.size == 0;
	return true;
}

static bool offer_lists_by_id(Search *search, bool needs_same_address)
{
	const BuildId *id = &search->query->kernel_id;
	const Cache *cache = search->locator->cache;
	if (id->size == 0)
		return false;
	g_autofree char *cached =
	    cache ? cache_artifact_path(cache, id, ARTIFACT_KALLSYMS, NULL) : NULL;
	g_autofree char *perfs = search_perf_cache_path(search, id, "kallsyms");
	return offer_kallsyms(search, cached, needs_same_address) ||
	       offer_kallsyms(search, perfs, needs_same_address);
}

static void explain_missing_kallsyms(Search *search)
{
	if (!recorded_on_this_kernel(search->query))
		search_complain(search,
		                "it was recorded on another kernel: give that kernel's symbols with "
		                "--kallsyms or --vmlinux, or bring them with dbgcache export");
	else if (kallsyms_find(PROC_KALLSYMS, search->query->reference_symbol) == 0)
		search_complain(search, "the kernel hides its addresses from this user: run `sudo cat "
		                        "/proc/kallsyms > kallsyms`, and add `--kallsyms kallsyms`");
	else
		search_complain(search, "it was recorded in another boot: give that boot's symbols with "
		                        "--kallsyms");
}

void search_kallsyms(Search *search)
{
	const ObjectQuery *query = search->query;
	bool is_module = query->kind == OBJECT_KERNEL_MODULE;
	if (!query->reference_symbol)
		return;
	if (search->locator->kallsyms) {
		if (!offer_kallsyms(search, search->locator->kallsyms, is_module) && !is_module)
			search_complain(search,
			                "%s is unreadable or has no address for %s: copy /proc/kallsyms "
			                "as root",
			                search->locator->kallsyms, query->reference_symbol);
		return;
	}
	g_autofree char *stored = search_stored_path(search, "");
	if (offer_kallsyms(search, stored, is_module))
		return;
	bool is_running = recorded_on_this_kernel(query);
	if (is_running && is_module && module_was_replaced(query)) {
		search_complain(search,
		                "another build of it is loaded now: give the old one to dbgcache import");
		return;
	}
	/* The running list comes before copies, which may predate a module's loading. */
	if ((is_running &&
	     offer_kallsyms(search, PROC_KALLSYMS, is_module || query->kernel_id.size == 0)) ||
	    offer_lists_by_id(search, is_module))
		return;
	if (!is_module)
		explain_missing_kallsyms(search);
}

/* A process in a container writes its map there, under the pid that it has there. */
static char *contained_jit_map(const ObjectQuery *query)
{
	g_autofree char *status_path = g_strdup_printf("/proc/%d/status", query->pid);
	g_autofree char *status =
	    process_is_as_recorded(query) ? text_read_file(status_path, 1 << 20, NULL) : NULL;
	char *pids = status ? strstr(status, "\nNSpid:\t") : NULL;
	if (!pids)
		return NULL;
	*strchrnul(++pids, '\n') = '\0';
	return g_strdup_printf("/proc/%d/root/tmp/perf-%s.map", query->pid, strrchr(pids, '\t') + 1);
}

void search_jit_map(Search *search)
{
	const char *path = search->query->path, *symfs = search->locator->symfs;
	g_autofree char *vouched = symfs ? g_build_filename(symfs, path, NULL) : NULL;
	g_autofree char *stored = search_stored_path(search, "");
	g_autofree char *contained = contained_jit_map(search->query);
	ObjectFiles *files = search->files;
	if (is_readable(vouched))
		files->symbol_list = g_steal_pointer(&vouched);
	else if (is_readable(stored))
		files->symbol_list = g_steal_pointer(&stored);
	else if (is_readable(contained))
		files->symbol_list = g_steal_pointer(&contained);
	else if (!is_readable(path) && errno == EACCES)
		search_complain(search, "this user may not read it: run `sudo chmod a+r %s`", path);
	else if (is_readable(path) && !jit_map_is_as_recorded(search->query))
		search_complain(search, "the map here is from another machine or boot; if it is the right "
		                        "one, add `--symfs /`");
	else if (is_readable(path))
		files->symbol_list = g_strdup(path);
	files->matched_by_path = files->symbol_list != NULL;
}
