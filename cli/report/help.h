/* dbgreport --help. */
#pragma once

#include <glib.h>

G_NORETURN void show_report_help(void);
