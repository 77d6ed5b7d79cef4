/*
 * The parts of a twin. Input only records what was heard. Every decision is made in one step, from
 * all that is then known, so the order in which news arrives does not matter.
 */
#pragma once

#include "ha/guard.h"
#include "ha/peer.h"
#include "ha/roll.h"
#include "ha/twin.h"
#include "replication/leader.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/sm.h"

/* Who owns each member is said beside it. The others only read it. */
struct twin {
	/* twin.c */
	struct runtime *runtime;
	const struct config *config;
	struct twin_setup setup;
	uint64_t guid, started_us;
	struct replica *replica;
	struct peer *peer;
	struct guard *guard;
	struct roll *roll;
	struct timer tick, step;
	enum injected_fault injected_fault;
	uint64_t fault_ends_us;
	uint64_t stale_arrival; /* MADs from before this one lay waiting through a stall */

	/* heartbeat.c */
	struct lease {
		uint64_t held_until_us, promised_until_us;
		/* What the process before this one may have promised, before it crashed. */
		uint64_t inherited_until_us;
	} lease;

	/* reign.c */
	struct reign *reign; /* NULL unless we are master */
	struct divergent_writes *divergent_writes;
	struct takeover last_takeover;
	bool wrote_epoch, was_fenced, has_been_in_sync;
	uint32_t reigns_ended;

	/* election.c */
	struct election {
		uint64_t master_guid, since_us; /* whom we stand by for; zero while we look */
		enum takeover_cause cause;	/* why we look */
		bool is_disabled, has_known_master;
		struct scout *scout;
		uint64_t roll_called_us, next_scout_us, scout_pause_us, next_routes_us;
	} election;

	/* rivals.c */
	struct rivals {
		bool hold_sets, contests, saw_master, twin_is_only_in_band;
		unsigned served_ports;
		uint64_t owed_acknowledge, next_look_us, met_master_us;
		uint64_t heir_guid; /* the last stranger that we handed over to */
		unsigned heir_chances_used;
	} rivals;

	/* handover.c */
	struct handover {
		enum handover_stage {
			HANDOVER_NONE,
			HANDOVER_ASKING,   /* we are the standby */
			HANDOVER_DRAINING, /* we are the master */
			HANDOVER_YIELDED,  /* we were */
			HANDOVER_MOVING,   /* the new master is moving the hosts */
		} stage;
		bool is_to_us, is_stopping, has_tried, is_gone;
		uint64_t since_us, linger_until_us;
		GQueue waiters;
	} handover;

	/* relay.c */
	struct relay {
		GQueue held;
		unsigned sent_this_tick;
	} relay;

	/* alarms.c */
	uint64_t fit_us;

	/* status.c */
	char not_ready[256];
};

static inline uint64_t twin_now_us(const struct twin *twin)
{
	return runtime_now_us(twin->runtime);
}

static inline uint64_t twin_dead_us(const struct twin *twin)
{
	return dead_time_us(twin->config);
}

static inline struct name twin_name_of(const struct twin *twin, uint64_t guid)
{
	return guid_name(twin->config, twin_state(twin), guid);
}

static inline bool twin_peer_is_master(const struct twin *twin)
{
	return peer_is_heard(twin->peer) && twin->peer->said.role == SM_MASTER;
}

static inline bool twin_peer_outranks_us(const struct twin *twin)
{
	return outranks(twin->peer->priority, twin->peer->guid, twin->config->sm_priority,
			twin->guid);
}

static inline bool manager_outranks_us(const struct twin *twin, const struct manager *manager)
{
	return outranks(manager->info.priority, manager->guid, twin->config->sm_priority,
			twin->guid);
}

/* twin.c */
void twin_step_within(struct twin *twin, uint64_t delay_us);
enum sm_state twin_role(const struct twin *twin);
/* The other twin's port, from its hello or else from the stored state. Zero if unknown. */
uint64_t twin_other_guid(const struct twin *twin);
/* Whether that is the other twin, or a newcomer that may yet say so over Ethernet. */
bool twin_may_be(const struct twin *twin, const struct manager *manager);
/* An SM with another SM_Key gets an alarm, and no say in who is master (IBA C14-61.2.1). */
bool twin_trusts(const struct twin *twin, const struct sm_info *info);

/* heartbeat.c: what we tell the peer, and the lease that goes with it */
Pb__Heartbeat heartbeat_compose(const struct twin *twin);
void heartbeat_send(struct twin *twin, bool is_due);
void heartbeat_take_lease(struct twin *twin);
void lease_inherit(struct twin *twin);
void lease_give_up(struct twin *twin);
/* Whether the replica provably holds all that any master has acknowledged. */
bool twin_is_current(const struct twin *twin);

/* reign.c: being master */
void reign_begin(struct twin *twin, enum takeover_cause cause);
/* `is_last_word`: as far as we know, no other master has been at work. */
void reign_end(struct twin *twin, bool is_last_word, const char *why);
void reign_step(struct twin *twin);
void reign_note_stall(struct twin *twin, uint64_t stalled_us);
/* Another is master: we no longer have the last word, and it gets our legacy if it is the twin. */
void reign_note_successor(struct twin *twin);
/* These are NULL unless we are master, and the leader also for a single SM. */
struct leader *reign_leader(const struct twin *twin);
uint64_t reign_since_us(const struct twin *twin);

/* election.c: not being master */
void election_step(struct twin *twin);
void election_stand_by(struct twin *twin, uint64_t master_guid);
void election_look_for_master(struct twin *twin, enum takeover_cause cause);
void election_disable(struct twin *twin);
bool election_is_candidate(const struct twin *twin);
bool election_consents(const struct twin *twin);

/* search.c: looking for a master on the fabric */
enum search_result {
	SEARCH_GOING_ON,
	SEARCH_FOUND_MASTER,
	SEARCH_FOUND_NONE,
};
enum search_result search_step(struct twin *twin, uint64_t *master_guid);
void search_end(struct twin *twin);

/* rivals.c: a master's dealings with other SMs */
void rivals_step(struct twin *twin);
void rivals_reset(struct twin *twin);
void rivals_call_roll(struct twin *twin);
void rivals_note_question(struct twin *twin);
/* There has been another master, though we may never have caught it at it. */
void rivals_note_master(struct twin *twin);
void rivals_note_handover(struct twin *twin, uint64_t guid);
/* Whether it has answered as master since we became one. */
bool rival_is_master(const struct twin *twin, const struct manager *manager);
bool rival_spurns_handover(const struct twin *twin, const struct manager *manager);

/* handover.c */
void handover_step(struct twin *twin);
void handover_begin(struct twin *twin);
void handover_clear(struct twin *twin);

static inline bool handover_is_leaving(const struct twin *twin)
{
	return twin->handover.stage == HANDOVER_DRAINING ||
	       twin->handover.stage == HANDOVER_YIELDED;
}

/* sm_info.c: SMInfo, as others ask it of us */
struct sm_info sm_info_of(const struct twin *twin);
void sm_info_answer(struct twin *twin, const struct smp *request, const struct mad_address *from);
/* Tells a lower master that we are here. */
void sm_info_send_trap(struct twin *twin, uint16_t master_lid);

/* relay.c: SA requests, wherever the master is */
void relay_take(struct twin *twin, const struct mad_packet *packet);
void relay_receive(struct twin *twin, const Pb__Relay *relay);
void relay_release(struct twin *twin);
void relay_discard(struct twin *twin);

/* status.c */
/* Why a handover would not be quiet, or NULL. */
const char *status_why_unfit(const struct twin *twin);

/* alarms.c */
void alarms_update(struct twin *twin);
