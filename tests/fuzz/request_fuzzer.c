/* What a client controls: the path, and the Range, Host and Via headers. */
#include "fetch/hops.h"
#include "proxy/route.h"
#include "tests/fuzz/fuzzer.h"

#include <stdlib.h>
#include <string.h>

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* A source path is canonical, and means the same to the next proxy as it did to this one. */
static void check_source(const char *source)
{
	g_autofree char *closed = g_strconcat(source, "/", NULL);
	require(*source == '/' && !strstr(closed, "//") && !strstr(closed, "/./") &&
	        !strstr(closed, "/../"));
	g_autofree char *escaped = g_uri_escape_string(source, "/", FALSE);
	g_autofree char *path = g_strconcat("/buildid/ab/source", escaped, NULL);
	g_auto(Route) again;
	require(route_parse(&again, path, NULL) && g_str_equal(again.key.source, source));
}

static void check_path(const char *path)
{
	g_auto(Route) route;
	g_autoptr(GError) error = NULL;
	if (!route_parse(&route, path, &error))
		require(error);
	else if (route.kind == ROUTE_FILE && route.key.kind == ARTIFACT_SOURCE)
		check_source(route.key.source);
	else if (route.kind == ROUTE_FILE || route.kind == ROUTE_SECTION)
		require(route.key.id.size > 0 && route.key.kind != ARTIFACT_KALLSYMS);
}

static void check_range(const char *header, uint64_t size)
{
	uint64_t start, length;
	RangeKind kind = route_parse_range(header, size, &start, &length);
	require(start <= size && length <= size - start && (kind != RANGE_PART || length > 0));
}

static void check_hops(const char *header)
{
	g_autofree char *hops = hops_parse(header);
	g_autofree char *line = hops_via_line(hops);
	g_autofree char *passed_on = hops_parse(line);
	require(!strpbrk(line, "\r\n") && hops_count(passed_on) == hops_count(hops) + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	check_path(text);
	check_range(text, 0);
	check_range(text, 1000);
	check_range(text, INT64_MAX);
	check_hops(text);
	route_host_is_direct(text);
	return 0;
}
