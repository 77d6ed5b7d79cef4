/* Reads LIDs, P_Keys, GUIDs and routes from the ports themselves, twice, and compares them. */
#pragma once

#include "ha/drill/scene.h"
#include "sm/mad/attributes.h"

/* Starts the first reading. It ends early if the twin stops being master. */
struct census *census_new(struct scene *scene);
void census_free(struct census *census);

/* Starts the second. */
void census_verify(struct census *census);
bool census_is_idle(const struct census *census);

/* Returns whether the response was ours. */
bool census_receive(struct census *census, const struct smp *smp, bool timed_out);
