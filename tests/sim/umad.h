/* An open umad port, as Linux keeps it. Closing it clears IsSM too. */
#pragma once

#include "tests/sim/packet.h"

/* `deliver` takes each packet that a read would return. */
struct umad *umad_open(struct sim_port *port, void (*deliver)(void *context, struct packet *packet),
		       void *context);
void umad_close(struct umad *umad);
void umad_write(struct umad *umad, const struct mad_packet *mad);
/* What the reader sees. It borrows the packet's bytes. */
struct mad_packet umad_view(const struct packet *packet);
