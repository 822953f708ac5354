#include "proxy/admission.h"

#include <string.h>

enum {
	HEADERS_MAX = 4096
};

static enum MHD_Result take_header(void *data, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                   const char *name, size_t length, const char *value,
                                   size_t value_length)
{
#define IS(literal) (length == sizeof(literal) - 1 && g_ascii_strcasecmp(name, literal) == 0)
	RequestHeaders *headers = data;
	headers->size += length + value_length;
	if (IS("Host"))
		headers->host = value;
	else if (IS("User-Agent"))
		headers->user_agent = value;
	else if (IS("Authorization"))
		headers->authorization = value;
	else if (IS("Via"))
		headers->via = headers->via ?: value;
	else if (IS("Range"))
		headers->range = value;
	else if (IS("If-Range"))
		headers->if_range = value;
	else if (IS("X-DEBUGINFOD-MAXSIZE"))
		headers->max_size = value;
	else if (IS("Origin"))
		headers->is_cross_site = true;
	else if (IS("Sec-Fetch-Site"))
		headers->is_cross_site |= !g_str_equal(value, "none");
	return MHD_YES;
#undef IS
}

/* Takes the same time wherever the two first differ. */
static bool bears_token(const char *authorization, const char *token)
{
	static const char scheme[] = "Bearer ";
	if (!authorization || g_ascii_strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return false;
	const char *given = authorization + strlen(scheme);
	size_t length = strlen(token), given_length = strlen(given);
	volatile unsigned difference = length != given_length;
	for (size_t i = 0; i < given_length; i++)
		difference |= given[i] ^ token[i % length];
	return difference == 0;
}

bool admit_request(Request *request, const char *method)
{
	const ServerOptions *options = &request->server->options;
	RequestHeaders *headers = &request->headers;
	*headers = (RequestHeaders){0};
	MHD_get_connection_values_n(request->connection, MHD_HEADER_KIND, take_header, headers);
	bool is_private = !options->token && !options->is_public;

	if (request->is_over_limit)
		request_send_unknown(request, "the proxy has too many connections");
	else if (strlen(request->url) > ROUTE_URL_MAX)
		request_refuse(request, MHD_HTTP_URI_TOO_LONG, "the URL is over the limit of 4 KiB");
	else if (headers->size > HEADERS_MAX)
		request_refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
		               "the headers are over the limit of 4 KiB");
	else if (options->token && !bears_token(headers->authorization, options->token))
		request_refuse(request, MHD_HTTP_UNAUTHORIZED,
		               "send this proxy's token as 'Authorization: Bearer TOKEN'");
	else if (is_private && headers->host && !route_host_is_direct(headers->host))
		request_refuse(request, MHD_HTTP_FORBIDDEN,
		               "call this proxy by its address, or give it a token or --public");
	else if (is_private && headers->is_cross_site)
		request_refuse(request, MHD_HTTP_FORBIDDEN, "web pages may not use this proxy");
	else if (!g_str_equal(method, MHD_HTTP_METHOD_GET) &&
	         !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
	else
		return true;
	return false;
}
