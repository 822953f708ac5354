/* Makes a command use dbgaddr2line as its addr2line. Older perf versions run the first on PATH;
 * newer ones must also be told, in their config, not to use libdw. */
#pragma once

#include "base/error.h"

/* Whether it is a perf command that looks addresses up. */
bool addr2line_shim_suits(char **command);

/* Writes into `folder`, which must last as long as the command, and changes its environment. */
bool addr2line_shim_install(const char *folder, char ***environment, GError **error);
