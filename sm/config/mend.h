/* Values that OpenSM runs with although they are not valid, and whose meaning is plain. */
#pragma once

#include "sm/config/options.h"

/* Each returns a value to use instead, to be freed, or NULL if it has none for this text. */
typedef char *mender(const struct config_option *option, const char *text);

/* A number over the maximum means the most, and one under the minimum the default. */
mender mend_range;
/* A whole number out of range, or no value at all, means the default. */
mender mend_to_default;
mender mend_protection_level, mend_guid_list, mend_arbitration, mend_sl_to_vl;
