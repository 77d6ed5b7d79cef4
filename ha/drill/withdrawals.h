/*
 * Hosts go on leaving groups and withdrawing records during a drill, and that is no fault. Each
 * head logs a key for each record that a Set or Delete at its port would change. The replicated
 * deletes cannot serve: they look the same when a master drops a record by mistake.
 */
#pragma once

#include "sm/mad/mad.h"
#include "sm/model/state.h"

/* Past this, what hosts withdraw counts as lost. */
#define WITHDRAWALS_MAX (1U << 20)

/*
 * Never zero. The twins exchange these, so they must not change between releases. A collision can
 * only hide a fault, and is too rare to matter.
 */
uint32_t group_key(struct gid mgid);
uint32_t member_key(struct gid mgid, uint64_t gid_guid);
uint32_t aliases_key(uint64_t port_guid);
uint32_t service_key(uint64_t id, uint64_t gid_guid);
uint32_t subscription_key(uint64_t port_guid, uint16_t trap_number);

/* Appends to an array of uint32_t. Any packet will do. */
void withdrawals_note_mad(GArray *keys, const struct state *state, const struct mad_packet *packet);
