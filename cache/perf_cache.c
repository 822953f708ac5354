/* perf keeps an object in ROOT/RECORDED-PATH/ID/{elf,debug,vdso,kallsyms}, and finds that folder
 * through the relative link ROOT/.build-id/ab/cdef. */
#include "cache/perf_cache.h"

#include "base/elf_identity.h"
#include "base/file.h"
#include "cache/draft.h"
#include "cache/entry.h"
#include "cache/layout.h"
#include "cache/perf_config.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	PERF_ID_DIGITS = 40,
};

char *perf_cache_default_root(void)
{
	g_autofree char *root = perf_config_value("buildid", "dir");
	return root && *root ? g_steal_pointer(&root)
	                     : g_build_filename(g_get_home_dir(), ".debug", NULL);
}

char *perf_cache_link(const char *root, const BuildId *id)
{
	BuildIdHex hex = build_id_hex(id);
	return g_strdup_printf("%s/.build-id/%.2s/%.*s", root, hex.text, PERF_ID_DIGITS - 2,
	                       hex.text + 2);
}

char *perf_cache_whole_build(const char *root, const BuildId *id, const char *recorded_path)
{
	g_autofree char *link = perf_cache_link(root, id);
	g_autofree char *cached = g_build_filename(link, "elf", NULL);
	const char *path = access(cached, F_OK) == 0 ? cached : recorded_path;
	ElfIdentity identity;
	bool is_whole = elf_identity_of_path(&identity, path) && identity.whole && identity.has_code &&
	                identity.has_dwarf && build_id_matches(id, &identity.id);
	return is_whole ? g_strdup(path) : NULL;
}

bool perf_path_is_jitted(const char *path)
{
	const char *name = path ? basename(path) : "";
	int end = 0;
	sscanf(name, "jitted-%*[0-9]-%*[0-9].so%n", &end);
	return end > 0 && !name[end];
}

typedef struct {
	char *journal; /* the entry's list of additions: lines of "INODE ESCAPED-PATH" */
	char *link;
	char *folder;
	bool added;
} Filling;

static void filling_done(Filling *filling)
{
	g_free(filling->journal);
	g_free(filling->link);
	g_free(filling->folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filling, filling_done)

/* The inode tells later whether the file is still the one that was added. What cannot be listed is
 * taken back, since nothing would ever free it. */
static bool note_addition(Filling *filling, const char *path, GError **error)
{
	struct stat status;
	g_autofree char *escaped = g_uri_escape_string(path, "/[]", FALSE);
	AUTO_CLOSE int fd = open(filling->journal, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 || lstat(path, &status) != 0 ||
	    dprintf(fd, "%ju %s\n", (uintmax_t)status.st_ino, escaped) < 0) {
		error_set_from_errno(error, "cannot write %s", filling->journal);
		unlink(path);
		return false;
	}
	filling->added = true;
	return true;
}

/* The path in a line of the journal; NULL unless the file that was added is still there. */
static char *surviving_addition(const char *line, struct stat *status)
{
	char *rest;
	ino_t inode = g_ascii_strtoull(line, &rest, 10);
	char *path = g_uri_unescape_string(rest + (*rest == ' '), NULL);
	if (path && (lstat(path, status) != 0 || status->st_ino != inode))
		g_clear_pointer(&path, g_free);
	return path;
}

static bool was_added(const Filling *filling, const char *path)
{
	g_auto(GStrv) lines = file_read_lines(filling->journal);
	for (char **line = lines; *line; line++) {
		struct stat status;
		g_autofree char *added = surviving_addition(*line, &status);
		if (g_strcmp0(added, path) == 0)
			return true;
	}
	return false;
}

/* Follows perf's link, or makes it. The path comes from a recording, so it is kept under the root.
 */
static bool find_folder(Filling *filling, const char *root, const char *recorded_path,
                        const char *id, GError **error)
{
	if (g_file_test(filling->link, G_FILE_TEST_IS_DIR)) {
		g_autofree char *parent = g_path_get_dirname(filling->link);
		g_autofree char *target = g_file_read_link(filling->link, NULL);
		filling->folder = g_canonicalize_filename(target ? target : filling->link, parent);
		return true;
	}
	g_autofree char *path = cache_canonical_source(recorded_path);
	g_autofree char *target = g_build_filename("../..", path, id, NULL);
	g_autofree char *parent = g_path_get_dirname(filling->link);
	filling->folder = g_build_filename(root, path, id, NULL);
	if (g_mkdir_with_parents(parent, 0755) != 0 || g_mkdir_with_parents(filling->folder, 0755) != 0)
		return fail_errno(error, "cannot make %s", filling->folder);
	/* A link that leads nowhere holds nothing to lose. */
	if (!g_file_test(filling->link, G_FILE_TEST_EXISTS))
		unlink(filling->link);
	if (symlink(target, filling->link) != 0)
		return errno == EEXIST || fail_errno(error, "cannot make %s", filling->link);
	return note_addition(filling, filling->link, error);
}

static bool copy_file(const char *source, const char *path)
{
	g_autofree char *fresh = g_strconcat(path, ".XXXXXX", NULL);
	AUTO_CLOSE int from = file_open_regular(source, NULL, NULL);
	AUTO_CLOSE int to = from < 0 ? -1 : g_mkstemp_full(fresh, O_WRONLY | O_CLOEXEC, 0644);
	if (to < 0)
		return false;
	if (copy_contents(from, to) &&
	    renameat2(AT_FDCWD, fresh, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
		return true;
	int cause = errno;
	unlink(fresh);
	errno = cause;
	return false;
}

/* Two executables of one build that differ do so in size, as do two debug files. */
static bool is_copy_of(const char *path, const char *source)
{
	struct stat ours, theirs;
	return stat(path, &theirs) == 0 && stat(source, &ours) == 0 && ours.st_size == theirs.st_size;
}

/* A file outside our cache is copied: `cp` or a linker may rewrite it in place, and perf would then
 * take the new program for the old. */
static bool add_file(Filling *filling, const Cache *cache, const char *name, const char *source,
                     GError **error)
{
	g_autofree char *path = g_build_filename(filling->folder, name, NULL);
	if (!source || is_copy_of(path, source))
		return true;
	/* A cached file changes only for a better one. */
	if (cache_holds_path(cache, source) && was_added(filling, path))
		unlink(path);
	if (access(path, F_OK) == 0)
		return true;
	if ((cache_holds_path(cache, source) && link(source, path) == 0) || copy_file(source, path))
		return note_addition(filling, path, error);
	return errno == EEXIST || fail_errno(error, "cannot add %s to perf's cache", path);
}

bool perf_cache_link_for_binutils(const char *folder, char **made, GError **error)
{
	g_autofree char *program = g_build_filename(folder, "elf", NULL);
	ElfIdentity identity;
	if (!elf_identity_of_path(&identity, program) || !identity.debuglink[0])
		return true;
	g_autofree char *parent = g_build_filename(folder, ".debug", NULL);
	g_autofree char *link = g_build_filename(parent, identity.debuglink, NULL);
	if (g_mkdir_with_parents(parent, 0755) != 0 || symlink("../debug", link) != 0)
		return errno == EEXIST || fail_errno(error, "cannot make %s", link);
	if (made)
		*made = g_steal_pointer(&link);
	return true;
}

static bool add_debug_file(Filling *filling, const Cache *cache, const char *source, GError **error)
{
	g_autofree char *program = g_build_filename(filling->folder, "elf", NULL);
	g_autofree char *path = g_build_filename(filling->folder, "debug", NULL);
	ElfIdentity identity;
	if (!source || (is_copy_of(program, source) && elf_identity_of_path(&identity, source) &&
	                identity.has_code))
		return true;
	g_autofree char *link = NULL;
	if (!add_file(filling, cache, "debug", source, error) ||
	    (was_added(filling, path) && !perf_cache_link_for_binutils(filling->folder, &link, error)))
		return false;
	return !link || note_addition(filling, link, error);
}

static const char *own_file(const Cache *cache, const PerfCacheObject *object)
{
	const char *files[] = {object->debuginfo, object->executable, object->kallsyms};
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		if (cache_holds_path(cache, files[i]))
			return files[i];
	}
	return NULL;
}

bool perf_cache_add(Cache *cache, const char *root, const PerfCacheObject *object, bool *added,
                    GError **error)
{
	*added = false;
	bool is_vdso = g_str_has_prefix(object->recorded_path, "[vdso");
	const char *program = object->executable, *debug = NULL, *kallsyms = NULL;
	/* For the kernel perf reads only `elf`, and needs no code in it but to annotate. */
	if (object->is_kernel && object->debuginfo)
		program = object->debuginfo;
	if (object->is_kernel && cache_holds_path(cache, object->kallsyms))
		kallsyms = object->kallsyms;
	if (!object->is_kernel && !is_vdso)
		debug = object->debuginfo;
	const char *owner = own_file(cache, object);
	if (!owner || object->id.size < 2 || (!program && !kallsyms))
		return true;

	g_autofree char *absolute = g_canonicalize_filename(root, NULL);
	/* A stripped copy would hide the whole build from perf. */
	g_autofree char *whole =
	    g_strcmp0(program, object->debuginfo) == 0
	        ? NULL
	        : perf_cache_whole_build(absolute, &object->id, object->recorded_path);
	if (whole)
		return true;

	g_autofree char *entry = g_path_get_dirname(owner);
	g_autoptr(CacheLock) lock = entry_lock(cache, entry, error);
	if (!lock)
		return false;
	g_autofree char *id = g_strndup(build_id_hex(&object->id).text, PERF_ID_DIGITS);
	g_auto(Filling) filling = {.journal = g_build_filename(entry, PERF_LINKS_FILE, NULL),
	                           .link = perf_cache_link(absolute, &object->id)};
	const char *recorded_path = object->is_kernel ? "[kernel.kallsyms]" : object->recorded_path;
	bool done = find_folder(&filling, absolute, recorded_path, id, error) &&
	            add_file(&filling, cache, is_vdso ? "vdso" : "elf", program, error) &&
	            add_debug_file(&filling, cache, debug, error) &&
	            add_file(&filling, cache, "kallsyms", kallsyms, error);
	*added = filling.added;
	return done;
}

/* Stops at the first folder that holds anything, and at the root, which holds .build-id. */
static void remove_empty_parents(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path);
	if (!g_str_has_suffix(folder, "/.build-id") && rmdir(folder) == 0)
		remove_empty_parents(folder);
}

static bool has_neighbour(const char *path, const char *name)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *neighbour = g_build_filename(folder, name, NULL);
	return access(neighbour, F_OK) == 0;
}

/* A link that still leads somewhere serves files that perf has added since. An executable may have
 * become perf's too: its own debug file must not be left alone, and where it has written `probes`
 * it has recorded the program, and would have saved a copy but for ours. */
static bool perf_relies_on(const char *path, const struct stat *status)
{
	if (S_ISLNK(status->st_mode))
		return access(path, F_OK) == 0;
	return g_str_has_suffix(path, "/elf") &&
	       (has_neighbour(path, "debug") || has_neighbour(path, "probes"));
}

static bool withdraw_line(const char *line)
{
	struct stat status;
	g_autofree char *path = surviving_addition(line, &status);
	if (!path || perf_relies_on(path, &status) || unlink(path) != 0)
		return false;
	remove_empty_parents(path);
	return true;
}

void perf_cache_withdraw(const char *entry_folder)
{
	g_autofree char *journal = g_build_filename(entry_folder, PERF_LINKS_FILE, NULL);
	g_auto(GStrv) lines = file_read_lines(journal);
	/* Each removal may free another addition to go. */
	for (bool removed = true; removed;) {
		removed = false;
		for (char **line = lines; *line; line++)
			removed |= withdraw_line(*line);
	}
	if (lines[0])
		unlink(journal);
}
