/*
 * The survey's parts: survey.c reads nodes and ports, switch_look.c whole switches, probe.c follows
 * cables, and suspicion.c lost SMPs.
 */
#pragma once

#include "sm/base/timer.h"
#include "sm/sweep/survey.h"

/* What has been done about one node since the survey was last idle. */
struct visit {
	uint64_t guid;
	bool begun, under_way, again;
	bool thorough; /* follow every cable, even one that seems not to have moved */
	bool is_new;
	bool may_wait; /* the survey has come upon it, and no trap or lost SMP points at it */
	uint64_t verified[4]; /* a bit for each port whose cable has been followed */
};

struct survey {
	struct subnet *subnet;
	void (*idle)(void *context);
	void *context;

	unsigned outstanding;
	bool has_own_link, is_everything;
	bool has_asked_all; /* for their change bits, since it was last idle */
	GHashTable *visits;
	GQueue unread; /* struct visit: switches whose ports wait their turn */
	struct survey_findings findings;

	GTree *failed; /* ports to read again */
	struct timer retry;
	uint64_t retry_us;

	GTree *disputed;   /* ports whose cable leads to a GUID that is already elsewhere */
	unsigned hearings; /* how often they have been tried again */

	GTree *suspected; /* ports, until the timer forgives them */
	struct timer forgive;
};

/* A survey with no gate only looks for other SMs. It needs no names, and one end of each cable. */
static inline bool survey_is_cursory(const struct survey *survey)
{
	return !survey->subnet->gate;
}

struct visit *survey_visit(struct survey *survey, uint64_t guid);
void survey_get(struct survey *survey, struct smp_target target, uint16_t attribute,
		uint32_t modifier);
void survey_get_port_info(struct survey *survey, const struct port *port);
void survey_get_description(struct survey *survey, const struct port *port);
/* Ends one of the things that are `outstanding`. */
void survey_finish_one(struct survey *survey);
void survey_note_failure(struct survey *survey, struct smp_target target, int error);
/* Calls `check` for each port by which the path leaves a node. */
void survey_check_path(struct survey *survey, const struct dr_path *path,
		       void (*check)(struct survey *survey, const struct port *port));
/* Reads a node that has just answered a probe at this port. */
void survey_enter(struct survey *survey, const struct port *port);
/* Reads one port, and follows its cable if it has one. */
void survey_check_port(struct survey *survey, const struct port *port);

void look_begin(struct survey *survey, const struct node *node, bool is_identified);
/* Port 0 has been read. */
void look_at_change_bit(struct survey *survey, const struct node *node);
void look_end(struct survey *survey, uint64_t guid);
/* Asks for the ports of as many unread switches as there is room for. */
void looks_go_on(struct survey *survey);

/* A port has been read: follows its cable or removes its link, as it now needs. */
void probe_port(struct survey *survey, const struct port *port);
void probe_answered(struct survey *survey, const struct smp_result *result);
/* Puts the node and the port that answered. Returns NULL if the answer makes no sense. */
const struct port *probe_admit(struct survey *survey, const struct node_info *info);
/* Returns whether it has found more to read. */
bool probe_settle_disputes(struct survey *survey);
