/*
 * The local port on a libuv loop. SMPs take turns with the other MADs, and each sort keeps its
 * order. While the adapter is gone the port is silent, and is looked for by its GUID.
 */
#pragma once

#include "sm/base/runtime.h"
#include "sm/io/umad_device.h"

#include <uv.h>

/* Past this backlog SA requests are dropped, since clients retry. All else has twice the room. */
#define UMAD_BACKLOG_BYTES (8U << 20)
/* So are those past this many from one LID: a flood delays the others by milliseconds at most. */
#define UMAD_BACKLOG_PER_LID 1024

struct mad_receiver {
	void (*receive)(void *context, const struct mad_packet *packet);
	void (*lost)(void *context); /* the adapter has gone */
	void *context;
};

/* As umad_device_open. Nothing is received before the loop runs. */
struct umad_port *umad_port_open(uv_loop_t *loop, struct runtime *runtime, uint64_t guid,
				 enum umad_access access, struct mad_receiver receiver,
				 char **error);
/* As umad_device_set_is_sm. An adapter that is gone gets it when it returns. */
MUST_CHECK char *umad_port_set_is_sm(struct umad_port *port);
/* Nothing more is received or sent. Free it once the loop has run out. */
void umad_port_close(struct umad_port *port);
void umad_port_free(struct umad_port *port);

uint64_t umad_port_guid(const struct umad_port *port);
/* As umad_device_take_pkey_events. */
int umad_port_take_pkey_events(struct umad_port *port);
/* Every MAD leaves here. With UMAD_READS only a Get does. */
void umad_port_send(struct umad_port *port, const struct mad_packet *packet);
/* Hands over what has arrived, for a millisecond at most, without waiting to be woken for it. */
void umad_port_poll(struct umad_port *port);
