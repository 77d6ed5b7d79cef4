/* Simulated time and chance. Everything that happens follows from the seed. */
#pragma once

#include "sm/base/util.h"

#define MS(count) ((count)*US_PER_MS)
#define SECONDS(count) ((count)*US_PER_S)

struct world {
	uint64_t seed, now_us;
	uint64_t random_state, last_ticket;
	uint64_t history; /* a hash of when each event ran and each packet's bytes */
	GPtrArray *heap;  /* struct event, soonest first */
	unsigned trace_level;
};

/* Embedded in its owner, which must stop it before going away. */
struct event {
	struct world *world;
	void (*run)(void *context);
	void *context;
	uint64_t due_us, ticket;
	unsigned place;	   /* in the heap, from 1; zero while stopped */
	bool owns_context; /* which is freed if the world ends first */
};

void world_init(struct world *world, uint64_t seed, unsigned trace_level);
/* Stops every event. */
void world_end(struct world *world);
/* Runs the next event. An event may do so too, which is how a process stalls in mid-step. */
void world_step(struct world *world);
/* When the next event is due, or UINT64_MAX. */
uint64_t world_next_us(const struct world *world);
void world_run(struct world *world, uint64_t duration_us);

void event_init(struct event *event, struct world *world, void (*run)(void *context),
		void *context);
/* Replaces any earlier deadline. */
void event_start(struct event *event, uint64_t delay_us);
void event_stop(struct event *event);

uint64_t random_below(struct world *world, uint64_t limit);
/* Both ends included. */
uint64_t random_between(struct world *world, uint64_t low, uint64_t high);
bool random_chance(struct world *world, unsigned percent);
void *random_item(struct world *world, const GPtrArray *items);

enum trace_level {
	TRACE_EVENTS = 1, /* faults, the twins' logs, what hosts notice */
	TRACE_WRITES,	  /* and every Set, Delete and trap, with its fate */
	TRACE_PACKETS,	  /* and every other MAD and frame */
};

#define TRACE(world, level, ...)                                                                   \
	((world)->trace_level >= (level) ? world_print(world, __VA_ARGS__) : (void)0)

void world_print(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the seed and the reason, and exits. */
G_NORETURN void world_fail(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
