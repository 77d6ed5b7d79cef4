#include "sm/sweep/rerouter.h"

#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/port_id.h"
#include "sm/program/lft_writer.h"
#include "sm/program/table_audit.h"
#include "sm/sweep/router.h"

LOG_EVENT(rerouted, LEVEL_INFO, 30);

struct rerouter {
	struct subnet *subnet;
	struct discovery *discovery;
	void (*wake)(void *context);
	void (*routed)(void *context);
	void *context;
	struct table_audit *audit;
	struct router *router;
	struct lft_writer *writer;

	/* For the next round. */
	bool needs_repair;
	const char *reason;
	GTree *dirty; /* switches whose tables must be read back */
	uint64_t last_dirty, failing_since_us;
	struct timer retry;
	uint64_t retry_us;

	/* For the present one. */
	struct round {
		bool is_under_way;
		bool rebalances; /* and so settles that debt, unless more has come since */
		const char *reason;
		uint64_t since_us;
	} round;
};

static void set_needs_rebalance(struct state *state, bool owed)
{
	struct subnet_record record = state->subnet;

	record.needs_rebalance = owed;
	state_put_subnet(state, &record);
}

void rerouter_request_rebalance(struct rerouter *rerouter)
{
	set_needs_rebalance(subnet_state(rerouter->subnet), true);
	rerouter->round.rebalances = false;
	rerouter->wake(rerouter->context);
}

void rerouter_request_repair(struct rerouter *rerouter, const char *reason)
{
	if (!rerouter->reason)
		rerouter->reason = reason;
	rerouter->needs_repair = true;
	rerouter->wake(rerouter->context);
}

bool rerouter_needs_repair(const struct rerouter *rerouter)
{
	return rerouter->needs_repair;
}

void rerouter_audit(struct rerouter *rerouter, const struct node *node, bool is_trusted)
{
	struct port_id id = port_id_of(node->ports);
	bool is_dirty = g_tree_remove(rerouter->dirty, &id);

	rerouter->needs_repair |=
		table_audit_switch(rerouter->audit, node, is_trusted && !is_dirty);
}

void rerouter_start(struct rerouter *rerouter, uint64_t since_us)
{
	bool rebalances = subnet_state(rerouter->subnet)->subnet.needs_rebalance;

	if (!rerouter->needs_repair && !rebalances)
		return;
	rerouter->needs_repair = false;
	rerouter->round =
		(struct round){ true, rebalances, g_steal_pointer(&rerouter->reason), since_us };
	router_start(rerouter->router, rebalances);
}

bool rerouter_is_idle(const struct rerouter *rerouter)
{
	return !rerouter->round.is_under_way && table_audit_is_idle(rerouter->audit);
}

static void succeed(struct rerouter *rerouter)
{
	struct runtime *runtime = subnet_runtime(rerouter->subnet);
	const struct round *round = &rerouter->round;

	rerouter->retry_us = rerouter->failing_since_us = 0;
	if (round->rebalances)
		set_needs_rebalance(subnet_state(rerouter->subnet), false);
	if (round->reason && round->since_us)
		log_emit(runtime, &rerouted, "routes %s in %.1f ms because %s",
			 round->rebalances ? "balanced anew" : "repaired",
			 (double)(runtime_now_us(runtime) - round->since_us) / US_PER_MS,
			 round->reason);
}

static void fail(struct rerouter *rerouter)
{
	if (!rerouter->failing_since_us)
		rerouter->failing_since_us = runtime_now_us(subnet_runtime(rerouter->subnet));
	if (rerouter->round.reason)
		rerouter->reason = rerouter->round.reason;
	timer_start(&rerouter->retry, backoff_next_us(&rerouter->retry_us));
}

static void on_written(void *context, bool complete)
{
	struct rerouter *rerouter = context;

	if (complete)
		succeed(rerouter);
	else
		fail(rerouter);
	rerouter->round.is_under_way = false;
	rerouter->routed(rerouter->context);
	rerouter->wake(rerouter->context);
}

static void on_solved(void *context, struct route_plan *plan)
{
	struct rerouter *rerouter = context;

	if (plan)
		lft_writer_start(rerouter->writer, plan);
	else
		on_written(rerouter, true);
}

static void on_write_failed(void *context, uint64_t switch_guid)
{
	struct rerouter *rerouter = context;

	rerouter->last_dirty = switch_guid;
	port_set_add(rerouter->dirty, (struct port_id){ switch_guid, 0 });
}

static void retry(void *context)
{
	struct rerouter *rerouter = context;

	EACH_VALUE(const struct port_id, id, rerouter->dirty)
		discovery_rescan(rerouter->discovery, *id);
	rerouter_request_repair(rerouter, NULL);
}

const struct node *rerouter_failing_switch(const struct rerouter *rerouter, uint64_t before_us)
{
	if (!rerouter->failing_since_us || rerouter->failing_since_us >= before_us)
		return NULL;
	return state_node(subnet_state(rerouter->subnet), rerouter->last_dirty);
}

const char *rerouter_engine(const struct rerouter *rerouter)
{
	return router_engine(rerouter->router);
}

struct rerouter *rerouter_new(struct subnet *subnet, struct discovery *discovery,
			      void (*wake)(void *context), void (*routed)(void *context),
			      void *context)
{
	struct rerouter *rerouter = g_new(struct rerouter, 1);

	*rerouter = (struct rerouter){
		.subnet = subnet,
		.discovery = discovery,
		.wake = wake,
		.routed = routed,
		.context = context,
		.audit = table_audit_new(subnet, wake, context),
		.router = router_new(subnet, on_solved, rerouter),
		.writer = lft_writer_new(
			subnet,
			&(struct lft_writer_events){ rerouter, on_write_failed, on_written }),
		.dirty = port_set_new(),
	};
	timer_init(&rerouter->retry, subnet_runtime(subnet), retry, rerouter);
	return rerouter;
}

void rerouter_free(struct rerouter *rerouter)
{
	timer_stop(&rerouter->retry);
	g_tree_unref(rerouter->dirty);
	lft_writer_free(rerouter->writer);
	router_free(rerouter->router);
	table_audit_free(rerouter->audit);
	g_free(rerouter);
}
