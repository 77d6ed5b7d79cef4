/* The alarms about sick agents. Both twins work them out from the replicated state. */
#pragma once

#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/model/state.h"

/* Both are borrowed. */
struct agent_alarms *agent_alarms_new(struct runtime *runtime, const struct config *config);
void agent_alarms_free(struct agent_alarms *alarms);
/* Cheap enough for every step. The state is NULL while no twin is master to keep it true. */
void agent_alarms_update(struct agent_alarms *alarms, const struct state *state);
