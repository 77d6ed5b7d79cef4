#include "sm/fabric/subnet.h"

#include "sm/fabric/agents.h"
#include "sm/fabric/fresh_readings.h"
#include "sm/fabric/key_finder.h"
#include "sm/fabric/key_records.h"
#include "sm/fabric/switch_info.h"

#include <string.h>

struct subnet {
	struct subnet_setup setup;
	struct dr_routes *routes;
	struct smp_window *window;
	struct switch_infos *switch_infos;
	struct fresh_readings *fresh_readings;
	struct key_finder *key_finder;
	struct agents *agents; /* NULL for a search or a survey */
};

static bool find_route(void *context, struct smp_target target, unsigned attempt,
		       struct smp_route *route)
{
	struct subnet *subnet = context;
	const struct subnet_setup *setup = &subnet->setup;
	bool is_own = !target.port.node_guid;
	const struct port *port = is_own ? subnet_own_port(subnet)
					 : state_port_by_id(subnet->setup.state, target.port);

	if (port && target.beyond)
		route->m_key = key_finder_try(subnet->key_finder, port, attempt);
	else if (is_own || (port && management_port(port)->guid == setup->own_guid))
		route->m_key = m_key_to_try_on_own_port(setup->config, setup->state,
							setup->own_guid, attempt);
	else
		route->m_key = m_key_to_try(setup->config, setup->state, port, attempt);
	route->path.hops = 0;
	if (is_own || !port)
		return is_own;
	return target.beyond ? dr_routes_beyond(subnet->routes, port, &route->path)
			     : dr_routes_to(subnet->routes, port, &route->path);
}

static void report_loss(void *context, struct smp_target target, const struct dr_path *path)
{
	const struct subnet_events *events = &((struct subnet *)context)->setup.events;

	if (events->smp_lost)
		events->smp_lost(events->context, target, path);
}

static void report_stale_set(void *context, struct smp_target target, const struct mad_header *set)
{
	const struct subnet_setup *setup = &((struct subnet *)context)->setup;
	const struct port *port = state_port_by_id(setup->state, target.port);

	if (port && setup->events.stale_set)
		setup->events.stale_set(setup->events.context, port, set);
}

static struct smp_limits limits_of(const struct config *config)
{
	return (struct smp_limits){ config->max_wire_smps, config->max_node_smps,
				    config->transaction_timeout, config->transaction_retries };
}

struct subnet *subnet_new(const struct subnet_setup *setup)
{
	struct subnet *subnet = g_new(struct subnet, 1);

	*subnet = (struct subnet){ *setup, dr_routes_new(setup->state, setup->own_guid),
				   .switch_infos = switch_infos_new(subnet),
				   .fresh_readings = fresh_readings_new(subnet),
				   .key_finder = key_finder_new(subnet) };

	struct smp_window_setup window = {
		setup->runtime, setup->barrier, limits_of(setup->config),     subnet, find_route,
		report_loss,	.adapts = true, .stale_set = report_stale_set
	};

	/* An agent is probed with a Set only after it has failed to take one. */
	if (setup->barrier || setup->observes) {
		subnet->agents = agents_new(subnet, &subnet->setup.events);
		window.agents = agents_ops(subnet->agents);
	}
	subnet->window = smp_window_new(&window);
	return subnet;
}

void subnet_free(struct subnet *subnet)
{
	smp_window_free(subnet->window);
	g_clear_pointer(&subnet->agents, agents_free);
	switch_infos_free(subnet->switch_infos);
	fresh_readings_free(subnet->fresh_readings);
	key_finder_free(subnet->key_finder);
	dr_routes_free(subnet->routes);
	g_free(subnet);
}

struct runtime *subnet_runtime(const struct subnet *subnet)
{
	return subnet->setup.runtime;
}

const struct config *subnet_config(const struct subnet *subnet)
{
	return subnet->setup.config;
}

struct state *subnet_state(const struct subnet *subnet)
{
	return subnet->setup.state;
}

uint64_t subnet_own_guid(const struct subnet *subnet)
{
	return subnet->setup.own_guid;
}

struct commit_barrier *subnet_barrier(const struct subnet *subnet)
{
	return subnet->setup.barrier;
}

bool subnet_seeks_sms_only(const struct subnet *subnet)
{
	return subnet->setup.seeks_sms_only;
}

bool subnet_observes(const struct subnet *subnet)
{
	return subnet->setup.observes;
}

struct dr_routes *subnet_routes(const struct subnet *subnet)
{
	return subnet->routes;
}

struct key_finder *subnet_key_finder(const struct subnet *subnet)
{
	return subnet->key_finder;
}

struct smp_window *subnet_window(const struct subnet *subnet)
{
	return subnet->window;
}

struct switch_infos *subnet_switch_infos(const struct subnet *subnet)
{
	return subnet->switch_infos;
}

struct fresh_readings *subnet_fresh_readings(const struct subnet *subnet)
{
	return subnet->fresh_readings;
}

void subnet_send(const struct subnet *subnet, const struct smp_request *request)
{
	smp_send(subnet->window, request);
}

void subnet_config_changed(struct subnet *subnet)
{
	smp_window_set_limits(subnet->window, limits_of(subnet->setup.config));
}

/* Some adapters take the extended-speed bit for part of a port number, so it is never set blind. */
uint32_t port_info_modifier(const struct port *port)
{
	bool extended = management_port(port)->info.capabilities & CAP_EXTENDED_SPEEDS;

	return port->number | (extended ? PORT_INFO_EXTENDED_SPEEDS : 0);
}

/* OpenSM never sends that bit in a Set to a base port 0, so no firmware need take it. */
uint32_t port_info_set_modifier(const struct port *port)
{
	return is_base_port0(port) ? 0 : port_info_modifier(port);
}

void port_info_clear_commands(struct port_info *info)
{
	info->state = info->physical_state = info->link_down_default = 0;
	info->width_enabled = info->speed_enabled = info->speed_ext_enabled = 0;
	info->client_reregister = false;
}

void subnet_record_port(struct subnet *subnet, const struct port *port,
			const struct port_info *info, const struct smp_result *reply)
{
	if (subnet->agents && port->number && info->state <= PORT_INIT &&
	    info->state < port->info.state)
		agents_link_went_down(subnet->agents, port);
	if (subnet->agents && port->info.state == PORT_ARMED && info->state == PORT_ACTIVE)
		agents_port_turned_active(subnet->agents, port);

	struct port_record record = { port->node->record.guid, port->number, port->guid, *info,
				      port->agent };
	const struct subnet_events *events = &subnet->setup.events;

	if (events->port_info_read)
		events->port_info_read(events->context, port, info);
	/* The reply to a Set may echo the request. */
	record.info.client_reregister = false;
	/* A base port 0 need not fill in its state, and zero stands for a port not yet read. */
	if (!port->number && !info->state)
		record.info.state = PORT_ACTIVE;
	state_put_port(subnet->setup.state, &record);
	fresh_readings_note(subnet->fresh_readings, port, reply);
	if (port->guid)
		key_records_follow(subnet, port);
}

void subnet_record_switch(struct subnet *subnet, const struct node *node,
			  const struct switch_info *info, const struct smp_result *reply,
			  bool is_get)
{
	struct node_record record = node->record;
	const struct subnet_events *events = &subnet->setup.events;

	if (is_get && events->switch_info_read)
		events->switch_info_read(events->context, node, info);
	record.switch_info = *info;
	state_put_node(subnet->setup.state, &record);
	fresh_readings_note_switch(subnet->fresh_readings, node, reply);
}

void subnet_record_lft(struct subnet *subnet, const struct node *node, unsigned block,
		       const uint8_t *ports)
{
	struct lft_record record = { .node_guid = node->record.guid, .block = block };
	const struct subnet_events *events = &subnet->setup.events;

	if (events->lft_block_read)
		events->lft_block_read(events->context, node, block, ports);
	memcpy(record.ports, ports, sizeof record.ports);
	state_put_lft(subnet->setup.state, &record);
}
