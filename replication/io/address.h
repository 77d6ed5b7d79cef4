/* HOST:PORT and [IPv6]:PORT, as the configuration has checked them. */
#pragma once

#include <uv.h>

/* As uv_getaddrinfo: with no callback it blocks, and leaves the result in request->addrinfo. */
int address_resolve(uv_loop_t *loop, uv_getaddrinfo_t *request, uv_getaddrinfo_cb callback,
		    const char *host_and_port);
