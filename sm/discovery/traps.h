/* Represses traps, and turns each into a rescan of the node that sent it. */
#pragma once

#include "sm/discovery/discovery.h"
#include "sm/mad/notice.h"

/* `received` is called for each trap from a known port, but not of those in a flood. */
struct traps *traps_new(struct subnet *subnet, struct discovery *discovery,
			void (*received)(void *context, const struct notice *notice,
					 const struct endport *issuer),
			void *context);
void traps_free(struct traps *traps);

void traps_receive(struct traps *traps, const struct smp *trap, const struct mad_address *from);
