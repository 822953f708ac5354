#include "cache/draft.h"

#include "base/file.h"
#include "cache/layout.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>

#define DRAFT_SUFFIX ".dbgpart"
#define DRAFT_TAIL ".XXXXXX" DRAFT_SUFFIX

/* A draft's owner holds flock() on it, which is how a sweep tells the living from the dead. A
 * resting draft is named by its keeper's name and a number. */
struct Draft {
	Cache *cache;
	int fd;     /* -1 while it rests */
	char *path; /* NULL once moved */
	unsigned other_owners;
	unsigned kept; /* how many have rested on it */
};

static bool create_file(Draft *draft, const char *label, GError **error)
{
	g_autofree char *name = g_strndup(label, 160);
	g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " +-.", '_');
	g_autofree char *folder = cache_path(draft->cache, INCOMING_FOLDER);
	g_autofree char *path = g_strconcat(folder, "/", name, DRAFT_TAIL, NULL);
	if (!cache_prepare(draft->cache, error))
		return false;
	if (g_mkdir_with_parents(folder, 0777) != 0 ||
	    (draft->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0666)) < 0)
		return fail_errno(error, "cannot write to the cache %s", draft->cache->folder);
	draft->path = g_steal_pointer(&path);
	TEMP_FAILURE_RETRY(flock(draft->fd, LOCK_EX));
	return true;
}

Draft *draft_new(Cache *cache, const char *label, GError **error)
{
	if (!atomic_exchange(&cache->swept, true))
		g_ptr_array_unref(drafts_sweep(cache));
	for (;;) {
		g_autoptr(Draft) draft = g_new(Draft, 1);
		*draft = (Draft){.cache = cache, .fd = -1};
		if (!create_file(draft, label, error))
			return NULL;
		/* A sweep may have taken it for dead before it was locked. */
		if (access(draft->path, F_OK) == 0)
			return g_steal_pointer(&draft);
	}
}

Draft *draft_ref(Draft *draft)
{
	draft->other_owners++;
	return draft;
}

void draft_free(Draft *draft)
{
	if (!draft)
		return;
	if (draft->other_owners > 0) {
		draft->other_owners--;
		return;
	}
	if (draft->path)
		unlink(draft->path);
	fd_close(&draft->fd);
	g_free(draft->path);
	g_free(draft);
}

int draft_fd(const Draft *draft)
{
	return draft->fd;
}

Cache *draft_cache(const Draft *draft)
{
	return draft->cache;
}

bool draft_rest(Draft *draft, Draft *keeper, GError **error)
{
	if (draft->fd < 0 || !draft->path)
		return true;
	g_autofree char *path = g_strdup_printf("%s.%u", keeper->path, keeper->kept++);
	if (rename(draft->path, path) != 0)
		return fail_errno(error, "cannot write to the cache %s", draft->cache->folder);
	g_free(draft->path);
	draft->path = g_steal_pointer(&path);
	fd_close(&draft->fd);
	return true;
}

bool draft_wake(Draft *draft, GError **error)
{
	if (draft->fd < 0)
		draft->fd = open(draft->path, O_RDWR | O_CLOEXEC);
	return draft->fd >= 0 || fail_errno(error, "cannot read %s", draft->path);
}

bool copy_contents(int from, int to)
{
	if (ioctl(to, FICLONE, from) == 0)
		return true;
	off_t offset = 0;
	ssize_t copied;
	while ((copied = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, 1 << 30))) > 0)
		;
	return copied == 0;
}

/* A draft with the bytes of one that is already in place, or whose folder was deleted under it. */
static Draft *draft_again(const Draft *moved, bool *shared, GError **error)
{
	g_autoptr(Draft) draft = draft_new(moved->cache, "copy", error);
	if (!draft)
		return NULL;
	g_autofree char *by_fd = g_strdup_printf("/proc/self/fd/%d", moved->fd);
	g_autofree char *link = g_strconcat(draft->path, DRAFT_SUFFIX, NULL);
	*shared = linkat(AT_FDCWD, by_fd, AT_FDCWD, link, AT_SYMLINK_FOLLOW) == 0;
	if (*shared ? rename(link, draft->path) == 0 : copy_contents(moved->fd, draft->fd))
		return g_steal_pointer(&draft);
	error_set_from_errno(error, "cannot write to the cache %s", moved->cache->folder);
	return NULL;
}

bool draft_move(Draft *draft, const char *path, int64_t *growth, GError **error)
{
	bool shared = false;
	g_autoptr(Draft) again = NULL;
	bool has_name = draft->path && access(draft->path, F_OK) == 0;
	if (!has_name && !(draft = again = draft_again(draft, &shared, error)))
		return false;

	struct stat old, new;
	/* A replaced file with a second name may still be in the cache; too high a count is safe. */
	int64_t freed = stat(path, &old) == 0 && old.st_nlink == 1 ? old.st_size : 0;
	if (stat(draft->path, &new) != 0 || rename(draft->path, path) != 0)
		return fail(error, DBG_ERROR_FAILED, "cannot store %s: %s", path, g_strerror(errno));
	g_clear_pointer(&draft->path, g_free);
	*growth = (shared ? 0 : new.st_size) - freed;
	cache_touch(draft->cache, path);
	return true;
}

static void live_draft_free(void *data)
{
	LiveDraft *draft = data;
	g_free(draft->label);
	g_free(draft);
}

static bool is_dead(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path, NULL, NULL);
	return fd < 0 ? errno == ENOENT : flock(fd, LOCK_SH | LOCK_NB) == 0;
}

/* Whether this is a resting draft. One whose keeper has died is deleted. */
static bool sweep_resting(const char *folder, const char *name)
{
	const char *suffix = strstr(name, DRAFT_SUFFIX ".");
	if (!suffix)
		return false;
	int length = suffix - name + strlen(DRAFT_SUFFIX);
	g_autofree char *keeper = g_strdup_printf("%s/%.*s", folder, length, name);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	if (is_dead(keeper))
		unlink(path);
	return true;
}

GPtrArray *drafts_sweep(Cache *cache)
{
	GPtrArray *live = g_ptr_array_new_with_free_func(live_draft_free);
	g_autofree char *folder = cache_path(cache, INCOMING_FOLDER);
	g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
	for (const char *name; names && (name = g_dir_read_name(names));) {
		if (sweep_resting(folder, name) || strlen(name) < strlen(DRAFT_TAIL) ||
		    !g_str_has_suffix(name, DRAFT_SUFFIX))
			continue;
		g_autofree char *path = g_build_filename(folder, name, NULL);
		struct stat status;
		AUTO_CLOSE int fd = file_open_regular(path, &status, NULL);
		if (fd < 0)
			continue;
		if (flock(fd, LOCK_SH | LOCK_NB) == 0) {
			unlink(path);
			continue;
		}
		LiveDraft draft = {g_strndup(name, strlen(name) - strlen(DRAFT_TAIL)), status.st_size};
		g_ptr_array_add(live, g_memdup2(&draft, sizeof draft));
	}
	return live;
}
