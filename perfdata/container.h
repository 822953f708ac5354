/* Opens a recording in any of its shapes, and reads all that surrounds its records. */
#pragma once

#include "perfdata/description.h"
#include "perfdata/input.h"

/* A stream of records: a range of a file, or all that is left of a pipe. */
typedef struct {
	int fd;
	uint64_t start, end;
} Part;

/* A zeroed container is closed. */
typedef struct {
	VECTOR(Part) parts; /* several for `perf record --threads` */
	bool is_pipe;
	bool is_unfinished; /* perf did not get to the end, or the file has lost its own */
} Container;

/* `name` is what messages call it. */
bool container_open(Container *container, const char *path, const char *name,
                    Description *description, GError **error);
void container_done(Container *container);

/* A file's parts may be read any number of times. */
Input *container_input(const Container *container, size_t part);
