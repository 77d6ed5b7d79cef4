/* A state together with the means to reach, by SMP, what it describes. */
#pragma once

#include "sm/config/config.h"
#include "sm/sweep/dr_routes.h"

struct subnet {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	struct gate *gate; /* NULL for an SM that is not master: it only reads */
	uint64_t own_guid;

	/* Optional: one attempt at an SMP went unanswered. */
	void (*smp_lost)(void *context, struct smp_target target, const struct dr_path *path);
	/* Optional: a link that the state still has is down, or has been since it was last read. */
	void (*link_went_down)(void *context, const struct port *port);
	/* Optional: a link between switches is now fit for routes, by our doing or by its own. */
	void (*link_became_sound)(void *context);
	/* Optional: our LID is found on, or routed to, a port that we did not give it to. */
	void (*sm_lid_was_taken)(void *context);
	/* Optional: any PortInfo has arrived, and is about to replace the one in the state. */
	void (*port_was_read)(void *context, const struct port *port, const struct port_info *info);
	void *context;

	/* Made by subnet_open. */
	struct dr_routes *routes;
	struct smp_window *window;
	struct switch_infos *switch_infos;
	struct story *story; /* NULL for an SM that is not master */
};

void subnet_open(struct subnet *subnet);
void subnet_close(struct subnet *subnet);
void subnet_config_changed(struct subnet *subnet);

static inline const struct port *subnet_own_port(const struct subnet *subnet)
{
	return state_port_by_guid(subnet->state, subnet->own_guid);
}

/* Whether the port has been read, and has a link or is a switch's own. It may be NULL. */
static inline bool port_can_be_written(const struct port *port)
{
	return port && port->info.state && (port->far || !port->number);
}

/* The LID by which hosts are to reach us, given our own port's. */
static inline uint16_t subnet_sm_lid(const struct subnet *subnet, const struct endpoint *own)
{
	return subnet->config->master_sm_lid ? subnet->config->master_sm_lid : own->fact.lid;
}

/*
 * The M_Key to try on a port, which may be unknown. A wrong key looks like a dead node, so odd
 * attempts try the other key that a port could hold.
 */
uint64_t m_key_to_try(const struct config *config, const struct state *state,
		      const struct port *port, unsigned attempt);

/* The modifier of a Get or Set(PortInfo). */
uint32_t port_info_modifier(const struct port *port);
void subnet_record_port(struct subnet *subnet, const struct port *port,
			const struct port_info *info);
