/* Judges each subnet management agent by its answers, and probes it until it is well again. */
#pragma once

#include "sm/fabric/subnet.h"

/* Takes over the states that the subnet's ports hold. The events are borrowed. */
struct agents *agents_new(struct subnet *subnet, const struct subnet_events *events);
void agents_free(struct agents *agents);
struct smp_agent_ops agents_ops(struct agents *agents);

/* Whatever was at the other end may have restarted, or been replaced. */
void agents_link_went_down(struct agents *agents, const struct port *port);
/* An Armed port turns Active when data reaches it, and then rightly refuses the Set for that. */
void agents_port_turned_active(struct agents *agents, const struct port *port);
/*
 * No SMP for our own adapter is held back or probes it, so only its port's writes tell. The verdict
 * is for the alarms, and for the other twin, which would otherwise hand mastership back to us.
 */
void agents_judge_own_adapter(const struct subnet *subnet, bool is_refusing);
