#include "sm/fabric/key_finder.h"

#include "sm/base/counter.h"
#include "sm/model/port_id.h"

#define LIST_LASTS_US (100 * US_PER_MS)

COUNTER(mkey_guesses, "Keys of missing ports that were tried on a port that did not answer.");

enum {
	RECENT_LOSSES = 16
};

/* A port that has answered where another was expected. */
struct sighting {
	struct port_id near;
	uint64_t port_guid;
};

struct key_finder {
	const struct subnet *subnet;
	GHashTable *sightings;
	uint64_t lost[RECENT_LOSSES]; /* port GUIDs, in a ring */
	unsigned losses;
	GArray *missing; /* port GUIDs */
	uint64_t listed_us;
};

struct key_finder *key_finder_new(const struct subnet *subnet)
{
	struct key_finder *finder = g_new(struct key_finder, 1);

	*finder = (struct key_finder){ subnet, port_table_new(g_free),
				       .missing = g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	return finder;
}

void key_finder_free(struct key_finder *finder)
{
	g_hash_table_unref(finder->sightings);
	g_array_unref(finder->missing);
	g_free(finder);
}

/* The GUID of the end port beyond, or zero. */
static uint64_t expected_beyond(const struct key_finder *finder, const struct port *near)
{
	struct port_id id = port_id_of(near);
	const struct sighting *sighting = g_hash_table_lookup(finder->sightings, &id);
	struct cable_end end = { management_port(near)->guid, near->number };

	if (sighting)
		return sighting->port_guid;
	if (near->far)
		return management_port(near->far)->guid;

	const struct neighbor_record *neighbor =
		state_neighbor(subnet_state(finder->subnet), end.guid, end.number);

	return neighbor ? neighbor->far_guid : neighbors_find(subnet_config(finder->subnet), end);
}

void key_finder_identified(struct key_finder *finder, const struct port *near, uint64_t port_guid)
{
	struct sighting sighting = { port_id_of(near), port_guid };

	g_hash_table_remove(finder->sightings, &sighting.near);
	if (state_port_key(subnet_state(finder->subnet), port_guid) &&
	    expected_beyond(finder, near) != port_guid) {
		struct sighting *kept = g_memdup2(&sighting, sizeof sighting);

		g_hash_table_insert(finder->sightings, &kept->near, kept);
	}
}

void key_finder_link_lost(struct key_finder *finder, const struct port *near)
{
	struct port_id ends[] = { port_id_of(near), port_id_of(near->far) };

	/* Whoever is plugged in next would be sent that port's key. */
	g_hash_table_remove(finder->sightings, &ends[0]);
	g_hash_table_remove(finder->sightings, &ends[1]);
	finder->lost[finder->losses++ % RECENT_LOSSES] = management_port(near->far)->guid;
	finder->listed_us = 0;
}

/* Whether it may be at the end of a cable that we have yet to follow. */
static bool is_missing(const struct key_finder *finder, uint64_t port_guid)
{
	const struct port *port = state_port_by_guid(subnet_state(finder->subnet), port_guid);

	if (!port || !dr_routes_reach(subnet_routes(finder->subnet), port))
		return true;
	if (port->number)
		return !agent_takes_sets(port->agent) && port->far &&
		       port->far->info.state != PORT_ACTIVE;
	EACH_PORT(external, port->node)
		if (external->info.state == PORT_INIT)
			return true;
	return false;
}

static void list_missing(struct key_finder *finder)
{
	uint64_t now_us = runtime_now_us(subnet_runtime(finder->subnet));

	if (finder->listed_us && now_us < finder->listed_us + LIST_LASTS_US)
		return;
	finder->listed_us = now_us;
	g_array_set_size(finder->missing, 0);
	EACH_VALUE(const struct port_key_record, record, subnet_state(finder->subnet)->port_keys)
		if (is_missing(finder, record->guid))
			g_array_append_val(finder->missing, record->guid);
}

/* A host that keeps silent reads each guess, so where a host has been, no switch's key is tried. */
static uint64_t pick_among(const struct key_finder *finder, const struct port *near,
			   const uint64_t *guids, unsigned count)
{
	const struct state *state = subnet_state(finder->subnet);
	uint64_t expected = expected_beyond(finder, near);
	const struct port_key_record *former = state_port_key(state, expected);
	const struct neighbor_record *place =
		state_neighbor(state, management_port(near)->guid, near->number);
	bool has_had_host = former ? !former->is_switch : place && !place->far_guid;
	unsigned first = count ? runtime_random64(subnet_runtime(finder->subnet)) % count : 0;

	for (unsigned i = 0; i < count; i++) {
		uint64_t guid = guids[(first + i) % count];
		const struct port_key_record *record = state_port_key(state, guid);

		if (record && guid != expected && guid != management_port(near)->guid &&
		    !(record->is_switch && has_had_host) && is_missing(finder, guid))
			return guid;
	}
	return 0;
}

/* Many ports may be missing for long, so half the guesses go to those that have just left. */
static uint64_t guess(struct key_finder *finder, const struct port *near)
{
	uint64_t guid = 0;

	if (runtime_random64(subnet_runtime(finder->subnet)) % 2)
		guid = pick_among(finder, near, finder->lost, MIN(finder->losses, RECENT_LOSSES));
	if (guid)
		return guid;
	list_missing(finder);
	return pick_among(finder, near, (const uint64_t *)finder->missing->data,
			  finder->missing->len);
}

uint64_t key_finder_try(struct key_finder *finder, const struct port *near, unsigned attempt)
{
	const struct config *config = subnet_config(finder->subnet);
	const struct state *state = subnet_state(finder->subnet);
	struct runtime *runtime = subnet_runtime(finder->subnet);
	struct m_keys keys = m_keys_of(config, state, expected_beyond(finder, near));

	/* A cable that was moved leaves its link in Init, until an SM has reached both ends. */
	if (attempt % 2 == 0 || !g_tree_nnodes(state->port_keys) ||
	    (near->far && near->info.state == PORT_ACTIVE))
		return m_keys_pick(&keys, attempt);

	uint64_t guid = keys.count > 1 && attempt % 4 == 1 ? 0 : guess(finder, near);

	if (!guid)
		return m_keys_pick(&keys, attempt / 4 * 2 + 1);
	counter_add(runtime, &mkey_guesses, 1);
	keys = m_keys_of(config, state, guid);
	return m_keys_pick(&keys, runtime_random64(runtime) % 8);
}
