/*
 * Which M_Key a port is to hold, and which to try on it. A wrong key looks like a dead node, so
 * even attempts have the likeliest key, and odd ones take the others in turn.
 *
 * Whoever is sent a key can read it. So with m_key_per_port, m_key itself is sent to no other port
 * than our own, unless it is what the whole fabric held before.
 */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

static inline bool m_keys_are_per_port(const struct config *config)
{
	return config->m_key_per_port && config->m_key;
}

/* What the configuration asks for. */
uint64_t m_key_configured(const struct config *config, uint64_t port_guid);
/* What a Set may give the port now: a key of its own only once that has been recorded. */
uint64_t m_key_to_give(const struct config *config, const struct state *state, uint64_t port_guid);

struct m_keys {
	unsigned count;
	uint64_t at[8]; /* the likeliest first, and then zeros */
};

/* The port need not be present. Its GUID is zero if that is unknown. */
struct m_keys m_keys_of(const struct config *config, const struct state *state, uint64_t port_guid);
uint64_t m_keys_pick(const struct m_keys *keys, unsigned attempt);

/* The port may be NULL. */
uint64_t m_key_to_try(const struct config *config, const struct state *state,
		      const struct port *port, unsigned attempt);
uint64_t m_key_to_try_on_own_port(const struct config *config, const struct state *state,
				  uint64_t own_guid, unsigned attempt);
