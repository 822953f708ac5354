/* Descriptors: scoped closing, whole writes, and opening paths that come from untrusted input. */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <stdint.h>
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

/* The lines of one of our own files; none if it cannot be read. Users' files are text.h's. */
char **file_read_lines(const char *path);

/* The folder that a file really lies in, after following links. */
char *file_real_folder(const char *path);

/* Raises the limit on descriptors as far as it may go, and returns it. Call before starting
 * threads: once there are any, each doubling of their table stalls the one that asked for 10 ms or
 * more. */
uint64_t file_reserve_descriptors(void);

/* Since 1970, clamped to what fits. */
static inline int64_t statx_nanoseconds(struct statx_timestamp time)
{
	return CLAMP(time.tv_sec, 0, INT64_MAX / 1000000000 - 1) * 1000000000 + time.tv_nsec;
}

/* False, with errno set, unless every byte was written. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* Waits until a file or folder is on the disk. True too for what cannot be synced, such as a pipe;
 * false sets errno. */
bool file_sync(int fd);
