/* What partitions let ports see of each other. Two limited members see nothing of each other. */
#pragma once

#include "sm/model/state.h"

static inline bool access_is_member(const struct endport *port, uint16_t pkey)
{
	return endport_pkey_index(port, pkey) >= 0;
}

/* Whether two ports can talk in this partition. A member can always talk to itself. */
bool access_in_partition(const struct endport *from, const struct endport *to, uint16_t pkey);
/* Whether they can in any. A port always sees itself. */
bool access_sees(const struct endport *from, const struct endport *to);
