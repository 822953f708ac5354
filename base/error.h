/* The project's one GError domain. A message names the cause and, where there is one, the remedy;
 * it travels upward and is printed once, by the command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DBG_ERROR dbg_error_quark()

typedef enum {
	DBG_ERROR_FAILED,
	DBG_ERROR_ABSENT,  /* there is no such thing, which is often an answer rather than a fault */
	DBG_ERROR_INVALID, /* damaged or foreign input, or input past a limit */
	DBG_ERROR_USAGE,   /* a wrong command line: exit status 2 */
	DBG_ERROR_AGAIN,   /* a short cut did not hold: start over without it */
} DbgErrorCode;

GQuark dbg_error_quark(void);

/* Sets *error and yields false, so that a caller can `return fail(...)`. */
#define fail(error, code, ...) (g_set_error(error, DBG_ERROR, code, __VA_ARGS__), false)

/* The same, with ": " and errno's text appended. ENOENT becomes DBG_ERROR_ABSENT. errno is kept. */
#define fail_errno(error, ...) (error_set_from_errno(error, __VA_ARGS__), false)

void error_set_from_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
