/* What is served at http_listen. See docs/monitoring.md. */
#pragma once

#include "ha/daemon/http/http_server.h"

/* An HTTP handler, whose context is the daemon. */
void pages_serve(void *context, struct http_request *request, const char *path);
