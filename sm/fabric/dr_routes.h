/* Directed routes from our own port to everything in a state. */
#pragma once

#include "sm/fabric/smp_window.h"
#include "sm/model/state.h"

/* On some switches the agent's processor also passes directed SMPs on. */
static inline bool agent_hinders_transit(enum agent_state state)
{
	return state == AGENT_SLOW || state == AGENT_MUTE;
}

struct dr_routes *dr_routes_new(const struct state *state, uint64_t own_guid);
void dr_routes_free(struct dr_routes *routes);

bool dr_routes_to(struct dr_routes *routes, const struct port *port, struct dr_path *path);
/* To whatever is at the other end of the port's cable, by way of that cable. */
bool dr_routes_beyond(struct dr_routes *routes, const struct port *port, struct dr_path *path);
bool dr_routes_reach(struct dr_routes *routes, const struct port *port);

/* A switch has just answered on this path. It is kept if there was no way to it. */
void dr_routes_learn(struct dr_routes *routes, const struct node *node, const struct dr_path *path);
/* A link has gone, or should be avoided: the routes are found anew when next needed. */
void dr_routes_forget(struct dr_routes *routes);
/* From now on, stay off the switches and links of this path wherever there is another way. */
void dr_routes_avoid(struct dr_routes *routes, const struct dr_path *path);

/* The egress ports of a path, as far as the state knows its cables. Returns how many. */
unsigned dr_routes_trace(const struct dr_routes *routes, const struct dr_path *path,
			 const struct port *egress[SMP_MAX_HOPS]);
