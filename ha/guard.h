/* Watches our own port, where a new master leaves its fence, and our own clock, for stalls. */
#pragma once

#include "sm/config/config.h"
#include "sm/fabric/smp_window.h"

/* Anyone may read it. */
struct guard {
	struct runtime *runtime;
	const struct config *config;
	struct smp_window *window;
	void (*changed)(void *context);
	void *context;

	struct port_info port; /* as last read */
	uint64_t read_us;      /* when that reading was asked for */
	uint64_t steady_us;    /* since when we have run with our link up */
	uint64_t awake_us, resumed_us;
	bool is_recovering; /* from a stall: nothing is known until the port is read again */
	unsigned failures;
	GQueue readings; /* that are still unanswered */
};

struct guard *guard_new(struct runtime *runtime, const struct config *config,
			void (*changed)(void *context), void *context);
void guard_free(struct guard *guard);

void guard_read_port(struct guard *guard, uint64_t m_key);
bool guard_receive(struct guard *guard, const struct smp *smp, bool timed_out);

/* Call it before anything else. Returns for how long we have been stalled, or zero. */
uint64_t guard_wake(struct guard *guard);

/* Whether the reading is so recent that nobody can have taken over by our silence since. */
bool guard_is_fresh(const struct guard *guard);
bool guard_port_is_up(const struct guard *guard);
