/*
 * The standby asks the master's SA for ClassPortInfo, as a host would. Polls and heartbeats use
 * neither QP 1, a P_Key, a data VL nor a route by LID, so they show no fault in those.
 */
#pragma once

#include "ha/ha.h"

struct sa_probe *sa_probe_new(const struct ha *ha);
void sa_probe_free(struct sa_probe *probe);

void sa_probe_step(struct sa_probe *probe);
/* Returns whether it was the probe's response, or its timeout. */
bool sa_probe_receive(struct sa_probe *probe, const struct mad_packet *packet);
/* It awaits the SA until a first answer from this master, and misses it after many probes. */
void sa_probe_report(const struct sa_probe *probe, struct standby_report *report);
