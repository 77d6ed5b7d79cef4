/* A master's dealings with the other SMs on its fabric (IBA 14.4.1), its twin among them. */
#include "ha/twin_private.h"

#define POLL_US US_PER_S
#define RANK_PATIENCE_US (2 * US_PER_S)
#define MASTER_POLL_US (100 * US_PER_MS)

enum {
	/* A higher SM that will not take the subnet when given it must not leave it unmanaged. */
	HEIR_CHANCES = 2
};

void rivals_reset(struct twin *twin)
{
	struct rivals *rivals = &twin->rivals;

	*rivals = (struct rivals){ .heir_guid = rivals->heir_guid,
				   .heir_chances_used = rivals->heir_chances_used };
}

bool rival_is_master(const struct twin *twin, const struct manager *manager)
{
	const struct peer *peer = twin->peer;

	if (manager->guid == peer->guid && peer_is_heard(peer) && peer->said.role != SM_MASTER &&
	    peer->said.echo_us > manager->answered_us)
		return false;
	return manager_state(manager) == SM_MASTER && manager->master_us > reign_since_us(twin) &&
	       twin_trusts(twin, &manager->info);
}

bool rival_spurns_handover(const struct twin *twin, const struct manager *manager)
{
	return manager->guid == twin->rivals.heir_guid &&
	       twin->rivals.heir_chances_used >= HEIR_CHANCES;
}

/* An SM that has just come into view may be the master of all that came with it. */
static bool may_be_master(const struct twin *twin, const struct manager *manager)
{
	bool is_twin = manager->guid == twin->peer->guid;

	if (is_twin && peer_is_heard(twin->peer) && !twin_peer_is_master(twin))
		return false;
	return rival_is_master(twin, manager) || (manager->listed_us > reign_since_us(twin) &&
						  !roll_has_verdict(twin->roll, manager));
}

static void update_hold(struct twin *twin)
{
	twin->rivals.hold_sets = twin->rivals.contests;
	EACH_MANAGER(manager, twin->roll)
	twin->rivals.hold_sets |= may_be_master(twin, manager);
}

void rivals_call_roll(struct twin *twin)
{
	roll_call(twin->roll, sm_subnet(twin_sm(twin)), twin_other_guid(twin));
	update_hold(twin);
	twin_step_within(twin, 0);
}

static void look_for_healing(struct twin *twin, const char *reason)
{
	if (twin_now_us(twin) < twin->rivals.next_look_us)
		return;
	twin->rivals.next_look_us = twin_now_us(twin) + POLL_US;
	sm_sweep(twin_sm(twin), SWEEP_LIGHT, reason);
}

/* Only an SM that we know of has reason to keep asking. The traps of a healing may be lost. */
void rivals_note_question(struct twin *twin)
{
	if (twin_other_guid(twin) && !roll_find(twin->roll, twin_other_guid(twin)) &&
	    sm_has_moved_hosts(twin_sm(twin)))
		look_for_healing(twin, "we are asked who we are, perhaps by the other twin");
}

void rivals_note_handover(struct twin *twin, uint64_t guid)
{
	twin->rivals.owed_acknowledge = guid;
	roll_ask(twin->roll, guid, 0);
	twin_step_within(twin, 0);
}

void rivals_note_master(struct twin *twin)
{
	twin->rivals.saw_master = true;
}

static void acknowledge(struct twin *twin)
{
	struct sm_info info = sm_info_of(twin);

	if (!roll_find(twin->roll, twin->rivals.owed_acknowledge))
		return;
	/* OpenSM refuses an ACKNOWLEDGE from a sender in any other state. */
	info.state = SM_STANDBY;
	roll_control(twin->roll, twin->rivals.owed_acknowledge, SM_CONTROL_ACKNOWLEDGE, &info);
	twin->rivals.owed_acknowledge = 0;
}

static void yield_to(struct twin *twin, uint64_t guid, const char *why)
{
	struct sm_info info = sm_info_of(twin);

	roll_control(twin->roll, guid, SM_CONTROL_HANDOVER, &info);
	reign_end(twin, false, why);
	election_stand_by(twin, guid);
}

static unsigned count_served_ports(const struct state *state)
{
	unsigned count = 0;

	EACH_ENDPORT(endport, state)
		count += endport->port && endport->record.in_service;
	return count;
}

/* Both twins are master of one fabric. Each judges by the same two heartbeats. */
static bool loses_contest(const struct twin *twin)
{
	const Pb__Heartbeat *said = &twin->peer->said;
	uint64_t term = twin_state(twin)->subnet.term;

	if (said->served_ports != twin->rivals.served_ports)
		return said->served_ports > twin->rivals.served_ports;
	return said->term != term ? said->term > term : twin_peer_outranks_us(twin);
}

static unsigned count_end_ports(const struct state *state)
{
	unsigned count = 0;

	EACH_NODE(node, state)
		for (unsigned number = 0; number <= node->record.info.port_count; number++)
			count += node->ports[number].guid != 0;
	return count;
}

/* With no Ethernet each judges alone. If neither finds itself the smaller, rank decides. */
static const char *why_yield_unheard(const struct twin *twin, const struct manager *other)
{
	const struct state *state = twin_state(twin);

	if (2 * count_served_ports(state) < count_end_ports(state))
		return "the other twin is master too, and has served more ports";
	if (manager_outranks_us(twin, other) &&
	    twin_now_us(twin) > twin->rivals.met_master_us + RANK_PATIENCE_US)
		return "the other twin is master too, and outranks us";
	return NULL;
}

/* Returns whether we are still master. */
static bool deal_with_twin(struct twin *twin)
{
	struct rivals *rivals = &twin->rivals;
	const struct manager *other = roll_find(twin->roll, twin_other_guid(twin));
	bool is_rival = other && rival_is_master(twin, other);
	bool is_in_reach = is_rival || (other && other->listed_us > reign_since_us(twin));
	bool contests = twin_peer_is_master(twin) && (is_in_reach || twin->peer->said.contests);
	const char *why;

	if (!rivals->saw_master)
		rivals->met_master_us = twin_now_us(twin);
	if (contests != rivals->contests)
		rivals->served_ports = contests ? count_served_ports(twin_state(twin)) : 0;
	rivals->contests = contests;
	if (contests && twin->peer->said.contests && loses_contest(twin)) {
		yield_to(twin, twin->peer->guid,
			 "the other twin is master too, and has served more ports or more lately");
		return false;
	}
	if (is_rival && !peer_is_heard(twin->peer) && (why = why_yield_unheard(twin, other))) {
		yield_to(twin, other->guid, why);
		return false;
	}
	if (!other && twin_peer_is_master(twin))
		look_for_healing(twin, "the other twin is master of a part that we cannot reach");
	return true;
}

static void poll_all(struct twin *twin)
{
	EACH_MANAGER(manager, twin->roll)
	{
		bool is_twin = manager->guid == twin->peer->guid;
		bool is_master = rival_is_master(twin, manager);
		uint64_t asked_us = manager->asked_us;
		const struct port *port = state_port_by_guid(twin_state(twin), manager->guid);

		roll_ask(twin->roll, manager->guid,
			 is_master || (is_twin && twin_peer_is_master(twin)) ? MASTER_POLL_US
									     : POLL_US);
		if (is_master && manager->failures && asked_us != manager->asked_us)
			sm_sweep(twin_sm(twin), SWEEP_LIGHT,
				 "the way to another master may have changed");
		if (is_master && !is_twin && port &&
		    asked_us / POLL_US != manager->asked_us / POLL_US)
			sm_info_send_trap(twin, port->info.lid);
	}
}

static const struct manager *find_heir(const struct twin *twin)
{
	const struct manager *best = NULL;

	EACH_MANAGER(manager, twin->roll)
	{
		bool is_willing =
			rival_is_master(twin, manager) ||
			(manager_state(manager) == SM_STANDBY && !twin_may_be(twin, manager) &&
			 !rival_spurns_handover(twin, manager));

		if (manager->guid != twin_other_guid(twin) && is_willing &&
		    twin_trusts(twin, &manager->info) && manager_outranks_us(twin, manager) &&
		    (!best || outranks(manager->info.priority, manager->guid, best->info.priority,
				       best->guid)))
			best = manager;
	}
	return best;
}

static void give_way(struct twin *twin, const struct manager *heir)
{
	struct rivals *rivals = &twin->rivals;
	const struct peer *peer = twin->peer;

	/* It would only pass the subnet on to our twin, and every port would reregister. */
	if (!rival_is_master(twin, heir) && !status_why_unfit(twin) &&
	    outranks(peer->priority, peer->guid, heir->info.priority, heir->guid)) {
		handover_begin(twin);
		return;
	}
	if (heir->guid != rivals->heir_guid || heir->master_us)
		rivals->heir_chances_used = 0;
	rivals->heir_guid = heir->guid;
	rivals->heir_chances_used++;
	yield_to(twin, heir->guid, "another subnet manager outranks us");
}

static void audit_after_rival(struct twin *twin)
{
	bool sees_master = twin->rivals.contests;

	EACH_MANAGER(manager, twin->roll)
	sees_master |= rival_is_master(twin, manager);
	if (twin->rivals.saw_master && !sees_master)
		sm_audit_after_rival(twin_sm(twin), "another master has yielded or gone");
	twin->rivals.saw_master = sees_master;
}

/* Without the Ethernet it may have taken over between two polls, and died before its fence held. */
static void audit_after_unheard_twin(struct twin *twin)
{
	const struct manager *other = roll_find(twin->roll, twin->peer->guid);
	bool is_unheard = peer_is_unaccounted_for(twin->peer);
	bool answers = other && manager_state(other) != SM_NOT_ACTIVE;

	if (twin->rivals.twin_is_only_in_band && is_unheard && !answers)
		sm_audit_after_rival(twin_sm(twin), "the other twin has gone without a word");
	twin->rivals.twin_is_only_in_band = is_unheard && answers;
}

void rivals_step(struct twin *twin)
{
	const struct manager *heir;

	if (!deal_with_twin(twin))
		return;
	acknowledge(twin);
	poll_all(twin);
	update_hold(twin);
	audit_after_rival(twin);
	audit_after_unheard_twin(twin);
	if (!handover_is_leaving(twin) && (heir = find_heir(twin)))
		give_way(twin, heir);
}
