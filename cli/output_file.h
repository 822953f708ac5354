/* The file that -o names, which appears whole or not at all: it is written under another name, and
 * removed if the command fails or a signal ends it. A process has at most one. Devices and pipes
 * are written in place, and a symbolic link's target is what gets replaced. */
#pragma once

#include "base/error.h"

/* Returns the caller's descriptor, or -1. A file that replaces another is no more open than that
 * was. */
int output_file_open(const char *path, int mode, GError **error);

/* Gives the file its name. `durably` also waits for the disk. False, with errno set, on failure. */
bool output_file_commit(int fd, bool durably);

/* Removes the file unless it was committed. */
void output_file_abandon(void);
