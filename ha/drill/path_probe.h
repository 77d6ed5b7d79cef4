/* Sends Get(PathRecord) to our port's MasterSMLID, and measures the longest gap in the answers. */
#pragma once

#include "ha/drill/env.h"
#include "sm/mad/attributes.h"

struct path_probe *path_probe_new(struct drill_env *env);
/* A gap that is still open counts. */
void path_probe_free(struct path_probe *probe);

/* When the last query to be answered was sent, or zero. */
uint64_t path_probe_answered_us(const struct path_probe *probe);

/* Returns whether the response was ours. */
bool path_probe_receive_smp(struct path_probe *probe, const struct smp *smp, bool timed_out);
