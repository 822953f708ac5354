#include "prefetch/export.h"

#include "base/file.h"
#include "cache/entry.h"
#include "prefetch/needs.h"
#include "symbols/dwarf_file.h"

#include <stdlib.h>
#include <string.h>

/* After the first error, nothing more is added. */
typedef struct {
	BundleWriter *bundle;
	const Locator *locator;
	const char *fingerprint;
	GError *error;
} Export;

static void add_file(Export *export, BundleItem item, const char *path)
{
	item.pinned = true;
	if (path && !export->error)
		bundle_add(export->bundle, item, path, &export->error);
}

static void add_artifact(Export *export, const BuildId *id, ArtifactKind kind, const char *name,
                         const char *path)
{
	if (id->size > 0)
		add_file(export, (BundleItem){.key = {*id, kind, NULL}, .name = name}, path);
}

/* `stored_name` is what the locator asks the cache for, and `name` is for people. */
static void add_for_recording(Export *export, const char *stored_name, const char *name,
                              const char *path)
{
	g_autofree char *stored =
	    cache_recording_path(locator_cache(export->locator), export->fingerprint, stored_name);
	g_autofree char *file_name = g_path_get_basename(stored);
	add_file(export,
	         (BundleItem){.fingerprint = export->fingerprint, .file_name = file_name, .name = name},
	         path);
}

static void add_by_path(Export *export, const ObjectQuery *query, const char *suffix,
                        const char *path)
{
	g_autofree char *object = object_stored_name(query);
	g_autofree char *stored_name = g_strconcat(object, suffix, NULL);
	add_for_recording(export, stored_name, query->path, path);
}

static void add_split_unit(const SplitUnit *unit, void *data)
{
	add_for_recording(data, unit->stored_name, "(split DWARF)", unit->path);
}

/* Names of one file come one after the other, so that the bundle stores it once. Returns whether
 * there was any file. */
static bool add_object(Export *export, const ObjectQuery *query)
{
	g_auto(ObjectFiles) files;
	locator_find(export->locator, query, &files);
	add_artifact(export, &files.alternate_id, ARTIFACT_DEBUGINFO, "(dwz)", files.alternate);
	add_artifact(export, &files.id, ARTIFACT_DEBUGINFO, query->path, files.debuginfo);
	add_artifact(export, &files.id, ARTIFACT_EXECUTABLE, query->path, files.executable);
	/* A kernel's list goes with the recording as well as under its id, since another boot's may
	 * replace that one. */
	if (files.symbol_list)
		add_by_path(export, query, "", files.symbol_list);
	else if (files.matched_by_path || files.id.size > query->id.size)
		add_by_path(export, query, "", files.executable ? files.executable : files.debuginfo);
	if (query->kind == OBJECT_KERNEL)
		add_artifact(export, &files.id, ARTIFACT_KALLSYMS, query->path, files.symbol_list);
	if (files.id.size == 0 && g_strcmp0(files.debuginfo, files.executable) != 0)
		add_by_path(export, query, ".debug", files.debuginfo);
	const DwarfPaths dwarf = {files.debuginfo, files.alternate, locator_cache(export->locator),
	                          query};
	dwarf_each_split_unit(&dwarf, add_split_unit, export);
	return files.executable || files.debuginfo || files.symbol_list;
}

static void add_source(const BuildId *id, const char *source, void *data)
{
	Export *export = data;
	g_autofree char *path = id->size > 0 ? locator_find_source(export->locator, id, source) : NULL;
	struct stat status;
	if (path && access(path, R_OK) == 0 && stat(path, &status) == 0 && status.st_size > 0)
		add_file(export, (BundleItem){.key = {*id, ARTIFACT_SOURCE, source}}, path);
}

/* The paths of the files that a recording is made of. */
static GPtrArray *recording_parts(const char *path)
{
	GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	if (!folder)
		g_ptr_array_add(parts, g_strdup(path));
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		if (is_recording_part(name))
			g_ptr_array_add(parts, g_build_filename(path, name, NULL));
	}
	return parts;
}

/* The entry for the recording itself. What `perf inject` makes of it has the same fingerprint, and
 * may share its other files, but has another size. */
static char *own_entry_name(const RecordingInfo *info)
{
	g_autoptr(GPtrArray) parts = recording_parts(info->path);
	g_autoptr(GString) facts = g_string_new(info->fingerprint);
	uint64_t size = 0;
	struct stat status;
	for (size_t i = 0; i < parts->len; i++)
		size += stat(parts->pdata[i], &status) == 0 ? status.st_size : 0;
	g_string_append_printf(facts, " %" G_GUINT64_FORMAT, size);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts->str, -1);
	return g_strndup(hash, strlen(info->fingerprint));
}

static void add_recording(Export *export, const RecordingInfo *info)
{
	g_autofree char *name = g_path_get_basename(info->path);
	g_autofree char *entry = own_entry_name(info);
	g_autoptr(GPtrArray) parts = recording_parts(info->path);
	for (size_t i = 0; i < parts->len; i++) {
		const char *part = parts->pdata[i];
		const char *file_name = g_str_equal(part, info->path) ? RECORDING_FILE : basename(part);
		add_file(export, (BundleItem){.fingerprint = entry, .file_name = file_name, .name = name},
		         part);
	}
}

bool export_recording(BundleWriter *bundle, const Locator *locator, const char *path,
                      const ExportOptions *options, GPtrArray *lacking, GError **error)
{
	g_autoptr(Needs) needs = needs_read(path, &(NeedsOptions){0}, error);
	if (!needs)
		return false;
	const RecordingInfo *info = recording_info(needs->recording);
	if (options->with_recording && (info->is_stream || strcmp(path, "-") == 0))
		return fail(error, DBG_ERROR_INVALID,
		            "a piped recording cannot go in a bundle: save it to a file first, or give "
		            "--symbols-only");

	Export export = {bundle, locator, info->fingerprint, NULL};
	/* A recording has one symbol list for the kernel and its modules. Only the right boot's will do
	 * for modules, so they choose first. */
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < needs->list.count; i++) {
			const Need *need = &needs->list.items[i];
			if ((need->query.kind == OBJECT_KERNEL_MODULE) == (pass == 0) &&
			    !add_object(&export, &need->query) && need->samples > 0)
				g_ptr_array_add(lacking, g_strdup(need->query.path));
		}
	}
	g_autoptr(GError) unread = NULL;
	if (options->with_sources && !needs_each_source(needs, locator, add_source, &export, &unread) &&
	    !export.error)
		export.error = g_steal_pointer(&unread);
	if (options->with_recording)
		add_recording(&export, info);
	if (export.error)
		g_propagate_error(error, export.error);
	return !export.error;
}

/* The name of the entry that the recording lies in, or NULL. */
static char *name_in_cache(const Cache *cache, const char *path)
{
	g_autofree char *file = g_build_filename(path, RECORDING_FOLDER_HEAD, NULL);
	g_autofree char *folder = file_real_folder(access(file, F_OK) == 0 ? file : path);
	g_autofree char *name = g_path_get_basename(folder);
	g_autofree char *entry = entry_folder(cache, ENTRY_RECORDING, name);
	g_autofree char *real_entry = realpath(entry, NULL);
	return g_strcmp0(real_entry, folder) == 0 ? g_steal_pointer(&name) : NULL;
}

GPtrArray *recording_entry_names(Cache *cache, const char *path, GError **error)
{
	g_autoptr(Needs) needs = needs_read(path, &(NeedsOptions){0}, error);
	if (!needs)
		return NULL;
	g_autoptr(Locator) locator = locator_new(&(LocatorOptions){.cache = cache});
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	const RecordingInfo *info = recording_info(needs->recording);
	g_ptr_array_add(names, own_entry_name(info));
	g_ptr_array_add(names, g_strdup(info->fingerprint));
	g_autofree char *home = name_in_cache(cache, path);
	if (home && !g_ptr_array_find_with_equal_func(names, home, g_str_equal, NULL))
		g_ptr_array_add(names, g_steal_pointer(&home));
	for (size_t i = 0; i < needs->list.count; i++) {
		g_auto(ObjectFiles) files;
		locator_find(locator, &needs->list.items[i].query, &files);
		const BuildId *ids[] = {&files.id, &files.alternate_id};
		for (size_t j = 0; j < G_N_ELEMENTS(ids); j++) {
			BuildIdHex hex = build_id_hex(ids[j]);
			if (ids[j]->size == 0 || g_hash_table_contains(seen, hex.text))
				continue;
			g_ptr_array_add(names, g_strdup(hex.text));
			g_hash_table_add(seen, names->pdata[names->len - 1]);
		}
	}
	return names;
}
