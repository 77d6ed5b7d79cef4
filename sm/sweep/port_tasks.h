/*
 * All writing to ports. Each port has at most one task, which works through the duties asked of it
 * in a fixed order, and keeps those that fail until they succeed or the port has gone.
 */
#pragma once

#include "sm/sweep/subnet.h"

/* In the order in which they are done. */
enum port_duty {
	DUTY_PKEYS = 1 << 0,
	DUTY_CHECK_GUIDS = 1 << 1,
	DUTY_GUIDS = 1 << 2,
	DUTY_QOS = 1 << 3,
	DUTY_CONFIGURE = 1 << 4, /* LID, master, MTU, VLs and timers; from Init to Armed */
	DUTY_ACTIVATE = 1 << 5,	 /* the same, then to Active, or ClientReregister if it is owed */
	DUTY_REFRESH = 1 << 6,	 /* make the host's kernel reread where the master is */
};

struct port_task_events {
	void *context;
	/* No task is left but those that have failed, and are being tried again. */
	void (*idle)(void *context);
	/* A port is not as the state has it, or needs more than its task can do. */
	void (*look_again)(void *context, struct port_id id);
	void (*reregistered)(void *context, const struct endpoint *endpoint);
};

struct port_tasks *port_tasks_new(struct subnet *subnet, const struct port_task_events *events);
void port_tasks_free(struct port_tasks *tasks);

/* Tasks start in the order asked for, and not before this returns. */
void port_tasks_request(struct port_tasks *tasks, const struct port *port, unsigned duties);
bool port_tasks_are_idle(const struct port_tasks *tasks);
/* Whether any port still has the duty, the failed ones included. */
bool port_tasks_owe(const struct port_tasks *tasks, enum port_duty duty);
unsigned port_tasks_duties(const struct port_tasks *tasks, const struct port *port);
/* A port whose task has been failing since before `before_us`, or NULL. */
const struct port *port_tasks_failing_port(const struct port_tasks *tasks, uint64_t before_us);
/* The LID under which our own port has been seen to name itself master, or zero. */
uint16_t port_tasks_claimed_lid(const struct port_tasks *tasks);

/* Whether a port's last reading differs from what DUTY_CONFIGURE would write. */
bool port_needs_configuring(const struct subnet *subnet, const struct port *port);
