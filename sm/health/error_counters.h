/* Reads every port's error counters in turn. It never resets them: other tools read them too. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/mad/port_counters.h"

struct port_errors {
	uint64_t read_at_us;
	uint16_t total[PORT_COUNTER_COUNT];   /* as the port has them */
	float per_minute[PORT_COUNTER_COUNT]; /* between the last two readings */
	float recent_faults;		      /* of the link, in the last minute */
	uint8_t link_falls;		      /* between the last two readings */
	bool has_rates;			      /* there have been two */
};

/* The other counters tell of congestion, of another link, or of link training. */
static inline bool is_link_fault(enum port_counter counter)
{
	return counter == COUNT_LINK_RECOVERIES || counter == COUNT_RECEIVE_ERRORS ||
	       counter == COUNT_INTEGRITY_ERRORS || counter == COUNT_BUFFER_OVERRUNS;
}

struct counter_events {
	void *context;
	/* A reading differs from the last. */
	void (*changed)(void *context, const struct port *port, const struct port_errors *errors);
	/* A query to this end port, or its reply, has been lost. */
	void (*lost)(void *context, const struct port *port);
};

struct error_counters *error_counters_new(struct subnet *subnet,
					  const struct counter_events *events);
void error_counters_free(struct error_counters *counters);
void error_counters_config_changed(struct error_counters *counters);

/* Any MAD of the performance class, of any length. */
void error_counters_receive(struct error_counters *counters, const struct mad_packet *packet);
/* Whether a round that gave rates has begun after then and has ended, or no rounds are made. */
bool error_counters_were_read_since(const struct error_counters *counters, uint64_t since_us);
/* NULL for a port that has shown no error. */
const struct port_errors *error_counters_of(const struct error_counters *counters,
					    const struct port *port);
