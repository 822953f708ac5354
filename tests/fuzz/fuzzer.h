/* What libFuzzer calls, and a way to hand its input to code that takes a path. */
#pragma once

#include "base/file.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A regular file holding these bytes, until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;
	fd_close(&fd);
	fd = memfd_create("input", MFD_CLOEXEC);
	if (!file_write_all(fd, data, size))
		abort();
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return path;
}
