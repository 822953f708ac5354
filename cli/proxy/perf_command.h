/* What a perf command line is going to do. */
#pragma once

#include <stdbool.h>

/* Whether it is a perf command that looks addresses up. */
bool perf_command_reads_symbols(char **command);

/* The recording that it will read, as a part of `command` or static. NULL unless that is a file or
 * folder, the build-id cache is the configured one, and perf will only read it. Resets getopt. */
const char *perf_command_recording(char **command);
