/*
 * One subnet manager of the pair, whole, with no I/O. Its platform hands it MADs and frames through
 * the functions below, finishes its jobs, and calls timers_run. Input that is already waiting
 * should be handed over before timers are run, or a busy moment looks like a silent peer.
 */
#pragma once

#include "replication/io_ops.h"
#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/model/partition_edit.h"
#include "sm/model/port_id.h"

struct twin_setup {
	struct runtime *runtime;     /* borrowed */
	const struct config *config; /* borrowed: what this head's files say */
	uint64_t port_guid;
	struct state *stored;  /* what the disk held, or an empty state; the twin takes it */
	struct peer_link link; /* unused without ha_peer */
	struct disk disk;
	/* Optional: takes what the other daemon gave to twin_tell_peer. The bytes are borrowed. */
	struct {
		void *context;
		void (*take)(void *context, const uint8_t *bytes, size_t size);
	} peer_said;
	/* Optional: how many P_Key events our port has had since the last call, or -1: cannot tell.
	 */
	struct {
		void *context;
		int (*take)(void *context);
	} pkey_events;
	/* Optional: sets IsSM. It is called once, and on a first start only after the guard. */
	struct {
		void *context;
		void (*set)(void *context);
	} is_sm;
};

struct twin *twin_new(const struct twin_setup *setup);
/* Sends nothing, so it also stands for a crash. Jobs still out must be finished afterwards. */
void twin_free(struct twin *twin);

/* Any packet at all: it is checked here. */
void twin_receive_mad(struct twin *twin, const struct mad_packet *packet);
/* The kernel has removed it. Our port counts as down until it answers again. */
void twin_adapter_lost(struct twin *twin);

/* A stream to the peer is up, and replaces any earlier one. */
void twin_link_opened(struct twin *twin);
/* The peer's end closed or reset the stream. */
void twin_link_closed(struct twin *twin);
void twin_receive_frame(struct twin *twin, const uint8_t *bytes, size_t size);

/* For the daemons' own talk. It is lost if there is no stream. */
void twin_tell_peer(struct twin *twin, const uint8_t *bytes, size_t size);

/* What it runs: this head's own options, and the version in force of those that are shared. */
const struct config *twin_config(const struct twin *twin);
/* The setup's configuration has new values. The shared ones apply only if both twins have them. */
void twin_config_changed(struct twin *twin);
/* As config_obstacle. */
MUST_CHECK char *twin_config_obstacle(const struct twin *twin, const struct config *wanted,
				      bool force);

enum config_source {
	CONFIG_FROM_FILES,
	CONFIG_FROM_BYTES,
	CONFIG_FROM_BEFORE, /* the version before the one in force */
};

/* A failure that is none of the files', and passes by itself. It may come from the other twin. */
#define CONFIG_IS_WAITING                                                                          \
	"the change is recorded, and comes into force once no other master may be at work"

struct config_change {
	enum config_source source;
	GBytes *bytes; /* borrowed, from config_version_encode */
	bool force;    /* even if hosts get new addresses */
	/* Called once: when it is in force, with a line for each change, or with why not. */
	void (*done)(void *context, const char *failure, const GPtrArray *changes);
	void *context;
};

/* Only for a master. */
void twin_change_config(struct twin *twin, const struct config_change *change);
/* While neither twin is master: runs our files, and makes them the version if we come to be. */
void twin_prefer_files(struct twin *twin);

/*
 * Makes the standby master; either twin may be asked. Calls back exactly once, perhaps before it
 * returns: with NULL when the hosts have moved, or with why not.
 */
void twin_hand_over(struct twin *twin, void (*done)(void *context, const char *failure),
		    void *context);

/*
 * For the master. Calls back exactly once, and never before it returns. A granted edit is
 * committed, and on our disk unless that is in trouble. Otherwise `why`, which is borrowed, gives
 * the reason.
 */
void twin_edit_partition(struct twin *twin, const struct partition_edit *edit,
			 void (*done)(void *context, enum edit_outcome outcome, const char *why),
			 void *context);
/* The same, for a drain of a switch (port 0) or a cable: once granted, it can be unplugged. */
void twin_set_drained(struct twin *twin, struct port_id id, bool is_drained,
		      void (*done)(void *context, enum edit_outcome outcome, const char *why),
		      void *context);
/* Whether twin_state has all that any master has granted, as far as this twin can know. */
bool twin_is_current(const struct twin *twin);

enum injected_fault {
	INJECT_NOTHING,
	INJECT_CRASH, /* closes the stream, and comes back as if restarted */
	INJECT_HANG,  /* comes back as if resumed */
};

/* For drills: plays dead for a time, hearing nothing and answering nothing. */
void twin_inject_fault(struct twin *twin, enum injected_fault injected_fault, uint64_t duration_us);

/* Hands over if it can and says goodbye. The platform exits once twin_has_stopped. */
void twin_stop(struct twin *twin);
bool twin_has_stopped(const struct twin *twin);
/* If it is stopping by itself, since its first start would change the fabric: how, in lines. */
const char *twin_refusal(const struct twin *twin);
/* Writes at once what is waiting for the disk, and says whether all of it has been tried. */
bool twin_flush_disk(struct twin *twin);

/* Good until the next call into the core: a snapshot replaces a standby's state. */
const struct state *twin_state(const struct twin *twin);
/* The subnet manager proper, or NULL unless this twin is master. */
struct sm *twin_sm(const struct twin *twin);
/* NULL without observe_only. With it, the twin hands the observer its input and does no more. */
struct observer *twin_observer(const struct twin *twin);
/* The master's or the observer's, or NULL. */
struct readers *twin_readers(const struct twin *twin);

struct head_status {
	uint64_t guid; /* zero for a peer that has never been heard */
	unsigned priority;
	enum sm_state role;
	bool port_up;
};

enum takeover_cause {
	TAKEOVER_NONE,
	TAKEOVER_ELECTION, /* no master was found */
	TAKEOVER_CRASH,	   /* the link closed, and no master answered in band */
	TAKEOVER_SILENCE,  /* both networks fell silent: a hang or a power loss */
	TAKEOVER_CONSENT,  /* the master stepped down unplanned, as when its port goes down */
	TAKEOVER_HANDOVER, /* planned */
	TAKEOVER_SPLIT,	   /* the master is alive in another part of the fabric */
	TAKEOVER_RELOAD,   /* from ourselves, for a configuration with other addresses */
	TAKEOVER_FOREIGN,  /* another SM handed over */
};

struct takeover {
	enum takeover_cause cause;
	bool quiet;	      /* no port was told to reregister on its account */
	bool reregisters_all; /* and not just those that can have no P_Key event */
	uint64_t at_us;
};

/* What operators read when not_ready is NULL. */
#define TWIN_READY_TEXT "the standby could take over now"

struct twin_status {
	struct head_status self, peer;
	bool is_paired;		    /* ha_peer is set */
	bool peer_is_heard;	    /* otherwise `peer` is what it last said */
	unsigned feature_level;	    /* that both have: see ha/peer.h */
	uint64_t master_guid;	    /* a twin's, another SM's, or zero */
	uint64_t second_master;	    /* an SM that is master beside that twin, or zero */
	bool master_is_unreachable; /* from some hosts: see ha/reachability.h */
	bool sa_is_unanswered;	    /* the standby's probes of the master's SA */
	uint64_t lag_changes;	    /* that the standby has yet to acknowledge */
	bool hosts_moved;	    /* every port knows where the master is */
	uint32_t config_version;    /* zero while its files stand in for one */
	/* Texts are printable, and good until the next call into the core. */
	const char *config_difference; /* NULL if the twins agree, or cannot compare */
	const char *files_difference;  /* what this head's files would change, or NULL */
	const char *not_ready; /* NULL exactly when the standby could take over quietly now */
	struct takeover last_takeover; /* by this twin */
};

void twin_get_status(struct twin *twin, struct twin_status *status);
const char *takeover_cause_name(enum takeover_cause cause);
const char *sm_state_name(enum sm_state state);
