/* Following cables: what is at the other end, and whether to believe it. */
#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sweep/port_table.h"
#include "sm/sweep/story.h"
#include "sm/sweep/survey_private.h"

LOG_EVENT(bad_node_info, LEVEL_WARNING, 6);
ALARM(duplicate_guid, ALARM_FABRIC,
      "The second is left unconfigured. Give one of them another GUID.");

/* A cable that was moved looks like a duplicate GUID until its old place has been read again. */
enum {
	MAX_HEARINGS = 4
};

static bool is_verified(const struct visit *visit, const struct port *port)
{
	return visit->verified[port->number / 64] >> port->number % 64 & 1;
}

static void mark_verified(struct survey *survey, const struct port *port)
{
	struct visit *visit = survey_visit(survey, port->node->fact.guid);

	visit->verified[port->number / 64] |= UINT64_C(1) << port->number % 64;
}

static void drop_dispute(struct survey *survey, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (g_tree_remove(survey->disputed, &id) && !g_tree_nnodes(survey->disputed) &&
	    !survey_is_cursory(survey))
		alarm_clear(survey->subnet->runtime, &duplicate_guid);
}

static void remove_link(struct survey *survey, const struct port *port)
{
	struct subnet *subnet = survey->subnet;
	const struct port *far = port->far;

	/* A port that was read as Down has told of it already. */
	if (subnet->story && port->info.state > PORT_DOWN)
		story_link_down(subnet->story, port);
	survey->findings.switch_link_removed |= link_may_carry_routes(port);
	state_remove_link(subnet->state, &(struct link_fact){ .node_guid = port->node->fact.guid,
							      .number = port->number });
	survey->findings.links_changed = true;
	if (node_is_switch(far->node))
		dr_routes_forget(subnet->routes);
	smp_window_reroute(subnet->window);
	/* Its own trap may have been routed over this very link. */
	if (node_is_switch(far->node))
		survey_look_at(survey, (struct port_id){ far->node->fact.guid, 0 });
	/* Nor is it likely to be the only one that has gone, if no trap has told of it. */
	if (node_is_switch(port->node) && !survey_visit(survey, port->node->fact.guid)->begun)
		survey_look_at(survey, (struct port_id){ port->node->fact.guid, 0 });
}

void probe_port(struct survey *survey, const struct port *port)
{
	const struct visit *visit = survey_visit(survey, port->node->fact.guid);

	if (port->info.state <= PORT_DOWN) {
		drop_dispute(survey, port);
		if (port->far)
			remove_link(survey, port);
	} else if (!port->far || (!is_verified(visit, port) &&
				  (port->info.state != PORT_ACTIVE || visit->thorough))) {
		survey_get(survey, (struct smp_target){ port_id_of(port), true }, SMP_NODE_INFO, 0);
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
	return node->fact.info.type == info->type && node->fact.info.port_count == info->port_count;
}

const struct port *probe_admit(struct survey *survey, const struct node_info *info)
{
	struct state *state = survey->subnet->state;
	const struct node *node = state_node(state, info->node_guid);
	struct node_fact fact = { .guid = info->node_guid };

	if (!makes_sense(info))
		return NULL;
	if (node && has_same_shape(node, info)) {
		fact = node->fact;
	} else {
		state_remove_node(state, &fact);
		survey_visit(survey, fact.guid)->is_new = true;
	}
	fact.info = *info;
	fact.info.port_guid = 0;
	fact.info.local_port = 0;
	state_put_node(state, &fact);

	const struct port *port = state_port(state, fact.guid, info->local_port);

	if (end_port(port)->guid != info->port_guid)
		state_put_port(state, &(struct port_fact){ .node_guid = fact.guid,
							   .number = end_port(port)->number,
							   .guid = info->port_guid });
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
	const struct state *state = subnet->state;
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
			       dr_routes_reach(subnet->routes, far)
		       ? far
		       : NULL;
}

/* The alarm keeps to one clash, or it would change its words with every look. */
static bool is_first_dispute(const struct survey *survey, const struct port *port)
{
	const struct port_id *first = g_tree_node_key(g_tree_node_first(survey->disputed));

	return state_port_by_id(survey->subnet->state, *first) == port;
}

static void open_dispute(struct survey *survey, const struct port *near, const struct port *other,
			 const struct node_info *info)
{
	struct subnet *subnet = survey->subnet;

	port_set_add(survey->disputed, port_id_of(near));
	if (!dr_routes_reach(subnet->routes, other) && other->far)
		remove_link(survey, other);
	else if (survey->hearings < MAX_HEARINGS)
		survey_check_port(survey, other);
	else if (!survey_is_cursory(survey) && is_first_dispute(survey, near))
		alarm_raise(subnet->runtime, &duplicate_guid,
			    "GUID " GUID_FORMAT " answers both at %s and at %s", info->port_guid,
			    port_name(subnet->config, other).text,
			    port_name(subnet->config, near).text);
}

static void add_link(struct survey *survey, const struct port *near, const struct port *far)
{
	struct subnet *subnet = survey->subnet;
	bool far_was_cut_off = !dr_routes_reach(subnet->routes, far);

	state_put_link(subnet->state, &(struct link_fact){ near->node->fact.guid, near->number,
							   far->node->fact.guid, far->number });
	survey->findings.links_changed = true;
	survey->findings.switch_link_added |= link_may_carry_routes(near);
	/* A part of the fabric that we still remember has come back with it. */
	if (far_was_cut_off && far_switch(near) &&
	    !survey_visit(survey, far->node->fact.guid)->is_new)
		dr_routes_forget(subnet->routes);
	if (subnet->story)
		story_link_up(subnet->story, near);
}

void probe_answered(struct survey *survey, const struct smp_result *result)
{
	struct subnet *subnet = survey->subnet;
	const struct port *near = state_port_by_id(subnet->state, result->target.port);
	struct node_info info;

	wire_decode(&node_info_layout, result->data, &info);
	if (!makes_sense(&info) || !info.local_port ||
	    (info.node_guid == near->node->fact.guid && !has_same_shape(near->node, &info))) {
		log_emit(subnet->runtime, &bad_node_info,
			 "the node beyond %s gives an impossible NodeInfo, and is left out",
			 port_name(subnet->config, near).text);
		return;
	}
	if (near->far &&
	    (near->far->node->fact.guid != info.node_guid || near->far->number != info.local_port))
		remove_link(survey, near);

	const struct port *other = find_contradiction(subnet, near, &info);

	if (other) {
		open_dispute(survey, near, other, &info);
		return;
	}

	bool node_was_known = state_node(subnet->state, info.node_guid);
	const struct port *far = probe_admit(survey, &info);

	drop_dispute(survey, near);
	mark_verified(survey, near);
	/* A new link to a known switch is followed from there too, in case two share a GUID. */
	if (near->far || !node_was_known || survey_is_cursory(survey))
		mark_verified(survey, far);
	if (!near->far)
		add_link(survey, near, far);
	if (node_is_switch(far->node))
		dr_routes_learn(subnet->routes, far->node, &result->route->path);
	survey_enter(survey, far);
}

bool probe_settle_disputes(struct survey *survey)
{
	if (survey->hearings++ >= MAX_HEARINGS)
		return false;

	g_autoptr(GTree) disputed = survey->disputed;

	survey->disputed = port_set_new();
	EACH_VALUE(const struct port_id, id, disputed) {
		const struct port *port = state_port_by_id(survey->subnet->state, *id);

		if (!port)
			continue;
		port_set_add(survey->disputed, *id);
		survey_check_port(survey, port);
	}
	return survey->outstanding > 0;
}
