#include "replication/io/address.h"

#include <glib.h>
#include <string.h>

int address_resolve(uv_loop_t *loop, uv_getaddrinfo_t *request, uv_getaddrinfo_cb callback,
		    const char *host_and_port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(host_and_port, ':');
	ptrdiff_t bracket = host_and_port[0] == '[';
	g_autofree char *host =
		g_strndup(host_and_port + bracket, colon - host_and_port - 2 * bracket);

	return uv_getaddrinfo(loop, request, callback, host, colon + 1, &hints);
}
