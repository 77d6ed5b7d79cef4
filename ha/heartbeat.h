/* What a twin says of itself over Ethernet, decoded. proto/peer.proto has the wire form. */
#pragma once

#include "ha/role.h"
#include "replication/replica.h"

enum shutdown {
	SHUTDOWN_NONE,
	SHUTDOWN_BEGUN,
	SHUTDOWN_DONE, /* it will never use its lease */
};

enum handover_intent {
	INTENT_NONE,
	INTENT_GIVE,
	INTENT_TAKE,
};

/* Those that the kernel has raised for a twin's own port. */
struct pkey_event_count {
	bool are_counted;
	uint32_t count;
};

struct heartbeat {
	uint64_t clock_us;
	uint64_t echo_us;  /* the latest clock_us that it has heard from the receiver */
	uint64_t lease_us; /* from echo_us: so long it commits nothing without the receiver */

	enum sm_state state;
	bool port_up;
	uint64_t master_guid, term;
	uint64_t revision; /* as in its state, or UINT64_MAX from a release that has none */
	struct position position;
	enum last_term last_term;
	uint32_t terms_ended;
	enum handover_intent intent;
	enum shutdown shutdown;
	struct pkey_event_count pkey_events;

	/* Zero unless the sender is master. */
	struct master_report {
		bool sees_peer; /* the receiver's port is in service in its part of the fabric */
		bool hosts_moved;
		bool is_dual_master;   /* it has found the receiver to be master there too */
		unsigned served_ports; /* when it did */
		uint64_t outranked_by; /* a foreign SM that ranks above either twin */
		bool finds_peer; /* the receiver answers in band, though it is not in its topology
				  */
		uint64_t second_master; /* an SM that is master too, so that no Set is sent */
		uint64_t switch_guid;	/* the NodeGUID of the switch next to it */
	} master;

	/* Zero if it is. */
	struct standby_report {
		bool is_current, is_candidate;
		bool votes;		   /* the receiver may become master */
		bool awaits_sa, misses_sa; /* see ha/sa_probe.h */
	} standby;
};

Pb__Heartbeat heartbeat_encode(const struct heartbeat *heartbeat);
struct heartbeat heartbeat_decode(const Pb__Heartbeat *wire);
/* Whether they differ in more than the clocks and the log's index, which always move. */
bool heartbeat_has_changed(const struct heartbeat *last, const struct heartbeat *next);
