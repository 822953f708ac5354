/* The socket that the proxy listens on. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>

#define LISTENER_DEFAULT "127.0.0.1:8033"

typedef struct {
	int fd;
	bool inherited;          /* from systemd, which keeps it open while the proxy restarts */
	struct in6_addr address; /* an IPv4 one is mapped */
	uint16_t port;
} Listener;

#define LISTENER_INIT ((Listener){.fd = -1})

/* Takes ADDR:PORT, [IPV6]:PORT, or a port alone for loopback. Bad text is DBG_ERROR_USAGE. */
bool listener_open(Listener *listener, const char *text, GError **error);

/* Whether systemd has passed a socket, and taking it. */
bool listener_is_passed(void);
bool listener_inherit(Listener *listener, GError **error);

void listener_done(Listener *listener);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listener, listener_done)

bool listener_is_loopback(const Listener *listener);

/* The URL by which this machine reaches it. */
char *listener_url(const Listener *listener);

/* Whether a URL leads to this socket, however the host is spelled. Needs only address and port. */
bool listener_is_named_by(const Listener *listener, const char *url);
