/* Shared by agents.c (the states) and agent_probes.c. */
#pragma once

#include "sm/base/timer.h"
#include "sm/fabric/agents.h"

#define FIRST_BACKOFF_US (250 * US_PER_MS)
#define LAST_BACKOFF_US (4 * US_PER_S)
/* The back-off outlasts a recovery, or an agent that takes only probes would flap. */
#define REMEMBERED_US (10 * US_PER_S)

struct agent {
	struct port_id id; /* of the port that holds its state */
	struct agents *agents;
	struct timer timer;
	GList link; /* its data is set while it is in `due` */
	uint64_t backoff_us, round_began_us;
	uint64_t slow_until_us; /* its other answers show as much, so it needs no probe */
	bool is_probing, is_lasting;
	bool is_afresh; /* the probe under way was sent before its link went down */

	bool owes_set;	    /* only a Set can clear it */
	bool has_refused;   /* and only one that it accepts */
	bool is_cleared;    /* of refusing, so its external ports refuse on their own account */
	uint16_t attribute; /* of the table that it failed to take, or zero */
	uint32_t modifier;
	unsigned lost_gets, lost_sets, refusals, prompt_answers;
	unsigned key_attempt;
	uint64_t answered_key;
};

struct agents {
	struct subnet *subnet;
	const struct subnet_events *events;
	GHashTable *by_port; /* only those that are not well, or lately were not */
	GQueue due;	     /* for a probe */
	unsigned brief_probes, lasting_probes;
	GArray *changes;
	struct timer step;
};

static inline const struct port *port_of(const struct agent *agent)
{
	return state_port_by_id(subnet_state(agent->agents->subnet), agent->id);
}

static inline uint64_t next_backoff_us(struct agent *agent)
{
	agent->backoff_us = CLAMP(2 * agent->backoff_us, FIRST_BACKOFF_US, LAST_BACKOFF_US);
	return agent->backoff_us;
}

/* A port refuses a PortInfo without them, even its own. */
static inline bool has_lids(const struct port_info *info)
{
	return info->lid && info->lid <= LID_UNICAST_MAX && info->sm_lid &&
	       info->sm_lid <= LID_UNICAST_MAX;
}

/* agents.c */

void agent_set_state(struct agent *agent, const struct port *port, enum agent_state state);

/* agent_probes.c */

/* Suspects go first. */
void probes_enqueue(struct agent *agent, const struct port *port);
/* Begins a round of probes for as many of those that are due as there is room for. */
void probes_begin(struct agents *agents);
