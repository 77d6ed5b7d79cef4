/*
 * The guard of a first start. A line that is missing from the configuration must not change the
 * addresses or the partitions of a fabric that another master has configured.
 */
#pragma once

#include "sm/fabric/subnet.h"

#define GUARD_ADVICE                                                                               \
	"Correct the configuration, and check it with twinsm --plan. If the changes are meant, "   \
	"start once with --force_first_start, or with force_first_start TRUE."

#define GUARD_UNTRUSTED_MASTER_FORMAT                                                              \
	"the subnet manager on %s is master with another sm_key, so it would not hand over, and "  \
	"both would write"

enum guard_verdict {
	GUARD_READING,
	GUARD_PASSED,
	GUARD_REFUSED,
};

/* Discovery has read the subnet. Calls back when there is a verdict. It is freed as a survey is. */
struct guard *guard_new(struct subnet *subnet, uint64_t twin_guid, void (*judged)(void *context),
			void *context);
void guard_free(struct guard *guard);

enum guard_verdict guard_verdict(const struct guard *guard);
/* Each difference on a line of its own, and how to insist. To be freed. */
char *guard_refusal(const struct guard *guard);
