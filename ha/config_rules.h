/* Which changes of the shared configuration may be made, and which are made unasked. */
#pragma once

#include "ha/ha.h"

/* Why the pair cannot go from what it runs to `wanted`, to be freed; or NULL. Either twin may ask.
 */
MUST_CHECK char *config_obstacle(const struct ha *ha, const struct config *wanted, bool force);

/*
 * Whether this head's files are new, and both twins agree on them. If something other than a
 * difference between the twins keeps new ones out of force, that goes to *obstacle, to be freed.
 */
bool config_files_are_due(const struct ha *ha, char **obstacle);
