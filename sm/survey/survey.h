/*
 * Reads, with Gets only, what another master has given a fabric that discovery has found: LIDs,
 * P_Keys and routes. They enter the state as if we had given them.
 */
#pragma once

#include "sm/fabric/subnet.h"

enum survey_tables {
	SURVEY_PKEYS = 1,
	SURVEY_LFTS = 2,
};

/* An end port that some master has brought up. What any other holds is in use by nobody. */
static inline bool port_is_configured(const struct port *port)
{
	return port->guid && lid_is_unicast(port->info.lid) &&
	       (!port->number || port->info.state == PORT_ACTIVE);
}

/* The LIDs alone, which need no MAD. Of two ports that claim one LID, the second is given none. */
void survey_take_lids(struct state *state);
/* The same for one port. If it is not configured, it loses what it had. */
void survey_take_lid(struct state *state, const struct port *port);

/* Calls back once, after this has returned. The survey is then to be freed, but not from there. */
struct survey *survey_new(struct subnet *subnet, enum survey_tables tables,
			  void (*done)(void *context), void *context);
/* Of this node alone. Call it before the survey's first step. */
void survey_narrow(struct survey *survey, const struct node *node);
/* If it is not done, the subnet must be freed too, before it takes another MAD. */
void survey_free(struct survey *survey);
/* How many nodes withheld a table. Such a port is left with no P_Key. */
unsigned survey_unread(const struct survey *survey);
