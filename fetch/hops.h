/* The proxies that a request has passed, by which a loop is recognised.
 *
 * Each process draws a name, "dbgproxy-" and 16 hex digits. A list of hops is such names joined by
 * spaces. It travels in Via, and also in User-Agent, which is all that an elfutils server relays.
 */
#pragma once

#include <stdbool.h>

enum {
	HOPS_MAX = 8
};

const char *hops_own_name(void);

/* The names in a header's value, or NULL if there are none. The value may be NULL. */
char *hops_parse(const char *header);

/* These take NULL for no hops. */
bool hops_include_us(const char *hops);
unsigned hops_count(const char *hops);

/* Whole header lines for passing a request on, with our own name added. */
char *hops_via_line(const char *hops);
char *hops_user_agent_line(const char *hops);
