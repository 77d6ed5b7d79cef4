/* Planned changes of master: on request, by ha_preempt, and on the way out. */
#pragma once

#include "ha/master.h"

struct handover *handover_new(const struct ha *ha, const struct lease *lease);
/* Those who wait are not called. */
void handover_free(struct handover *handover);

/*
 * In these two, `master` is NULL unless we are master, and `unfit` is status_why_unfit. The request
 * is as twin_hand_over.
 */
struct role_event handover_request(struct handover *handover, const char *unfit,
				   void (*done)(void *context, const char *failure), void *context);
struct role_event handover_step(struct handover *handover, const struct master *master,
				const char *unfit);
/* DO_DRAIN. */
void handover_drain(struct handover *handover);

enum handover_intent handover_intent(const struct handover *handover);
