#include "fetch/upstream_spec.h"

#include <string.h>

static bool is_served(GUri *uri)
{
	const char *scheme = g_uri_get_scheme(uri), *host = g_uri_get_host(uri);
	if (g_uri_get_query(uri) || g_uri_get_fragment(uri))
		return false;
	if (g_str_equal(scheme, "file"))
		return (!host || !*host || g_str_equal(host, "localhost")) && *g_uri_get_path(uri) == '/';
	return (g_str_equal(scheme, "http") || g_str_equal(scheme, "https")) && host && *host;
}

static char *basic_authorization(const char *userinfo)
{
	g_autofree char *plain = g_uri_unescape_string(userinfo, NULL);
	const char *given = plain ? plain : userinfo;
	g_autofree char *pair = g_strconcat(given, strchr(given, ':') ? "" : ":", NULL);
	g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
	return g_strconcat("Authorization: Basic ", encoded, NULL);
}

UpstreamSpec *upstream_spec_new(const char *url, GError **error)
{
	g_autofree char *escaped =
	    g_uri_escape_string(url, G_URI_RESERVED_CHARS_GENERIC_DELIMITERS "!$&'()*+,;=%", FALSE);
	g_autoptr(GUri) uri = g_uri_parse(escaped, G_URI_FLAGS_ENCODED, NULL);
	if (!uri || !is_served(uri)) {
		const char *secret_end = strrchr(url, '@');
		const char *shown = secret_end ? secret_end : url;
		int length = strcspn(shown, "?"); /* a query may hold a token */
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "'%s%.*s%s' is not an upstream: write https://HOST, http://HOST:PORT or "
		            "file:///FOLDER",
		            secret_end ? "..." : "", length, shown, shown[length] ? "?..." : "");
		return NULL;
	}
	UpstreamSpec *spec = g_new0(UpstreamSpec, 1);
	spec->url = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
	for (char *end = strchr(spec->url, '\0'); end[-1] == '/';)
		*--end = '\0';
	spec->headers = g_new0(char *, 2);
	if (g_uri_get_userinfo(uri))
		spec->headers[0] = basic_authorization(g_uri_get_userinfo(uri));
	return spec;
}

UpstreamSpec *upstream_spec_copy(const UpstreamSpec *spec)
{
	UpstreamSpec *copy = g_memdup2(spec, sizeof *spec);
	copy->url = g_strdup(spec->url);
	copy->headers = g_strdupv(spec->headers);
	copy->origin = g_strdup(spec->origin);
	return copy;
}

void upstream_spec_free(UpstreamSpec *spec)
{
	if (!spec)
		return;
	g_free(spec->url);
	g_strfreev(spec->headers);
	g_free(spec->origin);
	g_free(spec);
}

void upstream_spec_add_header(UpstreamSpec *spec, const char *line)
{
	guint count = g_strv_length(spec->headers);
	spec->headers = g_renew(char *, spec->headers, count + 2);
	spec->headers[count] = g_strdup(line);
	spec->headers[count + 1] = NULL;
}
