#include "fetch/probe.h"

#include "base/file.h"
#include "fetch/upstream.h"

#include <netdb.h>
#include <sys/socket.h>

enum {
	TIMEOUT_SECONDS = 6
};

static Exchange *ask(const UpstreamSpec *upstream, const char *path)
{
	return exchange_perform(
	    &(ExchangeOptions){.upstream = upstream, .path = path, .timeout_seconds = TIMEOUT_SECONDS});
}

bool fetch_probe(const UpstreamSpec *upstream, double *seconds, GError **error)
{
	if (seconds)
		*seconds = 0;
	g_autofree char *folder = g_filename_from_uri(upstream->url, NULL, NULL);
	if (folder)
		return access(folder, X_OK) == 0 || fail_errno(error, "cannot read %s", folder);

	g_autofree char *path = upstream_probe_path();
	g_autoptr(Exchange) exchange = ask(upstream, path);
	if (seconds)
		*seconds = (double)(g_get_monotonic_time() - exchange->started_at) / G_USEC_PER_SEC;
	if (exchange->status == 404)
		return true;
	if (exchange->status == 200)
		return fail(error, DBG_ERROR_FAILED,
		            "has a page for a file that cannot exist, as a sign-in portal does");
	g_autofree char *fault = exchange_describe(exchange);
	return fail(error, DBG_ERROR_FAILED, "%s", fault);
}

bool fetch_is_stopped_proxy(const UpstreamSpec *upstream)
{
	if (!url_is_loopback(upstream->url))
		return false;
	g_autoptr(GUri) uri = g_uri_parse(upstream->url, G_URI_FLAGS_SCHEME_NORMALIZE, NULL);
	if (!uri || !g_str_has_prefix(g_uri_get_scheme(uri), "http"))
		return false;
	g_autofree char *port = g_strdup_printf("%d", g_uri_get_port(uri));
	struct addrinfo *addresses, hints = {.ai_socktype = SOCK_STREAM};
	if (getaddrinfo(g_uri_get_host(uri), port, &hints, &addresses) != 0)
		return false;
	bool listens = false;
	for (const struct addrinfo *at = addresses; at && !listens; at = at->ai_next) {
		AUTO_CLOSE int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		/* A listener whose backlog is full keeps a caller waiting. */
		setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
		           sizeof(struct timeval));
		listens = connect(fd, at->ai_addr, at->ai_addrlen) == 0 || errno == EINPROGRESS;
	}
	freeaddrinfo(addresses);
	return !listens;
}

json_t *fetch_proxy_status(const UpstreamSpec *proxy, GError **error)
{
	g_autoptr(Exchange) exchange = ask(proxy, "/status");
	bool is_proxy = exchange_is_with_dbgproxy(exchange);
	json_auto_t *status = json_loadb(exchange->text->str, exchange->text->len, 0, NULL);
	if (is_proxy && exchange->status == 200 && json_is_object(status))
		return json_incref(status);
	g_autofree char *fault = exchange_describe(exchange);
	if (exchange->code == CURLE_COULDNT_CONNECT)
		g_set_error(error, DBG_ERROR, DBG_ERROR_ABSENT, "nothing listens at %s", proxy->url);
	else if (!is_proxy && (exchange->status || g_str_has_prefix(proxy->url, "file:")))
		g_set_error(error, DBG_ERROR, DBG_ERROR_INVALID, "%s is not a dbgproxy", proxy->url);
	else
		g_set_error(error, DBG_ERROR, DBG_ERROR_FAILED, "%s: %s", proxy->url, fault);
	return NULL;
}
