/* One read-only discovery, into a topology of its own, by an SM that is not master. */
#pragma once

#include "sm/fabric/subnet.h"

/* `known` gives the M_Keys that ports may hold. Calls back when it has read what it can. */
struct scout *scout_new(struct runtime *runtime, const struct config *config, uint64_t own_guid,
			const struct state *known, void (*finished)(void *context), void *context);
void scout_free(struct scout *scout);
bool scout_receive(struct scout *scout, const struct smp *smp, bool timed_out);

/* NULL until it has finished. */
const struct subnet *scout_topology(const struct scout *scout);
bool scout_shares_a_switch(const struct scout *scout, const struct state *state);
