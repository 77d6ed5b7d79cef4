/* What operators are told of the pair. Both twins judge by the same two heartbeats. */
#pragma once

#include "ha/master.h"

/* Why a handover would not be quiet, or NULL. `own` is the heartbeat that we would send now. */
const char *status_why_unfit(const struct ha *ha, const struct heartbeat *own);
/* All but last_takeover. `text` is room for not_ready. */
struct twin_status status_of(const struct ha *ha, const struct heartbeat *own,
			     const struct leader *leader, GString *text);
