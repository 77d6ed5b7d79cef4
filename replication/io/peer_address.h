/* Where to dial. The name is looked up on a worker, and the last good answer serves meanwhile. */
#pragma once

#include "sm/base/runtime.h"

#include <uv.h>

struct peer_address *peer_address_new(uv_loop_t *loop, struct runtime *runtime,
				      const char *host_and_port);
/* Only once the loop has run out: a lookup cannot be interrupted. */
void peer_address_free(struct peer_address *peer);

/* Each of the name's addresses in turn, or NULL while there is none. Good until the loop runs. */
const struct sockaddr *peer_address_next(struct peer_address *peer);
const char *peer_address_text(const struct peer_address *peer);
