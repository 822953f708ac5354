#include "cli/output_file.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static _Atomic(char *) unfinished_path;
static char *final_path;

static void remove_and_die(int number)
{
	const char *path = unfinished_path;
	if (path)
		unlink(path);
	signal(number, SIG_DFL);
	raise(number);
}

static int open_replacement(const char *path, int mode)
{
	char *target = realpath(path, NULL);
	final_path = g_strdup(target ? target : path);
	free(target);
	g_autofree char *folder = g_path_get_dirname(final_path);
	g_autofree char *temporary = g_strdup_printf("%s/.%s-XXXXXX", folder, g_get_prgname());

	static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++) {
		if (signal(ending_signals[i], remove_and_die) == SIG_IGN)
			signal(ending_signals[i], SIG_IGN);
	}
	int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, mode);
	if (fd >= 0)
		unfinished_path = g_steal_pointer(&temporary);
	return fd;
}

int output_file_open(const char *path, int mode, GError **error)
{
	/* The file behind /dev/stdout or /dev/fd/N cannot be replaced either. */
	bool is_descriptor = g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
	                     g_str_has_prefix(path, "/proc/");
	struct stat old;
	int fd = -1;
	if (stat(path, &old) != 0)
		fd = open_replacement(path, mode);
	else if (!S_ISREG(old.st_mode) || is_descriptor)
		fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	else if (access(path, W_OK) == 0)
		fd = open_replacement(path, mode & old.st_mode);
	if (fd < 0)
		error_set_from_errno(error, "cannot write to %s", path);
	return fd;
}

bool output_file_commit(int fd, bool durably)
{
	/* Network file systems report a failed write only when a descriptor is closed. */
	if (!(durably ? file_sync(fd) : close(dup(fd)) == 0))
		return false;
	if (!unfinished_path)
		return true;
	if (rename(unfinished_path, final_path) != 0)
		return false;
	g_free(atomic_exchange(&unfinished_path, NULL));
	/* A folder that may be written but not read cannot be synced. */
	g_autofree char *name = g_path_get_dirname(final_path);
	AUTO_CLOSE int folder = durably ? open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	return folder < 0 || file_sync(folder);
}

void output_file_abandon(void)
{
	g_autofree char *path = atomic_exchange(&unfinished_path, NULL);
	if (path)
		unlink(path);
	g_clear_pointer(&final_path, g_free);
}
