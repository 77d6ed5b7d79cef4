#include "sm/sweep/takeover.h"

#include "sm/base/timer.h"
#include "sm/model/registry.h"
#include "sm/plan/lids.h"
#include "sm/program/lft_writer.h"
#include "sm/sweep/home_switch.h"

/* How long a Set that the old master sent last may still be on its way. */
#define STRAY_SET_US (250 * US_PER_MS)

enum {
	HOSTS_PER_STEP = 2048
};

enum stage {
	STAGE_MOVING_LID,
	STAGE_LISTING_HOSTS,
	STAGE_MOVING_HOSTS,
	STAGE_SWEEPING, /* a cold start has only this, and the hosts move with its first sweep */
	STAGE_OVER,
};

struct takeover_moves {
	struct subnet *subnet;
	struct discovery *discovery;
	struct port_writer *port_writer;
	struct sweep *sweep;
	struct lft_writer *writer;
	enum stage stage;
	bool is_warm;
	enum {
		FENCE_OWED,
		FENCE_LATE,
		FENCE_OVER
	} fence;
	uint64_t predecessor;
	unsigned host_ops;
	uint64_t next_guid; /* of the hosts that are still to be listed */
	struct timer listing;
	struct timer second_audit; /* runs while a stray Set could still undo what we write */
};

static void request_of_port(struct takeover_moves *moves, const struct port *port, unsigned ops)
{
	port_writer_request(moves->port_writer, port,
			    port->number ? ops : ops & ~PORT_OP_PKEY_EVENT);
}

static void request(struct takeover_moves *moves, uint64_t guid, unsigned ops)
{
	const struct port *port = state_port_by_guid(subnet_state(moves->subnet), guid);

	if (port)
		request_of_port(moves, port, ops);
}

/* A port that is still being brought up is not to be activated before its turn. */
static void move_port(struct takeover_moves *moves, const struct endport *endport)
{
	unsigned postponed = endport->record.in_service ? 0 : PORT_OP_ACTIVATE;

	request_of_port(moves, endport->port, moves->host_ops & ~postponed);
}

static void list_more_hosts(void *context)
{
	struct takeover_moves *moves = context;
	const struct state *state = subnet_state(moves->subnet);
	GTreeNode *at = g_tree_lower_bound(state->endports, &moves->next_guid);

	for (unsigned i = 0; at && moves->host_ops; at = g_tree_node_next(at), i++) {
		const struct endport *endport = g_tree_node_value(at);

		if (i == HOSTS_PER_STEP) {
			moves->next_guid = endport->record.guid;
			timer_start(&moves->listing, 0);
			return;
		}
		if (endport->port && endport->port->number)
			move_port(moves, endport);
	}
	EACH_SWITCH(node, state)
		if (node->ports->endport)
			move_port(moves, node->ports->endport);
	moves->stage = STAGE_MOVING_HOSTS;
	takeover_progress(moves);
}

static void move_hosts(struct takeover_moves *moves)
{
	const struct port *predecessor =
		state_port_by_guid(subnet_state(moves->subnet), moves->predecessor);

	request(moves, moves->predecessor, PORT_OP_CONFIGURE | moves->host_ops);
	/* The second fence does not wait for the hosts. */
	if (predecessor && far_switch(predecessor))
		request(moves, far_switch(predecessor)->ports->guid, moves->host_ops);
	request(moves, subnet_own_guid(moves->subnet), PORT_OP_CONFIGURE | moves->host_ops);
	moves->stage = STAGE_LISTING_HOSTS;
	timer_start(&moves->listing, 0);
}

static void on_lid_moved(void *context, G_GNUC_UNUSED bool complete)
{
	move_hosts(context);
}

/* The audit that follows reads every table back. */
static void ignore_doubt(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint64_t switch_guid)
{
}

static void move_lid(struct takeover_moves *moves, bool is_planned)
{
	/* In a handover the old master gives the LID up last, so that no request finds nobody
	 * there. */
	if (!is_planned)
		request(moves, moves->predecessor, PORT_OP_CONFIGURE | moves->host_ops);
	request(moves, subnet_own_guid(moves->subnet), PORT_OP_CONFIGURE | moves->host_ops);
	moves->writer = lft_writer_new(
		moves->subnet, &(struct lft_writer_events){ moves, ignore_doubt, on_lid_moved });
	lft_writer_start(moves->writer, NULL);
}

/* Whatever took the old master away most likely shows next to it, or next to us. */
static void look_around(struct takeover_moves *moves)
{
	const struct port *own = subnet_own_port(moves->subnet);

	discovery_rescan(moves->discovery, port_id_of(own));
	if (far_switch(own))
		discovery_rescan(moves->discovery, port_id_of(own->far->node->ports));

	const struct port *predecessor =
		state_port_by_guid(subnet_state(moves->subnet), moves->predecessor);

	if (predecessor && predecessor != own)
		discovery_rescan(moves->discovery, port_id_of(predecessor));
}

static void audit_again(void *context)
{
	struct takeover_moves *moves = context;

	if (moves->stage >= STAGE_SWEEPING)
		sweep_request(moves->sweep, SWEEP_AUDIT, NULL);
}

void takeover_expect_stray_sets(struct takeover_moves *moves)
{
	timer_start(&moves->second_audit, STRAY_SET_US);
}

static void begin_cold(struct takeover_moves *moves, bool is_first)
{
	struct state *state = subnet_state(moves->subnet);
	bool renumber = is_first && subnet_config(moves->subnet)->reassign_lids;
	const struct endport *endport;

	while (renumber && (endport = guid_tree_ceiling(state->endports, 0)))
		registry_forget_port(state, endport);
	if (!renumber && !g_tree_nnodes(state->endports))
		lids_import(subnet_runtime(moves->subnet), subnet_config(moves->subnet), state);
	registry_owe_all_reregister(state);
	moves->stage = STAGE_SWEEPING;
	sweep_request(moves->sweep, renumber ? SWEEP_RENUMBER : SWEEP_REROUTE,
		      "we have become master");
}

static void begin_warm(struct takeover_moves *moves, bool must_refresh, bool is_planned)
{
	struct subnet *subnet = moves->subnet;

	if (subnet_config(subnet)->ha_reregister == REREGISTER_ALWAYS) {
		registry_owe_all_reregister(subnet_state(subnet));
		moves->host_ops = PORT_OP_CONFIGURE | PORT_OP_ACTIVATE;
	} else if (must_refresh) {
		moves->host_ops = PORT_OP_CONFIGURE | PORT_OP_PKEY_EVENT;
	}
	sweep_hold(moves->sweep, true);
	if (subnet_config(subnet)->master_sm_lid)
		move_lid(moves, is_planned);
	else
		move_hosts(moves);
	look_around(moves);
}

struct takeover_moves *takeover_begin(struct subnet *subnet, struct discovery *discovery,
				      struct port_writer *port_writer, struct sweep *sweep,
				      const struct inheritance *inheritance)
{
	struct takeover_moves *moves = g_new(struct takeover_moves, 1);
	const struct endport *own =
		state_endport_by_gid(subnet_state(subnet), subnet_own_guid(subnet));
	const struct subnet_record before = subnet_state(subnet)->subnet;
	struct subnet_record record = before;
	/* The other twin may have taken over and moved the hosts before we came to follow it. */
	bool is_retaking =
		before.master_guid == subnet_own_guid(subnet) && inheritance->standby_guid;
	bool hosts_know_us =
		before.hosts_moved && (!is_retaking || subnet_config(subnet)->master_sm_lid);

	*moves = (struct takeover_moves){
		.subnet = subnet,
		.discovery = discovery,
		.port_writer = port_writer,
		.sweep = sweep,
		.is_warm =
			inheritance->is_current && own && own->record.in_service && before.sm_lid,
		.predecessor = is_retaking ? inheritance->standby_guid : before.master_guid,
	};
	record.term++;
	record.master_guid = subnet_own_guid(subnet);
	record.standby_guid = inheritance->standby_guid;
	record.sm_lid = 0;
	if (moves->is_warm)
		record.sm_lid = lids_sm_lid(subnet_config(subnet), own);
	record.hosts_moved = !moves->is_warm || (hosts_know_us && before.sm_lid == record.sm_lid);
	state_put_subnet(subnet_state(subnet), &record);
	timer_init(&moves->listing, subnet_runtime(subnet), list_more_hosts, moves);
	timer_init(&moves->second_audit, subnet_runtime(subnet), audit_again, moves);
	if (inheritance->is_heir && !inheritance->is_planned)
		takeover_expect_stray_sets(moves);
	if (moves->is_warm)
		begin_warm(moves, !record.hosts_moved, inheritance->is_planned);
	else
		begin_cold(moves, inheritance->is_first);
	return moves;
}

void takeover_free(struct takeover_moves *moves)
{
	timer_stop(&moves->listing);
	timer_stop(&moves->second_audit);
	g_clear_pointer(&moves->writer, lft_writer_free);
	g_free(moves);
}

bool takeover_is_warm(const struct takeover_moves *moves)
{
	return moves->is_warm;
}

static bool owes_fence(const struct takeover_moves *moves, const struct port *predecessor)
{
	return port_writer_pending_ops(moves->port_writer, predecessor) & PORT_OP_CONFIGURE;
}

static void distrust(struct takeover_moves *moves)
{
	moves->fence = FENCE_OVER;
	sweep_reregister_all(moves->sweep,
			     "the old master was fenced too late, and every port must reregister");
}

/* If its port answers after all, it outlived its lease, and any host may have met it. */
static void watch_fence(struct takeover_moves *moves)
{
	struct state *state = subnet_state(moves->subnet);
	const struct port *predecessor = state_port_by_guid(state, moves->predecessor);
	bool was_late = moves->fence == FENCE_LATE;

	if (moves->stage == STAGE_MOVING_LID || (predecessor && owes_fence(moves, predecessor)))
		return;
	moves->fence = FENCE_OVER;
	if (was_late && predecessor && predecessor->far && predecessor->info.state == PORT_ACTIVE)
		distrust(moves);
}

void takeover_progress(struct takeover_moves *moves)
{
	struct subnet_record record = subnet_state(moves->subnet)->subnet;

	watch_fence(moves);
	if (moves->stage == STAGE_MOVING_HOSTS && port_writer_is_idle(moves->port_writer)) {
		moves->stage = STAGE_OVER;
		sweep_hold(moves->sweep, false);
		sweep_request(
			moves->sweep, SWEEP_AUDIT,
			"we have taken over, and the old master may have left work half done");
	} else if (moves->stage == STAGE_SWEEPING && sweep_get_stats(moves->sweep).finished) {
		moves->stage = STAGE_OVER;
	}
	if (moves->stage == STAGE_OVER &&
	    !port_writer_has_pending(moves->port_writer, PORT_OP_PKEY_EVENT)) {
		record.hosts_moved = true;
		state_put_subnet(subnet_state(moves->subnet), &record);
	}
}

bool takeover_has_moved_hosts(const struct takeover_moves *moves)
{
	return moves->stage == STAGE_OVER;
}

void takeover_lease_ended(struct takeover_moves *moves)
{
	struct subnet *subnet = moves->subnet;
	const struct port *predecessor =
		state_port_by_guid(subnet_state(subnet), moves->predecessor);

	if (moves->fence != FENCE_OWED || !predecessor || !owes_fence(moves, predecessor) ||
	    !dr_routes_reach(subnet_routes(subnet), predecessor))
		return;
	if (home_switch_owes_fence(subnet, predecessor)) {
		distrust(moves);
		return;
	}
	moves->fence = FENCE_LATE;
	EACH_ENDPORT(endport, subnet_state(subnet))
		if (endport->port && port_writer_pending_ops(moves->port_writer, endport->port) &
					     PORT_OP_PKEY_EVENT) {
			registry_owe_reregister(subnet_state(subnet), endport);
			port_writer_request(moves->port_writer, endport->port, PORT_OP_ACTIVATE);
		}
}
