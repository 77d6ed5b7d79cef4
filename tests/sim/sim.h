/*
 * A pair of twins on a fabric, and the checks that a scenario makes of them. A check that fails
 * prints the seed and ends the process. docs/testing.md shows a scenario.
 */
#pragma once

#include "tests/sim/head.h"
#include "tests/sim/host.h"
#include "tests/sim/topology.h"

/* The longest that hosts may go without an answer from the SA. */
#define CRASH_OUTAGE_US MS(100)
#define SILENCE_OUTAGE_US MS(500)

#define SIM_GRACE_S 2
#define SIM_MASTER_SM_LID 200

struct sim_options {
	struct topology topology;
	bool moves_lid;	      /* master_sm_lid is set */
	bool is_unpaired;     /* ha_peer is not: two single SMs, which replicate nothing */
	bool has_verbs;	      /* the heads hear of P_Key events */
	const char *settings; /* for both twins: "option value option value" */
};

/* A head's present term as master. */
struct term {
	bool has_sm;
	struct takeover takeover;
	uint64_t number; /* in its state, at its last step */
	uint64_t began_us, first_set_us;
	int endports; /* in its state, at its last step */
};

struct sim {
	struct world world;
	struct sim_options options;
	struct fabric *fabric;
	struct hosts *hosts;
	struct head heads[2];
	struct ethernet ethernet;
	struct foreign_sm *foreign;
	struct tenants *tenants;

	/* Set by a scenario whose standby rightly says that it could not take over quietly. */
	bool may_stay_unready;
	uint64_t settle_timeout_us;

	/* promises.c */
	struct term terms[2];
	uint64_t takeovers[TAKEOVER_FOREIGN + 1][2]; /* by cause, and whether quiet */
	uint64_t in_touch_since_us, link_lost_us, last_lossy_us;
	struct event periodic_check;

	/* drains.c: the latest request */
	struct {
		const struct sim_port *port;
		bool is_drained, is_answered;
		char refusal[256];
	} drain;

	/* reloads.c */
	bool has_edited_files, has_begun_misled;

	/* watch.c */
	struct {
		bool is_on;
		struct event probe;
		GPtrArray *probers;
		uint64_t loud_takeovers;
	} watch;
	struct event churn;
};

/* Nothing runs until a head is started. */
struct sim *sim_new(const struct sim_options *options, uint64_t seed, unsigned trace_level);
void sim_free(struct sim *sim);
/* Edits both heads' files, and reloads on a master. */
void sim_configure(struct sim *sim, const char *option, const char *value);

#define EXPECT(sim, condition)                                                                     \
	((condition) ? (void)0                                                                     \
		     : world_fail(&(sim)->world, "%s:%d: expected %s", __FILE__, __LINE__,         \
				  #condition))

static inline void sim_run(struct sim *sim, uint64_t duration_us)
{
	world_run(&sim->world, duration_us);
}

/* Runs until the condition holds, which it must within the time. */
#define AWAIT(sim, condition, within_us)                                                           \
	do {                                                                                       \
		uint64_t give_up_us = (sim)->world.now_us + (within_us);                           \
		while (!(condition) && (sim)->world.now_us < give_up_us)                           \
			sim_run(sim, MS(1));                                                       \
		EXPECT(sim, condition);                                                            \
	} while (0)

/* Starts both twins, gives the hosts a spread of registrations, and settles. */
void sim_bring_up(struct sim *sim);
/* Routes may move 2 s after a host that came up late, and trees just after a link that did. */
void sim_let_routes_even_out(struct sim *sim);
/* Hosts keep joining, leaving and registering, in groups from CHURNED_GROUP up. */
void sim_churn(struct sim *sim, bool on);

enum {
	STEADY_GROUP = 1,
	CHURNED_GROUP,
};

/* There must be exactly one that is running. */
struct head *sim_master(struct sim *sim);
struct head *sim_other(struct sim *sim, const struct head *head);
struct head *sim_standby(struct sim *sim);
/* A host that is not a head. Low indexes are near the first head, and negative near the second. */
struct host *sim_host(struct sim *sim, int index);
struct device *sim_switch(struct sim *sim, unsigned index);
const struct state *masters_state(struct sim *sim);
struct subnet *masters_subnet(struct sim *sim);
uint64_t masters_count(struct sim *sim, const char *counter);
/* Pulls cables between switches until each head has an island with about half of them. */
void sim_split(struct sim *sim);
void sim_mend_cables(struct sim *sim);
void sim_cure(struct sim *sim);
/* Mends both networks, cures and powers all devices, ends any third SM, and has both twins running.
 */
void sim_heal(struct sim *sim);
/* The same, but that head, if there is one, is left as it is. */
void sim_heal_except(struct sim *sim, const struct head *left);
void sim_set_impairment(struct sim *sim, struct impairment impairment);

/*
 * Runs until all is well wherever there is a twin (settle.c): one master, a standby that is ready
 * and equal, the audits pass, and the SA has just what each host believes it has.
 */
void sim_settle(struct sim *sim);
/* And no LID has changed. */
void sim_settle_keeping_lids(struct sim *sim);

static inline unsigned sim_masters(const struct sim *sim)
{
	return head_is_master(&sim->heads[0]) + head_is_master(&sim->heads[1]);
}
/* The same, but returns NULL or what was still wrong at the timeout, to be freed. */
MUST_CHECK char *sim_try_settle(struct sim *sim);

/* From here on, counts disturbances and keeps some hosts querying the SA. */
void sim_watch(struct sim *sim);
/* Ends the watch, and returns the longest that one of those hosts went unanswered. */
uint64_t sim_end_watch(struct sim *sim);
/* The first kind of disturbance since the watch began, or NULL. */
const char *sim_disturbance(const struct sim *sim);
/*
 * Watches for twice that long, settles, and requires that nothing was disturbed nor long away.
 * Returns the outage.
 */
uint64_t sim_expect_quiet(struct sim *sim, uint64_t outage_max_us);
/* Requires that every query of the watch that has ended was answered. */
void sim_expect_no_query_lost(struct sim *sim);

/* The checks that run all the time (promises.c). */
void promises_init(struct sim *sim);
void promises_networks_changed(void *context);
void watch_init(struct sim *sim);
