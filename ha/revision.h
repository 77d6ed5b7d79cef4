/*
 * Advances the subnet's revision, so that of two states of one term the later wins the vote. A
 * count of every change would double the log.
 */
#pragma once

#include "ha/ha.h"
#include "replication/leader.h"

struct revision *revision_new(const struct ha *ha, const struct leader *leader);
void revision_free(struct revision *revision);
void revision_step(struct revision *revision);
