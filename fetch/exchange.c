#include "fetch/exchange.h"

#include "base/text.h"
#include "fetch/hops.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
	REDIRECTS_MAX = 10,
	TEXT_MAX = 16 << 20,
	ERROR_PAGE_MAX = 64 << 10,
	RECEIVE_BUFFER = 256 << 10,
	CONNECT_SECONDS = 30,
	UNACKNOWLEDGED_MS = 15000,
};

bool url_is_loopback(const char *url)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
	const char *host = uri ? g_uri_get_host(uri) : NULL;
	struct in_addr four;
	struct in6_addr six;
	return host && (g_ascii_strcasecmp(host, "localhost") == 0 ||
	                (inet_aton(host, &four) && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
	                (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six)));
}

static bool same_origin(const char *a, const char *b)
{
	GUriFlags flags = G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE;
	g_autoptr(GUri) first = g_uri_parse(a, flags, NULL);
	g_autoptr(GUri) second = g_uri_parse(b, flags, NULL);
	return first && second && g_str_equal(g_uri_get_scheme(first), g_uri_get_scheme(second)) &&
	       g_strcmp0(g_uri_get_host(first), g_uri_get_host(second)) == 0 &&
	       g_uri_get_port(first) == g_uri_get_port(second);
}

static bool is_file(const Exchange *exchange)
{
	return g_str_has_prefix(exchange->options.upstream->url, "file:");
}

static size_t on_header(char *line, size_t one, size_t size, void *data)
{
	Exchange *exchange = data;
	exchange->heard_at = g_get_monotonic_time();
	if (size <= 2 && (*line == '\r' || *line == '\n'))
		curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &exchange->status);
	return one * size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
	Exchange *exchange = data;
	exchange->heard_at = g_get_monotonic_time();
	if (is_file(exchange))
		exchange->status = 200;
	bool is_content = exchange->status == 200 || exchange->status == 206;
	if (is_content && exchange->options.receive)
		return exchange->options.receive(exchange, bytes, size) ? one * size : 0;
	if (exchange->text->len > (is_content ? TEXT_MAX : ERROR_PAGE_MAX))
		return 0;
	g_string_append_len(exchange->text, bytes, size);
	return size;
}

/* After a change of network, a kept connection would swallow requests for a quarter of an hour. */
static int on_socket(G_GNUC_UNUSED void *data, curl_socket_t fd, G_GNUC_UNUSED curlsocktype purpose)
{
	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){UNACKNOWLEDGED_MS}, sizeof(unsigned));
	return CURL_SOCKOPT_OK;
}

static void aim(Exchange *exchange, const char *url, bool with_credentials)
{
	CURL *curl = exchange->curl;
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER,
	                 with_credentials ? exchange->all_headers : exchange->public_headers);
	curl_easy_setopt(curl, CURLOPT_PROXY, url_is_loopback(url) ? "" : NULL);
	/* Only TLS can tell, before the first answer, whether a connection will carry many requests. */
	curl_easy_setopt(curl, CURLOPT_PIPEWAIT,
	                 (long)(g_str_has_prefix(url, "https:") && !exchange->options.new_connection));
	exchange->status = 0;
	exchange->detail[0] = '\0';
	g_string_truncate(exchange->text, 0);
}

static void add_header(Exchange *exchange, char *owned_line)
{
	exchange->public_headers = curl_slist_append(exchange->public_headers, owned_line);
	exchange->all_headers = curl_slist_append(exchange->all_headers, owned_line);
	g_free(owned_line);
}

static void set_headers(Exchange *exchange, const ExchangeOptions *options)
{
	add_header(exchange, hops_user_agent_line(options->hops));
	add_header(exchange, hops_via_line(options->hops));
	if (options->if_range) {
		add_header(exchange, g_strdup_printf("Range: bytes=%" PRIu64 "-", options->resume_at));
		add_header(exchange, g_strconcat("If-Range: ", options->if_range, NULL));
	}
	for (char **line = options->upstream->headers; *line; line++)
		exchange->all_headers = curl_slist_append(exchange->all_headers, *line);
}

static void set_transport(CURL *curl, const ExchangeOptions *options)
{
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	/* Otherwise cancelling waits for a name lookup that may take half a minute. */
	curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
	curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(curl, CURLOPT_FILETIME, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)options->timeout_seconds);
	curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)options->new_connection);
	if (!options->uncompressed && !options->if_range)
		curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
	const char *authorities = g_getenv("CURL_CA_BUNDLE") ?: g_getenv("SSL_CERT_FILE");
	if (authorities && *authorities)
		curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

static Exchange *exchange_new(const ExchangeOptions *options)
{
	Exchange *exchange = g_new0(Exchange, 1);
	exchange->data = options->data;
	exchange->options = *options;
	exchange->options.path = exchange->options.hops = exchange->options.if_range = NULL;
	exchange->started_at = g_get_monotonic_time();
	exchange->text = g_string_new(NULL);
	CURL *curl = exchange->curl = curl_easy_init();
	curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->detail);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, is_file(exchange) ? "file" : "http,https");
	set_transport(curl, options);
	set_headers(exchange, options);
	g_autofree char *url = g_strconcat(options->upstream->url, options->path, NULL);
	aim(exchange, url, true);
	return exchange;
}

/* Takes the result of one step, and returns whether another was set up. */
static bool follow_redirect(Exchange *exchange, CURLcode code)
{
	/* The status of an error page that was too long to read is as good as any other. */
	exchange->code = code == CURLE_WRITE_ERROR && exchange->status >= 300 ? CURLE_OK : code;
	const char *location = NULL, *upstream = exchange->options.upstream->url;
	curl_easy_getinfo(exchange->curl, CURLINFO_REDIRECT_URL, &location);
	if (code != CURLE_OK || !location)
		return false;
	if (++exchange->redirects > REDIRECTS_MAX)
		exchange->refusal = "redirects without end";
	else if (g_str_has_prefix(upstream, "https:") && g_ascii_strncasecmp(location, "https:", 6))
		exchange->refusal = "redirects away from HTTPS";
	if (exchange->refusal)
		return false;
	g_autofree char *url = g_strdup(location);
	aim(exchange, url, same_origin(url, upstream));
	return true;
}

Exchange *exchange_start(CURLM *multi, const ExchangeOptions *options)
{
	Exchange *exchange = exchange_new(options);
	exchange->multi = multi;
	curl_multi_add_handle(multi, exchange->curl);
	return exchange;
}

void exchanges_advance(CURLM *multi)
{
	int count;
	curl_multi_perform(multi, &count);
	for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
		char *private;
		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
		Exchange *exchange = (Exchange *)private;
		CURLcode code = message->data.result;
		curl_multi_remove_handle(multi, exchange->curl);
		if (follow_redirect(exchange, code)) {
			curl_multi_add_handle(multi, exchange->curl);
		} else {
			exchange->multi = NULL;
			exchange->options.ended(exchange);
		}
	}
}

Exchange *exchange_perform(const ExchangeOptions *options)
{
	Exchange *exchange = exchange_new(options);
	while (follow_redirect(exchange, curl_easy_perform(exchange->curl)))
		continue;
	return exchange;
}

void exchange_free(Exchange *exchange)
{
	if (!exchange)
		return;
	if (exchange->multi)
		curl_multi_remove_handle(exchange->multi, exchange->curl);
	curl_easy_cleanup(exchange->curl);
	curl_slist_free_all(exchange->public_headers);
	curl_slist_free_all(exchange->all_headers);
	g_string_free(exchange->text, TRUE);
	g_free(exchange);
}

const char *exchange_header(const Exchange *exchange, const char *name)
{
	struct curl_header *header;
	CURLHcode code = curl_easy_header(exchange->curl, name, 0, CURLH_HEADER, -1, &header);
	return code == CURLHE_OK ? header->value : NULL;
}

bool exchange_header_number(const Exchange *exchange, const char *name, uint64_t *number)
{
	const char *text = exchange_header(exchange, name);
	return text && g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, number, NULL);
}

bool exchange_is_with_dbgproxy(const Exchange *exchange)
{
	const char *server = exchange_header(exchange, "Server");
	return server && g_str_has_prefix(server, "dbgproxy/");
}

bool exchange_could_not_connect(const Exchange *exchange)
{
	curl_off_t until_request = 0;
	curl_easy_getinfo(exchange->curl, CURLINFO_PRETRANSFER_TIME_T, &until_request);
	switch (exchange->code) {
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_PEER_FAILED_VERIFICATION:
		return !exchange->heard_at;
	default:
		return exchange->code != CURLE_OK && !exchange->heard_at && !until_request;
	}
}

char *exchange_describe(const Exchange *exchange)
{
	if (exchange->refusal)
		return g_strdup(exchange->refusal);
	if (exchange->code != CURLE_OK)
		return text_printable(*exchange->detail ? exchange->detail
		                                        : curl_easy_strerror(exchange->code));
	if (exchange->status == 401 || exchange->status == 403)
		return g_strdup_printf("answered %ld: check its credentials", exchange->status);
	if (exchange->status == 406 && exchange_is_with_dbgproxy(exchange)) {
		g_autofree char *reason = g_strndup(exchange->text->str, 500);
		g_autofree char *printable = text_printable(g_strchomp(reason));
		return g_strdup_printf("cannot tell (%s)", printable);
	}
	return g_strdup_printf("answered %ld", exchange->status);
}
