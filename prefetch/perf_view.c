#include "prefetch/perf_view.h"

#include "base/file.h"
#include "cache/perf_cache.h"
#include "prefetch/stand_in.h"
#include "symbols/dwarf_file.h"
#include "symbols/object.h"

typedef struct {
	const char *root, *real_root;
	const Locator *locator;
	GPtrArray *targets; /* the files that entries link to */
} View;

static bool link_file(const char *folder, const char *name, const char *target, GError **error)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *absolute = g_canonicalize_filename(target, NULL);
	/* Two of a recording's paths may hold one build. */
	return symlink(absolute, path) == 0 || errno == EEXIST ||
	       fail_errno(error, "cannot make %s", path);
}

static bool add_file(View *view, const BuildId *id, const char *name, const char *target,
                     GError **error)
{
	g_autofree char *link = perf_cache_link(view->root, id);
	g_autofree char *parent = g_path_get_dirname(link);
	g_autofree char *link_name = g_path_get_basename(link);
	g_autofree char *folder = g_build_filename(view->root, build_id_hex(id).text, NULL);
	if (g_mkdir_with_parents(parent, 0700) != 0 || g_mkdir_with_parents(folder, 0700) != 0)
		return fail_errno(error, "cannot make %s", folder);
	cache_touch(locator_cache(view->locator), target);
	g_ptr_array_add(view->targets, g_strdup(target));
	return link_file(parent, link_name, folder, error) && link_file(folder, name, target, error);
}

static char *file_for_perf(const View *view, const ObjectFiles *files, const char *path,
                           GError **error)
{
	return files->has_dwarf ? stand_in_for(locator_cache(view->locator), &files->id, path, error)
	                        : g_strdup(path);
}

/* dbgaddr2line is shown a copy, from which it cannot find the .dwo files. It can find the index. */
static void index_split_units(const View *view, const ObjectQuery *query)
{
	g_autoptr(Object) object = object_open(view->locator, query);
	object_prepare(object, INDEX_FRAMES);
	object_wait(object, INDEX_FRAMES);
}

static bool add_object(View *view, const ObjectQuery *query, GError **error)
{
	g_auto(ObjectFiles) files = {0};
	locator_find(view->locator, query, &files);
	/* perf crashes on a debug file without its executable. */
	if (files.id.size < 2 || !files.executable || !files.debuginfo)
		return true;
	if (dwarf_may_be_split(files.debuginfo))
		index_split_units(view, query);
	/* `perf annotate` gets its source text from `elf` alone, so no stripped copy may displace this.
	 */
	g_autofree char *whole = perf_cache_whole_build(view->real_root, &files.id, query->path);
	g_autofree char *debuginfo = file_for_perf(view, &files, whole ?: files.debuginfo, error);
	if (!debuginfo)
		return false;
	if (g_strcmp0(debuginfo, query->path) == 0)
		return true; /* perf looks there itself */
	/* The dwz file is for dbgaddr2line, which looks here too. */
	if (!add_file(view, &files.id, "debug", debuginfo, error) ||
	    (files.alternate && files.alternate_id.size >= 2 &&
	     !add_file(view, &files.alternate_id, "debug", files.alternate, error)))
		return false;
	g_autofree char *executable = file_for_perf(view, &files, whole ?: files.executable, error);
	g_autofree char *folder = perf_cache_link(view->root, &files.id);
	return executable && add_file(view, &files.id, "elf", executable, error) &&
	       perf_cache_link_for_binutils(folder, NULL, error);
}

/* Links to whatever `real` has and `view` lacks, descending only where both have a folder. */
static bool show_through(const char *view, const char *real, GError **error)
{
	g_autoptr(GDir) listing = g_dir_open(real, 0, NULL);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *ours = g_build_filename(view, name, NULL);
		g_autofree char *theirs = g_build_filename(real, name, NULL);
		struct stat status;
		bool is_folder = lstat(ours, &status) == 0 && S_ISDIR(status.st_mode);
		if (!(is_folder ? show_through(ours, theirs, error) : link_file(view, name, theirs, error)))
			return false;
	}
	return true;
}

bool perf_view_make(const char *root, const Needs *needs, const Locator *locator, GError **error)
{
	g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *real_root = perf_cache_default_root();
	View view = {root, real_root, locator, targets};
	if (mkdir(root, 0700) != 0)
		return fail_errno(error, "cannot make %s", root);
	for (size_t i = 0; i < needs->list.count; i++) {
		const ObjectQuery *query = &needs->list.items[i].query;
		bool is_linkable = query->kind == OBJECT_ELF || query->kind == OBJECT_KERNEL_MODULE;
		if (is_linkable && !add_object(&view, query, error))
			return false;
	}
	/* Storing one stand-in may have evicted another. */
	for (size_t i = 0; i < targets->len; i++) {
		if (access(targets->pdata[i], F_OK) != 0)
			return fail(error, DBG_ERROR_FAILED,
			            "the recording's files do not fit in the cache: raise --max-size");
	}
	return show_through(root, real_root, error);
}
