/*
 * Raises the alarm about links that lag and, only when asked, takes a few of them down. The sweeps
 * bring them back like any link that has trained, and so with the settings now in force.
 */
#pragma once

#include "sm/plan/retrain_order.h"
#include "sm/sweep/sweep.h"

/* All borrowed, and all texts. */
struct retrain_result {
	const char *failure;	/* or NULL. No more should be asked for after one */
	const GPtrArray *links; /* those that were taken down; none if there is no more to do */
	const GPtrArray *held;	/* see struct retrain_choice */
	bool was_own; /* it was our own link, which is the last: we may be master no longer */
};

typedef void retrain_done(void *context, const struct retrain_result *result);

struct retrainer *retrainer_new(const struct sweep_setup *setup, const struct sweep *full,
				const struct sweep *targeted);
void retrainer_free(struct retrainer *retrainer);

/* A sweep may have changed which links lag. */
void retrainer_review(struct retrainer *retrainer);
/* Returns whether the link that has been seen down is one that we took down. */
bool retrainer_claim_link_down(struct retrainer *retrainer, const struct port *port);

/*
 * Retrains the next few links. Calls back exactly once, perhaps before it returns: when they are in
 * use again, or within two minutes.
 */
void retrainer_next(struct retrainer *retrainer, struct retrain_scope scope, retrain_done *done,
		    void *context);
