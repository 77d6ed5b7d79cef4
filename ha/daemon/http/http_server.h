/* A read-only HTTP server on the main loop. Only GET and HEAD reach the handler. */
#pragma once

#include "sm/base/runtime.h"

#include <uv.h>

enum {
	HTTP_CLIENTS_MAX = 32,	  /* past this the oldest makes room */
	HTTP_REQUEST_MAX = 16384, /* bytes, with the headers */
	HTTP_ASK_WITHIN_MS = 2000,
	HTTP_TAKE_WITHIN_MS = 30000,
};

struct http_request;

struct http_handler {
	/* Answer the request once, now or later. */
	void (*handle)(void *context, struct http_request *request, const char *path);
	void *context;
};

/* Returns NULL and sets *error, to be freed, if it cannot listen. */
struct http_server *http_server_open(uv_loop_t *loop, struct runtime *runtime,
				     const char *host_and_port, struct http_handler handler,
				     char **error);
/* Every request must have been answered. The loop frees the server. */
void http_server_close(struct http_server *server);

/* A parameter of the query string, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);
/* Takes the body. */
void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  GString *body);
