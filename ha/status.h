/* What operators are told of the pair. Both twins judge by the same two heartbeats. */
#pragma once

#include "ha/master.h"

/* Why a handover would not be quiet, or NULL. `own` is the heartbeat that we would send now. */
const char *status_why_unfit(const struct ha *ha, const struct heartbeat *own);
/* That the master's SA does not answer the standby, or NULL. Either head may be at fault. */
const char *status_sa_trouble(const struct ha *ha, const struct heartbeat *own);
/* All but last_takeover. `text` is room for not_ready. */
struct twin_status status_of(const struct ha *ha, const struct heartbeat *own,
			     const struct leader *leader, GString *text);
