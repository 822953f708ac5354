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
	return g_strconcat("Basic ", encoded, NULL);
}

UpstreamSpec *upstream_spec_new(const char *url, GError **error)
{
	g_autofree char *escaped =
	    g_uri_escape_string(url, G_URI_RESERVED_CHARS_GENERIC_DELIMITERS "!$&'()*+,;=%", FALSE);
	g_autoptr(GUri) uri = g_uri_parse(escaped, G_URI_FLAGS_ENCODED, NULL);
	if (!uri || !is_served(uri)) {
		const char *secret_end = strrchr(url, '@');
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID,
		            "'%s%s' is not an upstream: write https://HOST, http://HOST:PORT or "
		            "file:///FOLDER",
		            secret_end ? "..." : "", secret_end ? secret_end : url);
		return NULL;
	}
	UpstreamSpec *spec = g_new0(UpstreamSpec, 1);
	spec->url = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
	for (char *end = strchr(spec->url, '\0'); end[-1] == '/';)
		*--end = '\0';
	if (g_uri_get_userinfo(uri))
		spec->authorization = basic_authorization(g_uri_get_userinfo(uri));
	return spec;
}

UpstreamSpec *upstream_spec_copy(const UpstreamSpec *spec)
{
	UpstreamSpec *copy = g_new(UpstreamSpec, 1);
	*copy = (UpstreamSpec){g_strdup(spec->url), g_strdup(spec->authorization), spec->optional};
	return copy;
}

void upstream_spec_free(UpstreamSpec *spec)
{
	if (!spec)
		return;
	g_free(spec->url);
	g_free(spec->authorization);
	g_free(spec);
}

bool upstream_spec_set_token(UpstreamSpec *spec, const char *token, GError **error)
{
	const char *end = token;
	while (g_ascii_isgraph(*end))
		end++;
	if (*end || end == token)
		return fail(error, DBG_ERROR_INVALID, "the token for %s must be one word of ASCII",
		            spec->url);
	g_free(spec->authorization);
	spec->authorization = g_strconcat("Bearer ", token, NULL);
	return true;
}
