/*
 * Whatever reads the fabric for the operator's sake, with Gets only. A master and an observer each
 * have one of these, so a reader that is added here runs in both.
 */
#pragma once

#include "sm/health/baseline_watch.h"
#include "sm/health/health.h"
#include "sm/health/traffic.h"

/* The arguments are those of health_new. */
struct readers *readers_new(struct subnet *subnet,
			    void (*routes_affected)(void *context, bool link_returns),
			    void *context);
void readers_free(struct readers *readers);
void readers_config_changed(struct readers *readers);

/* As smp_window_receive, for SMPs that a reader sends outside the subnet's window. */
bool readers_receive_response(struct readers *readers, const struct smp *smp, bool timed_out);
void readers_receive_performance(struct readers *readers, const struct mad_packet *packet);

struct health *readers_health(const struct readers *readers);
/* NULL without perfmgr. A reload may free it. */
const struct traffic *readers_traffic(const struct readers *readers);
struct baseline_watch *readers_baseline(const struct readers *readers);
