/*
 * The election, the lease, the fence, handover and the evidence of another writer: two twins, the
 * switch next to each, one host and one registration, in ticks of one heartbeat. docs/testing.md
 * has the bounds, and what is left out.
 *
 * A timestamp appears as its age, which stops counting once it is too old to matter.
 *
 * -DMASTER_SM_LID    hosts follow a LID that moves, and the fence takes that LID away
 * -DFAULTS=A,B+C     the first fault is of kind A, the second of B or C, and there is no third
 * -DLASTING=A+B      faults of these kinds are never repaired
 * -DLATE_HEARTBEATS  a heartbeat takes up to a tick, even on a sound link
 * -DIGNORED=ROW,ROW  up to four rows of ha/evidence.h have no effect
 * -DNO_...           takes a mechanism out
 * -DWITNESS=CAUSE    fails when a takeover of that cause carries a registration across quietly
 */
#include "ha/evidence.h"

#define CRASH 1
#define POWER_LOSS 2
#define HANG 4
#define STEP_DOWN 8
#define HANDOVER 16
#define LINK_SILENCE 32
#define LINK_RESET 64
#define FABRIC_SPLIT 128
#define LOST_POLL 256
#define MUTE_PORT 512	 /* it answers no SMP from the fabric, but hosts still reach its SA */
#define MUTE_SWITCH 1024 /* it answers no SMP, but still forwards */
#define ANY 2047
#define AT_0 2048 /* added to kinds: only at twin 0, which begins as master */
#define AT_1 4096

#ifndef FAULTS
#define FAULTS ANY
#endif
#ifndef LASTING
#define LASTING 0
#endif
#ifndef IGNORED
#define IGNORED NO_EVIDENCE
#endif

#define FRESH 1 /* how long an echo, or a reading of one's own port, allows sends */
#define DEAD 2
#define LEASE (2 * DEAD)
#ifndef CALM
#define CALM (DEAD + 3) /* by when all is repaired, once nothing changes */
#endif

#define peer (1 - i)
#define NOBODY 2
#define when(condition, action) if :: condition -> action :: else fi
#define older(age, limit) age = (age < limit -> age + 1 : limit)

#define ROW_NAME(name, scope, reason) name,
#define ROW_SCOPE(name, scope, reason) + (evidence == name) * scope
mtype = { EVIDENCE_TABLE(ROW_NAME) NO_EVIDENCE };
mtype:link = { UP, SILENT, RESET };
mtype:cause = { UNPLANNED, PLANNED, TAKEN_BACK };

/* Each repeats all that the ones before it said, so a link need keep only the latest. */
typedef heartbeat {
	bool is_there, is_master, is_current, is_leaving, grants_lease;
	bool follows, has_log; /* a standby asks for this epoch's log; a master sends it */
	bool has_record, needs_reregister;
	bool term_ended, has_restarted, granted_alone;
	unsigned age : 3;
	unsigned echo_age : 3
}

typedef twin {
	bool is_up, is_stalled, is_due, is_master, is_leaving;
	bool has_record, needs_reregister; /* the replicated state */
	bool link_closed, peer_is_master, peer_is_current, peer_is_leaving;
	bool follows, has_log, has_follower;
	bool holds_reply, is_acknowledged;
	bool holds_sets;  /* after a stall, since a fence may be on its way */
	bool is_alone;	  /* it may acknowledge what its twin lacks */
	bool checks_host; /* but its switch is silent, so only to a host that names it */

	/* What a takeover has yet to do. */
	bool must_fence_port, must_fence_switch, must_move_host, watches_lease, fence_is_overdue;
	bool expects_stray_sets, needs_audit;

	/* What the sensors remember. The first three last until the other twin has heard them. */
	bool term_ended, has_restarted, granted_alone;
	bool missed_tick, awaits_incarnation, sees_master, sees_peer, sees_split;

	/* The fabric at its end. */
	bool port_is_mute, switch_is_mute, set_in_flight;
	bool has_foreign_tables; /* for the check alone: they are not as this master wrote them */

	unsigned silence : 2;
	unsigned answer_due_in : 2; /* 1 + the ticks left to a twin that was alive before a stall */
	unsigned peer_stamp_age : 3;
	unsigned lease_age : 3;	  /* of its own timestamp, as the other twin echoed it */
	unsigned grant_age : 3;	  /* of the last lease that it gave */
	unsigned proof_age : 1;	  /* exclusive_until has passed when this is FRESH */
	unsigned deposed_for : 2; /* for the check alone: 1 + the ticks since its port was fenced */

	/* MasterSMLID. With master_sm_lid: who has given the port its LID, and the LFT's entry. */
	unsigned port_names : 2;
	unsigned switch_names : 2
}

twin twins[2];
heartbeat inbox[2];

mtype:link ethernet = UP;
bool is_whole = true;
byte cut_off = NOBODY;	 /* from the host, until a master has activated the link between them */
byte favourite = NOBODY; /* by rank, which is drawn when it first matters */

bit host_sa; /* its MasterSMLID. With master_sm_lid: where its switch leads that LID */
bool host_was_promised;

bool has_handed_over;
byte faults, calm;
#ifdef WITNESS
mtype:cause last_cause;
#endif

#define me twins[i]
#define other twins[peer]
#define runs(t) (twins[t].is_up && !twins[t].is_stalled)
#define rules(t) (runs(t) && twins[t].is_master)
#define has_mail(t) (runs(t) && inbox[t].is_there && ethernet == UP)
#define hears_peer (me.silence < DEAD && !me.link_closed)
#define hears_standby (hears_peer && !me.peer_is_master)
#define reaches_host (is_whole || cut_off != i)
#define reaches_peer_port (is_whole && !other.port_is_mute)
#define reaches_peer_switch (is_whole && !other.switch_is_mute)
#define peer_has_power (other.is_up || other.port_names != NOBODY)
#define peer_answers (reaches_peer_port && runs(peer))
#define any_is_mute \
	(twins[0].port_is_mute || twins[0].switch_is_mute || twins[1].port_is_mute || \
	 twins[1].switch_is_mute)

#ifdef MASTER_SM_LID
#define host_reaches_sa (cut_off != i && host_sa == i && me.switch_names == i && me.port_names == i)
#else
#define host_reaches_sa (cut_off != i && host_sa == i)
#endif

/* A deposed master may go on for FRESH after the fence, so that much of the lease is unusable. */
#define is_current_now (me.lease_age + FRESH < LEASE)

#ifdef NO_LEASE
#define promise_has_ended (!hears_peer)
#else
#define promise_has_ended (me.grant_age == LEASE)
#endif

#ifdef NO_FENCE
#define may_send true
#else
#define may_send (me.proof_age < FRESH)
#endif
#define may_set (rules(i) && may_send && !me.sees_master && !me.is_leaving && !me.holds_sets)

/* What a master can do next, in this order. */
#define can_fence \
	(me.must_fence_port && reaches_peer_port || me.must_fence_switch && reaches_peer_switch)
#define can_activate (is_whole && cut_off != NOBODY)
#define can_move_host (reaches_host && me.must_move_host)
#define can_reregister (reaches_host && me.needs_reregister)
#define can_audit (me.needs_audit && !any_is_mute)
#define is_taking_over (can_fence || can_move_host)
#define has_work (may_set && (is_taking_over || can_activate || can_reregister || can_audit))

/* The checks. After more than one fault, the news may take until things are calm. */
#define ONE_WRITER (me.deposed_for <= FRESH)
#define host_is_safe(t) (!host_was_promised || twins[t].has_record || twins[t].needs_reregister)
#define NOTHING_LOST (!rules(host_sa) || host_is_safe(host_sa) || faults - has_handed_over > 1)
#define NOTHING_LOST_IN_THE_END (!rules(i) || !reaches_host || host_is_safe(i))
#define TABLES_REPAIRED (!rules(i) || !is_whole || !me.has_foreign_tables && host_reaches_sa)
#define A_MASTER_IN_THE_END \
	(is_whole -> rules(0) + rules(1) == (runs(0) || runs(1)) : \
		     rules(0) == runs(0) && rules(1) == runs(1))

#define check(name, condition) when(!(condition), printf(name); printf(" fails\n"); assert(false))

/* The one policy. Whether the evidence names the host's port matters only to SCOPE_PORTS. */
#define NONE_OF(a, b, c, d, ...) (evidence != a && evidence != b && evidence != c && evidence != d)
#define IS_HEEDED(...) NONE_OF(__VA_ARGS__, NO_EVIDENCE, NO_EVIDENCE, NO_EVIDENCE, NO_EVIDENCE)
#define SCOPE (IS_HEEDED(IGNORED) * (0 EVIDENCE_TABLE(ROW_SCOPE)))
inline report(evidence, names_host)
{
	printf("twin %d has evidence: %e\n", i, evidence);
	when(SCOPE == SCOPE_TABLES || SCOPE >= SCOPE_ALL, me.expects_stray_sets = true);
	me.needs_reregister = me.needs_reregister || SCOPE >= SCOPE_ALL ||
			      SCOPE == SCOPE_PORTS && names_host
}

inline empty_inbox(t)
{
	inbox[t].is_there = false; inbox[t].is_master = false; inbox[t].is_current = false;
	inbox[t].is_leaving = false; inbox[t].grants_lease = false;
	inbox[t].follows = false; inbox[t].has_log = false;
	inbox[t].has_record = false; inbox[t].needs_reregister = false;
	inbox[t].term_ended = false; inbox[t].has_restarted = false; inbox[t].granted_alone = false;
	inbox[t].age = 0; inbox[t].echo_age = 0
}

inline end_term()
{
	me.is_master = false; me.term_ended = true; me.has_follower = false;
	me.holds_reply = false; me.is_acknowledged = false;
	me.is_alone = false; me.checks_host = false;
	me.must_fence_port = false; me.must_fence_switch = false; me.must_move_host = false;
	me.watches_lease = false; me.fence_is_overdue = false;
	me.expects_stray_sets = false; me.needs_audit = false; me.has_foreign_tables = false;
	me.missed_tick = false; me.awaits_incarnation = false; me.answer_due_in = 0;
	me.holds_sets = false;
	me.sees_master = false; me.sees_peer = false; me.sees_split = false;
	me.proof_age = FRESH;
	twins[0].deposed_for = 0; twins[1].deposed_for = 0
}

inline step_down()
{
	end_term(); me.is_leaving = false; me.lease_age = LEASE
}

/* No request for the log of an older epoch counts, and no log that was sent for one. */
inline forget_epoch()
{
	me.follows = false; me.has_log = false; other.has_follower = false;
	other.follows = false; other.has_log = false;
	inbox[i].follows = false; inbox[peer].follows = false;
	inbox[i].has_log = false; inbox[peer].has_log = false
}

#define is_planned (hears_standby && me.peer_is_leaving)
inline take_over()
{
	printf("twin %d takes over; current: %d\n", i, is_current_now);
	when(!is_planned, report(UNPLANNED_TAKEOVER, false));
#ifdef WITNESS
	/* Without its successor's log, the only lease that it can have is the handover's. */
	last_cause = (is_planned -> PLANNED :
		      (i == 0 && has_handed_over && !me.has_log -> TAKEN_BACK : UNPLANNED));
#endif
	me.is_master = true; me.port_names = i; me.switch_names = i; me.proof_age = 0;
	me.must_fence_port = true; me.must_fence_switch = true; me.must_move_host = true;
	me.needs_audit = true; me.has_foreign_tables = true;
	me.watches_lease = is_current_now && (is_whole || !hears_peer);
	when(!me.watches_lease, me.needs_reregister = true; me.lease_age = LEASE);
	forget_epoch()
}

#define mail inbox[peer]
inline send_heartbeat()
{
	if
	:: ethernet != RESET && other.is_up ->
		mail.is_there = true; mail.age = 0; mail.echo_age = me.peer_stamp_age;
		mail.is_master = me.is_master; mail.is_leaving = me.is_leaving;
		mail.is_current = !me.is_master && is_current_now;
		mail.follows = me.follows; mail.has_log = me.has_follower;
		mail.has_record = (me.has_follower || me.has_log) && me.has_record;
		mail.needs_reregister = me.has_follower && me.needs_reregister;
		mail.term_ended = me.term_ended; mail.has_restarted = me.has_restarted;
		mail.granted_alone = me.follows && me.granted_alone;
		mail.grants_lease = hears_peer &&
			(me.is_master -> me.has_follower && may_send :
					 me.follows && me.peer_is_leaving);
#ifdef NO_HANDOVER_LEASE
		when(mail.grants_lease && me.is_master,
#else
		when(mail.grants_lease,
#endif
		     me.grant_age = 0; me.is_alone = false; me.checks_host = false)
	:: else
	fi
}
#undef mail

#define mail inbox[i]
inline read_as_master()
{
	when(mail.term_ended, report(PEER_TERM_ENDED, false));
	when(mail.has_restarted && me.awaits_incarnation, report(PEER_RESTARTED, false));
	when(mail.granted_alone, report(DIVERGENT_WRITES, true); other.granted_alone = false);
	when(mail.has_restarted || mail.age == 0,
	     me.awaits_incarnation = false; me.answer_due_in = 0);
	me.has_follower = mail.follows;
	when(mail.follows, me.is_acknowledged = mail.has_record);
	when(!mail.is_master && mail.echo_age < me.proof_age, me.proof_age = mail.echo_age);
	when(mail.grants_lease && !mail.is_master && me.is_leaving, me.lease_age = mail.echo_age)
}

inline read_as_standby()
{
	me.has_log = mail.has_log && me.follows;
	when(me.has_log,
	     me.has_record = mail.has_record; me.needs_reregister = mail.needs_reregister;
	     when(mail.grants_lease, me.lease_age = mail.echo_age));
	me.follows = mail.is_master;
	when(mail.is_master, me.is_leaving = false)
}

inline read_heartbeat()
{
	me.silence = 0; me.link_closed = false; me.peer_stamp_age = mail.age;
	me.peer_is_master = mail.is_master; me.peer_is_current = mail.is_current;
	me.peer_is_leaving = mail.is_leaving;
	if
	:: me.is_master -> read_as_master()
	:: else -> read_as_standby()
	fi;
	when(mail.term_ended, other.term_ended = false);
	when(mail.has_restarted, other.has_restarted = false);
	empty_inbox(i)
}

/* The failure table. A twin that hears its peer needs its consent, or a proven split. */
inline stand_by(master_answers)
{
	when(!hears_peer, me.is_leaving = false);
	if
	:: !master_answers && !me.is_leaving &&
	   (!hears_peer || !is_whole ||
	    !me.peer_is_master &&
	    (me.peer_is_leaving || is_current_now || !me.peer_is_current && favourite == i)) ->
		take_over()
	:: else
	fi
}

#ifdef NO_FENCE
#define port_is_fenced false
#else
#define port_is_fenced (me.port_names != i)
#endif
#if defined NO_FENCE || defined NO_SWITCH_FENCE
#define switch_is_fenced false
#else
#define switch_is_fenced (!hears_peer && !me.switch_is_mute && me.switch_names != i)
#endif

/* A twin that has yielded is harmless only while it is heard to say so. */
inline watch_lease()
{
	if
	:: me.watches_lease && !me.must_fence_port ->
		me.watches_lease = false; me.lease_age = LEASE
	:: me.watches_lease && me.must_fence_port && !is_current_now && !hears_standby ->
		me.watches_lease = false; me.lease_age = LEASE;
		if
		:: !is_whole ->
#ifndef NO_DOUBT_AFTER_LEASE
			/* The split may heal before the host has moved. */
			report(PORT_UNFENCED, me.must_move_host);
#endif
			skip
		:: is_whole && peer_has_power && me.must_fence_switch ->
			me.fence_is_overdue = true; report(FENCE_LATE, false)
		:: is_whole && peer_has_power && !me.must_fence_switch ->
			me.fence_is_overdue = true; report(PORT_UNFENCED, me.must_move_host)
		:: else
		fi
	:: else
	fi
}

inline doubt_unmoved_host()
{
#ifndef NO_DOUBT_AFTER_LEASE
	when(me.must_move_host && !me.watches_lease, report(PORT_UNFENCED, true));
#endif
	skip
}

inline watch_fabric(master_answers)
{
	when(me.sees_master && !master_answers, report(OTHER_MASTER, false));
	me.sees_master = master_answers;
	when(master_answers, doubt_unmoved_host());
	when(me.sees_peer && !hears_peer && !peer_answers, report(PEER_VANISHED, false));
	me.sees_peer = hears_peer || peer_answers;
	when(me.answer_due_in == 1,
	     report(PEER_RESTARTED, false); me.answer_due_in = 0; me.awaits_incarnation = false);
	when(cut_off == i, report(CUT_OFF, true));
	/* Switches that come back into view are programmed anew. */
	when(me.sees_split && is_whole,
	     me.needs_audit = true;
	     when(cut_off == NOBODY && !hears_peer, report(LINK_ACTIVATED, false)));
	me.sees_split = !is_whole
}

/* Its port has just been read, and so has its switch, unless that is silent. */
inline go_on_alone()
{
	if
	:: !promise_has_ended
	:: promise_has_ended && (hears_peer || !me.switch_is_mute) ->
		me.is_alone = true; me.checks_host = false
	:: promise_has_ended && !hears_peer && me.switch_is_mute && !me.is_alone ->
		printf("twin %d gives up on its switch\n", i);
		me.is_alone = true;
#ifndef NO_HOST_CHECK
		me.checks_host = true; me.holds_reply = false
#endif
	:: else
	fi
}

inline drain()
{
	if
	:: !hears_standby || !me.peer_is_current ->
		printf("twin %d gives up the handover\n", i);
		me.is_leaving = false; me.lease_age = LEASE
	:: hears_standby && me.peer_is_current && is_current_now && !me.holds_reply ->
		printf("twin %d hands over\n", i); end_term()
	:: else
	fi
}

inline rule(master_answers)
{
	if
	:: port_is_fenced || switch_is_fenced ->
		printf("twin %d finds itself fenced\n", i); step_down()
	:: !port_is_fenced && !switch_is_fenced && master_answers && favourite != i ->
		printf("twin %d yields\n", i); step_down();
		other.sees_master = true /* by the HANDOVER that it is sent */
	:: else ->
		me.proof_age = 0;
		watch_lease(); watch_fabric(master_answers); go_on_alone();
		/* At worst, a master that may write a table always does. */
		when(may_set && !can_fence, me.set_in_flight = true);
		when(me.is_leaving, drain())
	fi
}

inline tick_of_twin(master_answers)
{
	me.is_due = false;
	if
	:: me.is_master -> rule(master_answers)
	:: else -> stand_by(master_answers)
	fi;
	send_heartbeat()
}

inline fence()
{
	if
	:: me.must_fence_port && reaches_peer_port ->
		me.must_fence_port = false;
		when(peer_has_power,
		     printf("twin %d fences the port\n", i); other.port_names = i;
		     when(other.is_master && !other.deposed_for, other.deposed_for = 1);
		     when(me.fence_is_overdue, report(FENCE_LATE, false)));
#ifndef NO_AUDIT_AFTER_FENCE
		/* The old master may write until now, however long ago we took over. */
		when(peer_has_power && !hears_standby, report(UNPLANNED_TAKEOVER, false));
#endif
		me.fence_is_overdue = false
	:: else
	fi;
	when(me.must_fence_switch && reaches_peer_switch,
	     printf("twin %d fences the switch\n", i);
	     me.must_fence_switch = false; other.switch_names = i)
}

inline reregister()
{
	printf("twin %d has the host reregister\n", i);
	host_was_promised = false; twins[0].holds_reply = false; twins[1].holds_reply = false;
	host_sa = i; me.needs_reregister = false; me.must_move_host = false
}

inline move_host()
{
	printf("twin %d moves the host quietly\n", i);
#ifdef WITNESS
	check("no_quiet_takeover", !host_was_promised || last_cause != WITNESS);
#endif
	host_sa = i; me.must_move_host = false
}

/* Reads back all that is in reach, and repairs it. */
inline audit()
{
	printf("twin %d audits\n", i);
	me.needs_audit = false; me.sees_split = me.sees_split || !is_whole;
#ifdef MASTER_SM_LID
	when(is_whole && other.port_names == peer, report(SM_LID_TAKEN, false));
	when(is_whole && other.switch_names == peer, report(SM_LID_REROUTED, false));
	when(reaches_host, host_sa = i);
#else
	when(reaches_host && host_sa != i,
	     report(FOREIGN_SM_LID, true); when(!me.needs_reregister, host_sa = i));
#endif
	me.switch_names = i;
	when(is_whole,
	     me.has_foreign_tables = false; other.switch_names = i;
	     when(peer_has_power, other.port_names = i))
}

inline write_next()
{
	if
	:: can_fence -> fence(); watch_lease()
	:: !can_fence && can_activate ->
		when(cut_off == i, report(CUT_OFF, true));
		when(!hears_peer, report(SPLIT, false));
		when(me.sees_split, me.needs_audit = true; me.sees_split = false);
		cut_off = NOBODY;
		me.must_fence_switch = true /* like every switch that has returned */
	:: !can_fence && !can_activate && can_reregister -> reregister()
	:: !can_fence && !can_activate && !can_reregister && can_move_host -> move_host()
	:: !is_taking_over && !can_activate && !can_reregister && can_audit ->
		if
		:: switch_is_fenced -> printf("twin %d finds itself fenced\n", i); step_down()
		:: else -> audit()
		fi
	:: else
	fi
}

/* An SM that comes into view is asked before anything is written. A quiet takeover does not ask. */
#define meets_master \
	(peer_answers && other.is_master && \
	 (can_fence -> !me.watches_lease && !me.fence_is_overdue : can_activate))

inline send_set()
{
	check("one_writer", ONE_WRITER);
	watch_lease();
	if
	:: meets_master -> me.sees_master = true; doubt_unmoved_host()
	:: else -> write_next()
	fi
}

#define NEXT_OF(a, b, c, d, e, ...) \
	((faults == 0) * (a) + (faults == 1) * (b) + (faults == 2) * (c) + (faults == 3) * (d) + \
	 (faults == 4) * (e))
#define NEXT_KINDS(...) NEXT_OF(__VA_ARGS__, 0, 0, 0, 0, 0)
#define next_kinds NEXT_KINDS(FAULTS)
#define fault(kind, condition) \
	(next_kinds & kind) && !(next_kinds & AT_1 >> i) && (condition) -> faults++
#define repair(kind, condition) !((LASTING) & (kind)) && (condition) -> calm = 0

/* With checks_host, the reading of the host's MasterSMLID comes just before the reply. */
#ifdef MASTER_SM_LID
#define may_grant (me.is_acknowledged || me.is_alone)
#else
#define may_grant (me.is_acknowledged || me.is_alone && (!me.checks_host || host_sa == i))
#endif

#define needs_rank \
	(me.is_master -> peer_answers && other.is_master : hears_standby && !is_current_now)
#define is_ready (runs(i) && me.is_due && (favourite != NOBODY || !needs_rank))

#ifdef LATE_HEARTBEATS
#define link_is_idle (true)
#else
#define link_is_idle (!has_mail(0) && !has_mail(1))
#endif

proctype receiver(bit i)
{
end:	do
	:: d_step { has_mail(i) -> read_heartbeat() }
	od
}

proctype manager(bit i) provided link_is_idle
{
end:	do
	:: d_step { is_ready -> tick_of_twin((peer_answers && other.is_master)) }
	:: d_step { runs(i) && me.is_due && !is_ready -> favourite = i }
	:: d_step { runs(i) && me.is_due && !is_ready -> favourite = peer }
	:: d_step {
		fault(LOST_POLL, is_ready && peer_answers && other.is_master);
		printf("a poll of twin %d is lost\n", i); tick_of_twin(false)
	}
	:: d_step { may_set -> send_set() }
	:: d_step {
		rules(i) && !me.is_leaving && host_reaches_sa && !host_was_promised ->
		printf("the host asks twin %d\n", i);
		me.has_record = true; me.holds_reply = true
	}
	:: d_step {
		rules(i) && me.holds_reply && may_grant && may_send ->
		printf("twin %d says yes\n", i);
		me.holds_reply = false; host_was_promised = true;
		when(!me.is_acknowledged, me.granted_alone = true)
	}
	:: d_step {
		fault(HANDOVER, rules(i) && !has_handed_over && !has_work && !me.watches_lease &&
				hears_standby && me.peer_is_current);
		printf("twin %d drains\n", i); me.is_leaving = true; has_handed_over = true
	}
	od
}

/* A twin that starts cannot know what it promised in its last life, so it assumes a new lease. */
inline boot()
{
	step_down();
	me.is_stalled = false; me.is_due = false; me.follows = false; me.has_log = false;
	me.has_record = false; me.needs_reregister = false; me.granted_alone = false;
	me.has_restarted = true;
	me.link_closed = false; me.peer_is_master = true;
	me.peer_is_current = false; me.peer_is_leaving = false;
	me.silence = 0; me.peer_stamp_age = LEASE; me.grant_age = 0;
	empty_inbox(i);
	inbox[peer].follows = false; other.has_follower = false
}

inline close_link()
{
	empty_inbox(i);
	when(me.is_up, me.link_closed = true; me.silence = DEAD; me.peer_stamp_age = LEASE)
}

inline resume()
{
	me.is_stalled = false; me.holds_reply = false; me.proof_age = FRESH;
	when(!me.link_closed, me.silence = 0);
	when(me.missed_tick,
	     report(STALL, false); me.awaits_incarnation = true; me.holds_sets = true;
	     when(me.sees_peer, me.answer_due_in = 1 + DEAD));
	me.missed_tick = false
}

/* A head takes longer to boot than a master takes to miss it. */
#define is_still_booting (other.sees_peer && me.port_names == NOBODY && rules(peer))

proctype machine(bit i) provided link_is_idle
{
end:	do
	:: d_step {
		fault(CRASH, me.is_up); printf("twin %d crashes\n", i);
		boot(); me.is_up = false;
		when(ethernet == UP, i = peer; close_link(); i = peer)
	}
	:: d_step {
		fault(POWER_LOSS, me.is_up); printf("twin %d loses power\n", i);
		boot(); me.is_up = false; me.port_names = NOBODY; me.port_is_mute = false
	}
	:: d_step {
		repair(CRASH + POWER_LOSS, !me.is_up && !is_still_booting);
		printf("twin %d starts\n", i); me.is_up = true
	}
	:: d_step { fault(HANG, runs(i)); printf("twin %d stalls\n", i); me.is_stalled = true }
	:: d_step { repair(HANG, me.is_stalled); printf("twin %d resumes\n", i); resume() }
	:: d_step { fault(STEP_DOWN, rules(i)); printf("twin %d steps down\n", i); step_down() }
	:: d_step {
		fault(FABRIC_SPLIT, cut_off == NOBODY);
		printf("a split cuts twin %d off from the host\n", i);
		is_whole = false; cut_off = i; me.holds_reply = false
	}
	:: d_step {
		fault(MUTE_PORT, me.is_up && !me.port_is_mute);
		printf("port %d is mute\n", i); me.port_is_mute = true
	}
	:: d_step {
		repair(MUTE_PORT, me.port_is_mute);
		printf("port %d answers\n", i); me.port_is_mute = false
	}
	:: d_step {
		fault(MUTE_SWITCH, !me.switch_is_mute);
		printf("switch %d is mute\n", i); me.switch_is_mute = true
	}
	:: d_step {
		repair(MUTE_SWITCH, me.switch_is_mute);
		printf("switch %d answers\n", i); me.switch_is_mute = false
	}
	od
}

inline land_set()
{
	when(me.set_in_flight && other.is_master, other.has_foreign_tables = true);
	me.set_in_flight = false
}

inline age_twin()
{
	land_set();
	if
	:: me.is_up ->
		me.is_due = true; me.holds_sets = false;
		me.missed_tick = me.is_stalled && me.is_master;
		/* The audit waits for Sets that were on their way. */
		when(me.expects_stray_sets, me.needs_audit = true; me.expects_stray_sets = false);
		when(me.answer_due_in > 1, me.answer_due_in--);
		older(me.silence, DEAD); older(me.peer_stamp_age, LEASE);
		older(me.lease_age, LEASE); older(me.grant_age, LEASE); me.proof_age = FRESH;
		when(me.deposed_for, older(me.deposed_for, FRESH + 1));
		when(mail.is_there, older(mail.age, LEASE); older(mail.echo_age, LEASE))
	:: else
	fi
}

inline check_the_end()
{
	check("nothing_lost", NOTHING_LOST_IN_THE_END);
	check("tables_repaired", TABLES_REPAIRED)
}

#define is_idle(t) (!runs(t) || !twins[t].is_due && !has_mail(t))

/* The Sets of a quiet takeover may take any time. Other work is done within the tick. */
#define has_urgent_work (has_work && (me.needs_reregister || !is_taking_over))
#define is_draining (rules(i) && me.is_leaving && me.holds_reply && may_grant)

/* A tick is calm once the last fault has come, every device answers and no master has work. */
inline tick()
{
	i = 0; is_busy = next_kinds || any_is_mute || has_work || is_draining;
	i = 1; is_busy = is_busy || has_work || is_draining;
	if
	:: is_busy
	:: !is_busy && calm < CALM -> calm++
	:: else ->
		check("a_master_in_the_end", A_MASTER_IN_THE_END);
		i = 1; check_the_end(); i = 0; check_the_end()
	fi;
	printf("tick\n");
	i = 1; age_twin(); i = 0; age_twin()
}

proctype network() provided link_is_idle
{
	bit i;
	bool is_busy;

end:	do
	:: d_step {
		is_idle(0) && is_idle(1) ->
		i = 1; is_busy = has_urgent_work; i = 0;
		when(!is_busy && !has_urgent_work, tick());
		is_busy = false
	}
	:: d_step {
		fault(LINK_SILENCE, ethernet == UP);
		printf("the link is silent\n"); ethernet = SILENT
	}
	:: d_step {
		fault(LINK_RESET, ethernet == UP); printf("the link is reset\n"); ethernet = RESET;
		i = 1; close_link(); i = 0; close_link()
	}
	:: d_step {
		repair(LINK_SILENCE + LINK_RESET, ethernet != UP);
		printf("the link is up\n"); ethernet = UP
	}
	:: d_step { /* A link takes longer to train than a Set to land. */
		repair(FABRIC_SPLIT, !is_whole); printf("the split heals\n"); is_whole = true;
		i = 1; land_set(); i = 0; land_set()
	}
	:: d_step { !NOTHING_LOST -> check("nothing_lost", false) }
	od
}

inline start()
{
	boot(); me.is_up = true; me.term_ended = false; me.has_restarted = false
}

init {
	bit i;

	atomic {
		d_step {
			i = 1; start(); i = 0; start();
			me.is_master = true; me.peer_is_master = false; me.sees_peer = true
		}
		run receiver(0); run receiver(1); run manager(0); run manager(1);
		run machine(0); run machine(1); run network()
	}
}
