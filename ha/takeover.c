#include "ha/takeover.h"

#include "ha/pkey_events.h"
#include "ha/strategy.h"
#include "sm/model/registry.h"
#include "sm/model/reregistration.h"
#include "sm/plan/lids.h"

/* A request may have been on its way, or be a retry, for this long after its sender was moved. */
#define UNMOVED_FIRST_US (4 * US_PER_S)
#define UNMOVED_MOST_US (256 * US_PER_S)

enum {
	HOSTS_PER_STEP = 2048
};

enum stage {
	STAGE_MOVING_HEADS,
	STAGE_LISTING_HOSTS,
	STAGE_MOVING_HOSTS,
	STAGE_SWEEPING, /* a cold start has only this, and the hosts move with its first sweep */
	STAGE_OVER,
};

struct unmoved_host {
	uint64_t guid, due_us, pause_us;
};

struct takeover_task {
	const struct ha *ha;
	struct sm *sm;
	struct authority *authority;
	const struct strategy *strategy; /* NULL for a cold start */
	struct move move;
	enum stage stage;
	enum {
		FENCE_PENDING,
		FENCE_OVERDUE, /* the lease has ended, and the old master's port has not answered */
		FENCE_OVERDUE_AND_SERVING, /* that, and the old master has been heard as master
					      since */
		FENCE_OVER,
	} fence;
	bool has_missed_fence; /* so that ports must reregister */
	uint64_t lease_ends_us;
	uint16_t reloaded_sm_lid; /* ours until a reload changed master_sm_lid, or zero */
	uint64_t next_guid;	  /* of the hosts that are still to be listed */
	struct timer listing;
	GHashTable *unmoved;
};

/* A port that is still being brought up is not to be activated before its turn. */
static void move_port(struct takeover_task *task, const struct endport *endport)
{
	unsigned postponed = endport->record.in_service ? 0 : PORT_OP_ACTIVATE;

	move_request(&task->move, endport->port, task->move.host_ops & ~postponed);
}

static void list_more_hosts(void *context)
{
	struct takeover_task *task = context;
	const struct state *state = ha_state(task->ha);
	GTreeNode *at = g_tree_lower_bound(state->endports, &task->next_guid);

	for (unsigned i = 0; at && task->move.host_ops; at = g_tree_node_next(at), i++) {
		const struct endport *endport = g_tree_node_value(at);

		if (i == HOSTS_PER_STEP) {
			task->next_guid = endport->record.guid;
			timer_start(&task->listing, 0);
			return;
		}
		if (endport->port && endport->port->number)
			move_port(task, endport);
	}
	EACH_SWITCH(node, state)
		if (node->ports->endport)
			move_port(task, node->ports->endport);
	task->stage = STAGE_MOVING_HOSTS;
	takeover_progress(task);
}

static void on_heads_requested(void *context)
{
	struct takeover_task *task = context;

	task->stage = STAGE_LISTING_HOSTS;
	timer_start(&task->listing, 0);
}

static const struct port *predecessor_of(const struct takeover_task *task)
{
	return state_port_by_guid(ha_state(task->ha), task->move.predecessor);
}

/* Whatever took the old master away most likely shows next to it, or next to us. */
static void rescan_around_heads(struct takeover_task *task)
{
	struct discovery *discovery = sm_discovery(task->sm);
	const struct port *own = subnet_own_port(sm_subnet(task->sm));
	const struct port *predecessor = predecessor_of(task);

	discovery_rescan(discovery, port_id_of(own));
	if (far_switch(own))
		discovery_rescan(discovery, port_id_of(own->far->node->ports));
	if (predecessor && predecessor != own)
		discovery_rescan(discovery, port_id_of(predecessor));
}

static void begin_cold(struct takeover_task *task, bool is_first)
{
	const struct ha *ha = task->ha;
	struct state *state = ha_state(ha);
	bool renumber = is_first && ha->config->reassign_lids;
	const struct endport *endport;

	if (state_is_blank(state) && !renumber)
		sm_adopt_routes(task->sm);
	while (renumber && (endport = guid_tree_ceiling(state->endports, 0)))
		registry_forget_port(state, endport);
	if (!renumber && !g_tree_nnodes(state->endports))
		lids_import(ha->runtime, ha->config, state);
	reregistration_require_all(state);
	task->stage = STAGE_SWEEPING;
	task->fence = FENCE_OVER;
	sm_sweep(task->sm, renumber ? SWEEP_RENUMBER : SWEEP_REROUTE, "we have become master");
}

static void begin_warm(struct takeover_task *task)
{
	struct state *state = ha_state(task->ha);

	if (task->ha->config->ha_reregister == REREGISTER_ALWAYS ||
	    (!state->subnet.hosts_moved && pkey_event_of_heads(state) == PKEY_EVENT_NOT_SEEN)) {
		reregistration_require_all(state);
		task->move.host_ops = PORT_OP_CONFIGURE | PORT_OP_ACTIVATE;
	} else if (!state->subnet.hosts_moved) {
		task->move.host_ops = PORT_OP_CONFIGURE | PORT_OP_PKEY_EVENT;
	}
	if (!predecessor_of(task))
		task->fence = FENCE_OVER;
	sm_hold_sweeps(task->sm, true);
	task->strategy->begin(&task->move);
	rescan_around_heads(task);
	sm_start_sa(task->sm);
}

/* Whether the ports' addresses, as far as our own shows, are those that the configuration gives. */
static bool has_right_addresses(const struct ha *ha, const struct endport *own)
{
	return own->record.lmc == (own->port->number ? ha->config->lmc : 0) &&
	       own->port->info.gid_prefix == ha->config->subnet_prefix &&
	       !lids_sm_lid_is_taken(ha->config, ha_state(ha));
}

/* Begins our term in the state. */
static void claim_state(struct takeover_task *task, bool is_current)
{
	const struct ha *ha = task->ha;
	struct state *state = ha_state(ha);
	const struct endport *own = state_endport_by_gid(state, ha->own_guid);
	const struct subnet_record before = state->subnet;
	struct subnet_record record = before;
	/* The other twin may have taken over and moved the hosts before we came to follow it. */
	bool is_retaking = before.master_guid == ha->own_guid && ha_twin_guid(ha);

	if (ha->role->cause == TAKEOVER_RELOAD)
		task->reloaded_sm_lid = before.sm_lid;
	record.term++;
	record.master_guid = ha->own_guid;
	record.standby_guid = ha_twin_guid(ha);
	record.sm_lid = 0;
	record.hosts_moved = true;
	task->move.predecessor = is_retaking ? record.standby_guid : before.master_guid;
	if (is_current && own && own->record.in_service && before.sm_lid &&
	    has_right_addresses(ha, own)) {
		task->strategy = strategy_of(ha->config);
		record.sm_lid = lids_sm_lid(ha->config, own);
		record.hosts_moved = before.hosts_moved && before.sm_lid == record.sm_lid &&
				     (!is_retaking || task->strategy->shares_sm_lid);
	}
	state_put_subnet(state, &record);
}

struct takeover_task *takeover_begin(const struct ha *ha, struct sm *sm,
				     struct authority *authority,
				     const struct takeover_params *params)
{
	struct takeover_task *task = g_new(struct takeover_task, 1);

	*task = (struct takeover_task){
		ha,
		sm,
		authority,
		.move = { sm, .is_planned = params->is_planned, .begun = on_heads_requested,
			  .context = task },
		.lease_ends_us = params->lease_ends_us,
		.unmoved = guid_table_new(g_free),
	};
	timer_init(&task->listing, ha->runtime, list_more_hosts, task);
	claim_state(task, params->is_current);
	if (!params->is_planned && (!params->is_first || ha->port->info.sm_lid))
		authority_report(authority, EVIDENCE_UNPLANNED_TAKEOVER, NULL);
	if (takeover_is_warm(task))
		begin_warm(task);
	else
		begin_cold(task, params->is_first);
	return task;
}

void takeover_free(struct takeover_task *task)
{
	timer_stop(&task->listing);
	g_hash_table_unref(task->unmoved);
	g_free(task);
}

bool takeover_is_warm(const struct takeover_task *task)
{
	return task->strategy;
}

bool takeover_reregisters_all(const struct takeover_task *task)
{
	return !takeover_is_warm(task) || task->move.host_ops & PORT_OP_ACTIVATE;
}

unsigned takeover_lacks_spare_slots(const struct takeover_task *task)
{
	return task->move.host_ops & PORT_OP_PKEY_EVENT
		       ? g_tree_nnodes(ha_state(task->ha)->without_spare_slot)
		       : 0;
}

bool takeover_has_moved_hosts(const struct takeover_task *task)
{
	return task->stage == STAGE_OVER;
}

static bool is_pending(const struct takeover_task *task, const struct port *port, enum port_op op)
{
	return port && port_writer_pending_ops(sm_port_writer(task->sm), port) & op;
}

bool takeover_replaces_sm_lid(const struct takeover_task *task, uint16_t lid)
{
	const struct state *state = ha_state(task->ha);
	const struct endport *named = state_lid_holder(state, lid);

	if (task->reloaded_sm_lid)
		return lid == task->reloaded_sm_lid;
	return named && named->record.guid == state->subnet.standby_guid;
}

bool takeover_is_still_to_move(const struct takeover_task *task, const struct port *port)
{
	return (task->stage < STAGE_MOVING_HOSTS && task->move.host_ops) ||
	       /* Afterwards, such an event is for the trial of a head's adapter. */
	       (!ha_state(task->ha)->subnet.hosts_moved &&
		is_pending(task, port, PORT_OP_PKEY_EVENT));
}

static void report_missed_fence(struct takeover_task *task, enum evidence evidence,
				const struct endport *endport)
{
	task->has_missed_fence = true;
	authority_report(task->authority, evidence, endport);
}

bool takeover_awaits_fence(const struct takeover_task *task)
{
	return task->fence != FENCE_OVER;
}

bool takeover_has_missed_fence(const struct takeover_task *task)
{
	return task->has_missed_fence;
}

/* Waits until the old master's port has taken the fence, or its link is down. */
static void watch_fence(struct takeover_task *task)
{
	const struct port *predecessor = predecessor_of(task);

	/* It answers the retries that hosts addressed to it before they were moved. */
	if (task->fence == FENCE_OVERDUE && peer_is_master(task->ha->peer))
		task->fence = FENCE_OVERDUE_AND_SERVING;
	if (task->fence == FENCE_OVER || task->stage == STAGE_MOVING_HEADS ||
	    (predecessor ? predecessor->far && is_pending(task, predecessor, PORT_OP_CONFIGURE)
			 : task->fence != FENCE_OVERDUE_AND_SERVING))
		return;

	bool has_answered =
		predecessor && predecessor->far && predecessor->info.state == PORT_ACTIVE;

	/* A port that answers late was no hung kernel's, so any host may have met its master. */
	if ((has_answered && task->fence == FENCE_OVERDUE) ||
	    task->fence == FENCE_OVERDUE_AND_SERVING)
		report_missed_fence(task, EVIDENCE_FENCE_LATE, NULL);
	else if (has_answered && ha_twin_is_unheard(task->ha))
		authority_report(task->authority, EVIDENCE_UNPLANNED_TAKEOVER, NULL);
	task->fence = FENCE_OVER;
}

void takeover_progress(struct takeover_task *task)
{
	const struct port_writer *writer = sm_port_writer(task->sm);
	struct subnet_record record = ha_state(task->ha)->subnet;

	watch_fence(task);
	if (task->stage == STAGE_MOVING_HOSTS && port_writer_has_settled(writer, SMP_NORMAL)) {
		task->stage = STAGE_OVER;
		sm_hold_sweeps(task->sm, false);
		sm_sweep(task->sm, SWEEP_AUDIT,
			 "we have taken over, and the old master may have left work half done");
	} else if (task->stage == STAGE_SWEEPING && sm_sweep_stats(task->sm).finished_full) {
		task->stage = STAGE_OVER;
	}
	if (task->stage == STAGE_OVER && !port_writer_has_pending(writer, PORT_OP_PKEY_EVENT)) {
		record.hosts_moved = true;
		state_put_subnet(ha_state(task->ha), &record);
	}
}

static void report_unmoved_hosts(struct takeover_task *task)
{
	EACH_ENDPORT(endport, ha_state(task->ha))
		if (endport->port && !endport->record.needs_reregister &&
		    takeover_is_still_to_move(task, endport->port))
			report_missed_fence(task, EVIDENCE_PORT_UNFENCED, endport);
}

/* The old master may now serve the hosts that still name it, even beyond a split that heals. */
static void miss_fence(struct takeover_task *task)
{
	const struct port *predecessor = predecessor_of(task);

	report_unmoved_hosts(task);
	if (!predecessor || !dr_routes_reach(subnet_routes(sm_subnet(task->sm)), predecessor) ||
	    !is_pending(task, predecessor, PORT_OP_CONFIGURE)) {
		task->fence = FENCE_OVER;
		return;
	}
	task->fence = FENCE_OVERDUE;
	if (far_switch(predecessor) &&
	    !task->strategy->switch_is_fenced(predecessor->far, ha_state(task->ha)->subnet.sm_lid))
		report_missed_fence(task, EVIDENCE_FENCE_LATE, NULL);
}

void takeover_note_other_master(struct takeover_task *task)
{
	if (ha_now_us(task->ha) >= task->lease_ends_us &&
	    port_writer_has_pending(sm_port_writer(task->sm), PORT_OP_PKEY_EVENT))
		report_unmoved_hosts(task);
}

void takeover_step(struct takeover_task *task)
{
	const struct ha *ha = task->ha;

	watch_fence(task);
	if (!task->lease_ends_us || !takeover_is_warm(task) || peer_has_stopped(ha->peer)) {
		task->lease_ends_us = 0;
	} else if (peer_denies_being_master(ha->peer)) {
		/* A twin that has yielded is harmless only while we hear it say so. */
		task->lease_ends_us = MAX(task->lease_ends_us, ha_now_us(ha) + ha_dead_us(ha));
	} else if (ha_now_us(ha) >= task->lease_ends_us) {
		task->lease_ends_us = 0;
		if (task->fence == FENCE_PENDING)
			miss_fence(task);
	}
}

/* Ever more slowly: some clients never move, and a P_Key event disturbs the rest of their host. */
void takeover_note_unmoved(struct takeover_task *task, uint16_t lid)
{
	const struct endport *endport = state_endport_by_lid(ha_state(task->ha), lid);
	uint64_t now_us = ha_now_us(task->ha);

	if (!endport || !endport->port->number || !takeover_has_moved_hosts(task))
		return;

	struct unmoved_host *host = g_hash_table_lookup(task->unmoved, &endport->record.guid);

	if (!host) {
		host = g_new(struct unmoved_host, 1);
		*host = (struct unmoved_host){ endport->record.guid, now_us + UNMOVED_FIRST_US,
					       UNMOVED_FIRST_US };
		g_hash_table_insert(task->unmoved, &host->guid, host);
	} else if (now_us >= host->due_us) {
		host->due_us = now_us + host->pause_us;
		host->pause_us = MIN(2 * host->pause_us, UNMOVED_MOST_US);
		move_request(&task->move, endport->port, PORT_OP_CONFIGURE | PORT_OP_PKEY_EVENT);
	}
}
