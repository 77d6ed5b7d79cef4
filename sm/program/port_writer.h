/*
 * All writing to ports. Each port has at most one task, which works through the operations asked of
 * it in a fixed order, and keeps those that fail until they succeed or the port has gone.
 */
#pragma once

#include "sm/fabric/subnet.h"

/* In the order in which they are done. */
enum port_op {
	PORT_OP_PKEYS = 1 << 0,
	PORT_OP_CHECK_GUIDS = 1 << 1,
	PORT_OP_GUIDS = 1 << 2,
	PORT_OP_QOS = 1 << 3,
	PORT_OP_CONFIGURE = 1 << 4, /* LID, master, MTU, VLs and timers; from Init to Armed */
	PORT_OP_ACTIVATE =
		1 << 5, /* the same, then to Active, or ClientReregister if it is pending */
	PORT_OP_PKEY_EVENT = 1 << 6, /* make the host's kernel reread where the master is */
	PORT_OP_REWRITE = 1 << 7,    /* PortInfo as it is, to see that the port takes a Set */
	PORT_OP_RETRAIN = 1 << 8, /* take the link down. It must not come late, so is tried once */
};

struct port_writer_events {
	void *context;
	/* The backlog may have shrunk, or port_writer_has_settled have become true. */
	void (*progressed)(void *context);
	/* A port is not as the state has it, or needs more than its task can do. */
	void (*rescan)(void *context, struct port_id id);
	/* PORT_OP_PKEY_EVENT has ended. If it failed, the port is told to reregister, if it can. */
	void (*pkey_event_ended)(void *context, const struct port *port, bool was_toggled);
};

struct port_writer *port_writer_new(struct subnet *subnet, const struct port_writer_events *events);
void port_writer_free(struct port_writer *writer);

/* Tasks start in the order asked for, and not before this returns. SMP_NORMAL overrides SMP_AUDIT.
 */
void port_writer_request_at(struct port_writer *writer, const struct port *port, unsigned ops,
			    enum smp_priority priority);

static inline void port_writer_request(struct port_writer *writer, const struct port *port,
				       unsigned ops)
{
	port_writer_request_at(writer, port, ops, SMP_NORMAL);
}

/* For an end port, and the switch port that enforces its keys. They go ahead of those that wait. */
void port_writer_request_pkeys(struct port_writer *writer, const struct port *port);

/* Tries a task that has failed again, without waiting for its back-off. */
void port_writer_retry(struct port_writer *writer, const struct port *port);
/* No task of this priority or a higher one is left, but those that have failed or been late. */
bool port_writer_has_settled(const struct port_writer *writer, enum smp_priority priority);
/* How many tasks of this priority have yet to start. */
unsigned port_writer_backlog(const struct port_writer *writer, enum smp_priority priority);
/* Whether any port still has the operation, the failed ones included. */
bool port_writer_has_pending(const struct port_writer *writer, enum port_op op);
unsigned port_writer_pending_ops(const struct port_writer *writer, const struct port *port);
/* A port whose task has been failing since before `before_us`, or NULL. */
const struct port *port_writer_failing_port(const struct port_writer *writer, uint64_t before_us);
/* The LID under which our own port has been seen to name itself master, or zero. */
uint16_t port_writer_claimed_lid(const struct port_writer *writer);

/* Whether a port's last reading differs from what PORT_OP_CONFIGURE would write. */
bool port_needs_configuring(const struct subnet *subnet, const struct port *port);
