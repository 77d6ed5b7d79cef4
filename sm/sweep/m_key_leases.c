#include "sm/sweep/m_key_leases.h"

#include "sm/base/timer.h"

enum {
	ROUNDS_PER_LEASE = 2,
	GETS_IN_FLIGHT = 8,
};

struct m_key_leases {
	struct subnet *subnet;
	struct timer round;
	uint64_t last_guid;
	unsigned in_flight; /* and not late */
};

static void on_reply(void *context, const struct smp_result *result);
static void on_late(void *context);

static void send_more(struct m_key_leases *leases)
{
	const struct subnet *subnet = leases->subnet;
	const struct endport *endport;

	while (leases->in_flight < GETS_IN_FLIGHT && leases->last_guid < UINT64_MAX &&
	       (endport =
			guid_tree_ceiling(subnet_state(subnet)->endports, leases->last_guid + 1))) {
		leases->last_guid = endport->record.guid;
		if (!endport->port)
			continue;
		leases->in_flight++;
		subnet_send(subnet, &(struct smp_request){ .target.port = port_id_of(endport->port),
							   .attribute = SMP_NODE_INFO,
							   .late = on_late,
							   .done = on_reply,
							   .context = leases });
	}
}

static void on_late(void *context)
{
	struct m_key_leases *leases = context;

	leases->in_flight--;
	send_more(leases);
}

static void on_reply(void *context, const struct smp_result *result)
{
	if (!result->was_late)
		on_late(context);
}

static void begin_round(void *context)
{
	struct m_key_leases *leases = context;

	m_key_leases_config_changed(leases);
	if (!leases->in_flight) {
		leases->last_guid = 0;
		send_more(leases);
	}
}

void m_key_leases_config_changed(struct m_key_leases *leases)
{
	const struct config *config = subnet_config(leases->subnet);

	if (config->m_key && config->m_key_protection_level && config->m_key_lease_period)
		timer_start_within(&leases->round,
				   config->m_key_lease_period * US_PER_S / ROUNDS_PER_LEASE);
	else
		timer_stop(&leases->round);
}

struct m_key_leases *m_key_leases_new(struct subnet *subnet)
{
	struct m_key_leases *leases = g_new0(struct m_key_leases, 1);

	leases->subnet = subnet;
	timer_init(&leases->round, subnet_runtime(subnet), begin_round, leases);
	m_key_leases_config_changed(leases);
	return leases;
}

void m_key_leases_free(struct m_key_leases *leases)
{
	timer_stop(&leases->round);
	g_free(leases);
}
