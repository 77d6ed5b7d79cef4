/*
 * The switch ports whose last PortInfo is as good as a Get made now, so that a link comes up
 * without a Get before each of its Sets. They are external ports that carry no traffic yet, and
 * have answered within less time than a cable takes to be moved and to train. An end port never is
 * one: a LID or an M_Key that reached another port would do harm.
 */
#pragma once

#include "sm/fabric/subnet.h"

#define READING_IS_FRESH_US (5 * US_PER_S)

struct fresh_readings *fresh_readings_new(const struct subnet *subnet);
void fresh_readings_free(struct fresh_readings *readings);

/* The state has just taken this reply as the port's PortInfo. */
void fresh_readings_note(struct fresh_readings *readings, const struct port *port,
			 const struct smp_result *reply);
/* Gives the route of the port's reading if that is fresh. */
bool fresh_readings_find(const struct fresh_readings *readings, const struct port *port,
			 struct dr_path *path);
