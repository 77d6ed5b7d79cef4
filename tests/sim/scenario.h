/* Named scenarios. Each test_*.c holds a table of them, and is a program. */
#pragma once

#include "tests/sim/sim.h"

struct scenario {
	const char *name;
	void (*play)(struct sim *sim);
	struct sim_options options;
	bool both_ways; /* again with master_sm_lid, under the name NAME/lid */
};

/* The rest of the arguments are members of struct sim_options. */
#define USUAL .topology.shape = SHAPE_TWO_LEVELS
#define SCENARIO(function, ...)                                                                    \
	{                                                                                          \
#function, function, { __VA_ARGS__ }, false                                        \
	}
#define BOTH_WAYS(function, ...)                                                                   \
	{                                                                                          \
#function, function, { __VA_ARGS__ }, true                                         \
	}

/* The usual opening: a healthy pair, busy hosts, and the watch on. */
struct head *busy_master(struct sim *sim);
void register_service(struct sim *sim, struct host *host, uint64_t within_us);
void await_reload(struct sim *sim);
/* The master crashes, and no host may notice. */
void crash_quietly(struct sim *sim);
void sweep_fully(struct sim *sim);
void expect_no_cable_blamed(struct sim *sim);

/* Plays each in a process of its own, on a few seeds. --help tells how to pick one. */
int scenarios_main(int argc, char **argv, const struct scenario *scenarios, size_t count);

#define SCENARIOS_MAIN(table)                                                                      \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return scenarios_main(argc, argv, table, G_N_ELEMENTS(table));                     \
	}
