/* Facts about the machine that this runs on, to tell whether a recording was made on it. */
#pragma once

#include "base/build_id.h"

#include <sys/utsname.h>

typedef struct {
	struct utsname names;
	BuildId kernel_id;
	int64_t booted_at; /* wall-clock nanoseconds */
	char boot_id[40];
} Host;

const Host *this_host(void);

/* The path of a copy of this process's vdso, which lasts until exit; NULL if there is none. */
const char *host_vdso_path(void);

/* Reads the build-id in one of sysfs's files of ELF notes. */
bool host_read_id(const char *path, BuildId *id);
