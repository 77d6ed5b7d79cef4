#include "ha/master.h"

#include "ha/fence.h"
#include "ha/other_sms.h"
#include "ha/pkey_trial.h"
#include "ha/reconfiguration.h"
#include "ha/revision.h"
#include "ha/sensors.h"
#include "ha/sm_info.h"
#include "replication/store_writer.h"
#include "sm/base/log.h"

#include <string.h>

LOG_EVENT(became_master, LEVEL_INFO, 60);
LOG_EVENT(takeover_not_quiet, LEVEL_WARNING, 60);

struct addressing {
	uint64_t subnet_prefix;
	uint32_t lmc, master_sm_lid;
};

struct master {
	const struct ha *ha;
	struct merge *merge;
	struct leader *leader;
	struct revision *revision;
	struct sm *sm;
	struct authority *authority;
	struct fence *fence;
	struct other_sms *other_sms;
	struct takeover_task *task;
	struct sensors *sensors;
	struct pkey_trial *pkey_trial;
	struct reconfiguration *reconfiguration;
	struct addressing addressing; /* that the term began with */
	struct takeover takeover;
	GArray *sm_infos;   /* for SMInfoRecord */
	uint8_t port_state; /* of our own port, at the last step */
};

static const char *const cause_texts[] = {
	[TAKEOVER_ELECTION] = "the fabric has no master",
	[TAKEOVER_CRASH] = "the master has gone from both networks",
	[TAKEOVER_SILENCE] = "the master has fallen silent on both networks",
	[TAKEOVER_CONSENT] = "the master has stepped down",
	[TAKEOVER_HANDOVER] = "the master has handed over",
	[TAKEOVER_SPLIT] = "the fabric has split, and the master is in another part",
	[TAKEOVER_RELOAD] = "the configuration gives other addresses",
	[TAKEOVER_FOREIGN] = "another subnet manager has handed over",
};

static struct addressing addressing_of(const struct config *config)
{
	return (struct addressing){ config->subnet_prefix, config->lmc, config->master_sm_lid };
}

static bool may_send(void *context, enum send_kind kind)
{
	const struct master *master = context;

	return authority_may_send(master->authority, kind) && !fence_found(master->fence) &&
	       (kind != SEND_SET || master->ha->role->state == ROLE_MASTER);
}

static bool try_commit(void *context, uint64_t serial)
{
	struct master *master = context;
	struct leader *leader = master->leader;

	if (!leader || leader_is_committed(leader, serial))
		return true;
	if (!may_send(master, SEND_REPLY))
		return false;
	if (ha_now_us(master->ha) >= leader_promised_until_us(leader) &&
	    !authority_awaits_peer(master->authority) &&
	    fence_allows_commit_alone(master->fence, leader_promised_until_us(leader)))
		leader_commit_alone(leader, serial);
	else
		leader_flush(leader, serial);
	return leader_is_committed(leader, serial);
}

/* A twin that we have been in sync with, and have lost, may be master of another part. */
static bool twin_is_older(void *context)
{
	const struct ha *ha = ((struct master *)context)->ha;

	return peer_guid(ha->peer) && peer_feature_level(ha->peer) < FEATURES_POLICY;
}

static bool keys_are_stored(void *context)
{
	const struct store_writer *writer =
		replica_store_writer(((struct master *)context)->ha->replica);

	return store_writer_has_tried(writer, store_writer_urgent_serial(writer));
}

static enum id_parity id_parity(void *context)
{
	const struct master *master = context;
	const struct ha *ha = master->ha;

	if (!merge_has_shared_state(master->merge) || peer_has_stopped(ha->peer) ||
	    (leader_has_follower(master->leader) && peer_is_fresh(ha->peer, ha_dead_us(ha) / 2)))
		return IDS_DENSE;
	return ha->own_guid < peer_guid(ha->peer) ? IDS_EVEN : IDS_ODD;
}

static void on_committed(void *context)
{
	struct master *master = context;

	sm_resume(master->sm);
	if (master->ha->role->state == ROLE_DRAINING)
		ha_step_within(master->ha, 0);
}

/* That a port refuses the spare key shows only when it is tried. */
static void note_no_pkey_event(struct master *master, const struct port *port)
{
	if (!master->takeover.quiet || ha_state(master->ha)->subnet.hosts_moved)
		return;
	master->takeover.quiet = false;
	log_emit(master->ha->runtime, &takeover_not_quiet,
		 "this takeover is not quiet after all, since %s cannot be given a P_Key event",
		 ha_name_of(master->ha, port->guid).text);
}

static void note_missed_fence(struct master *master)
{
	if (!master->takeover.quiet || !takeover_has_missed_fence(master->task))
		return;
	master->takeover.quiet = false;
	log_emit(master->ha->runtime, &takeover_not_quiet,
		 "this takeover is not quiet after all, since the old master was not fenced in "
		 "time");
}

static void on_observed(void *context, const struct observation *observation)
{
	struct master *master = context;

	if (observation->type == OBSERVED_NO_PKEY_EVENT)
		note_no_pkey_event(master, observation->port);
	pkey_trial_observe(master->pkey_trial, observation);
	fence_observe(master->fence, observation);
	sensors_observe(master->sensors, observation);
	other_sms_observe(master->other_sms, observation);
}

static void on_progressed(void *context)
{
	takeover_progress(((struct master *)context)->task);
}

static void list_sm_infos(struct master *master)
{
	const struct ha *ha = master->ha;
	struct sm_info own = sm_info_of(ha);

	g_array_set_size(master->sm_infos, 0);
	g_array_append_val(master->sm_infos, own);
	EACH_REMOTE_SM(sm, ha->sms) {
		struct sm_info info = sm->info;

		if (sm->guid == peer_guid(ha->peer) && peer_is_heard(ha->peer))
			info = (struct sm_info){ sm->guid, own.sm_key, info.activity,
						 peer_identity(ha->peer)->priority,
						 peer_heartbeat(ha->peer)->state };
		else if (remote_sm_state(sm) == SM_NOT_ACTIVE)
			continue;
		g_array_append_val(master->sm_infos, info);
	}
}

static struct takeover_params takeover_params_of(const struct ha *ha, const struct lease *lease)
{
	const struct role *role = ha->role;
	struct takeover_params params = {
		.is_current = lease_is_current(lease) && role->cause != TAKEOVER_SPLIT &&
			      role->cause != TAKEOVER_FOREIGN,
		.is_planned = role->cause == TAKEOVER_HANDOVER,
		.is_first = !role->last_master_guid && !role->terms_ended,
	};

	/* No other master can have come between our last term and this one. */
	if (role->cause == TAKEOVER_RELOAD)
		params.is_current = true;
	else if (params.is_current && ha->config->ha_peer)
		params.lease_ends_us = MAX(lease_held_until_us(lease), ha_now_us(ha));
	return params;
}

static void announce_takeover(struct master *master)
{
	const struct ha *ha = master->ha;
	struct takeover *takeover = &master->takeover;
	unsigned lacking = takeover_lacks_spare_slots(master->task);
	g_autoptr(GString) outlook = g_string_new("our replica is current, ");

	takeover->reregisters_all = takeover_reregisters_all(master->task);
	takeover->quiet = !takeover->reregisters_all && !lacking;
	if (takeover->reregisters_all)
		g_string_assign(outlook, "every port will be told to reregister");
	else if (lacking)
		g_string_append_printf(outlook,
				       "but %u %s no spare P_Key slot, and must reregister",
				       lacking, lacking == 1 ? "port has" : "ports have");
	else
		g_string_append(outlook, "so no host need reregister");
	log_emit(ha->runtime, &became_master, "we are master, because %s; %s",
		 cause_texts[ha->role->cause], outlook->str);
}

struct master *master_new(const struct ha *ha, struct lease *lease, struct merge *merge,
			  uint64_t sender, struct reply_cache *replies)
{
	struct master *master = g_new(struct master, 1);
	struct takeover_params params = takeover_params_of(ha, lease);

	*master =
		(struct master){ ha, merge, .takeover = { ha->role->cause, .at_us = ha_now_us(ha) },
				 .sm_infos = g_array_new(FALSE, FALSE, sizeof(struct sm_info)),
				 .port_state = ha->port->info.state };
	lease_give_up(lease);
	replica_lead(ha->replica);
	list_sm_infos(master);
	if (ha->config->ha_peer) {
		master->leader = leader_new(&(struct leader_setup){
			ha->runtime, ha->link, ha_state(ha), replica_position(ha->replica),
			lease_promised_until_us(lease), on_committed, master });
		master->revision = revision_new(ha, master->leader);
		merge_begin_term(merge);
	}
	reconfiguration_prepare_term(ha);
	master->addressing = addressing_of(ha->config);
	master->sm = sm_new(&(struct sm_setup){
		ha->runtime,
		ha->config,
		ha_state(ha),
		ha->own_guid,
		master->sm_infos,
		{ master, may_send, try_commit, id_parity, twin_is_older, keys_are_stored },
		{ master, on_observed, on_progressed },
		replies });
	master->reconfiguration = reconfiguration_new(ha, subnet_barrier(sm_subnet(master->sm)));
	master->authority = authority_new(ha, master->sm);
	master->fence = fence_new(ha, master->sm);
	master->pkey_trial = pkey_trial_new(ha, master->sm);
	master->other_sms = other_sms_new(ha, master->sm, master->authority);
	master->task = takeover_begin(ha, master->sm, master->authority, &params);
	master->sensors = sensors_new(ha, master->sm, master->authority, master->task);
	announce_takeover(master);
	if (sender || params.is_planned)
		other_sms_acknowledge(master->other_sms, sender ? sender : peer_guid(ha->peer));
	return master;
}

void master_free(struct master *master)
{
	reconfiguration_free(master->reconfiguration);
	takeover_free(master->task);
	sm_free(master->sm);
	sensors_free(master->sensors);
	other_sms_free(master->other_sms);
	fence_free(master->fence);
	pkey_trial_free(master->pkey_trial);
	authority_free(master->authority);
	if (master->leader) {
		merge_end_term(master->merge, master->leader);
		replica_set_position(master->ha->replica, leader_position(master->leader));
		revision_free(master->revision);
		leader_free(master->leader);
	}
	g_array_unref(master->sm_infos);
	g_free(master);
}

/* SELF in a partition means both twins. */
static void record_standby(struct master *master)
{
	struct state *state = ha_state(master->ha);
	struct subnet_record record = state->subnet;

	record.standby_guid = peer_guid(master->ha->peer);

	const struct port *port = state_port_by_guid(state, record.standby_guid);

	if (state_put_subnet(state, &record) && port && port->endport)
		port_writer_request_pkeys(sm_port_writer(master->sm), port);
}

static struct role_event check_mastership(struct master *master)
{
	bool follows_gap = authority_renew(master->authority);

	if (follows_gap && !fence_would_show(master->fence))
		return (struct role_event){
			EVENT_DEPOSED,
			.why = "we stalled in mid-takeover, and may have been replaced"
		};
	fence_step(master->fence, master->leader ? leader_promised_until_us(master->leader) : 0);
	if (fence_found(master->fence))
		return (struct role_event){ EVENT_FENCED, .why = fence_found(master->fence) };
	if (!local_port_is_up(master->ha->port))
		return (struct role_event){ EVENT_RESIGNED, .why = "our port is down" };
	return NO_EVENT;
}

/* It has answered in our term, and its last poll has failed. Its own polls may have failed too. */
static bool twin_may_be_master_unseen(const struct ha *ha)
{
	const struct remote_sm *twin = sm_table_find(ha->sms, peer_guid(ha->peer));

	return ha_twin_is_unheard(ha) && twin && twin->answered_us > ha->role->since_us &&
	       twin->failures;
}

struct role_event master_step(struct master *master, bool standby_is_ready)
{
	const struct ha *ha = master->ha;
	struct role_event event = check_mastership(master);

	if (event.type)
		return event;
	/* A link that drops and returns between two readings. No trap can reach us to say so. */
	if (ha->port->info.state == PORT_INIT && master->port_state > PORT_INIT)
		sm_sweep(master->sm, SWEEP_HEAVY, "our own link has been reset");
	master->port_state = ha->port->info.state;
	if (peer_is_heard(ha->peer))
		record_standby(master);
	if (master->leader)
		revision_step(master->revision);
	if (master->leader && leader_has_follower(master->leader))
		merge_note_shared_state(master->merge);
	takeover_step(master->task);
	pkey_trial_step(master->pkey_trial, standby_is_ready && ha_state(ha)->subnet.hosts_moved);
	sensors_step(master->sensors);
	list_sm_infos(master);
	event = other_sms_step(master->other_sms, standby_is_ready);
	if (other_sms_sees_master(master->other_sms) || twin_may_be_master_unseen(ha))
		takeover_note_other_master(master->task);
	note_missed_fence(master);
	if (takeover_has_moved_hosts(master->task))
		fence_note_switch_written(master->fence);
	if (!event.type)
		authority_reconcile(master->authority,
				    takeover_is_warm(master->task) &&
					    !takeover_has_moved_hosts(master->task));
	return event;
}

/* A takeover knows how to move the SM's LID and the hosts', so a new term does that. */
struct role_event master_reconfigure(struct master *master)
{
	if (master->ha->role->state != ROLE_MASTER)
		return NO_EVENT;

	bool is_in_doubt =
		authority_is_in_doubt(master->authority) || takeover_awaits_fence(master->task);

	reconfiguration_step(master->reconfiguration, is_in_doubt);

	struct addressing wanted = addressing_of(master->ha->config);

	if (!memcmp(&wanted, &master->addressing, sizeof wanted))
		return NO_EVENT;
	return (struct role_event){ EVENT_READDRESSED, .cause = TAKEOVER_RELOAD,
				    .why = "other addresses take a new term" };
}

void master_change_config(struct master *master, const struct config_change *change)
{
	reconfiguration_request(master->reconfiguration, change);
}

void master_note_edit(const struct master *master)
{
	if (master->leader)
		revision_step(master->revision);
}

void master_note_stall(struct master *master)
{
	authority_revoke(master->authority);
	sm_discard_unanswered(master->sm);
	smp_window_note_stall(subnet_window(sm_subnet(master->sm)));
}

void master_note_silence(struct master *master, uint64_t overdue_us)
{
	const struct ha *ha = master->ha;

	authority_note_gap(master->authority);
	/* Its fence may have been lost, and our Sets would resume before the next poll. */
	sm_table_poll(ha->sms, ha_twin_guid(ha), 0);
	/* In two dead times a twin can start, grant and die. Unmoved hosts still ask at its LID. */
	if (overdue_us > ha_dead_us(ha) && ha_twin_guid(ha) && !peer_is_heard(ha->peer))
		takeover_note_other_master(master->task);
}

void master_note_poll(struct master *master)
{
	if (takeover_has_moved_hosts(master->task))
		other_sms_note_poll(master->other_sms);
}

void master_note_handover(struct master *master, uint64_t guid)
{
	const struct ha *ha = master->ha;

	/* A twin that is heard tells of its terms by heartbeat. */
	if (guid != ha_twin_guid(ha) || !peer_is_heard(ha->peer))
		authority_report(master->authority, EVIDENCE_OTHER_MASTER, NULL);
	other_sms_acknowledge(master->other_sms, guid);
}

void master_note_unmoved(struct master *master, uint16_t lid)
{
	takeover_note_unmoved(master->task, lid);
}

void master_receive_sa(struct master *master, const struct mad_packet *packet)
{
	struct mad_header header;

	wire_decode(&mad_header_layout, packet->bytes, &header);
	if ((header.method != METHOD_SET && header.method != METHOD_DELETE) ||
	    fence_admits_write(master->fence, packet->address.lid))
		sm_receive_sa(master->sm, packet);
}

bool master_receive_divergent_writes(struct master *master, ProtobufCBinaryData changes)
{
	return merge_receive(master->sm, master->authority, changes);
}

struct sm *master_sm(const struct master *master)
{
	return master->sm;
}

struct leader *master_leader(const struct master *master)
{
	return master ? master->leader : NULL;
}

struct takeover master_takeover(const struct master *master)
{
	return master->takeover;
}

bool master_has_moved_hosts(const struct master *master)
{
	return takeover_has_moved_hosts(master->task);
}

bool master_sees_another(const struct master *master)
{
	return other_sms_sees_master(master->other_sms);
}

bool master_sees_as_master(const struct master *master, const struct remote_sm *sm)
{
	return other_sms_is_master(master->other_sms, sm);
}

struct master_report master_report(const struct master *master)
{
	const struct ha *ha = master->ha;
	const struct endport *theirs = state_endport_by_gid(ha_state(ha), peer_guid(ha->peer));
	struct master_report report = { .sees_peer = theirs && theirs->record.in_service,
					.hosts_moved = master_has_moved_hosts(master) };

	other_sms_report(master->other_sms, &report);
	return report;
}

bool master_is_reconfiguring(const struct master *master)
{
	return reconfiguration_is_pending(master->reconfiguration);
}
