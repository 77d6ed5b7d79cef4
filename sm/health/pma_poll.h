/*
 * Asks the performance agents about each Active port in turn, at a limited rate. It sends only
 * Gets: other tools read the same counters, so none is ever reset.
 */
#pragma once

#include "sm/base/counter.h"
#include "sm/fabric/subnet.h"
#include "sm/mad/port_counters.h"

/* The last three may be NULL. */
struct pma_reader {
	void *context;
	/* What to ask first about a port. PMA_NONE passes it over. */
	enum pma_attribute (*first)(void *context, const struct port *port);
	/* Returns what to ask next. `data` is the attribute, or NULL if the agent lacks it. */
	enum pma_attribute (*answered)(void *context, const struct port *port,
				       enum pma_attribute attribute, const uint8_t *data);
	/* Counts the ports that were given up for any other reason. */
	const struct counter *failures;
	/* A query to this end port, or its reply, has been lost. */
	void (*lost)(void *context, const struct port *port);
	void (*round_begins)(void *context);
	void (*round_ended)(void *context, uint64_t duration_us);
};

struct pma_poll *pma_poll_new(struct subnet *subnet, const struct pma_reader *reader);
void pma_poll_free(struct pma_poll *poll);

/* Zero begins no more rounds. A round that is due while the last still runs is left out. */
void pma_poll_set_interval(struct pma_poll *poll, uint64_t interval_us);
/* Brings the next round forward. */
void pma_poll_begin_within(struct pma_poll *poll, uint64_t delay_us);

/* Any MAD of the performance class, of any length. */
void pma_poll_receive(struct pma_poll *poll, const struct mad_packet *packet);
