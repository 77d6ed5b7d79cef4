/* Private to the port tasks: what the runner and the operations ask of each other. */
#pragma once

#include "sm/base/timer.h"
#include "sm/model/reregistration.h"
#include "sm/program/port_writer.h"

enum {
	PORT_OP_COUNT = 9
};

G_STATIC_ASSERT(PORT_OP_RETRAIN == 1 << (PORT_OP_COUNT - 1));

/* The tasks of one priority. */
struct task_class {
	GQueue waiting;
	unsigned running; /* and not late */
	unsigned awaited; /* all that have neither failed nor been late */
};

struct port_writer {
	struct subnet *subnet;
	struct port_writer_events events;
	struct spare_pkeys *spare_pkeys;
	struct enforcement_alarm *enforcement_alarm;
	struct reregistration *reregistration;
	GHashTable *by_port;
	GHashTable *optimized_trials; /* by switch GUID: see vl_tables.c */
	GTree *unarmed;		      /* ports that wait for the far end to take its MTU and VLs */
	GTree *with_vl_tables;	      /* ports in Init that have been given them */
	struct task_class normal, audit;
	GQueue failed;
	GQueue troubled; /* every task that has ever failed, in the order of its first failure */
	unsigned pending[PORT_OP_COUNT]; /* by the operation's bit */
	uint16_t claimed_lid;
	struct timer start, retry;
	uint64_t retry_us;
};

struct port_task;
/* A step is only called while the port is in the state. Each ends in one of the calls below. */
typedef void port_step(struct port_task *task, const struct port *port);

struct port_task {
	struct port_id id;
	struct port_writer *writer;
	GList link, trouble;
	GQueue *queue; /* that `link` is in; NULL while it runs */
	struct task_class *class;
	/* Where it counts as running, and as awaited, if it does. */
	struct task_class *running_in, *awaited_in;
	unsigned ops;	  /* those still to be done, the present one included */
	unsigned present; /* zero unless the task is running */
	unsigned repeats; /* those asked for again while they were being done */
	unsigned refused; /* optional ones, to be tried again when the rest is done */
	unsigned failures;
	uint64_t first_failed_us;

	port_step *next;
	struct commit_wait wait;
	const struct smp_result *reply; /* good during the step that follows an SMP */

	/* The present operation's progress, zeroed when it begins. */
	unsigned block;		  /* of the table that it reads or writes */
	void *table;		  /* what it has read or wants to write; freed when it ends */
	struct dr_path path;	  /* on which PortInfo was last read */
	uint32_t generation;	  /* the endport's, when its last Set was sent */
	bool was_refused;	  /* the port has refused one of its Sets */
	bool is_committed;	  /* it has waited for port_task_commit */
	bool has_sent_parameters; /* since its last Get */
	bool is_reregistering;	  /* its Set has ClientReregister */
};

/* The SMP's target and callback are filled in. An SMP that gets no answer fails the task. */
void port_task_send(struct port_task *task, struct smp_request request, port_step *next);
enum smp_priority port_task_priority(const struct port_task *task);
/* Goes on when all that has been changed so far is committed. */
void port_task_commit(struct port_task *task, port_step *next);
void port_task_done(struct port_task *task);
/* An optional write was refused. The other operations go on, and it is tried again for a while. */
void port_task_defer(struct port_task *task);
/* `why` completes "PORT ...", or is NULL if the failure is not worth a line in the log. */
void port_task_fail(struct port_task *task, const struct port *port, const char *why);

port_step pkeys_begin, guid_check_begin, guids_begin, qos_begin, port_info_begin, pkey_event_begin;

/* Takes from the state the keys that an end port is no longer to have. */
void pkeys_withdraw_unwanted(struct subnet *subnet, const struct port *port);
