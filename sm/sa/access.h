/* What partitions let ports see of each other. Two limited members see nothing of each other. */
#pragma once

#include "sm/model/state.h"

static inline bool access_is_member(const struct endpoint *port, uint16_t pkey)
{
	return endpoint_pkey_index(port, pkey) >= 0;
}

/* Whether two ports can talk in this partition. A member can always talk to itself. */
bool access_in_partition(const struct endpoint *from, const struct endpoint *to, uint16_t pkey);
/* Whether they can in any. A port always sees itself. */
bool access_sees(const struct endpoint *from, const struct endpoint *to);
