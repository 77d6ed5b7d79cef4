/*
 * The subnet manager and administrator of one term as master. Nothing of it survives the term but
 * the state. It reports what it sees, and draws no conclusion about another SM.
 */
#pragma once

#include "sm/sweep/partition_editor.h"
#include "sm/sweep/sweep.h"

/* A reading comes before the state takes it, so `port` still has the one before. */
struct observation {
	enum {
		OBSERVED_PORT_INFO,
		OBSERVED_SWITCH_INFO,	     /* of the switch that `port` is on */
		OBSERVED_LFT_BLOCK,	     /* the same */
		OBSERVED_LINK_ADDED,	     /* `port` is the end that was known first */
		OBSERVED_LINK_DOWN,	     /* now, or since the port was last read */
		OBSERVED_LOCAL_CHANGE,	     /* trap 144, which may mean that IsSM has changed */
		OBSERVED_SPARE_PKEY_TOGGLED, /* of `port` */
		OBSERVED_NO_PKEY_EVENT,	     /* `port` cannot be moved quietly */
		OBSERVED_TOPOLOGY, /* a discovery has settled, and nothing new in it has been
				    * written to
				    */
	} type;
	const struct port *port;
	const struct port_info *info;
	unsigned block;
	const uint8_t *routes; /* the block's LFT_BLOCK_SIZE egress ports */
	const struct switch_info *switch_info;
};

struct sm_events {
	void *context;
	void (*observed)(void *context, const struct observation *observation);
	/* The port writer may have settled, or a sweep has finished. */
	void (*progressed)(void *context);
};

/* The pointers are borrowed. */
struct sm_setup {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	uint64_t own_guid;
	const GArray *sm_infos; /* struct sm_info: every SM known, ourselves included */
	struct ha_ops ha;
	struct sm_events events;
	struct reply_cache *replies; /* NULL, or those of the search. This one is taken over */
};

/* It waits to be asked for its first sweep. */
struct sm *sm_new(const struct sm_setup *setup);
void sm_free(struct sm *sm);
/* Answers SA requests from the state as it is. Otherwise that begins with the first routes. */
void sm_start_sa(struct sm *sm);
bool sm_has_started_sa(const struct sm *sm);

/* A response or a timeout. Returns whether it was ours. */
bool sm_receive_response(struct sm *sm, const struct smp *smp, bool timed_out);
void sm_receive_trap(struct sm *sm, const struct smp *trap, const struct mad_address *from);
void sm_receive_performance(struct sm *sm, const struct mad_packet *packet);
void sm_receive_sa(struct sm *sm, const struct mad_packet *packet);

/* What struct ha_ops answers may have changed. */
void sm_resume(struct sm *sm);
void sm_config_changed(struct sm *sm);
void sm_sweep(struct sm *sm, enum sweep_depth depth, const char *reason);
/* As rerouter_adopt_routes. */
void sm_adopt_routes(struct sm *sm);
/* Another master may have written VL tables. The next full sweep writes ours again. */
void sm_distrust_qos(struct sm *sm);
/* Routes the SM's LID to our port. Calls back once every switch has that, or is late. */
void sm_move_sm_lid(struct sm *sm, void (*moved)(void *context), void *context);
/* No sweep begins while they are held. */
void sm_hold_sweeps(struct sm *sm, bool held);
/* Has the next sweep send the port ClientReregister. */
void sm_reregister(struct sm *sm, const struct endport *endport);
/* Calls back exactly once, perhaps before it returns. A granted edit is committed. */
void sm_edit_partition(struct sm *sm, const struct partition_edit *edit, edit_done *done,
		       void *context);
/* As drainer_set. */
void sm_set_drained(struct sm *sm, struct port_id id, bool is_drained, edit_done *done,
		    void *context);
/* Drops the SA's queued queries and held replies. Their clients retry. */
void sm_discard_unanswered(struct sm *sm);

/* No request is unanswered and no Set is on its way. */
bool sm_is_drained(const struct sm *sm);
/* A sweep of the whole fabric is wanted or under way. */
bool sm_is_sweeping(const struct sm *sm);
struct sweep_stats sm_sweep_stats(const struct sm *sm);

struct subnet *sm_subnet(const struct sm *sm);
struct discovery *sm_discovery(const struct sm *sm);
struct port_writer *sm_port_writer(const struct sm *sm);
struct readers *sm_readers(const struct sm *sm);
struct health *sm_health(const struct sm *sm);
struct retrainer *sm_retrainer(const struct sm *sm);
