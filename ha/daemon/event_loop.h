/* The core's clock, timers and jobs on libuv. */
#pragma once

#include "sm/base/runtime.h"

#include <uv.h>

struct loop_hooks {
	void *context;
	/* Hands over input that libuv cannot see. It is called before timers fire. */
	void (*poll_input)(void *context);
	/* Called after each step. The loop ends when it says so. */
	bool (*is_done)(void *context);
};

struct event_loop *event_loop_new(void);
uv_loop_t *event_loop_uv(struct event_loop *loop);

void event_loop_run(struct event_loop *loop, struct runtime *runtime, struct loop_hooks hooks);
/* Fires no more timers. Returns when every handle is closed and every job finished. */
void event_loop_run_out(struct event_loop *loop);
void event_loop_free(struct event_loop *loop);

uint64_t event_loop_now_us(void);
void event_loop_start_job(struct event_loop *loop, struct job *job);

/* A step is the time for which the thread does not look for input. */
struct loop_figures {
	uint64_t longest_step_us;
	uint64_t longest_recent_step_us; /* of the last minute or two */
};

struct loop_figures event_loop_figures(const struct event_loop *loop);
