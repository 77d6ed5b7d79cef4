/*
 * The ports whose last PortInfo is as good as a Get made now, so that a link comes up without a Get
 * before each of its Sets. They carry no traffic yet, and have answered within less time than a
 * cable takes to be moved and to train. An end port is one only once it is Armed: its LID and M_Key
 * would do harm at another port, and from then on a move shows in its switch's PortStateChange.
 */
#pragma once

#include "sm/fabric/subnet.h"

#define READING_IS_FRESH_US (5 * US_PER_S)

struct fresh_readings *fresh_readings_new(const struct subnet *subnet);
void fresh_readings_free(struct fresh_readings *all);

/* The state has just taken this reply as the port's PortInfo. */
void fresh_readings_note(struct fresh_readings *all, const struct port *port,
			 const struct smp_result *reply);
/* The same for a SwitchInfo. While PortStateChange is clear, the external ports are as they were.
 */
void fresh_readings_note_switch(struct fresh_readings *all, const struct node *node,
				const struct smp_result *reply);
/* Gives the route of the port's reading if that is fresh. */
bool fresh_readings_find(struct fresh_readings *all, const struct port *port, struct dr_path *path);
