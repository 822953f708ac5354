#include "proxy/listener.h"

#include "base/file.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdint.h>
#include <string.h>

enum {
	FIRST_PASSED_FD = 3
};

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static struct in6_addr as_six(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	return (struct in6_addr){
	    .s6_addr32 = {0, 0, htonl(0xffff), ((const struct sockaddr_in *)address)->sin_addr.s_addr}};
}

static bool is_any(const struct in6_addr *address)
{
	return IN6_IS_ADDR_UNSPECIFIED(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && !address->s6_addr32[3]);
}

static bool adopt(Listener *listener, int fd, GError **error)
{
	listener->fd = fd;
	struct sockaddr_in6 name = {0};
	socklen_t size = sizeof name;
	if (getsockname(fd, (struct sockaddr *)&name, &size) != 0 ||
	    (name.sin6_family != AF_INET && name.sin6_family != AF_INET6))
		return fail(error, DBG_ERROR_INVALID, "the socket that was passed is not a TCP one");
	listener->address = as_six((struct sockaddr *)&name);
	listener->port = ntohs(name.sin6_port); /* IPv4 has it at the same place */
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	fcntl(fd, F_SETFL, O_NONBLOCK);
	return true;
}

static AddressList *resolve(const char *host, const char *port)
{
	AddressList *list, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	return getaddrinfo(host, port, &hints, &list) == 0 ? list : NULL;
}

static AddressList *resolve_text(const char *text)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL))
		return NULL;
	if (!colon || colon == text || g_str_has_prefix(text, "localhost:"))
		return resolve("127.0.0.1", port);
	bool is_bracketed = *text == '[' && colon[-1] == ']';
	g_autofree char *host = g_strndup(text + is_bracketed, colon - text - 2 * is_bracketed);
	return is_bracketed || !strchr(host, ':') ? resolve(host, port) : NULL;
}

bool listener_open(Listener *listener, const char *text, GError **error)
{
	g_autoptr(AddressList) list = resolve_text(text);
	if (!list)
		return fail(error, DBG_ERROR_USAGE,
		            "cannot listen on '%s': write it as " LISTENER_DEFAULT " or [::1]:8033", text);
	AUTO_CLOSE int fd = socket(list->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
	    bind(fd, list->ai_addr, list->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
		return adopt(listener, g_steal_fd(&fd), error);
	if (errno == EADDRINUSE)
		return fail(error, DBG_ERROR_FAILED,
		            "%s is in use, perhaps by a running dbgproxy: see 'dbgcache status', or choose "
		            "another with --listen",
		            text);
	return fail_errno(error, "cannot listen on %s", text);
}

bool listener_is_passed(void)
{
	g_autofree char *pid = g_strdup_printf("%d", (int)getpid());
	return g_strcmp0(g_getenv("LISTEN_PID"), pid) == 0;
}

bool listener_inherit(Listener *listener, GError **error)
{
	if (g_strcmp0(g_getenv("LISTEN_FDS"), "1") != 0)
		return fail(error, DBG_ERROR_INVALID, "the socket unit must have exactly one ListenStream");
	listener->inherited = true;
	return adopt(listener, FIRST_PASSED_FD, error);
}

void listener_done(Listener *listener)
{
	fd_close(&listener->fd);
}

bool listener_is_loopback(const Listener *listener)
{
	const struct in6_addr *address = &listener->address;
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

char *listener_url(const Listener *listener)
{
	char text[INET6_ADDRSTRLEN];
	bool is_four = IN6_IS_ADDR_V4MAPPED(&listener->address);
	inet_ntop(is_four ? AF_INET : AF_INET6, listener->address.s6_addr + (is_four ? 12 : 0), text,
	          sizeof text);
	const char *loopback = is_four ? "127.0.0.1" : "::1";
	return g_uri_join(G_URI_FLAGS_NONE, "http", NULL, is_any(&listener->address) ? loopback : text,
	                  listener->port, "", NULL, NULL);
}

/* Only this machine's own addresses can be bound. The port must be 0. */
static bool is_local(const AddressList *address)
{
	AUTO_CLOSE int fd = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return bind(fd, address->ai_addr, address->ai_addrlen) == 0;
}

bool listener_is_named_by(const Listener *listener, const char *url)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_SCHEME_NORMALIZE, NULL);
	if (!uri || !g_uri_get_host(uri) || g_uri_get_port(uri) != listener->port)
		return false;
	g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
	/* libcurl takes these for loopback without asking the resolver. */
	if (g_regex_match_simple("(^|\\.)localhost\\.?$", host, 0, 0) && listener_is_loopback(listener))
		return true;
	g_autoptr(AddressList) list = resolve(host, "0");
	for (const AddressList *at = list; at; at = at->ai_next) {
		struct in6_addr address = as_six(at->ai_addr);
		if (IN6_ARE_ADDR_EQUAL(&address, &listener->address) || is_any(&address) ||
		    (is_any(&listener->address) && is_local(at)))
			return true;
	}
	return false;
}
