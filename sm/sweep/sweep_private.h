/* Shared by the sweep's two halves: sweep.c runs the phases, and phases.c says what each does. */
#pragma once

#include "sm/base/timer.h"
#include "sm/plan/lids.h"
#include "sm/sweep/sweep.h"

/* A phase either runs until it says that it is over, or visits each port that was found. */
struct phase {
	bool (*run)(struct sweep *sweep);
	const char *awaits; /* what may keep it waiting: for `visit`, the tasks that it queues */
	void (*visit)(struct sweep *sweep, const struct port *port);
	enum {
		ALL_PORTS,
		END_PORTS,
		POSTPONED_PORTS
	} visits;
};

/* The first is where the sweep rests. The last is followed by an empty one. */
extern const struct phase phases[];

struct sweep {
	struct subnet *subnet;
	struct discovery *discovery, *targeted_discovery;
	struct port_writer *port_writer;
	struct rerouter *rerouter;
	struct lifecycle lifecycle;
	struct sweep_stats *stats;
	void (*finished)(void *context);
	void *context;
	const struct sweep *full; /* itself, if it is that one */
	enum smp_priority priority;
	struct change_sink observer;
	struct timer advance;

	/* For the next round. */
	enum sweep_depth wanted_depth;
	uint64_t wanted_us; /* since when; NEVER unless the whole fabric is to be read */
	bool is_held, wants_announcing, links_have_changed;
	uint64_t qos_hash; /* of the VL tables that every port has, or has been asked to take */

	/* For the present one. */
	const struct phase *phase;
	uint64_t cursor; /* the phase's own, and zero when it begins */
	uint64_t began_us, routing_round;
	enum sweep_depth depth;
	struct topology_delta found;
	GArray *postponed; /* struct port_id: those that are configured while routes are made */
	GTree *relinked;   /* ports that have had a new cable since: they are for the next round */
	struct lid_round lids;
	struct commit_wait commit;
	bool announces, may_have_lost_nodes, found_reset, has_new_isls, renews_qos;
	bool has_new_keys, awaits_commit, awaits_confirmation;
};

static inline bool sweep_is_resting(const struct sweep *sweep)
{
	return sweep->phase == phases;
}
