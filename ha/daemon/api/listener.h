/* HTTP and TLS for the API, on a thread of their own, so that no client can delay a heartbeat. */
#pragma once

#include "ha/daemon/api/call.h"

#include <uv.h>

/* Both are called on the main loop. */
struct api_listener_events {
	void *context;
	/* Give the call back with api_listener_answer, now or later. */
	void (*called)(void *context, struct api_call *call);
	void (*dropped)(void *context, unsigned clients);
};

/* Returns why api_cert_file and api_key_file would not do, to be freed, or NULL. */
char *api_listener_check_certificate(const struct config *config);
/* Returns NULL and sets *error, to be freed, if it cannot listen. */
struct api_listener *api_listener_open(uv_loop_t *main_loop, const struct config *config,
				       struct api_listener_events events, char **error);
/* Every call must have been given back. The main loop frees the listener. */
void api_listener_close(struct api_listener *listener);

void api_listener_answer(struct api_listener *listener, struct api_call *call);
