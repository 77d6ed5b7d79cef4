/* An HTTP server on one loop, whose thread alone may use it. */
#pragma once

#include "sm/base/util.h"

#include <uv.h>

enum {
	HTTP_CLIENTS_MAX = 32,	  /* past this the oldest makes room */
	HTTP_REQUEST_MAX = 16384, /* bytes, with the headers and without the body */
	HTTP_TAKE_WITHIN_MS = 30000,
};

struct http_request;

struct http_handler {
	/* Answer the request once, now or later. */
	void (*handle)(void *context, struct http_request *request, const char *path);
	/* These clients were slow or too many. */
	void (*dropped)(void *context, unsigned clients);
	void *context;
};

struct http_setup {
	const char *option, *host_and_port;
	struct http_handler handler;
	unsigned accepts_per_s, ask_within_ms;
	size_t body_max; /* zero: it is read-only, and only GET and HEAD reach the handler */
	const char *certificate, *key; /* PEM, which must outlive the server; or NULL for no TLS */
};

/* Returns NULL and sets *error, to be freed, if it cannot listen. */
struct http_server *http_server_open(uv_loop_t *loop, const struct http_setup *setup, char **error);
/* Sends now what can be sent of the answers given. The handler may be called meanwhile. */
void http_server_flush(struct http_server *server);
/* Every request must have been answered. The loop frees the server. */
void http_server_close(struct http_server *server);

/* A parameter of the query string, or NULL. */
const char *http_parameter(const struct http_request *request, const char *name);
/* These two are good only within the handler. The second may be NULL. */
const char *http_method(const struct http_request *request);
const char *http_header(const struct http_request *request, const char *name);
/* NULL if it is over the limit. */
const GString *http_body(const struct http_request *request);
/* Takes the body. */
void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  GString *body);
/* Straight after http_respond. */
void http_add_header(struct http_request *request, const char *name, const char *value);
