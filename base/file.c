#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>

int file_open_regular(const char *path, struct stat *status, GError **error)
{
	struct stat own;
	if (!status)
		status = &own;
	/* Merely opening a device can act on it, so look first; then again, in case it was swapped. */
	AUTO_CLOSE int fd = -1;
	if (stat(path, status) != 0 ||
	    (S_ISREG(status->st_mode) &&
	     ((fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) < 0 ||
	      fstat(fd, status) != 0))) {
		if (error)
			error_set_from_errno(error, "cannot read %s", path);
		return -1;
	}
	if (!S_ISREG(status->st_mode)) {
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID, "%s is not a regular file", path);
		errno = EINVAL;
		return -1;
	}
	return g_steal_fd(&fd);
}

char **file_read_lines(const char *path)
{
	g_autofree char *text = NULL;
	return g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
}

char *file_real_folder(const char *path)
{
	g_autofree char *real_path = realpath(path, NULL);
	return g_path_get_dirname(real_path ? real_path : path);
}

uint64_t file_reserve_descriptors(void)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	getrlimit(RLIMIT_NOFILE, &limit);
	int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FD_SETSIZE - 1);
	fd_close(&highest);
	return limit.rlim_cur;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
	for (const char *at = bytes; size > 0;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, size));
		if (written < 0)
			return false;
		at += written;
		size -= written;
	}
	return true;
}

bool file_sync(int fd)
{
	return fsync(fd) == 0 || errno == EINVAL;
}
