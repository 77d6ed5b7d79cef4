/* What is served at http_listen. See docs/monitoring.md. */
#pragma once

#include "ha/daemon/daemon.h"
#include "ha/daemon/http/http_server.h"

/* Serves them on http_listen, as http_server_open does. */
struct http_server *pages_open(struct daemon *daemon, char **error);
