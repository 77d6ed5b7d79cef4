#include "sm/plan/tiers.h"

#include "sm/plan/routing/levels.h"

/* Routing knows a host by its LID, so each gets a made-up one. */
static struct route_plan *plan_of(const struct state *state)
{
	struct route_plan *plan = g_new0(struct route_plan, 1);
	g_autofree uint32_t *indices = g_new0(uint32_t, state->node_slots->len);
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(struct route_target));

	plan->switches = g_new0(struct route_switch, tree_size(state->switches));
	EACH_SWITCH(node, state)
		indices[node->slot] = plan->switch_count++;
	EACH_SWITCH(node, state) {
		struct route_switch *sw = &plan->switches[indices[node->slot]];

		sw->guid = node->record.guid;
		sw->port_count = node->record.info.port_count;
		sw->links = g_new0(struct route_link, sw->port_count + 1);
		EACH_PORT(port, node) {
			struct route_target host = { .lid = targets->len + 1,
						     .home = indices[node->slot],
						     .port = port->number };

			sw->links[port->number].far = NO_SWITCH;
			if (far_switch(port))
				sw->links[port->number] =
					(struct route_link){ indices[port->far->node->slot],
							     .far_port = port->far->number };
			else if (port->far && node_is_host(port->far->node) &&
				 targets->len < LID_UNICAST_MAX)
				g_array_append_val(targets, host);
		}
	}
	plan->target_count = targets->len;
	plan->lid_count = (targets->len / LFT_BLOCK_SIZE + 1) * LFT_BLOCK_SIZE;
	plan->targets = (struct route_target *)g_array_free(targets, FALSE);
	return plan;
}

bool tiers_assign(struct state *state)
{
	if (!tree_size(state->switches))
		return false;

	struct route_plan *plan = plan_of(state);
	struct graph *graph = graph_new(plan);
	bool is_tree = levels_of_fat_tree(graph);

	for (size_t at = 0; is_tree && at < plan->switch_count; at++) {
		struct node_record record = state_node(state, plan->switches[at].guid)->record;

		record.level = MIN(graph->vertices[at].level, UINT8_MAX);
		state_put_node(state, &record);
	}
	graph_free(graph);
	route_plan_free(plan);
	return is_tree;
}
