/*
 * Discovery: reads the fabric into the state's topology, the whole of it or one switch. It adds
 * nodes and adds and removes links. What can no longer be reached is left for the sweep to remove.
 * What it fails to read it tries again by itself.
 */
#pragma once

#include "sm/sweep/subnet.h"

struct survey_findings {
	GArray *ports;	    /* struct port_id: those that were read, unless `everything` */
	bool everything;    /* the whole fabric was */
	bool links_changed; /* a link came or went */
	bool switch_link_added, switch_link_removed; /* and it was not in quarantine */
};

/* Calls back each time that it has nothing left to read. */
struct survey *survey_new(struct subnet *subnet, void (*idle)(void *context), void *context);
void survey_free(struct survey *survey);

void survey_everything(struct survey *survey);
/* The light sweep: one SMP a switch, and a look at those that report a change. */
void survey_changes(struct survey *survey);
void survey_changes_at(struct survey *survey, const struct node *node);
/* Port 0 stands for a whole switch. */
void survey_look_at(struct survey *survey, struct port_id id);
/* An SMP was lost: looks for a dead link on its way. */
void survey_suspect(struct survey *survey, struct smp_target target, const struct dr_path *path);

/* Has the next sweep see to a port, as if it had just been read. */
void survey_add_finding(struct survey *survey, const struct port *port);

bool survey_is_idle(const struct survey *survey);
/* Whether our own port could be read and has a link. If not, the topology is not to be trusted. */
bool survey_has_own_link(const struct survey *survey);
/* What was found since this was last called. The caller frees `ports`. */
struct survey_findings survey_take_findings(struct survey *survey);
