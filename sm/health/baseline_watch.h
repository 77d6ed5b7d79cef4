/*
 * Keeps the baseline: learns what is new, notes since when a part is missing, and raises the
 * alarms. After a change of the topology it goes over all of it, in slices.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct baseline_watch *baseline_watch_new(struct subnet *subnet);
/* An order that is under way fails. */
void baseline_watch_free(struct baseline_watch *watch);
/* Nothing is learnt or missed but while `is_read` says that the topology is the fabric's. */
void baseline_watch_start(struct baseline_watch *watch, bool (*is_read)(void *context),
			  void *context);

/* Called once, perhaps at once: with NULL when the change is committed, or with why not. */
typedef void baseline_done(void *context, const char *failure);

/* Takes the present as right, and drops any plan. */
void baseline_accept(struct baseline_watch *watch, baseline_done *done, void *context);

/*
 * A plan comes in parts, which are put together in a state of their own. Part 0 discards any plan
 * that is unfinished. Returns NULL for a part that does not follow the last.
 */
struct state *baseline_plan_for_part(struct baseline_watch *watch, uint64_t id, uint64_t part);
/* Makes that plan the baseline. */
void baseline_load(struct baseline_watch *watch, baseline_done *done, void *context);
