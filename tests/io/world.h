/* What each I/O test runs in: the daemon's loop, a runtime whose log is kept, and a folder. */
#pragma once

#include "ha/daemon/event_loop.h"
#include "sm/base/counter.h"
#include "tests/unit/cmocka_all.h"

#include <string.h>

struct world {
	struct event_loop *loop;
	uv_loop_t *uv;
	uv_timer_t ticker;
	struct runtime *runtime;
	GString *log; /* "event: text" lines */
	char *folder;
};

struct world *world_new(void);
/* Returns once all that has been closed can be freed. */
void world_run_out(struct world *world);
void world_free(struct world *world);

/* A path in the folder, to be freed. */
char *world_path(const struct world *world, const char *name);
uint64_t world_count(const struct world *world, const char *counter_or_event);

/* Runs the loop once, and fails the test if waiting has taken absurdly long. */
void world_step(struct world *world, uint64_t since_us, const char *awaited);

#define AWAIT(world, condition)                                                                    \
	for (uint64_t since_us = event_loop_now_us(); !(condition);)                               \
	world_step(world, since_us, #condition)

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		const char *whole = (text);                                                        \
		if (!whole || !strstr(whole, part))                                                \
			fail_msg("\"%s\" is not in \"%s\"", part, whole ? whole : "(null)");       \
	} while (0)

/* A test between the file's own set_up and tear_down. */
#define IO_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
