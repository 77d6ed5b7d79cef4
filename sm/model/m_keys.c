#include "sm/model/m_keys.h"

#define DERIVATION_LABEL "twinsm M_Key"

/* Fabrics hold what this gives, so it must never change. docs/m-keys.md has the formula. */
static uint64_t derive(uint64_t seed, uint64_t port_guid)
{
	uint64_t secret = GUINT64_TO_BE(seed), guid = GUINT64_TO_BE(port_guid), digest[4];
	GHmac *hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)&secret, sizeof secret);
	gsize size = sizeof digest;

	g_hmac_update(hmac, (const guchar *)DERIVATION_LABEL, sizeof DERIVATION_LABEL - 1);
	g_hmac_update(hmac, (const guchar *)&guid, sizeof guid);
	g_hmac_get_digest(hmac, (guint8 *)digest, &size);
	g_hmac_unref(hmac);
	return digest[0] ? GUINT64_FROM_BE(digest[0]) : 1; /* zero is no guard */
}

uint64_t m_key_configured(const struct config *config, uint64_t port_guid)
{
	return m_keys_are_per_port(config) ? derive(config->m_key, port_guid) : config->m_key;
}

uint64_t m_key_to_give(const struct config *config, const struct state *state, uint64_t port_guid)
{
	const struct port_key_record *record = state_port_key(state, port_guid);

	if (record)
		return record->given;
	return m_keys_are_per_port(config) ? state->subnet.m_key : config->m_key;
}

/* A port that holds zero takes any key. */
static void add(struct m_keys *keys, uint64_t key)
{
	for (unsigned i = 0; i < keys->count; i++)
		if (keys->at[i] == key)
			return;
	if (key)
		keys->at[keys->count++] = key;
}

static void add_unrecorded(struct m_keys *keys, const struct config *config,
			   const struct state *state, uint64_t port_guid)
{
	uint64_t imported = guid2mkey_find(config, port_guid);

	/* The file is out of date once we have given out keys. */
	if (!state->subnet.m_key)
		add(keys, imported);
	if (!m_keys_are_per_port(config))
		add(keys, config->m_key);
	else if (port_guid && !state->subnet.m_key)
		add(keys, derive(config->m_key, port_guid));
	add(keys, state->subnet.m_key);
	add(keys, state->subnet.previous_m_key);
	add(keys, imported);
}

/* `port` is NULL if it is absent. */
static struct m_keys keys_of(const struct config *config, const struct state *state,
			     uint64_t port_guid, const struct port *port)
{
	const struct port_key_record *record = state_port_key(state, port_guid);
	struct m_keys keys = { 0 };

	if (port)
		add(&keys, port->info.m_key);
	if (record) {
		/* If it hides its key, that has changed since it last showed it. */
		if (!port || !port->info.m_key_protection)
			add(&keys, record->held);
		add(&keys, record->given);
		add(&keys, record->unconfirmed);
		add(&keys, record->held);
		add(&keys, guid2mkey_find(config, port_guid));
	} else {
		add_unrecorded(&keys, config, state, port_guid);
	}
	/* The other twin may have given it out unheard. */
	if (port_guid)
		add(&keys, m_key_configured(config, port_guid));
	return keys;
}

struct m_keys m_keys_of(const struct config *config, const struct state *state, uint64_t port_guid)
{
	return keys_of(config, state, port_guid, state_port_by_guid(state, port_guid));
}

uint64_t m_keys_pick(const struct m_keys *keys, unsigned attempt)
{
	return keys->at[attempt % 2 && keys->count > 1 ? 1 + attempt / 2 % (keys->count - 1) : 0];
}

uint64_t m_key_to_try(const struct config *config, const struct state *state,
		      const struct port *port, unsigned attempt)
{
	port = port ? management_port(port) : NULL;
	if (port && port->info.m_key && attempt % 2 == 0)
		return port->info.m_key;

	struct m_keys keys = keys_of(config, state, port ? port->guid : 0, port);

	return m_keys_pick(&keys, attempt);
}

uint64_t m_key_to_try_on_own_port(const struct config *config, const struct state *state,
				  uint64_t own_guid, unsigned attempt)
{
	const struct port *port = state_port_by_guid(state, own_guid);

	if (port && port->info.m_key && attempt % 2 == 0)
		return port->info.m_key;

	struct m_keys keys = { 0 }, others = m_keys_of(config, state, own_guid);
	bool is_recorded = state_port_key(state, own_guid);

	/* First, since at level 1 any key is answered, but only the right one is shown. */
	if (!is_recorded && !state->subnet.m_key && !guid2mkey_find(config, own_guid) &&
	    !(port && port->info.state))
		add(&keys, config->m_key);
	for (unsigned i = 0; i < others.count; i++)
		add(&keys, others.at[i]);
	if (!is_recorded)
		add(&keys, config->m_key);
	return m_keys_pick(&keys, attempt);
}
