#include "sm/sweep/rerouter.h"

#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/program/last_hop_writer.h"
#include "sm/program/lft_writer.h"
#include "sm/program/table_audit.h"

LOG_EVENT(rerouted, LEVEL_INFO, 30);
LOG_EVENT(routes_adopted, LEVEL_INFO, 2);

/* How long a repair waits for discovery to find the other links of a switch that has died. */
#define GATHER_US (5 * US_PER_MS)

struct round {
	enum {
		ROUND_OVER,
		ROUND_BUSY,
		ROUND_SETTLED, /* any other may take its place */
	} stage;
	enum {
		ROUND_REPAIR,
		ROUND_CATCH_UP, /* writes the slow switches, which a repair leaves out */
		ROUND_EVEN_OUT, /* for hosts that came after the routes were balanced */
		ROUND_REBALANCE,
		ROUND_MOVE_SM_LID,
	} kind;
	bool afresh;
	const char *reason;
	uint64_t since_us;
};

struct rerouter {
	struct subnet *subnet;
	struct discovery *discovery;
	struct rerouter_events events;
	struct table_audit *audit;
	struct router *router;
	const struct route_plan *plan; /* the last that it solved */
	struct last_hop_writer *last_hops;
	struct lft_writer *writer;
	struct timer step, retry;

	struct round present;
	uint64_t rounds_begun, rounds_settled;
	uint64_t rebalance_requests, rebalance_requests_taken;
	void (*moved)(void *context);
	void *moved_context;

	/* For the next round. */
	struct round next;
	bool needs_repair;
	bool has_left_out_slow;
	bool is_uneven;
	bool adopts;	    /* until a rebalance has been planned */
	bool is_wanted;	    /* by a sweep */
	uint64_t broken_us; /* since when routes have been, or zero */

	GTree *dirty;	/* switches whose tables must be read back */
	GTree *skipped; /* switches that a round has had to plan around */
	uint64_t last_dirty, failing_since_us, retry_us;
};

static uint64_t now_us(const struct rerouter *rerouter)
{
	return runtime_now_us(subnet_runtime(rerouter->subnet));
}

static bool needs_rebalance(const struct rerouter *rerouter)
{
	return subnet_state(rerouter->subnet)->subnet.needs_rebalance;
}

static void set_needs_rebalance(struct rerouter *rerouter, bool is_needed)
{
	struct subnet_record record = subnet_state(rerouter->subnet)->subnet;

	record.needs_rebalance = is_needed;
	state_put_subnet(subnet_state(rerouter->subnet), &record);
}

void rerouter_request_rebalance(struct rerouter *rerouter)
{
	set_needs_rebalance(rerouter, true);
	rerouter->rebalance_requests++;
}

void rerouter_adopt_routes(struct rerouter *rerouter)
{
	rerouter->adopts = true;
}

void rerouter_request_repair(struct rerouter *rerouter, const char *reason)
{
	if (!rerouter->next.reason)
		rerouter->next.reason = reason;
	rerouter->needs_repair = true;
	rerouter->events.wake(rerouter->events.context);
}

bool rerouter_needs_repair(const struct rerouter *rerouter)
{
	return rerouter->needs_repair && !rerouter->is_wanted && !rerouter->broken_us;
}

void rerouter_resume(struct rerouter *rerouter)
{
	if (rerouter->is_wanted || rerouter->broken_us || rerouter->has_left_out_slow ||
	    rerouter->is_uneven)
		timer_start(&rerouter->step, 0);
}

void rerouter_repair_now(struct rerouter *rerouter, const char *reason)
{
	if (!rerouter->broken_us)
		rerouter->broken_us = now_us(rerouter);
	if (reason)
		rerouter->next.reason = reason;
	rerouter_resume(rerouter);
}

uint64_t rerouter_start(struct rerouter *rerouter, uint64_t since_us, bool afresh)
{
	bool is_rebalancing = rerouter->present.stage &&
			      rerouter->present.kind == ROUND_REBALANCE &&
			      rerouter->rebalance_requests == rerouter->rebalance_requests_taken;

	if (!rerouter->needs_repair && !rerouter->broken_us &&
	    (!needs_rebalance(rerouter) || is_rebalancing))
		return rerouter->rounds_begun;
	rerouter->is_wanted = true;
	rerouter->next.since_us = since_us;
	rerouter->next.afresh |= afresh;
	rerouter_resume(rerouter);
	return rerouter->rounds_begun + 1;
}

bool rerouter_has_settled(const struct rerouter *rerouter, uint64_t round)
{
	return rerouter->rounds_settled >= round;
}

bool rerouter_is_idle(const struct rerouter *rerouter)
{
	return rerouter->present.stage == ROUND_OVER && !rerouter->broken_us &&
	       !rerouter->is_wanted && !rerouter->needs_repair && !rerouter->has_left_out_slow;
}

static void begin_round(struct rerouter *rerouter)
{
	struct round *present = &rerouter->present, *next = &rerouter->next;
	/* Broken routes are repaired first. A rebalance takes far longer, and follows. */
	bool rebalances = needs_rebalance(rerouter) && !rerouter->broken_us;

	if (present->stage && present->kind == ROUND_REBALANCE)
		next->afresh |= present->afresh;
	*present = (struct round){ ROUND_BUSY, rebalances ? ROUND_REBALANCE : ROUND_REPAIR,
				   rebalances && next->afresh, next->reason,
				   rerouter->broken_us ? rerouter->broken_us : next->since_us };
	*next = (struct round){ .afresh = next->afresh && !rebalances, .since_us = next->since_us };
	/* An audit would take the processor from a repair. */
	smp_window_pause_audits(subnet_window(rerouter->subnet), rerouter->broken_us);
	rerouter->is_wanted = false;
	rerouter->needs_repair = needs_rebalance(rerouter) && !rebalances;
	rerouter->broken_us = 0;
	rerouter->rounds_begun++;
	rerouter->rebalance_requests_taken = rerouter->rebalance_requests;
	rerouter->has_left_out_slow = false;
	EACH_SWITCH(node, subnet_state(rerouter->subnet)) {
		if (!node_takes_sets(node))
			port_set_add(rerouter->skipped, port_id_of(node->ports));
		rerouter->has_left_out_slow |= !rebalances && node->ports->agent == AGENT_SLOW;
	}
	last_hop_writer_stop(rerouter->last_hops);
	lft_writer_stop(rerouter->writer);
	if (rebalances)
		router_start(rerouter->router, rerouter->adopts ? ROUTE_ADOPT : ROUTE_REBALANCE);
	else
		router_start(rerouter->router,
			     rerouter->has_left_out_slow ? ROUTE_REPAIR_AT_ONCE : ROUTE_REPAIR);
}

static void begin_catch_up(struct rerouter *rerouter)
{
	rerouter->present = (struct round){ ROUND_BUSY, .kind = ROUND_CATCH_UP };
	rerouter->has_left_out_slow = false;
	rerouter->rounds_begun++;
	router_start(rerouter->router, ROUTE_REPAIR);
}

static void begin_even_out(struct rerouter *rerouter)
{
	rerouter->present =
		(struct round){ ROUND_BUSY, ROUND_EVEN_OUT, .since_us = now_us(rerouter) };
	rerouter->rounds_begun++;
	router_start(rerouter->router, ROUTE_EVEN_OUT);
}

static void on_uneven(void *context)
{
	struct rerouter *rerouter = context;

	rerouter->is_uneven = true;
	rerouter_resume(rerouter);
}

static void step(void *context)
{
	struct rerouter *rerouter = context;
	const struct round *present = &rerouter->present;
	bool may_interrupt = present->kind != ROUND_REPAIR && present->kind != ROUND_MOVE_SM_LID;
	uint64_t due_us = rerouter->broken_us + GATHER_US;

	if (present->stage == ROUND_BUSY && !(may_interrupt && rerouter->broken_us))
		return;
	if (rerouter->broken_us && now_us(rerouter) < due_us &&
	    !discovery_has_settled(rerouter->discovery))
		timer_start(&rerouter->step, due_us - now_us(rerouter));
	else if (rerouter->broken_us || rerouter->is_wanted)
		begin_round(rerouter);
	else if (rerouter->has_left_out_slow && present->stage == ROUND_OVER)
		begin_catch_up(rerouter);
	else if (rerouter->is_uneven && present->stage == ROUND_OVER)
		begin_even_out(rerouter);
}

void rerouter_move_sm_lid(struct rerouter *rerouter, void (*moved)(void *context), void *context)
{
	rerouter->present = (struct round){ ROUND_BUSY, .kind = ROUND_MOVE_SM_LID };
	rerouter->rounds_begun++;
	rerouter->moved = moved;
	rerouter->moved_context = context;
	lft_writer_start(rerouter->writer, NULL);
}

static void report_round(struct rerouter *rerouter)
{
	const struct round *present = &rerouter->present;
	bool is_first_report = rerouter->rounds_settled != rerouter->rounds_begun;

	rerouter->rounds_settled = rerouter->rounds_begun;
	smp_window_pause_audits(subnet_window(rerouter->subnet), false);
	if (present->kind != ROUND_MOVE_SM_LID)
		rerouter->events.routed(rerouter->events.context,
					present->afresh && is_first_report);
	else if (is_first_report)
		rerouter->moved(rerouter->moved_context);
	rerouter_resume(rerouter);
	rerouter->events.wake(rerouter->events.context);
}

static void on_settled(void *context)
{
	struct rerouter *rerouter = context;

	rerouter->present.stage = ROUND_SETTLED;
	report_round(rerouter);
}

static void succeed(struct rerouter *rerouter)
{
	const struct round *round = &rerouter->present;

	last_hop_writer_finish(rerouter->last_hops);
	rerouter->retry_us = rerouter->failing_since_us = 0;
	if (round->kind == ROUND_REBALANCE &&
	    rerouter->rebalance_requests == rerouter->rebalance_requests_taken)
		set_needs_rebalance(rerouter, false);
	if (round->reason && round->since_us)
		log_emit(subnet_runtime(rerouter->subnet), &rerouted,
			 "routes %s in %.1f ms because %s",
			 round->kind == ROUND_REPAIR ? "repaired" : "balanced anew",
			 (double)(now_us(rerouter) - round->since_us) / US_PER_MS, round->reason);
}

static void fail(struct rerouter *rerouter)
{
	if (!rerouter->failing_since_us)
		rerouter->failing_since_us = now_us(rerouter);
	if (rerouter->present.reason)
		rerouter->next.reason = rerouter->present.reason;
	/* A switch that takes no Sets is in the way, and only a plan leads around it. */
	if (rerouter->present.kind == ROUND_MOVE_SM_LID)
		rerouter_repair_now(rerouter, NULL);
	else
		timer_start(&rerouter->retry, backoff_next_us(&rerouter->retry_us));
}

static void on_written(void *context, bool complete)
{
	struct rerouter *rerouter = context;

	if (complete)
		succeed(rerouter);
	else
		fail(rerouter);
	last_hop_writer_stop(rerouter->last_hops);
	rerouter->is_uneven &= rerouter->present.kind != ROUND_EVEN_OUT;
	rerouter->present.stage = ROUND_OVER;
	report_round(rerouter);
}

static void on_last_hops_written(void *context, enum last_hop_result result)
{
	struct rerouter *rerouter = context;

	if (result == LAST_HOPS_REFUSED) {
		last_hop_writer_stop(rerouter->last_hops);
		router_start(rerouter->router, ROUTE_REBALANCE);
		return;
	}
	lft_writer_start(rerouter->writer, rerouter->plan);
	if (result == LAST_HOPS_LATE)
		lft_writer_report_risk(rerouter->writer, "a switch is late with its VL tables");
}

void rerouter_ports_settled(struct rerouter *rerouter)
{
	last_hop_writer_resume(rerouter->last_hops);
}

/* A switch that was merely slow or suspect is no reason for a rebalance otherwise. */
static void review_stopgap(struct rerouter *rerouter, const struct route_plan *plan)
{
	struct state *state = subnet_state(rerouter->subnet);

	if (state->subnet.has_stopgap_routes && !plan->has_unwritable && !plan->rebalance) {
		rerouter_request_rebalance(rerouter);
		rerouter_request_repair(rerouter, "all switches take writes again");
	}

	struct subnet_record record = state->subnet;

	record.has_stopgap_routes =
		plan->has_unwritable && (record.has_stopgap_routes || plan->is_stopgap);
	state_put_subnet(state, &record);
}

static void on_solved(void *context, const struct route_plan *plan)
{
	struct rerouter *rerouter = context;

	rerouter->adopts &= rerouter->present.kind != ROUND_REBALANCE;
	if (plan && plan->adopt)
		log_emit(subnet_runtime(rerouter->subnet), &routes_adopted,
			 "keeping the routes that the switches hold, with %" PRIu64
			 " on the busiest link",
			 plan->heaviest_link);
	if (plan && plan->even_out)
		rerouter->present.reason = "more hosts have come up";
	if (plan)
		review_stopgap(rerouter, plan);
	rerouter->plan = plan;
	/* The VL tables wait for their ports' tasks, which may have an audit's SMP queued. */
	if (plan && route_plan_uses_last_hop_vl(plan))
		smp_window_pause_audits(subnet_window(rerouter->subnet), false);
	if (plan)
		last_hop_writer_start(rerouter->last_hops, plan);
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

void rerouter_distrust(struct rerouter *rerouter, const struct node *node)
{
	port_set_add(rerouter->dirty, port_id_of(node->ports));
	discovery_rescan(rerouter->discovery, port_id_of(node->ports));
}

void rerouter_agent_changed(struct rerouter *rerouter, const struct node *node,
			    enum agent_state before)
{
	struct port_id id = port_id_of(node->ports);

	if (!node_takes_sets(node)) {
		/* Any plan, made or being made, may wait for a write that it will not take. */
		if (lft_writer_awaits(rerouter->writer, id.node_guid) ||
		    router_has_plan(rerouter->router))
			rerouter_repair_now(rerouter, NULL);
	} else if (g_tree_remove(rerouter->skipped, &id)) {
		/* A Set that went unanswered may have landed. */
		rerouter_distrust(rerouter, node);
		if (before != AGENT_SUSPECT)
			rerouter_request_rebalance(rerouter);
		rerouter_request_repair(
			rerouter, before == AGENT_SUSPECT ? NULL : "a switch takes writes again");
	} else if (node->ports->agent == AGENT_SLOW && rerouter->present.kind == ROUND_REPAIR &&
		   lft_writer_awaits(rerouter->writer, id.node_guid)) {
		rerouter_repair_now(rerouter, NULL);
	}
}

void rerouter_audit(struct rerouter *rerouter, const struct node *node, bool is_trusted,
		    enum smp_priority priority)
{
	struct port_id id = port_id_of(node->ports);
	bool is_dirty = node_takes_sets(node) && g_tree_remove(rerouter->dirty, &id);

	table_audit_switch(rerouter->audit, node, is_trusted && !is_dirty, priority);
}

static void on_audited(void *context, bool needs_writing)
{
	struct rerouter *rerouter = context;

	rerouter->needs_repair |= needs_writing;
	rerouter->events.wake(rerouter->events.context);
}

bool rerouter_audit_has_settled(const struct rerouter *rerouter, enum smp_priority priority)
{
	return table_audit_has_settled(rerouter->audit, priority);
}

const struct node *rerouter_failing_switch(const struct rerouter *rerouter, uint64_t before_us)
{
	if (!rerouter->failing_since_us || rerouter->failing_since_us >= before_us)
		return NULL;
	return state_node(subnet_state(rerouter->subnet), rerouter->last_dirty);
}

struct routing_summary rerouter_summary(const struct rerouter *rerouter)
{
	return router_summary(rerouter->router);
}

struct rerouter *rerouter_new(struct subnet *subnet, struct discovery *discovery,
			      struct port_writer *port_writer, const struct rerouter_events *events)
{
	struct rerouter *rerouter = g_new(struct rerouter, 1);

	*rerouter = (struct rerouter){
		.subnet = subnet,
		.discovery = discovery,
		.events = *events,
		.audit = table_audit_new(subnet, on_audited, rerouter),
		.router = router_new(subnet,
				     &(struct router_events){ rerouter, on_solved, on_uneven }),
		.last_hops =
			last_hop_writer_new(subnet, port_writer, on_last_hops_written, rerouter),
		.writer = lft_writer_new(subnet,
					 &(struct lft_writer_events){ rerouter, on_write_failed,
								      on_written, on_settled }),
		.dirty = port_set_new(),
		.skipped = port_set_new(),
	};
	timer_init(&rerouter->step, subnet_runtime(subnet), step, rerouter);
	timer_init(&rerouter->retry, subnet_runtime(subnet), retry, rerouter);
	return rerouter;
}

void rerouter_free(struct rerouter *rerouter)
{
	timer_stop(&rerouter->step);
	timer_stop(&rerouter->retry);
	g_tree_unref(rerouter->dirty);
	g_tree_unref(rerouter->skipped);
	last_hop_writer_free(rerouter->last_hops);
	lft_writer_free(rerouter->writer);
	router_free(rerouter->router);
	table_audit_free(rerouter->audit);
	g_free(rerouter);
}
