#include "ha/strategy.h"

#include "ha/fence.h"

/* The port may be absent. A switch has no kernel to raise an event in. */
void move_request(const struct move *move, const struct port *port, unsigned ops)
{
	if (port)
		port_writer_request(sm_port_writer(move->sm), port,
				    port->number ? ops : ops & ~PORT_OP_PKEY_EVENT);
}

static const struct port *predecessor_of(const struct move *move)
{
	return state_port_by_guid(subnet_state(sm_subnet(move->sm)), move->predecessor);
}

static void configure_head(const struct move *move, const struct port *port)
{
	move_request(move, port, PORT_OP_CONFIGURE | move->host_ops);
}

/* The default: each port gets our LID as its MasterSMLID, the two that are the fence first. */

static void repoint(struct move *move)
{
	const struct port *predecessor = predecessor_of(move);

	configure_head(move, predecessor);
	if (predecessor && far_switch(predecessor))
		move_request(move, far_switch(predecessor)->ports, move->host_ops);
	configure_head(move, subnet_own_port(sm_subnet(move->sm)));
	move->begun(move->context);
}

static bool switch_names_us(const struct port *facing, uint16_t sm_lid)
{
	return facing->node->ports->info.sm_lid == sm_lid;
}

/* master_sm_lid: our port takes the LID, and each switch gets one LFT block. */

static void on_lid_routed(void *move)
{
	repoint(move);
}

static void move_lid(struct move *move)
{
	/* In a handover the old master gives the LID up last, so that every request finds one. */
	if (!move->is_planned)
		configure_head(move, predecessor_of(move));
	configure_head(move, subnet_own_port(sm_subnet(move->sm)));
	sm_move_sm_lid(move->sm, on_lid_routed, move);
}

static bool switch_routes_away(const struct port *facing, uint16_t sm_lid)
{
	return route_shows_fence(facing, node_route(facing->node, sm_lid));
}

const struct strategy *strategy_of(const struct config *config)
{
	static const struct strategy repoint_hosts = { false, repoint, switch_names_us };
	static const struct strategy move_sm_lid = { true, move_lid, switch_routes_away };

	return config->master_sm_lid ? &move_sm_lid : &repoint_hosts;
}
