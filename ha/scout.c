#include "ha/scout.h"

#include "sm/discovery/discovery.h"

struct scout {
	struct subnet *subnet;
	struct discovery *discovery;
	bool has_finished;
	void (*finished)(void *context);
	void *context;
};

static void on_idle(void *context)
{
	struct scout *scout = context;

	scout->has_finished = discovery_has_own_link(scout->discovery);
	scout->finished(scout->context);
}

struct scout *scout_new(struct runtime *runtime, const struct config *config, uint64_t own_guid,
			const struct state *known, void (*finished)(void *context), void *context)
{
	struct scout *scout = g_new(struct scout, 1);

	*scout = (struct scout){ subnet_new(&(struct subnet_setup){ runtime, config, state_new(),
								    .own_guid = own_guid }),
				 .finished = finished, .context = context };
	state_put_subnet(subnet_state(scout->subnet),
			 &(struct subnet_record){ .m_key = known->subnet.m_key,
						  .previous_m_key = known->subnet.previous_m_key });
	scout->discovery =
		discovery_new(scout->subnet, &(struct discovery_events){ scout, .idle = on_idle });
	discovery_scan_all(scout->discovery);
	return scout;
}

void scout_free(struct scout *scout)
{
	discovery_free(scout->discovery);
	state_free(subnet_state(scout->subnet));
	subnet_free(scout->subnet);
	g_free(scout);
}

bool scout_receive(struct scout *scout, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(subnet_window(scout->subnet), smp, timed_out);
}

const struct subnet *scout_topology(const struct scout *scout)
{
	return scout->has_finished ? scout->subnet : NULL;
}

bool scout_shares_a_switch(const struct scout *scout, const struct state *state)
{
	EACH_SWITCH(node, subnet_state(scout->subnet))
		if (state_node(state, node->record.guid))
			return true;
	return false;
}
