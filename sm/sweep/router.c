#include "sm/sweep/router.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/plan/method_text.h"
#include "sm/plan/routing/routing.h"

LOG_EVENT(routing_method, LEVEL_INFO, 6);

ALARM(routing_fallback, ALARM_FABRIC, "Check routing_engine and its files against the fabric.");
ALARM(routing_flaw, ALARM_FABRIC, "Traffic may stall. Set routing_engine to auto.");
ALARM(unlisted_root, ALARM_FABRIC, "It is used as a root all the same. Add its GUID, and reload.");
ALARM(uneven_routes, ALARM_FABRIC,
      "Check routing_engine and its files, then run twinsmctl sweep --reroute.");

/* Routes that are uneven in the middle of a wave of hosts mostly even out by its end. */
#define ARRIVALS_END_US (2 * US_PER_S)

struct route_job {
	struct job job;
	struct router *router; /* may be gone once the plan is abandoned */
	struct route_plan *plan;
};

struct router {
	struct subnet *subnet;
	struct router_events events;
	struct timer step, arrivals_end;

	/* One of these at a time. */
	struct route_input *input;
	struct route_job *job;
	struct route_plan *solved;

	uint64_t switch_links_serial; /* when the input was begun */
	uint64_t routed_links_serial; /* the same, for the last plan that was accepted */
	enum route_goal goal;
	bool dropped_last;
	struct routing_summary summary;
	uint32_t most_hosts; /* since the last rebalance, or since half of them went off */
	uint32_t hosts;	     /* of the last plan */
	bool has_detours;    /* hosts have come while a switch was unwritable, as one still is */
};

static void solve(struct job *job)
{
	struct route_plan *plan = ((struct route_job *)job)->plan;

	if (plan->is_abandoned)
		return;
	route_plan_sort(plan);
	route_solve(plan);
}

/*
 * Only more hosts than before are a reason to move good routes, so a reboot moves none. But one
 * beside an unwritable switch has not given the host the routes that it had.
 */
static void count_arrivals(struct router *router, const struct route_plan *plan)
{
	bool has_more = plan->hosts > router->most_hosts;
	bool may_mend_detours = router->has_detours && !plan->has_unwritable;

	router->has_detours =
		plan->has_unwritable && (router->has_detours || plan->hosts > router->hosts);
	router->hosts = plan->hosts;
	if (has_more || plan->rebalance || 2 * plan->hosts < router->most_hosts)
		router->most_hosts = plan->hosts;
	if (!plan->may_be_uneven)
		timer_stop(&router->arrivals_end);
	else if (has_more || may_mend_detours)
		timer_start(&router->arrivals_end, ARRIVALS_END_US);
}

static void note_method(struct router *router, const struct route_plan *plan)
{
	bool keeps_routes = !plan->rebalance && !plan->even_out &&
			    router->routed_links_serial == router->switch_links_serial;
	struct routing_summary summary = {
		.engine = plan->engine,
		.method = plan->method,
		.vl_shortage = plan->depends_on_vls ? plan->vl_shortage : NULL,
		.is_fat_tree = plan->tiers,
		.is_ordered = plan->is_ordered,
		.would_be_ordered = plan->would_be_ordered,
		.depends_on_vls = plan->depends_on_vls,
		.keeps_routes = keeps_routes,
	};

	if (plan->depends_on_vls && plan->switch_count > 2 &&
	    (summary.method != router->summary.method ||
	     summary.vl_shortage != router->summary.vl_shortage)) {
		g_autofree char *how = routing_method_text(summary.method, summary.vl_shortage);

		log_emit(subnet_runtime(router->subnet), &routing_method,
			 "%s routes this fabric by %s", summary.engine, how);
	}
	router->routed_links_serial = router->switch_links_serial;
	router->summary = summary;
}

static void accept_plan(struct router *router, const struct route_plan *plan)
{
	struct subnet *subnet = router->subnet;

	/* If no engine has run, multicast keeps the order that goes with the installed routes. */
	for (size_t i = 0; plan->method && i < plan->switch_count; i++) {
		const struct node *node = state_node(subnet_state(subnet), plan->switches[i].guid);

		if (node) {
			struct node_record record = node->record;

			record.level = plan->switches[i].level;
			record.rank = plan->switches[i].rank;
			record.parent_port = plan->switches[i].parent_port;
			state_put_node(subnet_state(subnet), &record);
		}
	}
	note_method(router, plan);
	count_arrivals(router, plan);
	alarm_set(subnet_runtime(subnet), &routing_fallback, plan->fallback);
	alarm_set(subnet_runtime(subnet), &routing_flaw, plan->flaw);
	alarm_set(subnet_runtime(subnet), &unlisted_root, plan->unlisted_roots);
	if (!timer_is_running(&router->arrivals_end))
		alarm_set(subnet_runtime(subnet), &uneven_routes, plan->imbalance);
	router->events.solved(router->events.context, plan);
}

static void on_solved(struct job *finished)
{
	g_autofree struct route_job *job = (struct route_job *)finished;
	struct router *router = job->router;

	if (job->plan->is_abandoned) {
		route_plan_free(job->plan);
		return;
	}
	router->job = NULL;
	/* No two plans in a row are dropped, or a flapping link would leave a fabric unrouted. */
	router->dropped_last =
		!router->dropped_last &&
		router->switch_links_serial != subnet_state(router->subnet)->switch_links_serial;
	router->solved = job->plan;
	if (router->dropped_last)
		router_start(router, router->goal);
	else
		accept_plan(router, job->plan);
}

static void hand_to_worker(struct router *router, struct route_plan *plan)
{
	if (!plan->switch_count) {
		route_plan_free(plan);
		router->events.solved(router->events.context, NULL);
		return;
	}
	plan->run_both = subnet_runtime(router->subnet)->platform.run_both;
	router->job = g_new(struct route_job, 1);
	*router->job = (struct route_job){ { solve, on_solved }, router, plan };
	runtime_start_job(subnet_runtime(router->subnet), &router->job->job);
}

static void step(void *context)
{
	struct router *router = context;

	if (route_input_read_more(router->input))
		hand_to_worker(router, route_input_end(g_steal_pointer(&router->input)));
	else
		timer_start(&router->step, 0);
}

/* A mesh can take seconds, on a thread that the next repair and the store need. */
static void abandon_job(struct router *router)
{
	struct route_job *job = g_steal_pointer(&router->job);

	if (job)
		job->plan->is_abandoned = true;
}

void router_start(struct router *router, enum route_goal goal)
{
	struct route_plan *earlier =
		router->input ? route_input_end(router->input) : g_steal_pointer(&router->solved);

	abandon_job(router);
	router->goal = goal;
	router->switch_links_serial = subnet_state(router->subnet)->switch_links_serial;
	router->input = route_input_new(subnet_config(router->subnet), subnet_state(router->subnet),
					subnet_own_port(router->subnet), goal);
	if (earlier)
		route_input_recycle(router->input, earlier);
	timer_start(&router->step, 0);
}

struct router *router_new(struct subnet *subnet, const struct router_events *events)
{
	struct router *router = g_new(struct router, 1);

	*router =
		(struct router){ .subnet = subnet,
				 .events = *events,
				 .routed_links_serial = subnet_state(subnet)->switch_links_serial };
	/* A takeover is no reason to move routes. */
	EACH_VALUE(const struct endport, endport, subnet_state(subnet)->endports)
		router->most_hosts += endport->port && node_is_host(endport->port->node);
	router->hosts = router->most_hosts;
	timer_init(&router->step, subnet_runtime(subnet), step, router);
	timer_init(&router->arrivals_end, subnet_runtime(subnet), events->became_uneven,
		   events->context);
	return router;
}

void router_free(struct router *router)
{
	if (router->input)
		route_plan_free(route_input_end(router->input));
	abandon_job(router);
	g_clear_pointer(&router->solved, route_plan_free);
	timer_stop(&router->step);
	timer_stop(&router->arrivals_end);
	g_free(router);
}

bool router_has_plan(const struct router *router)
{
	return router->input || router->job || router->solved;
}

struct routing_summary router_summary(const struct router *router)
{
	return router->summary;
}
