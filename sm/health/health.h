/* Link health: quarantines links for lost SMPs, flaps, traps 129 to 131 and error counters. */
#pragma once

#include "sm/health/error_counters.h"
#include "sm/mad/notice.h"

/*
 * `routes_affected`, which may be NULL, is told just before a link between switches leaves the
 * routes or returns.
 */
struct health *health_new(struct subnet *subnet,
			  void (*routes_affected)(void *context, bool link_returns), void *context);
void health_free(struct health *health);
void health_config_changed(struct health *health);

/* Evidence */

void health_smp_lost(struct health *health, const struct dr_path *path);
/* The state still has the link. One that we took down has not flapped. */
void health_link_went_down(struct health *health, const struct port *port, bool is_flap);
void health_trap(struct health *health, const struct notice *notice, const struct port *issuer);
/* As smp_window_receive. */
bool health_receive_probe(struct health *health, const struct smp *smp, bool timed_out);
void health_receive_counters(struct health *health, const struct mad_packet *packet);

/* For the operator */

/* Either end of the link will do. Returns whether it was in quarantine, or on record for one. */
bool health_release(struct health *health, uint64_t node_guid, unsigned number);
/* Returns how many were in quarantine. */
unsigned health_release_all(struct health *health);
uint64_t health_hold_down_left_us(const struct health *health,
				  const struct quarantine_record *record);
/* NULL for a port that has shown no error. */
const struct port_errors *health_port_errors(const struct health *health, const struct port *port);
/* "PortRcvErrors 120/min, ..." for those that rise or are full, or NULL. Free the result. */
char *port_errors_text(const struct port_errors *errors);
