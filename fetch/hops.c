#include "fetch/hops.h"

#include <glib.h>
#include <pthread.h>
#include <string.h>

#define PREFIX "dbgproxy-"

enum {
	DIGITS = 16,
	NAME_LENGTH = sizeof PREFIX - 1 + DIGITS
};

static char own_name[NAME_LENGTH + 1];

static void draw_name(void)
{
	g_snprintf(own_name, sizeof own_name, PREFIX "%08x%08x", g_random_int(), g_random_int());
}

const char *hops_own_name(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, draw_name);
	return own_name;
}

char *hops_parse(const char *header)
{
	GString *hops = NULL;
	for (const char *at = header; at && (at = strstr(at, PREFIX)); at++) {
		if (strspn(at + strlen(PREFIX), "0123456789abcdef") != DIGITS)
			continue;
		hops = hops ? g_string_append_c(hops, ' ') : g_string_new(NULL);
		g_string_append_len(hops, at, NAME_LENGTH);
	}
	return hops ? g_string_free(hops, FALSE) : NULL;
}

bool hops_include_us(const char *hops)
{
	return hops && strstr(hops, hops_own_name());
}

unsigned hops_count(const char *hops)
{
	return hops ? (strlen(hops) + 1) / (NAME_LENGTH + 1) : 0;
}

char *hops_via_line(const char *hops)
{
	GString *line = g_string_new("Via: ");
	for (unsigned i = 0; i < hops_count(hops); i++)
		g_string_append_printf(line, "1.1 %.*s, ", NAME_LENGTH, hops + i * (NAME_LENGTH + 1));
	g_string_append_printf(line, "1.1 %s", hops_own_name());
	return g_string_free(line, FALSE);
}

char *hops_user_agent_line(const char *hops)
{
	return g_strdup_printf("User-Agent: dbgproxy/" DBGPROXY_VERSION " (via %s%s%s)",
	                       hops ? hops : "", hops ? " " : "", hops_own_name());
}
