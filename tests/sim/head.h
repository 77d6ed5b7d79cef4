/* A head node: a machine with a port, a disk and a clock, on which a twin may be running. */
#pragma once

#include "ha/twin.h"
#include "tests/sim/disk.h"
#include "tests/sim/ethernet.h"
#include "tests/sim/fabric.h"
#include "tests/sim/meter.h"

enum failure {
	FAILURE_CRASH,
	FAILURE_POWER_LOSS,
	FAILURE_STALL,
};

struct head {
	struct world *world;
	const char *name;
	struct sim_port *port;
	struct config *config;
	struct sim_disk disk;
	struct ethernet_end *link;
	uint64_t clock_offset_us;
	int clock_drift_ppm; /* change it only while no twin is running */
	uint64_t job_delay_min_us, job_delay_max_us;
	bool has_verbs;

	struct process *process; /* NULL unless a twin is there, running or stalled */
	uint64_t running_since_us;
	GString *log;
	GString *history;		      /* optional: "event: text" lines */
	struct meter *step_meter, *job_meter; /* optional */

	struct {
		unsigned sends_left;
		enum failure failure;
		uint64_t stall_us;
	} failpoint;
	struct {
		unsigned pending;
		char *failure; /* of the last to end */
	} handover;
	struct {
		unsigned pending;
		char *failure; /* of the last to end */
		uint32_t granted_version;
		uint64_t granted_term;
	} config_change;

	/* Told after each call into the core, of the Sets that it sent to other devices. */
	struct {
		void *context;
		void (*stepped)(void *context, struct head *head, unsigned sets);
	} observer;
	/* Makes a request of the twin, in a step of its own: see head_call and head_drain. */
	struct {
		void *context;
		void (*call)(void *context, struct head *head, struct twin *twin);
	} caller, drainer;
	/* Sees each MAD before the twin, as a drill does, and returns whether it took it. */
	struct {
		void *context;
		bool (*take)(void *context, const struct mad_packet *packet);
	} tap;
};

void head_init(struct head *head, const char *name, struct sim_port *port);
void head_free(struct head *head);
/* As a line of its configuration file. A twin that is there reloads. */
void head_configure(struct head *head, const char *option, const char *value);
/* Gives it a neighbors_file with the present cabling. */
void head_import_neighbors(struct head *head);

/* Each does nothing where it makes no sense, so a random schedule need not look first. */

/* Switches the machine on, and starts a twin from what the disk holds. */
void head_start(struct head *head);
void head_crash(struct head *head);
void head_cut_power(struct head *head);
/* As when its driver is unloaded: the link goes down, and the port answers nothing. */
void head_remove_adapter(struct head *head);
/* Its kernel runs on, and queues input for it. The duration may be NEVER. */
void head_stall(struct head *head, uint64_t duration_us);
void head_resume(struct head *head);
/* SIGTERM. */
void head_stop(struct head *head);
void head_hand_over(struct head *head);
void head_call(struct head *head);
void head_drain(struct head *head);
/* It is refused unless the head is master when it gets to it. */
void head_change_config(struct head *head, enum config_source source, bool force);
/* The failure strikes in mid-step, just before the twin's nth MAD or frame from now goes out. */
void head_arm_failpoint(struct head *head, unsigned nth, enum failure failure, uint64_t stall_us);

/* There, and not stalled: only then may the twin be asked anything. */
bool head_is_running(const struct head *head);
/* It has been sent SIGTERM, and has not yet exited. */
bool head_is_stopping(const struct head *head);
bool head_is_master(const struct head *head);
struct twin *head_twin(const struct head *head);
struct runtime *head_runtime(const struct head *head);
struct twin_status head_status(const struct head *head);
/* As in its status, but NULL if the reason is only ports built with no spare P_Key slot. */
const char *head_not_ready(const struct head *head);
/* How many lines of the log, since the machine was built, contain the text. */
unsigned head_log_count(const struct head *head, const char *text);
/* The text of a raised alarm that contains this text, in its name or its words, or NULL. */
const char *head_alarm(const struct head *head, const char *text);
unsigned head_alarm_count(const struct head *head);

/* For the Ethernet. Takes the segment. */
void head_take_segment(struct head *head, struct segment *segment);

static inline const struct state *head_state(const struct head *head)
{
	return twin_state(head_twin(head));
}
