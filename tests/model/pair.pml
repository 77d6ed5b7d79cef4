/*
 * The election, the lease and the fence: two twins, one host and one registration, in ticks of one
 * heartbeat. Between two ticks everything interleaves. docs/testing.md says what is left out.
 *
 * A timestamp appears as its age, which stops counting once it is too old to matter.
 *
 * -DNO_LEASE and -DNO_FENCE take a mechanism out. -DWITNESS fails when a quiet takeover carries a
 * registration across, which shows that the checks do not hold merely because nothing happens.
 */
#ifndef FAULTS
#define FAULTS 2
#endif

#define FRESH 1 /* how long an echo, or a reading of one's own port, allows sends */
#define DEAD 2
#define LEASE (2 * DEAD)
#ifndef CALM
#define CALM (DEAD + 2) /* by when there is one master, once nothing changes */
#endif

#define peer (1 - i)
#define NOBODY 2
#define when(condition, action) if :: condition -> action :: else fi
#define older(age, limit) age = (age < limit -> age + 1 : limit)

/* Each repeats all that the ones before it said, so a link need keep only the latest. */
typedef heartbeat {
	bool is_there, is_master, is_current;
	bool grants_lease, follows; /* the second: the sender's log is of the reader's epoch */
	bool has_record, owes_reregister;
	byte age, echo_age
}

typedef twin {
	bool is_up, is_stalled, is_due, is_master;
	bool has_record, owes_reregister; /* the replicated state */
	bool link_closed, peer_is_master, peer_is_current;
	byte silence, peer_stamp_age;

	bool follows;
	byte lease_age; /* of its own timestamp, as the master echoed it */

	bool holds_reply, is_acknowledged;
	bool must_fence, may_move_quietly;
	byte grant_age; /* of the last lease that it gave */
	byte proof_age; /* of the latest sign that it is still master */

	byte port_names; /* MasterSMLID on its own port */
	byte deposed_for /* for the check alone: 1 + the ticks since its successor's first Set */
}

twin twins[2];
heartbeat inbox[2];

mtype = { UP, SILENT, RESET };
mtype ethernet = UP;
byte host_side = NOBODY; /* in a split fabric, the twin that is with the host */
byte favourite;		 /* by rank */
byte latest;		 /* the twin with the later term */

byte host_sa;
bool host_was_promised;

bool has_begun;
byte faults, calm;

#define me twins[i]
#define runs(t) (twins[t].is_up && !twins[t].is_stalled)
#define rules(t) (runs(t) && twins[t].is_master)
#define is_whole (host_side == NOBODY)
#define reaches_host (host_side != peer)
#define has_mail(t) (runs(t) && inbox[t].is_there && ethernet == UP)
#define hears_peer (me.silence < DEAD && !me.link_closed)

/* A deposed master may go on for FRESH after the fence, so that much of the lease is unusable. */
#define is_current_now (me.lease_age + FRESH < LEASE)

#ifdef NO_LEASE
#define is_committed (me.is_acknowledged || !hears_peer)
#else
#define is_committed (me.is_acknowledged || me.grant_age == LEASE)
#endif

#ifdef NO_FENCE
#define may_send true
#else
#define may_send (me.proof_age < FRESH)
#endif

/* The three checks. After more than one fault, the news may take until things are calm. */
#define ONE_WRITER (me.deposed_for <= FRESH)
#define NOTHING_LOST \
	(!host_was_promised || !rules(host_sa) || twins[host_sa].has_record || \
	 twins[host_sa].owes_reregister || faults > 1 && calm < CALM)
#define A_MASTER_IN_THE_END \
	(calm < CALM || (is_whole -> rules(0) + rules(1) == (runs(0) || runs(1)) : \
				     rules(0) == runs(0) && rules(1) == runs(1)))

#define check(name, condition) when(!(condition), printf(name); printf(" fails\n"); assert(false))

inline empty_inbox(t)
{
	inbox[t].is_there = false; inbox[t].is_master = false; inbox[t].is_current = false;
	inbox[t].grants_lease = false; inbox[t].follows = false;
	inbox[t].has_record = false; inbox[t].owes_reregister = false;
	inbox[t].age = 0; inbox[t].echo_age = 0
}

inline step_down()
{
	me.is_master = false; me.holds_reply = false; me.is_acknowledged = false;
	me.must_fence = false; me.may_move_quietly = false;
	me.lease_age = LEASE; me.proof_age = FRESH;
	twins[0].deposed_for = 0; twins[1].deposed_for = 0
}

inline take_over()
{
	printf("twin %d takes over; current: %d\n", i, is_current_now);
	me.is_master = true; me.must_fence = true; me.port_names = i; me.proof_age = 0;
	me.may_move_quietly = is_current_now; latest = i;
	me.owes_reregister = me.owes_reregister || !is_current_now;
	/* A new epoch: no acknowledgement of an older one counts. */
	me.follows = false; twins[peer].follows = false; inbox[i].follows = false
}

inline send_heartbeat()
{
	if
	:: ethernet != RESET && twins[peer].is_up ->
		inbox[peer].is_there = true; inbox[peer].age = 0;
		inbox[peer].echo_age = me.peer_stamp_age;
		inbox[peer].is_master = me.is_master;
		inbox[peer].is_current = !me.is_master && is_current_now;
		inbox[peer].follows = me.follows;
		inbox[peer].has_record = me.has_record;
		inbox[peer].owes_reregister = me.owes_reregister;
		inbox[peer].grants_lease = me.is_master && may_send && hears_peer && !me.peer_is_master;
		when(inbox[peer].grants_lease, me.grant_age = 0)
	:: else
	fi
}

inline read_heartbeat()
{
	me.silence = 0; me.link_closed = false; me.peer_stamp_age = inbox[i].age;
	me.peer_is_master = inbox[i].is_master; me.peer_is_current = inbox[i].is_current;
	if
	:: me.is_master && !inbox[i].follows && !inbox[i].is_master && latest == peer ->
		printf("twin %d learns that its standby has been master\n", i);
		me.owes_reregister = true; latest = i
	:: me.is_master && inbox[i].follows ->
		me.is_acknowledged = inbox[i].has_record;
		when(inbox[i].echo_age < me.proof_age, me.proof_age = inbox[i].echo_age)
	:: !me.is_master && inbox[i].is_master && latest == peer ->
		me.follows = true;
		me.has_record = inbox[i].has_record; me.owes_reregister = inbox[i].owes_reregister;
		when(inbox[i].grants_lease, me.lease_age = inbox[i].echo_age)
	:: else
	fi;
	empty_inbox(i)
}

/* The failure table. A twin that hears its peer needs its consent, or a proven split. */
inline stand_by(master_answers)
{
	if
	:: !master_answers &&
	   (!hears_peer || !is_whole ||
	    !me.peer_is_master && (is_current_now || !me.peer_is_current && favourite == i)) ->
		take_over()
	:: else
	fi
}

inline read_own_port()
{
#ifndef NO_FENCE
	if
	:: me.port_names == i -> me.proof_age = 0
	:: else -> printf("twin %d finds itself fenced\n", i); step_down()
	fi
#else
	skip
#endif
}

inline rule(master_answers)
{
	/* The host may be in the hands of a master that this one cannot vouch for. */
	when(master_answers || !reaches_host || me.must_fence && !is_current_now,
	     me.may_move_quietly = false);
	when(master_answers || !reaches_host || host_sa != i && !me.may_move_quietly,
	     me.owes_reregister = true);
	if
	:: master_answers && favourite != i -> printf("twin %d yields\n", i); step_down()
	:: master_answers && favourite == i -> me.proof_age = FRESH
	:: else -> read_own_port()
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
	printf("twin %d fences\n", i);
	me.must_fence = false;
	when(!is_current_now, me.may_move_quietly = false);
#ifndef NO_FENCE
	twins[peer].port_names = i;
#endif
	when(twins[peer].is_master && !twins[peer].deposed_for, twins[peer].deposed_for = 1)
}

inline move_host()
{
	if
	:: me.owes_reregister || !me.may_move_quietly ->
		printf("twin %d has the host reregister\n", i);
		host_was_promised = false;
		twins[0].holds_reply = false; twins[1].holds_reply = false
	:: else ->
		printf("twin %d moves the host quietly\n", i);
#ifdef WITNESS
		check("no_quiet_takeover", !host_was_promised);
#endif
		skip
	fi;
	host_sa = i; me.owes_reregister = false; me.may_move_quietly = false
}

active [2] proctype manager()
{
	byte i = _pid;

end:	do
	:: d_step { has_mail(i) -> read_heartbeat() }
	:: d_step { runs(i) && me.is_due -> tick_of_twin((is_whole && rules(peer))) }
	:: d_step { /* a poll is lost */
		runs(i) && me.is_due && is_whole && rules(peer) && faults < FAULTS ->
		printf("a poll of twin %d is lost\n", i);
		faults++; calm = 0; tick_of_twin(false)
	}
	:: d_step { /* any Set; the fence comes first, whenever it can */
		rules(i) && may_send ->
		check("one_writer", ONE_WRITER);
		if
		:: me.must_fence && is_whole -> fence()
		:: !(me.must_fence && is_whole) && reaches_host &&
		   (host_sa != i || me.owes_reregister) -> move_host()
		:: else
		fi
	}
	:: d_step { /* the host asks */
		rules(i) && host_sa == i && reaches_host && !host_was_promised ->
		printf("the host asks twin %d\n", i);
		me.has_record = true; me.holds_reply = true
	}
	:: d_step {
		rules(i) && me.holds_reply && is_committed && may_send ->
		me.holds_reply = false;
		when(reaches_host, printf("twin %d says yes\n", i); host_was_promised = true)
	}
	od
}

/* A twin that starts cannot know what it promised in its last life, so it assumes a new lease. */
inline boot()
{
	step_down();
	me.is_stalled = false; me.is_due = false; me.follows = false;
	me.has_record = false; me.owes_reregister = false;
	me.link_closed = false; me.peer_is_master = true; me.peer_is_current = false;
	me.silence = 0; me.peer_stamp_age = LEASE; me.grant_age = 0;
	empty_inbox(i);
	inbox[peer].follows = false
}

inline age_twin()
{
	if
	:: me.is_up ->
		me.is_due = true;
		older(me.silence, DEAD); older(me.peer_stamp_age, LEASE);
		older(me.lease_age, LEASE); older(me.grant_age, LEASE); older(me.proof_age, FRESH);
		when(me.deposed_for, older(me.deposed_for, FRESH + 1));
		when(inbox[i].is_there, older(inbox[i].age, LEASE); older(inbox[i].echo_age, LEASE))
	:: else
	fi
}

#define fault(condition) (condition) && has_begun && faults < FAULTS -> faults++; calm = 0
#define repair(condition) (condition) -> calm = 0

active [2] proctype machine()
{
	byte i = _pid - 2;

end:	do
	:: d_step {
		fault(me.is_up); printf("twin %d crashes\n", i);
		boot(); me.is_up = false;
		when(ethernet == UP, empty_inbox(peer); twins[peer].link_closed = true)
	}
	:: d_step { fault(me.is_up); printf("twin %d loses power\n", i); boot(); me.is_up = false }
	:: d_step { repair(!me.is_up && faults); printf("twin %d starts\n", i); me.is_up = true }
	:: d_step { fault(runs(i)); printf("twin %d stalls\n", i); me.is_stalled = true }
	:: d_step {
		repair(me.is_stalled); printf("twin %d resumes\n", i);
		me.is_stalled = false; me.holds_reply = false; me.silence = 0
	}
	:: d_step {
		fault(is_whole); printf("a split leaves the host with %d\n", i);
		host_side = i; twins[peer].holds_reply = false
	}
	:: d_step { fault(rules(i)); printf("twin %d steps down\n", i); step_down() }
	od
}

#define is_idle(t) (!runs(t) || !twins[t].is_due && !has_mail(t))

init {
	byte i;

	atomic {
		select(favourite : 0 .. 1);
		d_step {
			i = 1; boot(); me.is_up = true;
			i = 0; boot(); me.is_up = true; me.is_master = true;
			has_begun = true
		}
	}
end:	do
	:: d_step {
		is_idle(0) && is_idle(1) ->
		check("a_master_in_the_end", A_MASTER_IN_THE_END);
		printf("tick\n");
		older(calm, CALM);
		i = 1; age_twin(); i = 0; age_twin()
	}
	:: d_step { fault(ethernet == UP); printf("the link is silent\n"); ethernet = SILENT }
	:: d_step {
		fault(ethernet == UP); printf("the link is reset\n"); ethernet = RESET;
		empty_inbox(0); empty_inbox(1);
		twins[0].link_closed = twins[0].is_up; twins[1].link_closed = twins[1].is_up
	}
	:: d_step { repair(ethernet != UP); printf("the link is up\n"); ethernet = UP }
	:: d_step { repair(!is_whole); printf("the split heals\n"); host_side = NOBODY }
	:: d_step { !NOTHING_LOST -> check("nothing_lost", false) }
	od
}
