/* Shared by sm.c (what is asked of the SM) and sm_parts.c (how its parts hear of each other). */
#pragma once

#include "sm/base/timer.h"
#include "sm/sm.h"

struct sm {
	struct subnet *subnet;
	struct commit_barrier barrier;
	struct sm_events events;
	const GArray *sm_infos;
	struct change_sink observer;

	struct topology_log *topology_log;
	struct discovery *discovery, *full_discovery;
	struct port_writer *port_writer;
	struct spare_pkeys *spare_pkeys;
	struct enforcement_alarm *enforcement_alarm;
	struct partition_editor *partition_editor;
	struct rerouter *rerouter;
	struct drainer *drainer;
	struct sweep *full_sweep, *targeted_sweep;
	struct sweep_stats stats;
	struct stall_alarm *stall_alarm;
	struct retrainer *retrainer;
	struct traps *traps;
	struct readers *readers;
	struct agent_poll *agent_poll;
	/* NULL until the subnet has routes: any answer would be wrong, and an error is final. */
	struct sa *sa;
	struct multicast *multicast;

	uint64_t route_policy_hash, qos_tables_hash;
	struct timer periodic;
	unsigned periods;
};

void sm_wake_sweeps(void *context);
void sm_schedule_sweep(struct sm *sm);
