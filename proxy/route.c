#include "proxy/route.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

char *route_unescape(const char *text)
{
	g_autofree char *plain = g_strdup(text);
	char *out = plain;
	for (; *text; text++, out++) {
		*out = *text;
		if (*text == '%' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2])) {
			*out = (char)(g_ascii_xdigit_value(text[1]) << 4 | g_ascii_xdigit_value(text[2]));
			text += 2;
		}
		if (!*out)
			return NULL;
	}
	*out = '\0';
	return g_steal_pointer(&plain);
}

static bool skip(const char **text, const char *prefix)
{
	bool is_there = g_str_has_prefix(*text, prefix);
	if (is_there)
		*text += strlen(prefix);
	return is_there;
}

static bool parse_source(Route *route, const char *escaped, GError **error)
{
	g_autofree char *path = route_unescape(escaped);
	if (path && *path == '/')
		route->key.source = route->name = cache_canonical_source(path);
	route->key.kind = ARTIFACT_SOURCE;
	if (!route->name || !route->name[1] || strlen(route->name) >= PATH_MAX)
		return fail(error, DBG_ERROR_INVALID,
		            "a source file's path must be absolute, without NUL, and under %d bytes",
		            PATH_MAX);
	return true;
}

static bool parse_artifact(Route *route, const char *path, GError **error)
{
	size_t digits = strcspn(path, "/");
	if (!build_id_parse(&route->key.id, path, digits))
		return fail(error, DBG_ERROR_INVALID, "a build-id is 1 to %d pairs of hex digits",
		            BUILD_ID_MAX);
	path += digits;
	if (g_str_equal(path, "/debuginfo")) {
		route->key.kind = ARTIFACT_DEBUGINFO;
	} else if (g_str_equal(path, "/executable")) {
		route->key.kind = ARTIFACT_EXECUTABLE;
	} else if (skip(&path, "/source")) {
		return parse_source(route, path, error);
	} else if (skip(&path, "/section/")) {
		route->kind = ROUTE_SECTION;
		route->name = route_unescape(path);
		if (!route->name || !*route->name)
			return fail(error, DBG_ERROR_INVALID, "a section's name must be given, without NUL");
	} else {
		return fail(error, DBG_ERROR_ABSENT,
		            "ask for debuginfo, executable, source/PATH or section/NAME");
	}
	return true;
}

bool route_parse(Route *route, const char *path, GError **error)
{
	static const char *const pages[] = {[ROUTE_METADATA] = "metadata",
	                                    [ROUTE_METRICS] = "metrics",
	                                    [ROUTE_STATUS] = "status",
	                                    [ROUTE_HOME] = ""};
	*route = (Route){.kind = ROUTE_FILE};
	/* Some clients double the slash after a URL that ends in one. */
	path += strspn(path, "/");
	if (skip(&path, "buildid/"))
		return parse_artifact(route, path, error);
	for (route->kind = ROUTE_METADATA; route->kind <= ROUTE_HOME; route->kind++) {
		if (g_str_equal(path, pages[route->kind]))
			return true;
	}
	return fail(error, DBG_ERROR_ABSENT, "no such page: files are under /buildid/");
}

void route_done(Route *route)
{
	g_free(route->name);
}

/* Leaves `number` alone if there are no digits. Too large a one saturates. */
static bool take_number(const char **text, uint64_t *number)
{
	bool is_there = g_ascii_isdigit(**text);
	if (is_there)
		*number = g_ascii_strtoull(*text, (char **)text, 10);
	return is_there;
}

RangeKind route_parse_range(const char *header, uint64_t size, uint64_t *start, uint64_t *length)
{
	*start = 0;
	*length = size;
	if (!header || !skip(&header, "bytes="))
		return RANGE_WHOLE;
	uint64_t first = 0, last = UINT64_MAX;
	bool has_first = take_number(&header, &first);
	if (!skip(&header, "-") || !(take_number(&header, &last) || has_first) || *header ||
	    last < first)
		return RANGE_WHOLE;
	if (!has_first) {
		first = size - MIN(last, size);
		last = UINT64_MAX;
	}
	if (first >= size)
		return RANGE_BEYOND_END;
	*start = first;
	*length = MIN(last, size - 1) - first + 1;
	return RANGE_PART;
}

bool route_host_is_direct(const char *header)
{
	char host[HOST_NAME_MAX + 1];
	bool is_six = *header == '[';
	size_t length = strcspn(header + is_six, is_six ? "]" : ":");
	if (length >= sizeof host)
		return false;
	g_strlcpy(host, header + is_six, length + 1);
	struct in6_addr address;
	if (inet_pton(is_six ? AF_INET6 : AF_INET, host, &address) == 1)
		return true;
	if (length > 0 && host[length - 1] == '.')
		host[length - 1] = '\0';
	return g_ascii_strcasecmp(host, "localhost") == 0 ||
	       g_ascii_strcasecmp(host, g_get_host_name()) == 0;
}
