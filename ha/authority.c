#include "ha/authority.h"

#include "sm/model/reregistration.h"

/* How long a Set that another master sent last may still be on its way. */
#define STRAY_SET_US (250 * US_PER_MS)

#define EVIDENCE_ROW(NAME, scope, reason) [EVIDENCE_##NAME] = { scope, reason },

static const struct policy {
	unsigned scope;
	const char *reason;
} policies[] = { EVIDENCE_TABLE(EVIDENCE_ROW) };

struct authority {
	const struct ha *ha;
	struct sm *sm;
	uint64_t exclusive_until_us;
	bool holds_sets;

	/* The other twin as it was at the last proof, and at the last before a gap. */
	struct peer_snapshot {
		uint64_t incarnation; /* zero if it had stopped, or has spoken since the gap */
		enum sm_state state;
		bool was_alive;
	} at_proof, before_gap;
	uint64_t gap_ended_us;

	/* Its ports have needs_reregister set at once, so a takeover inherits that part. */
	struct doubt {
		const struct policy *widest; /* NULL while there is none */
		uint64_t latest_us;
	} doubt;
};

static uint64_t peer_proof_ends_us(const struct ha *ha)
{
	uint64_t echo_us = peer_heartbeat(ha->peer)->echo_us;

	return echo_us && peer_denies_being_master(ha->peer) ? echo_us + ha_shortest_dead_us(ha) / 2
							     : 0;
}

static uint64_t proof_ends_us(const struct ha *ha)
{
	return MAX(ha_port_is_fresh_until_us(ha), peer_proof_ends_us(ha));
}

static struct peer_snapshot snapshot(const struct ha *ha)
{
	const struct peer *peer = ha->peer;

	return (struct peer_snapshot){ peer_has_stopped(peer) ? 0
							      : peer_identity(peer)->incarnation,
				       peer_heartbeat(peer)->state, ha_twin_is_alive(ha) };
}

struct authority *authority_new(const struct ha *ha, struct sm *sm)
{
	struct authority *authority = g_new(struct authority, 1);

	*authority = (struct authority){ ha, sm, MAX(proof_ends_us(ha), ha_now_us(ha)),
					 .at_proof = snapshot(ha) };
	return authority;
}

void authority_free(struct authority *authority)
{
	g_free(authority);
}

void authority_report(struct authority *authority, enum evidence evidence,
		      const struct endport *endport)
{
	const struct policy *policy = &policies[evidence];
	struct doubt *doubt = &authority->doubt;

	if (policy->scope == SCOPE_PORTS) {
		sm_reregister(authority->sm, endport);
		return;
	}
	if (policy->scope >= SCOPE_ALL)
		reregistration_require_all(ha_state(authority->ha));
	if (policy->scope >= SCOPE_ALL || evidence == EVIDENCE_OTHER_MASTER)
		sm_distrust_qos(authority->sm);
	if (!doubt->widest || policy->scope >= doubt->widest->scope)
		doubt->widest = policy;
	doubt->latest_us = ha_now_us(authority->ha);
}

void authority_reconcile(struct authority *authority, bool is_busy)
{
	const struct policy *widest = authority->doubt.widest;

	if (!widest || ha_now_us(authority->ha) < authority->doubt.latest_us + STRAY_SET_US ||
	    (is_busy && widest->scope < SCOPE_ALL))
		return;
	authority->doubt = (struct doubt){ 0 };
	sm_sweep(authority->sm, SWEEP_AUDIT, widest->reason);
}

bool authority_is_in_doubt(const struct authority *authority)
{
	return authority->doubt.widest || sm_is_sweeping(authority->sm);
}

static bool gap_is_recent(const struct authority *authority)
{
	return authority->gap_ended_us &&
	       ha_now_us(authority->ha) < authority->gap_ended_us + ha_dead_us(authority->ha);
}

/*
 * Only the process that lived through the gap can say what it granted in it. One that speaks as
 * master has not said so yet: it does when it yields.
 */
static void check_incarnation(struct authority *authority)
{
	const struct peer *peer = authority->ha->peer;
	struct peer_snapshot *before = &authority->before_gap;
	bool is_same = before->incarnation == peer_identity(peer)->incarnation;

	if (!before->incarnation || (is_same && peer_is_master(peer)))
		return;
	if (is_same && peer_heartbeat(peer)->echo_us >= authority->gap_ended_us &&
	    peer_heartbeat(peer)->state != SM_MASTER) {
		before->incarnation = 0;
	} else if (!is_same || (before->was_alive && !gap_is_recent(authority))) {
		before->incarnation = 0;
		authority_report(authority, EVIDENCE_PEER_RESTARTED, NULL);
	}
}

bool authority_renew(struct authority *authority)
{
	const struct ha *ha = authority->ha;
	uint64_t now_us = ha_now_us(ha), until_us = proof_ends_us(ha);
	/* Proof lasts half the dead time. The rest, less two ticks, is too short for a takeover. */
	bool follows_gap =
		until_us > now_us && ha->config->ha_peer &&
		now_us > authority->exclusive_until_us + ha_shortest_dead_us(ha) * 3 / 10;

	if (follows_gap) {
		if (!authority->before_gap.incarnation)
			authority->before_gap.incarnation = authority->at_proof.incarnation;
		authority->before_gap.state = authority->at_proof.state;
		authority->before_gap.was_alive = authority->at_proof.was_alive;
		authority->gap_ended_us = now_us;
		authority_report(authority, EVIDENCE_STALL, NULL);
	}
	if (until_us > now_us) {
		authority->exclusive_until_us = until_us;
		authority->at_proof = snapshot(ha);
	}
	check_incarnation(authority);
	return follows_gap;
}

void authority_revoke(struct authority *authority)
{
	authority->exclusive_until_us =
		MIN(authority->exclusive_until_us, ha_now_us(authority->ha));
}

void authority_note_gap(struct authority *authority)
{
	authority->exclusive_until_us = 0;
}

void authority_hold_sets(struct authority *authority, bool held)
{
	authority->holds_sets = held;
}

/*
 * A fence can be lost, so just after a gap our own port proves too little. Only a master that was
 * dead before the gap is not waited for.
 */
bool authority_awaits_peer(const struct authority *authority)
{
	const struct peer_snapshot *before = &authority->before_gap;

	return gap_is_recent(authority) && (before->state != SM_MASTER || before->was_alive) &&
	       ha_now_us(authority->ha) >= peer_proof_ends_us(authority->ha);
}

/* A master that has our LID may be there still, and to write over its route would fence it too. */
static bool may_set(const struct authority *authority)
{
	const struct policy *doubt = authority->doubt.widest;

	if (authority->holds_sets || (doubt && doubt->scope == SCOPE_MASTERSHIP))
		return false;
	return !authority_awaits_peer(authority);
}

bool authority_may_send(const struct authority *authority, enum send_kind kind)
{
	return ha_now_us(authority->ha) < authority->exclusive_until_us &&
	       (kind != SEND_SET || may_set(authority));
}
