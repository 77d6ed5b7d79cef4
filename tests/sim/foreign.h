/*
 * A third subnet manager, which keeps to OpenSM's side of the election. As master it points every
 * port at itself with ClientReregister, and does nothing else: it has no SA and routes nothing.
 */
#pragma once

#include "tests/sim/packet.h"

enum foreign_behavior {
	FOREIGN_COMPLIANT,
	FOREIGN_MUTE,	      /* holds issm, and never answers */
	FOREIGN_NEVER_YIELDS, /* says that it is master, and never yields */
};

struct foreign_sm {
	struct sim_port *port;
	struct agent agent;
	enum foreign_behavior behavior;
	struct sm_info info;
	uint32_t last_tid;
	unsigned polls_received;
	struct event poll;
};

/* It starts as a standby, as OpenSM does when it finds a master. */
struct foreign_sm *foreign_sm_new(struct sim_port *port, unsigned priority,
				  enum foreign_behavior behavior);
/* It hands nothing over, as OpenSM does not. */
void foreign_sm_free(struct foreign_sm *sm);
/* SMInfo by a directed route, with no M_Key. Only a Set carries its own SMInfo and SM_Key. */
void foreign_sm_send(struct foreign_sm *sm, struct sim_port *to, uint8_t method, uint32_t modifier);
