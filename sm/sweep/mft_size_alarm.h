/* A small multicast table limits new MLIDs, but it may come after the groups that it cannot hold.
 */
#pragma once

#include "sm/fabric/subnet.h"

void mft_size_alarm_update(const struct subnet *subnet);
