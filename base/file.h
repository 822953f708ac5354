/* Descriptors: scoped closing, whole writes, and opening paths that come from untrusted input. */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* `AUTO_CLOSE int fd = ...` closes at the end of the block; hand it on with g_steal_fd(). */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

static inline void fd_close(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Opens a regular file for reading, or returns -1. A FIFO or device is refused without being
 * opened. `status` may be NULL. */
int file_open_regular(const char *path, struct stat *status, GError **error);

/* False, with errno set, unless every byte was written. */
bool file_write_all(int fd, const void *bytes, size_t size);
