/* The three ways to call dbgproxy. Each takes its own name as argv[0] and returns the exit status.
 */
#pragma once

#include "cli/settings.h"
#include "proxy/listener.h"

/* The main file defines it. */
extern const char proxy_help[];

int proxy_serve(int argc, char **argv);
int proxy_run(int argc, char **argv);
int proxy_setup(int argc, char **argv);
