/* Following cables: what is at the other end, and whether to believe it. */
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/discovery/discovery_private.h"
#include "sm/fabric/key_finder.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

LOG_EVENT(bad_node_info, LEVEL_WARNING, 6);
ALARM(duplicate_guid, ALARM_FABRIC,
      "The second is left unconfigured. Give one of them another GUID.");

/* A cable that was moved looks like a duplicate GUID until its old place has been read again. */
enum {
	MAX_DUPLICATE_RETRIES = 4
};

bool link_is_verified(const struct node_scan *scan, const struct port *port)
{
	return scan->verified[port->number / 64] >> port->number % 64 & 1;
}

static void mark_verified(struct discovery *discovery, const struct port *port)
{
	struct node_scan *scan = discovery_scan_of(discovery, port->node->record.guid);

	scan->verified[port->number / 64] |= UINT64_C(1) << port->number % 64;
}

static void end_alarm_if_none(const struct discovery *discovery)
{
	if (!g_tree_nnodes(discovery->duplicates) && !subnet_seeks_sms_only(discovery->subnet))
		alarm_clear(subnet_runtime(discovery->subnet), &duplicate_guid);
}

static void clear_duplicate(struct discovery *discovery, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (g_tree_remove(discovery->duplicates, &id))
		end_alarm_if_none(discovery);
}

void link_remove(struct discovery *discovery, const struct port *port)
{
	struct subnet *subnet = discovery->subnet;
	const struct port *far = port->far;

	if (discovery->events.link_removed)
		discovery->events.link_removed(discovery->events.context, port);
	key_finder_link_lost(subnet_key_finder(subnet), port);
	state_remove_link(subnet_state(subnet),
			  &(struct link_record){ .node_guid = port->node->record.guid,
						 .number = port->number });
	if (node_is_switch(far->node))
		dr_routes_forget(subnet_routes(subnet));
	smp_window_reroute(subnet_window(subnet));
	/* Its own trap may have been routed over this very link. */
	if (node_is_switch(far->node))
		discovery_rescan(discovery, (struct port_id){ far->node->record.guid, 0 });
	/* If the switch has died, the traps of its other neighbours may have been routed through
	 * it. */
	if (node_is_switch(far->node) &&
	    ++discovery_scan_of(discovery, far->node->record.guid)->lost_links == 2)
		discovery_check_neighbours(discovery, far->node);
	/* If no trap led us here, this switch may have lost other links too. */
	if (node_is_switch(port->node) &&
	    !discovery_scan_of(discovery, port->node->record.guid)->begun)
		discovery_rescan(discovery, (struct port_id){ port->node->record.guid, 0 });
}

void link_update(struct discovery *discovery, const struct port *port)
{
	const struct node_scan *scan = discovery_scan_of(discovery, port->node->record.guid);

	if (port->info.state <= PORT_DOWN) {
		clear_duplicate(discovery, port);
		if (port->far)
			link_remove(discovery, port);
	} else if (!port->far || (!link_is_verified(scan, port) &&
				  (port->info.state != PORT_ACTIVE || scan->thorough))) {
		discovery_get(discovery, (struct smp_target){ port_id_of(port), true },
			      SMP_NODE_INFO, 0);
	}
}

static bool makes_sense(const struct node_info *info)
{
	return info->node_guid && info->port_guid && info->type >= NODE_CA &&
	       info->type <= NODE_ROUTER && info->port_count && info->port_count != LFT_NO_ROUTE &&
	       info->local_port <= info->port_count &&
	       (info->local_port || info->type == NODE_SWITCH);
}

static bool has_same_shape(const struct node *node, const struct node_info *info)
{
	return node->record.info.type == info->type &&
	       node->record.info.port_count == info->port_count;
}

const struct port *discovery_put_node(struct discovery *discovery, const struct node_info *info)
{
	struct state *state = subnet_state(discovery->subnet);
	const struct node *node = state_node(state, info->node_guid);
	struct node_record record = { .guid = info->node_guid };

	if (!makes_sense(info))
		return NULL;
	if (node && has_same_shape(node, info)) {
		record = node->record;
	} else {
		state_remove_node(state, &record);
		discovery_scan_of(discovery, record.guid)->is_new = true;
	}
	record.info = *info;
	record.info.port_guid = 0;
	record.info.local_port = 0;
	state_put_node(state, &record);

	const struct port *port = state_port(state, record.guid, info->local_port);

	if (management_port(port)->guid != info->port_guid)
		state_put_port(state,
			       &(struct port_record){ .node_guid = record.guid,
						      .number = management_port(port)->number,
						      .guid = info->port_guid,
						      .agent = management_port(port)->agent });
	return port;
}

static const struct port *first_cabled_port(const struct node *node)
{
	EACH_PORT(port, node)
		if (port->far)
			return port;
	return NULL;
}

/* The port whose last reading says that this answer cannot have come from beyond `near`. */
static const struct port *find_contradiction(const struct subnet *subnet, const struct port *near,
					     const struct node_info *info)
{
	const struct state *state = subnet_state(subnet);
	const struct node *node = state_node(state, info->node_guid);
	const struct port *namesake = state_port_by_guid(state, info->port_guid);

	if (namesake && namesake->node != node && first_cabled_port(namesake->node))
		return first_cabled_port(namesake->node)->far;
	if (!node)
		return NULL;
	if (!has_same_shape(node, info))
		return first_cabled_port(node) ? first_cabled_port(node)->far : NULL;

	const struct port *far = &node->ports[info->local_port];

	if (far == near)
		return near;
	if (far->far)
		return far->far == near ? NULL : far->far;
	/* What was read of a switch that has since been cut off cannot be checked, and is void. */
	return node_is_switch(node) && far->info.state == PORT_DOWN &&
			       dr_routes_reach(subnet_routes(subnet), far)
		       ? far
		       : NULL;
}

/* The alarm keeps to one clash, or it would change its words with every scan. */
static bool is_first_duplicate(const struct discovery *discovery, const struct port *port)
{
	const struct port_id *first = g_tree_node_key(g_tree_node_first(discovery->duplicates));

	return state_port_by_id(subnet_state(discovery->subnet), *first) == port;
}

static void raise_alarm(const struct subnet *subnet, const struct port *near,
			const struct port *other, uint64_t guid)
{
	const struct config *config = subnet_config(subnet);

	if (other == near)
		alarm_raise(subnet_runtime(subnet), &duplicate_guid,
			    "%s has a loopback plug, or leads to a node with its own GUID",
			    port_name(config, near).text);
	else
		alarm_raise(subnet_runtime(subnet), &duplicate_guid,
			    "GUID " GUID_FORMAT " answers both at %s and at %s", guid,
			    port_name(config, other).text, port_name(config, near).text);
}

static void note_duplicate(struct discovery *discovery, const struct port *near,
			   const struct port *other, const struct node_info *info)
{
	struct subnet *subnet = discovery->subnet;
	struct port_id other_id = port_id_of(other);
	bool may_retry = discovery->duplicate_retries < MAX_DUPLICATE_RETRIES;

	port_set_add(discovery->duplicates, port_id_of(near));
	/* One that is in doubt itself would lead back here for ever, so it waits for a retry. */
	if (!dr_routes_reach(subnet_routes(subnet), other) && other->far)
		link_remove(discovery, other);
	else if (may_retry && !g_tree_lookup(discovery->duplicates, &other_id))
		discovery_check_port(discovery, other);
	else if (!may_retry && !subnet_seeks_sms_only(subnet) &&
		 is_first_duplicate(discovery, near))
		raise_alarm(subnet, near, other, info->port_guid);
}

static void add_link(struct discovery *discovery, const struct port *near, const struct port *far)
{
	struct subnet *subnet = discovery->subnet;
	bool far_was_cut_off = !dr_routes_reach(subnet_routes(subnet), far);

	state_put_link(subnet_state(subnet),
		       &(struct link_record){ near->node->record.guid, near->number,
					      far->node->record.guid, far->number });
	/* What was read of it before it was cut off is void. */
	if (far_was_cut_off && far_switch(near))
		discovery_scan_of(discovery, far->node->record.guid)->begun = false;
	/* A part of the fabric that we still remember has come back with it. */
	if (far_was_cut_off && far_switch(near) &&
	    !discovery_scan_of(discovery, far->node->record.guid)->is_new)
		dr_routes_forget(subnet_routes(subnet));
	if (discovery->events.link_added)
		discovery->events.link_added(discovery->events.context, near);
}

void link_followed(struct discovery *discovery, const struct smp_result *result)
{
	struct subnet *subnet = discovery->subnet;
	const struct port *near = state_port_by_id(subnet_state(subnet), result->target.port);
	struct node_info info;

	wire_decode(&node_info_layout, result->data, &info);
	if (!makes_sense(&info) || !info.local_port ||
	    (info.node_guid == near->node->record.guid && !has_same_shape(near->node, &info))) {
		log_emit(subnet_runtime(subnet), &bad_node_info,
			 "the node beyond %s gives an impossible NodeInfo, and is left out",
			 port_name(subnet_config(subnet), near).text);
		return;
	}
	if (near->far &&
	    (near->far->node->record.guid != info.node_guid ||
	     near->far->number != info.local_port || !has_same_shape(near->far->node, &info)))
		link_remove(discovery, near);
	key_finder_identified(subnet_key_finder(subnet), near, info.port_guid);

	const struct port *other = find_contradiction(subnet, near, &info);

	if (other) {
		note_duplicate(discovery, near, other, &info);
		return;
	}

	bool node_was_known = state_node(subnet_state(subnet), info.node_guid);
	const struct port *far = discovery_put_node(discovery, &info);

	clear_duplicate(discovery, near);
	mark_verified(discovery, near);
	/* A new link to a known switch is followed from there too, in case two share a GUID. */
	if (near->far || !node_was_known || subnet_seeks_sms_only(subnet))
		mark_verified(discovery, far);

	bool is_new = !near->far;

	if (is_new)
		add_link(discovery, near, far);
	if (result->was_late)
		discovery_add_to_delta(discovery, near);
	if (node_is_switch(far->node))
		dr_routes_learn(subnet_routes(subnet), far->node, &result->route->path);
	/* Otherwise one port would lead over every link in Init, and so to the whole of a new
	 * fabric. */
	if (is_new || discovery->is_everything || !node_is_switch(far->node) ||
	    far->info.state > near->info.state)
		discovery_enter(discovery, far);
	else if (!subnet_observes(subnet)) /* PortStateChange is the master's to clear */
		switch_scan_if_changed(discovery, far->node);
}

bool duplicate_guids_retry(struct discovery *discovery)
{
	if (discovery->duplicate_retries++ >= MAX_DUPLICATE_RETRIES)
		return false;

	g_autoptr(GTree) duplicates = discovery->duplicates;

	discovery->duplicates = port_set_new();
	EACH_VALUE(const struct port_id, id, duplicates) {
		const struct port *port = state_port_by_id(subnet_state(discovery->subnet), *id);

		if (!port)
			continue;
		port_set_add(discovery->duplicates, *id);
		discovery_check_port(discovery, port);
	}
	if (g_tree_nnodes(duplicates))
		end_alarm_if_none(discovery);
	return discovery->awaited > 0;
}
