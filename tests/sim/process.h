/* One life of a twin, and the platform under it. Only head.c and process.c look inside. */
#pragma once

#include "tests/sim/head.h"

/* Each is in order, but which a process reads first is a matter of chance. */
enum inbox {
	INBOX_MADS,
	INBOX_LINK,
	INBOX_JOBS,
	INBOX_COMMANDS,
	INBOX_COUNT,
};

enum command {
	COMMAND_STOP = 1,
	COMMAND_HAND_OVER,
	COMMAND_RELOAD,
	COMMAND_LOSE_ADAPTER,
	COMMAND_CALL,
	COMMAND_DRAIN,
	COMMAND_APPLY,
	COMMAND_APPLY_BY_FORCE,
	COMMAND_ROLL_BACK,
	COMMAND_ROLL_BACK_BY_FORCE,
};

struct process {
	struct head *head;
	struct runtime *runtime;
	struct twin *twin;
	struct umad *umad;
	GQueue inboxes[INBOX_COUNT];
	GQueue tasks; /* jobs that have not finished */
	struct event wake, resume;
	bool is_stalled, is_stepping, is_stopping, is_dead;
	unsigned sets; /* in this step */
};

void process_start(struct head *head);
/* It is freed at once or, if it is in mid-step, when the step returns. */
void process_end(struct process *process);
void process_post(struct process *process, enum inbox inbox, void *input);
