/* A simulated port that the running kernel drives, as a device of sim_hca. */
#pragma once

#include "tests/kernel/module/sim_hca.h"
#include "tests/kernel/sa_counts.h"

struct adapter {
	struct sim_port *port;
	struct agent agent;
	int fd; /* -1 while it is removed */
	GThread *removal;

	struct port_view shown;
	unsigned times_told;
	struct packet *local_response;

	bool raises_pkey_event;
	unsigned acks_left; /* RMPP's, before the rest are lost */

	struct sa_counts sa;
	unsigned local_sets, local_unanswered; /* SMPs of no hops */
};

/* It starts removed. */
struct adapter *adapter_new(struct sim_port *port);
/* Switches it on, and gives the kernel a device with the node's name. */
void adapter_add(struct adapter *adapter);
/* Switches it off. The kernel lets go of it some time later. */
void adapter_remove(struct adapter *adapter);

/* Tells the kernel what has changed in the port, with the events that mlx5 would raise. */
void adapter_update(struct adapter *adapter);
/* Carries out one message from the kernel. Returns false if there was none. */
bool adapter_serve(struct adapter *adapter);
