/*
 * Which links are kept out of routes, and for how long. That is the hold-down, which options and
 * listings call the probation.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct quarantine_events {
	void *context;
	/* A link between switches is about to leave the routes, or to be let back into them. */
	void (*changing)(void *context, bool is_release);
	/* A link in quarantine should be tested. */
	void (*test)(void *context, const struct port *port);
	/* Whether a counter of the port's link faults is saturated, and so shows no more. */
	bool (*has_full_counter)(void *context, const struct port *port);
	/* As error_counters_were_read_since. */
	bool (*counters_were_read)(void *context, uint64_t since_us);
};

/* The hold-downs that an earlier master began start again. */
struct quarantine *quarantine_new(struct subnet *subnet, const struct quarantine_events *events);
void quarantine_free(struct quarantine *quarantine);

/* Either port of a link will do. If it is in quarantine already, its hold-down starts again. */
void quarantine_impose(struct quarantine *quarantine, const struct port *port,
		       enum quarantine_reason reason);
/* A flap or an error trap: `limit` of them in two minutes quarantine the link, unless it is 0. */
void quarantine_count_event(struct quarantine *quarantine, const struct port *port,
			    enum quarantine_reason reason, unsigned limit);

/* Ends the quarantine at once, and forgets the link's earlier ones. The record is freed. */
void quarantine_clear(struct quarantine *quarantine, const struct quarantine_record *record);
uint64_t quarantine_left_us(const struct quarantine *quarantine,
			    const struct quarantine_record *record);
