/* Polls our own port, where a new master leaves its fence, and our own clock, for stalls. */
#pragma once

#include "sm/config/config.h"
#include "sm/fabric/smp_window.h"

struct local_port {
	struct port_info info; /* as last read */
	uint64_t read_us;      /* when that reading was asked for */
	unsigned failures;     /* since then */
	uint64_t steady_us;    /* since when we have run with our link up */
	uint64_t resumed_us;   /* from the last stall */
	bool is_recovering;    /* from that: nothing is known until the port is read again */
};

struct local_port_monitor *local_port_monitor_new(struct runtime *runtime,
						  const struct config *config,
						  void (*changed)(void *context), void *context);
void local_port_monitor_free(struct local_port_monitor *monitor);
/* Silence so far was measured at the old pace, so it counts from now. */
void local_port_dead_time_changed(struct local_port_monitor *monitor);
const struct local_port *local_port_of(const struct local_port_monitor *monitor);

void local_port_poll(struct local_port_monitor *monitor, uint64_t m_key);
bool local_port_receive(struct local_port_monitor *monitor, const struct smp *smp, bool timed_out);
/* The port will not answer, so it is down without waiting for that to show. */
void local_port_lose(struct local_port_monitor *monitor);
/* Call it before anything else. Returns whether the process has stalled since the last call. */
bool local_port_check_stall(struct local_port_monitor *monitor);

bool local_port_is_up(const struct local_port *port);
