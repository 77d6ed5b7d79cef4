#include "sm/routing/router.h"

#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "sm/routing/draft.h"
#include "sm/routing/routing.h"

ALARM(routing_fallback, ALARM_FABRIC, "Check routing_engine and its files against the fabric.");
ALARM(routing_flaw, ALARM_FABRIC, "Traffic may stall. Set routing_engine to auto.");

struct route_job {
	struct job job;
	struct router *router; /* NULL once nobody wants the result */
	struct route_problem *problem;
};

struct router {
	struct subnet *subnet;
	void (*solved)(void *context, struct route_problem *plan);
	void *context;
	struct timer step;

	/* One of these at a time. */
	struct draft *draft;
	struct route_job *job;
	struct route_problem *outdated;

	uint64_t switch_links_serial; /* when the draft was begun */
	bool rebalance, dropped_last;
	const char *engine;
};

static void solve(struct job *job)
{
	struct route_problem *problem = ((struct route_job *)job)->problem;

	route_problem_sort(problem);
	route_solve(problem);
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
		router->switch_links_serial != router->subnet->state->switch_links_serial;
	if (router->dropped_last) {
		router->outdated = job->problem;
		timer_start(&router->step, 0);
	} else {
		accept_plan(router, job->problem);
	}
}

static void hand_to_worker(struct router *router, struct route_problem *problem)
{
	if (!problem->switch_count) {
		route_problem_free(problem);
		router->solved(router->context, NULL);
		return;
	}
	router->job = g_new(struct route_job, 1);
	*router->job = (struct route_job){ { solve, on_solved }, router, problem };
	runtime_start_job(router->subnet->runtime, &router->job->job);
}

static void step(void *context)
{
	struct router *router = context;

	if (router->outdated && route_problem_shed(router->outdated)) {
		g_clear_pointer(&router->outdated, route_problem_free);
		router_start(router, router->rebalance);
	} else if (router->draft && draft_read_more(router->draft)) {
		hand_to_worker(router, draft_end(g_steal_pointer(&router->draft)));
	} else {
		timer_start(&router->step, 0);
	}
}

void router_start(struct router *router, bool rebalance)
{
	router->rebalance = rebalance;
	router->switch_links_serial = router->subnet->state->switch_links_serial;
	router->draft = draft_new(router->subnet, rebalance);
	timer_start(&router->step, 0);
}

struct router *router_new(struct subnet *subnet,
			  void (*solved)(void *context, struct route_problem *plan), void *context)
{
	struct router *router = g_new(struct router, 1);

	*router = (struct router){ .subnet = subnet, .solved = solved, .context = context };
	timer_init(&router->step, subnet->runtime, step, router);
	return router;
}

void router_free(struct router *router)
{
	if (router->draft)
		route_problem_free(draft_end(router->draft));
	if (router->job)
		router->job->router = NULL;
	g_clear_pointer(&router->outdated, route_problem_free);
	timer_stop(&router->step);
	g_free(router);
}

const char *router_engine(const struct router *router)
{
	return router->engine;
}
