/*
 * The core's interface to the clock, MADs, workers and the log. The daemon implements it on Linux,
 * and the simulator with a seeded fake. It is called only on the thread that owns the state.
 */
#pragma once

#include "sm/base/util.h"

struct log_line;
struct mad_packet;

/* Work that is too slow for the main thread. Embed it in the struct that holds its input. */
struct job {
	/* Runs on a worker, and touches nothing outside the job. */
	void (*work)(struct job *job);
	/* Runs on the main thread afterwards, always, even at exit. It frees the job. */
	void (*finish)(struct job *job);
};

/* Works on two parts, on two cores if it can, and returns when both are done. Any thread may call
 * it. */
typedef void run_both_fn(void (*work)(void *part), void *first, void *second);

/* No function here calls back into the core before it returns. */
struct platform {
	void *context;
	/* Monotonic, never zero, and counting while the process is stopped. */
	uint64_t (*now_us)(void *context);
	/* The packet is borrowed. A send may fail silently, as any MAD may be lost. */
	void (*send_mad)(void *context, const struct mad_packet *packet);
	void (*start_job)(void *context, struct job *job);
	void (*write_log)(void *context, const struct log_line *line);
	/* Optional: Unix time, to show to people. It may jump, so nothing is decided by it. */
	uint64_t (*date_s)(void *context);
	/* Optional: takes each line of the log, and those about ports that the log leaves out. */
	void (*write_history)(void *context, const struct log_line *line);
	run_both_fn *run_both; /* optional */
};

struct runtime {
	struct platform platform;
	GRand *random;
	uint32_t last_tid;
	struct timer_queue *timers;
	struct log *log;
	struct alarms *alarms;
	uint64_t *counters;
};

struct runtime *runtime_new(const struct platform *platform, uint64_t seed);
void runtime_free(struct runtime *runtime);

static inline uint64_t runtime_now_us(const struct runtime *runtime)
{
	return runtime->platform.now_us(runtime->platform.context);
}

/* Never zero. */
static inline uint64_t runtime_date_s(const struct runtime *runtime)
{
	const struct platform *platform = &runtime->platform;
	uint64_t date_s = platform->date_s ? platform->date_s(platform->context)
					   : runtime_now_us(runtime) / US_PER_S;

	return MAX(date_s, 1);
}

static inline void runtime_send_mad(struct runtime *runtime, const struct mad_packet *packet)
{
	runtime->platform.send_mad(runtime->platform.context, packet);
}

static inline void runtime_start_job(struct runtime *runtime, struct job *job)
{
	runtime->platform.start_job(runtime->platform.context, job);
}

/* For what is so large that to free it would be a long step. Nothing else may refer to it. */
void runtime_free_on_worker(struct runtime *runtime, void *garbage, GDestroyNotify free_garbage);

/* Linux overwrites the upper half of a request's TID, so ours have 32 bits. */
static inline uint32_t runtime_next_tid(struct runtime *runtime)
{
	return ++runtime->last_tid;
}

uint64_t runtime_random64(struct runtime *runtime);
