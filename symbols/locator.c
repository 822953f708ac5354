#include "symbols/locator.h"

#include "base/file.h"
#include "cache/perf_cache.h"
#include "symbols/elf_file.h"
#include "symbols/host.h"
#include "symbols/provenance.h"
#include "symbols/search.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#define DEBUG_ROOT "/usr/lib/debug"

Locator *locator_new(const LocatorOptions *options)
{
	Locator *locator = g_new(Locator, 1);
	*locator = (Locator){
	    .cache = options->cache,
	    .symfs = g_strdup(options->symfs),
	    .buildid_dir =
	        options->buildid_dir ? g_strdup(options->buildid_dir) : perf_cache_default_root(),
	    .kallsyms = g_strdup(options->kallsyms),
	    .vmlinux = g_strdup(options->vmlinux),
	    .client_cache = cache_client_folder(),
	};
	return locator;
}

void locator_free(Locator *locator)
{
	if (!locator)
		return;
	g_free(locator->symfs);
	g_free(locator->buildid_dir);
	g_free(locator->kallsyms);
	g_free(locator->vmlinux);
	g_free(locator->client_cache);
	g_free(locator);
}

Cache *locator_cache(const Locator *locator)
{
	return locator->cache;
}

void object_files_done(ObjectFiles *files)
{
	g_free(files->executable);
	g_free(files->debuginfo);
	g_free(files->alternate);
	g_free(files->symbol_list);
	g_free(files->problem);
	*files = (ObjectFiles){0};
}

static char *build_id_tree_path(const char *root, const BuildId *id, const char *suffix)
{
	BuildIdHex hex = build_id_hex(id);
	return g_strdup_printf("%s/.build-id/%.2s/%s%s", root, hex.text, hex.text + 2, suffix);
}

char *search_perf_cache_path(const Search *search, const BuildId *id, const char *name)
{
	g_autofree char *folder = perf_cache_link(search->locator->buildid_dir, id);
	return g_build_filename(folder, name, NULL);
}

char *object_stored_name(const ObjectQuery *query)
{
	if (query->kind == OBJECT_KERNEL || query->kind == OBJECT_KERNEL_MODULE)
		return g_strdup(KALLSYMS_PATH);
	if (query->kind != OBJECT_ELF)
		return g_strdup(query->path);
	return g_strdup_printf("%s %" PRIx64 ":%" PRIx64 ":%" PRIx64, query->path, query->device,
	                       query->inode, query->inode_generation);
}

char *search_stored_path(const Search *search, const char *suffix)
{
	if (!search->locator->cache || !search->query->fingerprint)
		return NULL;
	g_autofree char *name = object_stored_name(search->query);
	g_autofree char *whole = g_strconcat(name, suffix, NULL);
	return cache_recording_path(search->locator->cache, search->query->fingerprint, whole);
}

void search_complain(Search *search, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!search->files->problem)
		search->files->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

static bool identify(Search *search, const char *path, ElfIdentity *identity)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path, NULL, NULL) : -1;
	if (fd < 0) {
		if (path && errno == EACCES && !g_str_has_prefix(path, "/boot/"))
			search_complain(search, "this user may not read %s", path);
		return false;
	}
	if (elf_identity_read(identity, fd, NULL) && identity->whole)
		return true;
	if (g_str_has_suffix(path, ".debug"))
		search_complain(search, "%s is damaged: install it again", path);
	return false;
}

static int debug_rank(const ElfIdentity *identity)
{
	return 2 * identity->has_dwarf + identity->has_symbols;
}

/* Keeps a file that is known to be this object's, for whatever it has that the others lacked. */
static void take(Search *search, const char *path, const ElfIdentity *identity)
{
	ObjectFiles *files = search->files;
	if (identity->has_code && !files->executable) {
		files->executable = g_strdup(path);
		search->executable = *identity;
	}
	if (debug_rank(identity) > debug_rank(&search->debuginfo)) {
		g_free(files->debuginfo);
		files->debuginfo = g_strdup(path);
		search->debuginfo = *identity;
	}
	if (identity->id.size > 0)
		files->id = identity->id;
}

static bool is_complete(const Search *search)
{
	return search->files->executable && search->debuginfo.has_dwarf;
}

/* Takes the file if it has the id, and frees `path`. False if it is an ELF file with another. */
static bool offer(Search *search, char *path)
{
	ElfIdentity identity;
	bool is_elf = !is_complete(search) && search->id.size > 0 && identify(search, path, &identity);
	bool matches = is_elf && build_id_matches(&search->id, &identity.id);
	if (matches)
		take(search, path, &identity);
	g_free(path);
	return matches || !is_elf;
}

static char *under_symfs(const Search *search, const char *path)
{
	const char *symfs = search->locator->symfs;
	return symfs && path ? g_build_filename(symfs, path, NULL) : NULL;
}

/* Offers a path both under --symfs and on this machine, and frees it. */
static void offer_system_path(Search *search, char *path)
{
	offer(search, under_symfs(search, path));
	offer(search, path);
}

static void offer_installed(Search *search, const BuildId *id)
{
	const Cache *cache = search->locator->cache;
	if (cache) {
		offer(search, cache_artifact_path(cache, id, ARTIFACT_DEBUGINFO, NULL));
		offer(search, cache_artifact_path(cache, id, ARTIFACT_EXECUTABLE, NULL));
	}
	offer_system_path(search, build_id_tree_path(DEBUG_ROOT, id, ".debug"));
}

static void offer_copies(Search *search, const BuildId *id)
{
	const char *client_cache = search->locator->client_cache;
	bool is_vdso = search->query->kind == OBJECT_VDSO;
	offer_system_path(search, build_id_tree_path("/usr/lib", id, ""));
	offer(search, search_perf_cache_path(search, id, is_vdso ? "vdso" : "elf"));
	offer(search, search_perf_cache_path(search, id, "debug"));
	offer(search, g_build_filename(client_cache, build_id_hex(id).text, "debuginfo", NULL));
	offer(search, g_build_filename(client_cache, build_id_hex(id).text, "executable", NULL));
}

static void offer_by_id(Search *search, void (*offer_places)(Search *, const BuildId *))
{
	BuildId spellings[3];
	size_t count = search->id.size > 0 ? build_id_spellings(&search->id, spellings) : 0;
	for (size_t i = 0; i < count; i++)
		offer_places(search, &spellings[i]);
}

static bool has_crc(const char *path, uint32_t crc)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	return file && crc32_gzip_refl(0, (const uint8_t *)g_mapped_file_get_contents(file),
	                               g_mapped_file_get_length(file)) == crc;
}

/* A debuglink's checksum stands in for a missing build-id. Frees `path`. */
static void offer_linked(Search *search, char *path)
{
	ElfIdentity identity;
	if (search->id.size > 0) {
		offer_system_path(search, path);
		return;
	}
	if (identify(search, path, &identity) && has_crc(path, search->executable.debuglink_crc))
		take(search, path, &identity);
	g_free(path);
}

static void offer_debuglinks(Search *search)
{
	const char *link = search->executable.debuglink;
	const char *const homes[] = {search->files->executable, search->query->path};
	for (size_t i = 0; link[0] && i < G_N_ELEMENTS(homes) && homes[i] && !is_complete(search);
	     i++) {
		g_autofree char *folder = g_path_get_dirname(homes[i]);
		offer_linked(search, g_build_filename(folder, link, NULL));
		offer_linked(search, g_build_filename(folder, ".debug", link, NULL));
		offer_linked(search, g_build_filename(DEBUG_ROOT, folder, link, NULL));
	}
	/* Where a bundle keeps it. */
	if (link[0] && search->id.size == 0)
		offer_linked(search, search_stored_path(search, ".debug"));
}

static void offer_kernel_images(Search *search)
{
	static const char *const places[][2] = {
	    {DEBUG_ROOT "/boot/vmlinux-", ""},
	    {DEBUG_ROOT "/lib/modules/", "/vmlinux"},
	    {"/lib/modules/", "/build/vmlinux"},
	    {"/boot/vmlinux-", ""},
	};
	const char *release = search->query->os_release;
	for (size_t i = 0; release && i < G_N_ELEMENTS(places); i++)
		offer_system_path(search, g_strconcat(places[i][0], release, places[i][1], NULL));
}

/* Takes a file on the strength of where it is. Its id, if it has one, then finds the rest. */
static bool trust(Search *search, const char *path)
{
	ElfIdentity identity;
	if (!identify(search, path, &identity))
		return false;
	take(search, path, &identity);
	search->id = identity.id;
	search->files->matched_by_path = true;
	return true;
}

/* The recorded path as the process sees it, should that still be running here. */
static char *path_in_process(const ObjectQuery *query)
{
	if (!process_is_as_recorded(query))
		return NULL;
	char *path = g_strdup_printf("/proc/%d/root%s", query->pid, query->path);
	if (access(path, R_OK) != 0)
		g_clear_pointer(&path, g_free);
	return path;
}

/* perf before 6.17 reads ids from the paths when it stops. If a container has gone by then, or the
 * program was rebuilt, it records the id of a file that never ran. */
static bool id_is_of_another_file(Search *search)
{
	ElfIdentity identity;
	return file_took_recorded_path(search->query) &&
	       identify(search, search->query->path, &identity) &&
	       build_id_matches(&search->id, &identity.id);
}

static void find_without_id(Search *search)
{
	const ObjectQuery *query = search->query;
	g_autofree char *vouched = under_symfs(search, query->path);
	g_autofree char *stored = search_stored_path(search, "");
	if (query->trust_path) {
		trust(search, query->path);
	} else if (query->kind == OBJECT_KERNEL) {
		if (!trust(search, search->locator->vmlinux) && recorded_on_this_kernel(query))
			search->id = this_host()->kernel_id;
	} else if (trust(search, vouched) || trust(search, stored)) {
		return;
	} else if (query->kind == OBJECT_VDSO) {
		if (recorded_on_this_kernel(query))
			trust(search, host_vdso_path());
	} else if (query->kind == OBJECT_ELF && query->path) {
		ElfIdentity identity;
		g_autofree char *contained = path_in_process(query);
		if (file_is_as_recorded(query, query->path))
			trust(search, query->path);
		else if (file_is_as_recorded(query, contained))
			trust(search, contained);
		else if (identify(search, query->path, &identity))
			search_complain(
			    search,
			    "the recording has no sure build-id for it, and the file here may not be the one "
			    "that ran: if it is, add `--symfs /`; next time, record with --buildid-mmap");
	}
}

/* Originals come before other programs' copies, so that every command picks the same file, and with
 * it the same indexes. */
static void find_with_id(Search *search)
{
	const ObjectQuery *query = search->query;
	const char *vmlinux = search->locator->vmlinux;
	if (query->kind == OBJECT_KERNEL && !offer(search, g_strdup(vmlinux)))
		search_complain(search, "%s is another kernel", vmlinux);
	offer_by_id(search, offer_installed);
	if (query->kind == OBJECT_VDSO)
		offer(search, g_strdup(host_vdso_path()));
	bool replaced = false;
	if (query->path && (query->path[0] == '/' || query->trust_path)) {
		offer(search, under_symfs(search, query->path));
		replaced = !offer(search, g_strdup(query->path));
		if (!search->files->executable)
			offer(search, path_in_process(query));
	}
	offer_by_id(search, offer_copies);
	/* perf records 20 bytes of a longer id, and files are kept under the whole of it. */
	if (!search->files->executable)
		offer(search, search_stored_path(search, ""));
	if (search->files->id.size > search->id.size) {
		search->id = search->files->id;
		offer_by_id(search, offer_installed);
		offer_by_id(search, offer_copies);
	}
	if (replaced && !search->files->executable)
		search_complain(search, "the file here is another build than the one that ran");
}

static void find_alternate(Search *search)
{
	ObjectFiles *files = search->files;
	const ElfIdentity *debuginfo = &search->debuginfo;
	g_auto(ObjectFiles) found = {0};
	Search inner = {search->locator, &(ObjectQuery){.kind = OBJECT_ELF}, &found,
	                .id = debuginfo->alternate_id};
	offer_by_id(&inner, offer_installed);
	offer_by_id(&inner, offer_copies);
	/* A relative path starts from where the debug file really is. */
	g_autofree char *folder = file_real_folder(files->debuginfo);
	offer_system_path(&inner, g_canonicalize_filename(debuginfo->alternate_path, folder));

	files->alternate_id = debuginfo->alternate_id;
	files->alternate = g_steal_pointer(&found.debuginfo);
	if (!files->alternate)
		search_complain(search,
		                "its dwz file, %s, is missing or damaged, so some inlined functions "
		                "are left out",
		                debuginfo->alternate_path);
}

static void find_elf_files(Search *search)
{
	const ObjectQuery *query = search->query;
	ObjectFiles *files = search->files;
	if (id_is_of_another_file(search))
		search->id = files->id = (BuildId){0};
	if (search->id.size == 0)
		find_without_id(search);
	if (search->id.size > 0)
		find_with_id(search);
	if (query->kind == OBJECT_KERNEL)
		offer_kernel_images(search);
	if (query->path && query->path[0] == '/')
		offer_system_path(search, g_strconcat(DEBUG_ROOT, query->path, NULL));
	offer_debuglinks(search);

	/* A copy that was passed over is no problem once another has served. */
	if (is_complete(search))
		g_clear_pointer(&files->problem, g_free);
	files->has_dwarf = search->debuginfo.has_dwarf;
	if (files->has_dwarf && search->debuginfo.alternate_id.size > 0)
		find_alternate(search);
}

static bool can_name_kernel_code(const Search *search)
{
	if (!search->debuginfo.has_symbols || search->query->kind == OBJECT_KERNEL)
		return search->debuginfo.has_symbols;
	g_autoptr(ElfFile) module = elf_file_open(search->files->debuginfo);
	return module && !module->has_unplaced_code;
}

void locator_find(const Locator *locator, const ObjectQuery *query, ObjectFiles *files)
{
	*files = (ObjectFiles){.id = query->id};
	Search search = {locator, query, files, .id = query->id};
	bool in_kernel = query->kind == OBJECT_KERNEL || query->kind == OBJECT_KERNEL_MODULE;
	if (query->kind == OBJECT_JIT_MAP) {
		search_jit_map(&search);
	} else if (query->kind == OBJECT_KERNEL && query->reference_address == 0) {
		search_complain(&search, "the kernel hid its addresses while recording: run `sudo sysctl "
		                         "kernel.kptr_restrict=0`, and record again with sudo");
	} else {
		find_elf_files(&search);
		if (in_kernel && !can_name_kernel_code(&search))
			search_kallsyms(&search);
	}
	if (!files->has_dwarf && g_strcmp0(files->debuginfo, files->executable) == 0)
		g_clear_pointer(&files->debuginfo, g_free);
}

char *locator_find_source(const Locator *locator, const BuildId *id, const char *path)
{
	char *candidates[] = {
	    locator->cache && id->size ? cache_artifact_path(locator->cache, id, ARTIFACT_SOURCE, path)
	                               : NULL,
	    locator->symfs ? g_build_filename(locator->symfs, path, NULL) : NULL,
	    g_strdup(path),
	};
	char *found = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
		if (!found && candidates[i] && g_file_test(candidates[i], G_FILE_TEST_IS_REGULAR))
			found = g_steal_pointer(&candidates[i]);
		g_free(candidates[i]);
	}
	return found;
}
