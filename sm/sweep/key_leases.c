#include "sm/sweep/key_leases.h"

#include "sm/base/timer.h"

enum {
	ROUNDS_PER_LEASE = 2,
	GETS_IN_FLIGHT = 8,
};

struct key_leases {
	struct subnet *subnet;
	struct timer round;
	uint64_t last_guid;
	unsigned in_flight;
};

static void on_reply(void *context, const struct smp_result *result);

static void send_more(struct key_leases *leases)
{
	const struct subnet *subnet = leases->subnet;
	const struct endpoint *endpoint;

	while (leases->in_flight < GETS_IN_FLIGHT && leases->last_guid < UINT64_MAX &&
	       (endpoint = guid_tree_ceiling(subnet->state->endpoints, leases->last_guid + 1))) {
		leases->last_guid = endpoint->fact.guid;
		if (!endpoint->port)
			continue;
		leases->in_flight++;
		smp_send(subnet->window,
			 &(struct smp_request){ .target.port = port_id_of(endpoint->port),
						.attribute = SMP_NODE_INFO,
						.done = on_reply,
						.context = leases });
	}
}

static void on_reply(void *context, G_GNUC_UNUSED const struct smp_result *result)
{
	struct key_leases *leases = context;

	leases->in_flight--;
	send_more(leases);
}

static void begin_round(void *context)
{
	struct key_leases *leases = context;

	key_leases_config_changed(leases);
	if (!leases->in_flight) {
		leases->last_guid = 0;
		send_more(leases);
	}
}

void key_leases_config_changed(struct key_leases *leases)
{
	const struct config *config = leases->subnet->config;

	if (config->m_key && config->m_key_protection_level && config->m_key_lease_period)
		timer_start_within(&leases->round,
				   config->m_key_lease_period * US_PER_S / ROUNDS_PER_LEASE);
	else
		timer_stop(&leases->round);
}

struct key_leases *key_leases_new(struct subnet *subnet)
{
	struct key_leases *leases = g_new0(struct key_leases, 1);

	leases->subnet = subnet;
	timer_init(&leases->round, subnet->runtime, begin_round, leases);
	key_leases_config_changed(leases);
	return leases;
}

void key_leases_free(struct key_leases *leases)
{
	timer_stop(&leases->round);
	g_free(leases);
}
