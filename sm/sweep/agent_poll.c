#include "sm/sweep/agent_poll.h"

#include "sm/base/timer.h"

enum {
	ROUNDS_PER_LEASE = 2,
	ROUNDS_PER_SWEEP = 2,
	GETS_IN_FLIGHT = 8,
};

struct agent_poll {
	struct subnet *subnet;
	struct discovery *discovery;
	struct timer round;
	uint64_t last_guid;
	unsigned in_flight; /* and not late */
};

static bool has_leases(const struct config *config)
{
	return config->m_key && config->m_key_protection_level && config->m_key_lease_period;
}

static void on_reply(void *context, const struct smp_result *result);
static void on_late(void *context);

static void send_more(struct agent_poll *poll)
{
	const struct subnet *subnet = poll->subnet;
	const struct endport *endport;

	while (poll->in_flight < GETS_IN_FLIGHT && poll->last_guid < UINT64_MAX &&
	       (endport = guid_tree_ceiling(subnet_state(subnet)->endports, poll->last_guid + 1))) {
		poll->last_guid = endport->record.guid;
		/* A port that is still being brought up has its agent tested by that. */
		if (!endport->port ||
		    !(endport->record.in_service || has_leases(subnet_config(subnet))))
			continue;
		poll->in_flight++;
		subnet_send(subnet, &(struct smp_request){ .target.port = port_id_of(endport->port),
							   .attribute = SMP_PORT_INFO,
							   .modifier = endport->port->number,
							   .priority = SMP_AUDIT,
							   .late = on_late,
							   .done = on_reply,
							   .context = poll });
	}
}

static void on_late(void *context)
{
	struct agent_poll *poll = context;

	poll->in_flight--;
	send_more(poll);
}

static bool has_other_address(const struct state *state, const struct smp_result *result)
{
	const struct port *port = state_port_by_id(state, result->target.port);
	struct port_info info;

	if (result->error || !port)
		return false;
	wire_decode(&port_info_layout, result->data, &info);
	return info.lid != port->info.lid || info.lmc != port->info.lmc ||
	       info.sm_lid != port->info.sm_lid || info.gid_prefix != port->info.gid_prefix;
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct agent_poll *poll = context;

	if (has_other_address(subnet_state(poll->subnet), result))
		discovery_rescan(poll->discovery, result->target.port);
	if (!result->was_late)
		on_late(poll);
}

static void begin_round(void *context)
{
	struct agent_poll *poll = context;

	agent_poll_config_changed(poll);
	if (!poll->in_flight) {
		poll->last_guid = 0;
		send_more(poll);
	}
}

void agent_poll_config_changed(struct agent_poll *poll)
{
	const struct config *config = subnet_config(poll->subnet);
	uint64_t period_us = NEVER;

	if (config->sweep_interval)
		period_us = config->sweep_interval * US_PER_S / ROUNDS_PER_SWEEP;
	if (has_leases(config))
		period_us =
			MIN(period_us, config->m_key_lease_period * US_PER_S / ROUNDS_PER_LEASE);
	if (period_us == NEVER)
		timer_stop(&poll->round);
	else
		timer_start_within(&poll->round, period_us);
}

struct agent_poll *agent_poll_new(struct subnet *subnet, struct discovery *discovery)
{
	struct agent_poll *poll = g_new0(struct agent_poll, 1);

	poll->subnet = subnet;
	poll->discovery = discovery;
	timer_init(&poll->round, subnet_runtime(subnet), begin_round, poll);
	agent_poll_config_changed(poll);
	return poll;
}

void agent_poll_free(struct agent_poll *poll)
{
	timer_stop(&poll->round);
	g_free(poll);
}
