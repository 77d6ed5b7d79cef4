#include "sm/fabric/fresh_readings.h"

/* Those of one agent's ports, which all came by one route. It is kept while there is any. */
struct readings {
	struct port_id agent;
	struct dr_path path;
	unsigned count, length;
	uint64_t until_us[]; /* the end port's, and then the external ports'. Zero: none */
};

struct fresh_readings {
	const struct subnet *subnet;
	GHashTable *by_agent;
};

struct fresh_readings *fresh_readings_new(const struct subnet *subnet)
{
	struct fresh_readings *all = g_new(struct fresh_readings, 1);

	*all = (struct fresh_readings){ subnet, port_table_new(g_free) };
	return all;
}

void fresh_readings_free(struct fresh_readings *all)
{
	g_hash_table_unref(all->by_agent);
	g_free(all);
}

static bool is_coming_up(const struct port *port)
{
	return port->info.state == PORT_ARMED ||
	       (port->info.state == PORT_INIT && port_is_external(port));
}

static unsigned index_of(const struct port *port)
{
	return port_is_external(port) ? port->number : 0;
}

static unsigned length_for(const struct node *node)
{
	return node_is_switch(node) ? node->record.info.port_count + 1 : 1;
}

static uint64_t now_us(const struct fresh_readings *all)
{
	return runtime_now_us(subnet_runtime(all->subnet));
}

/* Returns the agent's readings if they came by this route. Others are dropped. */
static struct readings *keep_only_route(struct fresh_readings *all, const struct port *port,
					const struct dr_path *path)
{
	struct port_id agent = port_id_of(management_port(port));
	struct readings *readings = g_hash_table_lookup(all->by_agent, &agent);

	if (!readings ||
	    (dr_path_equal(path, &readings->path) && readings->length == length_for(port->node)))
		return readings;
	g_hash_table_remove(all->by_agent, &agent);
	return NULL;
}

static struct readings *add_readings(struct fresh_readings *all, const struct port *port,
				     const struct dr_path *path)
{
	unsigned length = length_for(port->node);
	struct readings *readings = g_malloc0(sizeof *readings + length * sizeof(uint64_t));

	readings->agent = port_id_of(management_port(port));
	readings->path = *path;
	readings->length = length;
	g_hash_table_insert(all->by_agent, &readings->agent, readings);
	return readings;
}

void fresh_readings_note(struct fresh_readings *all, const struct port *port,
			 const struct smp_result *reply)
{
	bool is_fresh = subnet_barrier(all->subnet) && !reply->was_late && is_coming_up(port);
	struct readings *readings = keep_only_route(all, port, &reply->route->path);

	if (!readings && !is_fresh)
		return;
	if (!readings)
		readings = add_readings(all, port, &reply->route->path);

	uint64_t *until_us = &readings->until_us[index_of(port)];

	readings->count += is_fresh - (*until_us != 0);
	*until_us = is_fresh ? now_us(all) + READING_IS_FRESH_US : 0;
	if (!readings->count)
		g_hash_table_remove(all->by_agent, &readings->agent);
}

void fresh_readings_note_switch(struct fresh_readings *all, const struct node *node,
				const struct smp_result *reply)
{
	struct readings *readings = keep_only_route(all, node->ports, &reply->route->path);

	if (readings && node->record.switch_info.port_state_change) {
		g_hash_table_remove(all->by_agent, &readings->agent);
	} else if (readings && !reply->was_late) {
		uint64_t until_us = now_us(all) + READING_IS_FRESH_US;

		for (unsigned i = 1; i < readings->length; i++)
			if (readings->until_us[i])
				readings->until_us[i] = until_us;
	}
}

bool fresh_readings_find(struct fresh_readings *all, const struct port *port, struct dr_path *path)
{
	const struct readings *readings = dr_routes_to(subnet_routes(all->subnet), port, path)
						  ? keep_only_route(all, port, path)
						  : NULL;

	return readings && now_us(all) < readings->until_us[index_of(port)];
}
