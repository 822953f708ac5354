/* One line of progress on standard error, for work that may take long.
 *
 * It is drawn only on a terminal, only once the work has lasted a moment, and by a thread of its
 * own, so it stays alive while the caller blocks. One thread makes these calls. Stop it before
 * printing anything else. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts the line, or changes what it says. A `total` of 0 draws no bar. The text may be untrusted.
 * Off a terminal this costs next to nothing. */
void progress_show(uint64_t done, uint64_t total, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Erases the line. It may be shown again. */
void progress_stop(void);

/* Whether progress_show would do anything, for a caller whose text is costly to make. */
bool progress_is_wanted(void);

/* Whether colour is welcome on a descriptor: it is a capable terminal, and NO_COLOR is not set. */
bool terminal_takes_colour(int fd);
