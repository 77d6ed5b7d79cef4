#include "sm/program/turn_guard.h"

#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/model/names.h"

LOG_EVENT(credit_loop_risk, LEVEL_WARNING, 6);
COUNTER(unordered_reroutes,
	"Changes of routes for which no order of writes ruled out a credit loop.");

void turn_guard_warn(struct turn_guard *guard, const char *why)
{
	if (guard->has_warned)
		return;
	guard->has_warned = true;
	counter_add(subnet_runtime(guard->subnet), &unordered_reroutes, 1);
	log_emit(subnet_runtime(guard->subnet), &credit_loop_risk,
		 "old and new routes may form a credit loop until all are written: %s", why);
}

bool turn_guard_lift(struct turn_guard *guard)
{
	if (!guard->has_held_back || guard->is_lifted)
		return false;
	turn_guard_warn(guard, "a write cannot wait for those that should come first");
	return guard->is_lifted = true;
}

/* The port, if it has a link to a switch that carries packets. */
static const struct port *live_link(const struct node *node, unsigned number)
{
	const struct port *port =
		number <= node->record.info.port_count ? &node->ports[number] : NULL;

	return port && far_switch(port) && port->info.state == PORT_ACTIVE ? port : NULL;
}

static bool receives(const struct port *port, uint16_t lid)
{
	return port->far && port->info.state == PORT_ACTIVE &&
	       node_installed_route(port->far->node, lid) == port->far->number;
}

static bool carries_hosts(const struct node *node, uint16_t lid, unsigned hops)
{
	EACH_PORT(port, node)
		if (port->far && node_is_host(port->far->node))
			return true;
	EACH_PORT(port, node)
		if (hops < SMP_MAX_HOPS && port->far && receives(port, lid) &&
		    carries_hosts(port->far->node, lid, hops + 1))
			return true;
	return false;
}

struct inquiry {
	struct turn_guard *guard;
	const struct lft_change *change;
	const struct node *home;
};

/* Whether packets of hosts that come in by `in` would take a turn that the plan forbids. */
static bool is_forbidden(const struct inquiry *inquiry, uint32_t at, const struct port *in,
			 uint8_t out)
{
	const struct port *onward = live_link(in->node, out);

	return onward &&
	       !route_plan_allows_turn(inquiry->guard->plan, (struct turn){ at, in->number, out },
				       onward->far->node == inquiry->home) &&
	       carries_hosts(in->far->node, inquiry->change->lid, 0);
}

static void check_old_turn(const struct inquiry *inquiry, uint32_t at, const struct port *in)
{
	struct turn_guard *guard = inquiry->guard;

	if (guard->has_warned ||
	    !is_forbidden(inquiry, at, in, node_installed_route(in->node, inquiry->change->lid)))
		return;

	g_autofree char *why =
		g_strdup_printf("the old ones take a turn at %s that the new order forbids",
				node_name(subnet_config(guard->subnet), in->node).text);

	turn_guard_warn(guard, why);
}

/* All of it, since a switch further on may no longer carry hosts by the time that it changes. */
static void check_old_route(const struct inquiry *inquiry, int *budget)
{
	const struct route_plan *plan = inquiry->guard->plan;
	const struct node *node = inquiry->change->node;

	for (uint32_t at = inquiry->change->at, hops = 0; hops < SMP_MAX_HOPS; hops++) {
		const struct port *out =
			live_link(node, node_installed_route(node, inquiry->change->lid));

		if (!out || !route_plan_far_end(plan, at, out->number))
			return;
		at = plan->switches[at].links[out->number].far;
		node = out->far->node;
		--*budget;
		check_old_turn(inquiry, at, out->far);
	}
}

static bool neighbours_are_ready(const struct inquiry *inquiry)
{
	const struct lft_change *change = inquiry->change;
	const struct route_plan *plan = inquiry->guard->plan;
	bool are_ready = true;

	EACH_PORT(in, change->node) {
		if (!receives(in, change->lid) || !route_plan_far_end(plan, change->at, in->number))
			continue;

		const struct route_link *link = &plan->switches[change->at].links[in->number];

		check_old_turn(inquiry, change->at, in);
		are_ready &= plan->switches[link->far].lft[change->planned_lid] == link->far_port ||
			     !is_forbidden(inquiry, change->at, in, change->port);
	}
	return are_ready;
}

bool turn_guard_allows(struct turn_guard *guard, const struct lft_change *change, int *budget)
{
	if (!guard->plan || guard->is_lifted || change->old == LFT_NO_ROUTE ||
	    change->planned_lid >= guard->plan->lid_count)
		return true;

	const struct endport *holder =
		state_lid_holder(subnet_state(guard->subnet), change->planned_lid);

	if (!holder || !holder->port || node_is_switch(holder->port->node))
		return true;

	const struct route_switch *sw = &guard->plan->switches[change->at];
	struct inquiry inquiry = { guard, change, far_switch(holder->port) };

	if (!guard->has_warned)
		check_old_route(&inquiry, budget);
	/* In a tree, nearly every change is from one way up to another. */
	if (route_plan_far_end(guard->plan, change->at, change->old) &&
	    change->port <= sw->port_count &&
	    sw->links[change->old].rank == sw->links[change->port].rank)
		return true;
	*budget -= sw->port_count;
	if (neighbours_are_ready(&inquiry))
		return true;
	guard->has_held_back = true;
	return false;
}
