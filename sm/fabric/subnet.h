/* A state, and the means to reach by SMP the nodes that it describes. */
#pragma once

#include "sm/config/config.h"
#include "sm/fabric/dr_routes.h"
#include "sm/model/m_keys.h"

/* What the fabric has shown. Each is optional, and comes before the state takes the reading. */
struct subnet_events {
	void *context;
	/* One attempt at an SMP went unanswered. */
	void (*smp_lost)(void *context, struct smp_target target, const struct dr_path *path);
	void (*port_info_read)(void *context, const struct port *port,
			       const struct port_info *info);
	void (*lft_block_read)(void *context, const struct node *node, unsigned block,
			       const uint8_t *ports);
	/* This one comes after the state has changed, and never from inside smp_send. */
	void (*agent_changed)(void *context, const struct port *port, enum agent_state before);
	/* See struct smp_window_setup. */
	void (*stale_set)(void *context, const struct port *port, const struct mad_header *set);
	/* For a Get alone: what a Set brings back is our own doing. */
	void (*switch_info_read)(void *context, const struct node *node,
				 const struct switch_info *info);
};

/* The pointers are borrowed. */
struct subnet_setup {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	uint64_t own_guid;
	struct commit_barrier *barrier; /* NULL for an SM that is not master: it only reads */
	struct subnet_events events;
	bool seeks_sms_only; /* so it needs no NodeDescription, and one end of each cable */
	bool observes; /* it only reads, but for good: so it judges agents, as a master does */
};

struct subnet *subnet_new(const struct subnet_setup *setup);
void subnet_free(struct subnet *subnet);
void subnet_config_changed(struct subnet *subnet);

struct runtime *subnet_runtime(const struct subnet *subnet);
const struct config *subnet_config(const struct subnet *subnet);
struct state *subnet_state(const struct subnet *subnet);
uint64_t subnet_own_guid(const struct subnet *subnet);
struct commit_barrier *subnet_barrier(const struct subnet *subnet);
bool subnet_seeks_sms_only(const struct subnet *subnet);
bool subnet_observes(const struct subnet *subnet);
struct dr_routes *subnet_routes(const struct subnet *subnet);
struct key_finder *subnet_key_finder(const struct subnet *subnet);
struct smp_window *subnet_window(const struct subnet *subnet);
struct switch_infos *subnet_switch_infos(const struct subnet *subnet);
struct fresh_readings *subnet_fresh_readings(const struct subnet *subnet);

static inline const struct port *subnet_own_port(const struct subnet *subnet)
{
	return state_port_by_guid(subnet_state(subnet), subnet_own_guid(subnet));
}

/* Whether the port has been read, and has a link or is a switch's own. It may be NULL. */
static inline bool port_can_be_written(const struct port *port)
{
	return port && port->info.state && (port->far || !port->number);
}

/* An enhanced port 0 that reads Down takes its LID, but no change of state. */
static inline bool port_needs_activating(const struct port *port)
{
	return !is_base_port0(port) && port->info.state != PORT_ACTIVE &&
	       (port->number || port->info.state != PORT_DOWN);
}

/*
 * Whether another master has written to our own port, which we gave `lid`. An adapter may forget
 * its LIDs when its link falls, and that is no master's doing.
 */
static inline bool port_info_shows_fence(const struct port_info *info, uint16_t lid)
{
	return info->state != PORT_DOWN && lid_is_unicast(info->lid) &&
	       lid_is_unicast(info->sm_lid) && (info->lid != lid || info->sm_lid != lid);
}

/* Whether a new reading is the first, of either end, to show that the link has been down. */
static inline bool port_info_shows_link_fall(const struct port *port, const struct port_info *info)
{
	return port->far && info->state <= PORT_INIT && info->state < port->info.state &&
	       port->info.state <= port->far->info.state;
}

/* See smp_send. */
void subnet_send(const struct subnet *subnet, const struct smp_request *request);

/* The modifiers of a Get and of a Set(PortInfo). */
uint32_t port_info_modifier(const struct port *port);
uint32_t port_info_set_modifier(const struct port *port);
/* Makes a reading fit for a Set: zero means "no change", and an echo would act or be refused. */
void port_info_clear_commands(struct port_info *info);

/* Each reports a reading, and puts it in the state. */
void subnet_record_port(struct subnet *subnet, const struct port *port,
			const struct port_info *info, const struct smp_result *reply);
void subnet_record_switch(struct subnet *subnet, const struct node *node,
			  const struct switch_info *info, const struct smp_result *reply,
			  bool is_get);
void subnet_record_lft(struct subnet *subnet, const struct node *node, unsigned block,
		       const uint8_t *ports);
