#include "ha/merge.h"

#include "replication/codec.h"
#include "replication/divergent_writes.h"
#include "sm/base/log.h"
#include "sm/model/reregistration.h"

LOG_EVENT(partition_changes_lost, LEVEL_ERROR, 6);
LOG_EVENT(drain_changes_lost, LEVEL_ERROR, 6);

struct merge {
	const struct ha *ha;
	struct divergent_writes *writes; /* NULL if there are none */
	struct change_sink observer;
	uint64_t sent_epoch, keys_sent_epoch; /* on this stream */
	bool has_shared_state;
};

static void note_change(void *context, const struct change *change)
{
	struct merge *merge = context;

	divergent_writes_note(merge->writes, ha_state(merge->ha), change);
}

struct merge *merge_new(const struct ha *ha)
{
	struct merge *merge = g_new(struct merge, 1);

	*merge = (struct merge){ ha, .observer = { note_change, merge } };
	return merge;
}

void merge_free(struct merge *merge)
{
	g_clear_pointer(&merge->writes, divergent_writes_free);
	g_free(merge);
}

void merge_begin_term(struct merge *merge)
{
	if (!merge->writes)
		merge->writes = divergent_writes_new();
	merge->sent_epoch = 0;
	merge->has_shared_state |= replica_position(merge->ha->replica).epoch != 0;
	state_observe(ha_state(merge->ha), &merge->observer);
}

void merge_end_term(struct merge *merge, const struct leader *leader)
{
	state_unobserve(ha_state(merge->ha), &merge->observer);
	divergent_writes_prune(merge->writes, leader_acknowledged(leader),
			       leader_committed_alone(leader));
}

static void report_losses(const struct merge *merge, const struct divergent_writes *writes)
{
	g_autofree char *keys = divergent_writes_partitions(writes);
	g_autofree char *switches = divergent_writes_drains(writes);

	if (keys)
		log_emit(merge->ha->runtime, &partition_changes_lost,
			 "the other twin is master, and may lack changes that only we have; "
			 "check these partitions: %s",
			 keys);
	if (switches)
		log_emit(merge->ha->runtime, &drain_changes_lost,
			 "the other twin is master, and may lack changes that only we have; "
			 "check the drains at these switches: %s",
			 switches);
}

static void report_loss_of_store(const struct merge *merge)
{
	struct divergent_writes *writes = divergent_writes_new();

	divergent_writes_note_edits(writes, ha_state(merge->ha));
	report_losses(merge, writes);
	divergent_writes_free(writes);
}

/* They go before our Follow, so the replica that answers it is their acknowledgement. */
void merge_step(struct merge *merge)
{
	const struct ha *ha = merge->ha;
	uint64_t epoch = peer_heartbeat(ha->peer)->position.epoch;

	/* A master that began with an older store, or none, is about to replace what only we know.
	 */
	if (!role_is_master(ha->role) && peer_is_master(ha->peer) &&
	    merge->keys_sent_epoch != epoch && replica_position(ha->replica).epoch != epoch &&
	    peer_heartbeat(ha->peer)->term <= ha_state(ha)->subnet.term) {
		merge->keys_sent_epoch = epoch;
		divergent_writes_send_keys(ha_state(ha), ha->link);
		if (!merge->writes && ha_compare_states(ha) < 0)
			report_loss_of_store(merge);
	}
	if (!merge->writes || role_is_master(ha->role))
		return;
	if (merge->sent_epoch && replica_follows(ha->replica, merge->sent_epoch)) {
		report_losses(merge, merge->writes);
		g_clear_pointer(&merge->writes, divergent_writes_free);
	} else if (peer_is_master(ha->peer) && merge->sent_epoch != epoch) {
		merge->sent_epoch = epoch;
		divergent_writes_send(merge->writes, ha_state(ha), ha->link);
	}
}

void merge_lose_stream(struct merge *merge)
{
	merge->sent_epoch = merge->keys_sent_epoch = 0;
}

bool merge_has_shared_state(const struct merge *merge)
{
	return merge->has_shared_state;
}

void merge_note_shared_state(struct merge *merge)
{
	merge->has_shared_state = true;
}

struct receiver {
	struct sm *sm;
	struct authority *authority;
};

static void merge_endport(const struct receiver *receiver, const struct endport_record *theirs)
{
	struct state *state = subnet_state(sm_subnet(receiver->sm));
	const struct endport *ours = state_endport(state, theirs->guid);
	const struct port *port = state_port_by_guid(state, theirs->guid);
	struct change reservation = { RECORD_ENDPORT,
				      .endport = reregistration_new_endport(theirs->guid) };

	reservation.endport.lid = theirs->lid;
	reservation.endport.lmc = theirs->lmc;
	/* A LID that we have given to another port is refused. */
	if (!ours && state_apply(state, &reservation) < 0)
		return;
	if (ours && theirs->needs_reregister)
		authority_report(receiver->authority, EVIDENCE_DIVERGENT_WRITES, ours);
	if (port)
		discovery_rescan(sm_discovery(receiver->sm), port_id_of(port));
}

/* What we know ourselves stands. */
static void merge_key(struct state *state, const struct change *change)
{
	if (change->port_key.guid && !state_port_key(state, change->port_key.guid))
		state_change(state, change);
}

static void merge_neighbor(struct state *state, const struct change *change)
{
	const struct port *end = state_port_by_guid(state, change->neighbor.guid);
	const struct port *near =
		end ? state_port(state, end->node->record.guid, change->neighbor.number) : NULL;

	if (change->neighbor.guid && (!near || !near->far))
		state_change(state, change);
}

static void merge_change(void *context, const struct change *change)
{
	const struct receiver *receiver = context;
	struct state *state = subnet_state(sm_subnet(receiver->sm));

	if (change->removed)
		return;
	if (change->kind == RECORD_ENDPORT)
		merge_endport(receiver, &change->endport);
	else if (change->kind == RECORD_PORT_KEY)
		merge_key(state, change);
	else if (change->kind == RECORD_NEIGHBOR &&
		 subnet_config(sm_subnet(receiver->sm))->m_key_per_port)
		merge_neighbor(state, change);
	else if (change->kind == RECORD_GROUP && !state_group(state, change->group.mlid) &&
		 state_apply(state, change) < 0)
		return; /* we have the same group under another MLID */
}

bool merge_receive(struct sm *sm, struct authority *authority, ProtobufCBinaryData changes)
{
	struct receiver receiver = { sm, authority };

	return codec_decode(changes.data, changes.len,
			    &(struct change_sink){ merge_change, &receiver }) >= 0;
}
