#include "sm/sweep/subnet.h"

#include "sm/sweep/story.h"
#include "sm/sweep/switch_info.h"

uint64_t m_key_to_try(const struct config *config, const struct state *state,
		      const struct port *port, unsigned attempt)
{
	uint64_t held = port ? end_port(port)->info.m_key : 0;
	uint64_t likely = held ? held : config->m_key;
	uint64_t others[] = { config->m_key, state->subnet.m_key, state->subnet.previous_m_key };

	for (size_t i = 0; attempt % 2 && i < G_N_ELEMENTS(others); i++)
		if (others[i] && others[i] != likely)
			return others[i];
	return likely;
}

static bool find_route(void *context, struct smp_target target, unsigned attempt,
		       struct smp_route *route)
{
	struct subnet *subnet = context;
	bool is_own = !target.port.node_guid;
	const struct port *port =
		is_own ? subnet_own_port(subnet) : state_port_by_id(subnet->state, target.port);

	route->m_key = m_key_to_try(subnet->config, subnet->state,
				    port && target.beyond ? port->far : port, attempt);
	route->path.hops = 0;
	if (is_own || !port)
		return is_own;
	return target.beyond ? dr_routes_beyond(subnet->routes, port, &route->path)
			     : dr_routes_to(subnet->routes, port, &route->path);
}

static void report_loss(void *context, struct smp_target target, const struct dr_path *path)
{
	struct subnet *subnet = context;

	if (subnet->smp_lost)
		subnet->smp_lost(subnet->context, target, path);
}

static struct smp_limits limits_of(const struct config *config)
{
	return (struct smp_limits){ config->max_wire_smps, config->max_node_smps,
				    config->transaction_timeout, config->transaction_retries };
}

void subnet_open(struct subnet *subnet)
{
	struct smp_window_setup setup = { subnet->runtime, subnet->gate, limits_of(subnet->config),
					  subnet,	   find_route,	 report_loss };

	subnet->routes = dr_routes_new(subnet->state, subnet->own_guid);
	subnet->window = smp_window_new(&setup);
	subnet->switch_infos = switch_infos_new(subnet);
	subnet->story = subnet->gate ? story_new(subnet) : NULL;
}

void subnet_close(struct subnet *subnet)
{
	g_clear_pointer(&subnet->story, story_free);
	smp_window_free(subnet->window);
	switch_infos_free(subnet->switch_infos);
	dr_routes_free(subnet->routes);
}

void subnet_config_changed(struct subnet *subnet)
{
	smp_window_set_limits(subnet->window, limits_of(subnet->config));
}

/* Some adapters take the extended-speed bit for part of a port number, so it is never set blind. */
uint32_t port_info_modifier(const struct port *port)
{
	bool extended = end_port(port)->info.capabilities & CAP_EXTENDED_SPEEDS;

	return port->number | (extended ? PORT_INFO_EXTENDED_SPEEDS : 0);
}

static bool has_taken_sm_lid(const struct subnet *subnet, const struct port *port,
			     const struct port_info *info)
{
	return port->guid && port->guid == subnet->state->subnet.standby_guid && port->info.lid &&
	       info->lid && info->lid != port->info.lid &&
	       info->lid == subnet->state->subnet.sm_lid;
}

void subnet_record_port(struct subnet *subnet, const struct port *port,
			const struct port_info *info)
{
	struct port_fact fact = { port->node->fact.guid, port->number, port->guid, *info };

	/* The second end to be read tells of the same fall. */
	if (subnet->link_went_down && port->far && info->state <= PORT_INIT &&
	    info->state < port->info.state && port->info.state <= port->far->info.state)
		subnet->link_went_down(subnet->context, port);
	/* Before the fact, so that no standby has the one without what follows from it. */
	if (subnet->link_became_sound && link_may_carry_routes(port) &&
	    info->state == PORT_ACTIVE && port->info.state != PORT_ACTIVE &&
	    port->far->info.state == PORT_ACTIVE)
		subnet->link_became_sound(subnet->context);
	if (subnet->sm_lid_was_taken && has_taken_sm_lid(subnet, port, info))
		subnet->sm_lid_was_taken(subnet->context);
	if (subnet->port_was_read)
		subnet->port_was_read(subnet->context, port, info);
	/* The reply to a Set may echo the request. */
	fact.info.client_reregister = false;
	state_put_port(subnet->state, &fact);
}
