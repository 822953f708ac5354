#include "prefetch/target.h"

#include "base/file.h"
#include "cache/perf_cache.h"
#include "cache/upkeep.h"
#include "symbols/object.h"

void target_done(Target *target)
{
	object_files_done(&target->files);
	g_free(target->reason);
	g_free(target->note);
}

/* No server knows the ids of JIT code. */
static bool can_be_fetched(const Target *target)
{
	const ObjectQuery *query = &target->query;
	bool is_hidden_kernel = query->kind == OBJECT_KERNEL && !query->reference_address;
	return target->files.id.size && !is_hidden_kernel && !perf_path_is_jitted(query->path);
}

static PartSet missing_parts(const Target *target)
{
	const ObjectFiles *files = &target->files;
	/* Kernel code is not unwound, and a kernel's debug file mostly has the code anyway. */
	bool wants_code = target->query.kind == OBJECT_ELF || target->query.kind == OBJECT_VDSO ||
	                  target->fetched & PART_DEBUGINFO;
	return (files->has_dwarf ? 0 : PART_DEBUGINFO) |
	       (files->executable || !wants_code ? 0 : PART_EXECUTABLE) |
	       (files->alternate_id.size && !files->alternate ? PART_ALTERNATE : 0);
}

PartSet target_examine(Target *target, const Locator *locator)
{
	if (target->only && (target->only != PART_DEBUGINFO || !target->asked))
		return target->only & ~target->asked;
	object_files_done(&target->files);
	locator_find(locator, &target->query, &target->files);
	if (target->only)
		return target->files.alternate_id.size ? PART_ALTERNATE & ~target->asked : 0;
	return can_be_fetched(target) ? missing_parts(target) & ~target->asked : 0;
}

bool target_key(const Target *target, PartSet part, unsigned attempt, CacheKey *key)
{
	const ObjectFiles *files = &target->files;
	*key = (CacheKey){.kind = ARTIFACT_DEBUGINFO};
	if (part == PART_EXECUTABLE)
		key->kind = ARTIFACT_EXECUTABLE;
	else if (part == PART_SOURCE)
		*key = (CacheKey){.kind = ARTIFACT_SOURCE, .source = target->query.path};
	if (part == PART_ALTERNATE || files->executable) {
		key->id = part == PART_ALTERNATE ? files->alternate_id : files->id;
		return attempt == 0;
	}
	/* Four or more zero bytes at the end are far likelier to be padding than part of a hash. */
	BuildId spellings[3];
	size_t count = build_id_spellings(files->id.size ? &files->id : &target->query.id, spellings);
	if (attempt >= count)
		return false;
	key->id = spellings[count - 1 - attempt];
	return true;
}

static void offer_to_perf(Target *target, Cache *cache, const char *perf_root)
{
	const ObjectFiles *files = &target->files;
	const PerfCacheObject object = {.id = files->id,
	                                .recorded_path = target->query.path,
	                                .is_kernel = target->query.kind == OBJECT_KERNEL,
	                                .executable = files->executable,
	                                .debuginfo = files->debuginfo,
	                                .kallsyms = files->symbol_list};
	g_autoptr(GError) error = NULL;
	if (!perf_cache_add(cache, perf_root, &object, &target->is_in_perf_cache, &error) &&
	    !target->note)
		target->note = g_strdup_printf("not added to perf's cache: %s", error->message);
}

/* What the user named is wanted in the cache, to be served or exported. libdebuginfod deletes what
 * has gone unused for a week, and perf does not look there. */
static bool is_worth_keeping(const Target *target, const Cache *cache, const CacheKey *key,
                             const char *path)
{
	if (!path || cache_holds_path(cache, path))
		return false;
	g_autofree char *client_cache = cache_client_folder();
	g_autofree char *clients = g_build_filename(client_cache, build_id_hex(&key->id).text,
	                                            artifact_kind_name(key->kind), NULL);
	return target->is_named || g_str_equal(path, clients);
}

static Draft *draft_copy_of(Cache *cache, const char *path, GError **error)
{
	AUTO_CLOSE int fd = file_open_regular(path, NULL, error);
	g_autoptr(Draft) draft = fd < 0 ? NULL : draft_new(cache, path, error);
	if (draft && (copy_contents(fd, draft_fd(draft)) || fail_errno(error, "cannot copy %s", path)))
		return g_steal_pointer(&draft);
	return NULL;
}

/* Returns whether there was any to keep. One that cannot be copied still serves meanwhile. */
static bool keep_files(Target *target, Cache *cache)
{
	const ObjectFiles *files = &target->files;
	const struct {
		CacheKey key;
		const char *path;
	} parts[] = {{{files->id, ARTIFACT_DEBUGINFO, NULL}, files->debuginfo},
	             {{files->id, ARTIFACT_EXECUTABLE, NULL}, files->executable},
	             {{files->alternate_id, ARTIFACT_DEBUGINFO, NULL}, files->alternate}};
	g_autoptr(Draft) draft = NULL;
	const char *copied = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		if (!is_worth_keeping(target, cache, &parts[i].key, parts[i].path))
			continue;
		g_autoptr(GError) error = NULL;
		/* An unstripped file is stored once under both names. */
		if (!draft || g_strcmp0(copied, parts[i].path) != 0) {
			g_clear_pointer(&draft, draft_free);
			draft = draft_copy_of(cache, copied = parts[i].path, &error);
		}
		if ((!draft || !draft_publish(draft, &parts[i].key, &(PublishOptions){0}, &error)) &&
		    !target->note)
			target->note = g_strdup_printf("not copied to the cache: %s", error->message);
	}
	return copied;
}

static void keep_and_name_files(Target *target, const Locator *locator)
{
	Cache *cache = locator_cache(locator);
	const ObjectFiles *files = &target->files;
	if (keep_files(target, cache))
		target_examine(target, locator);
	cache_name_file(cache, files->debuginfo, target->query.path);
	cache_name_file(cache, files->executable, target->query.path);
}

void target_make_ready(Target *target, const Locator *locator, const char *perf_root)
{
	/* A JIT map may still be growing, so its index is not kept. */
	if (target->query.kind == OBJECT_JIT_MAP) {
		target->note = g_strdup(target->files.problem);
		return;
	}
	keep_and_name_files(target, locator);
	g_autoptr(Object) object = object_open(locator, &target->query);
	object_prepare(object, INDEX_FRAMES | INDEX_LINES);
	object_wait(object, INDEX_FRAMES | INDEX_LINES);
	if (!target->note)
		target->note = g_strdup(object_note(object));
	if (perf_root && target->query.path)
		offer_to_perf(target, locator_cache(locator), perf_root);
}

TargetOutcome target_outcome(const Target *target)
{
	const ObjectFiles *files = &target->files;
	if (target->failed)
		return TARGET_FAILED;
	if (target->fetched)
		return TARGET_FETCHED;
	if (target->only || can_be_fetched(target))
		return target->absent ? TARGET_ABSENT : TARGET_HERE;
	bool is_here = files->has_dwarf || files->symbol_list || files->executable;
	return is_here ? TARGET_HERE : TARGET_ABSENT;
}

static bool is_cached(const Target *target, const Cache *cache, PartSet part)
{
	CacheKey key;
	for (unsigned attempt = 0; target_key(target, part, attempt, &key); attempt++) {
		g_autofree char *path = cache_artifact_path(cache, &key.id, key.kind, key.source);
		if (access(path, F_OK) == 0)
			return true;
	}
	return false;
}

bool target_was_evicted(const Target *target, const Cache *cache)
{
	const ObjectFiles *files = &target->files;
	const char *paths[] = {files->debuginfo, files->executable, files->alternate};
	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		if (cache_holds_path(cache, paths[i]) && access(paths[i], F_OK) != 0)
			return true;
	}
	PartSet expected = (target->fetched | target->only) & ~(target->absent | target->failed);
	for (PartSet part = PART_DEBUGINFO; part <= PART_SOURCE; part <<= 1) {
		if (expected & part && !is_cached(target, cache, part))
			return true;
	}
	return false;
}
