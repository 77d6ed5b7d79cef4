/* A stream of path queries to whichever LID our own port names as master, and its longest gap. */
#pragma once

#include "ha/drill/scene.h"
#include "sm/mad/attributes.h"

struct pulse *pulse_new(struct scene *scene);
/* A gap that is still open counts. */
void pulse_free(struct pulse *pulse);

/* When the last query to be answered was sent, or zero. */
uint64_t pulse_proven_us(const struct pulse *pulse);

/* Returns whether the response was ours. */
bool pulse_receive_smp(struct pulse *pulse, const struct smp *smp, bool timed_out);
