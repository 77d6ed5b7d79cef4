/*
 * Reads PortInfo, P_KeyTable, GUIDInfo, LFT and MFT before and after the failover. Both readings go
 * to the devices by the same directed routes, and rely on neither master's copy of the tables.
 */
#pragma once

#include "ha/drill/env.h"
#include "sm/mad/attributes.h"

/* Starts the first reading. It ends early if the twin stops being master. */
struct fabric_check *fabric_check_new(struct drill_env *env);
void fabric_check_free(struct fabric_check *check);

/* Starts the second. */
void fabric_check_verify(struct fabric_check *check);
bool fabric_check_is_idle(const struct fabric_check *check);

/* Returns whether the response was ours. */
bool fabric_check_receive(struct fabric_check *check, const struct smp *smp, bool timed_out);
