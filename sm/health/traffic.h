/* The performance manager: how much each port sends, and how long it waits for credit. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/mad/port_counters.h"

/* The best comes first. Only the first three have a rate. */
enum rate_quality {
	RATE_EXACT,
	RATE_CLEARED, /* between the readings, by another tool or a reboot: it is too low */
	RATE_FILLED,  /* the counter stopped between the readings: the same */
	RATE_FULL,    /* it had stopped before */
	RATE_PENDING, /* there has been one reading */
	RATE_ABSENT,  /* the device has no such counter */
	RATE_UNREAD,  /* in the last round */
};

/* In the counter's own unit, between its last two readings. Zero if it is not known. */
struct rate {
	float per_s;
	enum rate_quality quality;
};

static inline bool rate_is_known(struct rate rate)
{
	return rate.quality <= RATE_FILLED;
}

/* One direction of a link. */
struct link_traffic {
	struct rate words, packets, wait;
};

/* Of the last round to end. */
struct traffic_stats {
	uint64_t rounds, round_us;
	unsigned ports, waiting_ports, ports_with_full_counter;
};

struct traffic *traffic_new(struct subnet *subnet);
void traffic_free(struct traffic *traffic);
void traffic_config_changed(struct traffic *traffic);
/* Any MAD of the performance class, of any length. */
void traffic_receive(struct traffic *traffic, const struct mad_packet *packet);

/* What leaves a cabled port. If the far end has counted its arrival better, that is taken. */
struct link_traffic traffic_from(const struct traffic *traffic, const struct port *port);
/* A counter as the port last showed it. False if it is unread or full. */
bool traffic_total(const struct traffic *traffic, const struct port *port,
		   enum traffic_counter counter, uint64_t *total);
struct traffic_stats traffic_stats(const struct traffic *traffic);
