#include "sm/routing/router.h"

#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"

#include <string.h>

ALARM(routing_fallback, ALARM_FABRIC, "Check routing_engine and its files against the fabric.");
ALARM(routing_flaw, ALARM_FABRIC, "Traffic may stall. Set routing_engine to auto.");

enum {
	TABLE_BYTES_PER_STEP = 2 << 20
};

struct route_job {
	struct job job;
	struct router *router; /* NULL once nobody wants the result */
	struct route_problem *problem;
	uint64_t switch_links_serial;
	size_t tables_copied;
};

struct router {
	struct subnet *subnet;
	void (*solved)(void *context, struct route_problem *plan);
	void *context;
	struct route_job *job;
	struct timer prepare; /* runs until the job is with a worker */
	bool rebalance, dropped_last;
	const char *engine;
};

static bool has_lid(const struct port *port)
{
	return port->endpoint && port->endpoint->fact.lid;
}

/* By node slot: the index of each switch that is configured and joined to ours, or NO_SWITCH. */
static uint32_t *number_switches(const struct subnet *subnet, size_t *count)
{
	const struct state *state = subnet->state;
	const struct port *own = subnet_own_port(subnet);
	uint32_t *index = g_new(uint32_t, state->node_slots->len + 1);
	GQueue frontier = G_QUEUE_INIT;

	memset(index, 0xff, state->node_slots->len * sizeof *index);
	if (own && (!own->number || far_switch(own)))
		g_queue_push_tail(&frontier, own->number ? own->far->node : own->node);
	for (const struct node *node; (node = g_queue_pop_head(&frontier));) {
		if (index[node->slot] != NO_SWITCH || !has_lid(node->ports))
			continue;
		index[node->slot] = 0;
		EACH_PORT(port, node)
			if (far_switch(port) && index[far_switch(port)->slot] == NO_SWITCH)
				g_queue_push_tail(&frontier, port->far->node);
	}
	*count = 0;
	EACH_SWITCH(node, state)
		if (index[node->slot] != NO_SWITCH)
			index[node->slot] = (*count)++;
	return index;
}

static void describe_switch(struct route_switch *out, const struct node *node,
			    const uint32_t *index)
{
	*out = (struct route_switch){ .guid = node->fact.guid,
				      .port_count = node->fact.info.port_count };
	out->links = g_new(struct route_link, out->port_count + 1);
	out->links[0] = (struct route_link){ .far = NO_SWITCH };
	EACH_PORT(port, node) {
		uint32_t far = far_switch(port) ? index[far_switch(port)->slot] : NO_SWITCH;

		out->links[port->number] = far == NO_SWITCH
						   ? out->links[0]
						   : (struct route_link){ far, port->far->number,
									  !link_is_sound(port) };
	}
}

static void add_target(struct route_problem *problem, const struct endpoint *endpoint,
		       const uint32_t *index)
{
	const struct endpoint_fact *fact = &endpoint->fact;
	const struct port *port = endpoint->port;
	const struct port *home = port && port->number ? port->far : port;

	if (!fact->lid || !home || index[home->node->slot] == NO_SWITCH)
		return;
	problem->targets[problem->target_count++] =
		(struct route_target){ fact->guid, fact->lid, fact->lmc, index[home->node->slot],
				       home->number };
	problem->lid_count =
		MAX(problem->lid_count,
		    DIV_ROUND_UP(fact->lid + (1U << fact->lmc), LFT_BLOCK_SIZE) * LFT_BLOCK_SIZE);
}

static struct route_problem *describe(const struct subnet *subnet, bool rebalance)
{
	const struct state *state = subnet->state;
	struct route_problem *problem = g_new0(struct route_problem, 1);
	g_autofree uint32_t *index = number_switches(subnet, &problem->switch_count);

	problem->rebalance = rebalance;
	problem->policy = route_policy_new(subnet->config);
	problem->switches = g_new(struct route_switch, problem->switch_count);
	problem->targets = g_new(struct route_target, g_tree_nnodes(state->endpoints));
	EACH_SWITCH(node, state)
		if (index[node->slot] != NO_SWITCH)
			describe_switch(&problem->switches[index[node->slot]], node, index);
	EACH_ENDPOINT(endpoint, state)
		add_target(problem, endpoint, index);
	return problem;
}

static void copy_table(const struct subnet *subnet, struct route_switch *out, unsigned lid_count)
{
	const struct node *node = state_node(subnet->state, out->guid);

	out->lft = memset(g_malloc(lid_count), LFT_NO_ROUTE, lid_count);
	if (!node)
		return;
	out->name = g_strdup(node_name(subnet->config, node).text);

	unsigned end = MIN(lid_count, node->fact.switch_info.lft_top + 1U);

	for (unsigned lid = 0; lid < end; lid += LFT_BLOCK_SIZE) {
		const uint8_t *block = node_lft_block(node, lid / LFT_BLOCK_SIZE);

		if (block)
			memcpy(out->lft + lid, block, MIN(LFT_BLOCK_SIZE, end - lid));
	}
}

static void solve(struct job *job)
{
	route_solve(((struct route_job *)job)->problem);
}

static void set_alarm(struct runtime *runtime, const struct alarm *alarm, const char *text)
{
	if (text)
		alarm_raise(runtime, alarm, "%s", text);
	else
		alarm_clear(runtime, alarm);
}

static void accept_plan(struct router *router, struct route_problem *plan)
{
	struct subnet *subnet = router->subnet;

	for (size_t i = 0; i < plan->switch_count; i++) {
		const struct node *node = state_node(subnet->state, plan->switches[i].guid);

		if (node) {
			struct node_fact fact = node->fact;

			fact.level = plan->switches[i].level;
			fact.rank = plan->switches[i].rank;
			state_put_node(subnet->state, &fact);
		}
	}
	router->engine = plan->engine;
	set_alarm(subnet->runtime, &routing_fallback, plan->fallback);
	set_alarm(subnet->runtime, &routing_flaw, plan->flaw);
	router->solved(router->context, plan);
}

static void on_solved(struct job *finished)
{
	g_autofree struct route_job *job = (struct route_job *)finished;
	struct router *router = job->router;

	if (!router) {
		route_problem_free(job->problem);
		return;
	}
	router->job = NULL;
	/* Never twice running, or a flapping link would leave a large fabric unrouted. */
	router->dropped_last =
		!router->dropped_last &&
		job->switch_links_serial != router->subnet->state->switch_links_serial;
	if (router->dropped_last) {
		route_problem_free(job->problem);
		router_start(router, router->rebalance);
	} else {
		accept_plan(router, job->problem);
	}
}

static void abandon_preparation(struct router *router)
{
	route_problem_free(router->job->problem);
	g_clear_pointer(&router->job, g_free);
}

static void prepare(void *context)
{
	struct router *router = context;
	struct route_job *job = router->job;
	struct route_problem *problem = job->problem;

	if (!problem->switch_count) {
		abandon_preparation(router);
		router->solved(router->context, NULL);
		return;
	}
	for (size_t bytes = 0; job->tables_copied < problem->switch_count;
	     bytes += problem->lid_count) {
		if (bytes > TABLE_BYTES_PER_STEP) {
			timer_start(&router->prepare, 0);
			return;
		}
		copy_table(router->subnet, &problem->switches[job->tables_copied++],
			   problem->lid_count);
	}
	runtime_start_job(router->subnet->runtime, &job->job);
}

void router_start(struct router *router, bool rebalance)
{
	router->rebalance = rebalance;
	router->job = g_new(struct route_job, 1);
	*router->job = (struct route_job){ { solve, on_solved },
					   router,
					   describe(router->subnet, rebalance),
					   router->subnet->state->switch_links_serial,
					   0 };
	timer_start(&router->prepare, 0);
}

struct router *router_new(struct subnet *subnet,
			  void (*solved)(void *context, struct route_problem *plan), void *context)
{
	struct router *router = g_new(struct router, 1);

	*router = (struct router){ .subnet = subnet, .solved = solved, .context = context };
	timer_init(&router->prepare, subnet->runtime, prepare, router);
	return router;
}

void router_free(struct router *router)
{
	if (timer_is_running(&router->prepare))
		abandon_preparation(router);
	else if (router->job)
		router->job->router = NULL;
	timer_stop(&router->prepare);
	g_free(router);
}

const char *router_engine(const struct router *router)
{
	return router->engine;
}
