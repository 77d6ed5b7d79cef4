/*
 * Hosts go on leaving groups and withdrawing records during a drill, and that is no fault. Each
 * head notes what the requests that reach its port would change, as a mark for each thing.
 */
#pragma once

#include "sm/mad/mad.h"
#include "sm/model/state.h"

/* Past this, what hosts withdraw counts as lost. */
#define WITHDRAWALS_MAX (1U << 20)

/* Never zero. A clash can only hide a fault, and is too rare to matter. */
uint32_t group_key(struct gid mgid);
uint32_t member_key(struct gid mgid, uint64_t gid_guid);
uint32_t aliases_key(uint64_t port_guid);
uint32_t service_key(uint64_t id, uint64_t gid_guid);
uint32_t subscription_key(uint64_t port_guid, uint16_t trap_number);

/* Appends to an array of uint32_t. Any packet will do. */
void withdrawals_note_mad(GArray *keys, const struct state *state, const struct mad_packet *packet);
