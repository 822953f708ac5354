/* The jobs that dbgreport leaves to the programs installed beside it, so that it need not load
 * their libraries at every start. */
#pragma once

#include "cli/report/arguments.h"

/* The recording to read: the input itself, or if that is a bundle, the one in it, once dbgcache has
 * imported it. */
char *find_recording(const Arguments *arguments, GError **error);

/* Runs dbgprefetch, which says for itself what it did and what went wrong. */
bool fetch_symbols(const Arguments *arguments, const char *recording, GError **error);
