/* The versions of the configuration that the twins share, as the state holds them. */
#pragma once

#include "sm/model/state.h"

/* The last chunk of the latest whole version up to a number, or NULL. The very latest is in force.
 */
const struct config_record *state_config_version(const struct state *state, uint32_t up_to);
/* The same, for the one before the version in force. */
const struct config_record *state_config_version_before(const struct state *state);
/* The same, be the version whole or not. */
const struct config_record *state_last_config_chunk(const struct state *state, uint32_t up_to);
GBytes *state_config_bytes(const struct state *state, const struct config_record *last);

/* The first chunk of a new version, still without its bytes. */
struct config_record config_chunks_begin(const struct state *state, GBytes *bytes, uint64_t digest,
					 uint64_t rolled_back);
/* Puts at most so many, from that one on. Returns whether the version is then whole. */
bool config_chunks_put(struct state *state, struct config_record *chunk, GBytes *bytes,
		       unsigned most);
/* Removes at most so many that no rollback needs. Returns whether none is left. */
bool config_chunks_prune(struct state *state, unsigned most);
