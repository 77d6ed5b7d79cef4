/* Rules that take several changes, shared by the SA and the sweep. Only a master uses them. */
#pragma once

#include "sm/base/barrier.h"
#include "sm/model/state.h"

/* The lowest MLID that is free and that can reach every host, or zero. */
uint16_t registry_free_mlid(const struct state *state, enum id_parity parity);
/* The same for many groups at once. Returns how many it found. */
unsigned registry_free_mlids(const struct state *state, enum id_parity parity, uint16_t *mlids,
			     unsigned wanted);
/* Removes a member, and retires its group if nothing keeps that alive any longer. */
void registry_leave(struct state *state, const struct member_record *member);
/* Removes a group's members. Its MLID is freed when the switches have forgotten it. */
void registry_retire_group(struct state *state, const struct group *group);

/*
 * Sets one slot of a port's GUID table, or empties it if `alias` is zero, and sets the block's bit
 * in pending_guid_blocks. What was registered under the alias that it replaces is dropped.
 */
void registry_set_alias(struct state *state, const struct endport *endport, unsigned index,
			uint64_t alias);

/* Drops the port's memberships and services in partitions whose key it no longer has. */
void registry_drop_keyless(struct state *state, const struct endport *endport);
/* Frees the slot that the key has been given, and then does that. */
void registry_withdraw_key(struct state *state, const struct endport *endport, uint16_t pkey);
/*
 * Withdraws each key whose partition is not among these, and makes limited each that is not full
 * among them. Returns whether any was withdrawn.
 */
bool registry_limit_keys(struct state *state, const struct endport *endport, const uint16_t *keys,
			 size_t count);

/* Drops memberships, services and subscriptions. Alias GUIDs stay reserved, like the LID. */
void registry_drop_port(struct state *state, const struct endport *endport);
/* Drops all that the port has not renewed since it was last told to reregister. */
void registry_drop_unrenewed(struct state *state, const struct endport *endport);
/* Drops everything, the endport too. */
void registry_forget_port(struct state *state, const struct endport *endport);
