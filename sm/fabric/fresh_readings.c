#include "sm/fabric/fresh_readings.h"

struct reading {
	struct port_id id;
	uint64_t read_us;
	struct dr_path path;
};

struct fresh_readings {
	const struct subnet *subnet;
	GHashTable *by_port;
};

struct fresh_readings *fresh_readings_new(const struct subnet *subnet)
{
	struct fresh_readings *readings = g_new(struct fresh_readings, 1);

	*readings = (struct fresh_readings){ subnet, port_table_new(g_free) };
	return readings;
}

void fresh_readings_free(struct fresh_readings *readings)
{
	g_hash_table_unref(readings->by_port);
	g_free(readings);
}

static bool is_coming_up(const struct port *port)
{
	return port->info.state == PORT_ARMED ||
	       (port->info.state == PORT_INIT && port_is_external(port));
}

void fresh_readings_note(struct fresh_readings *readings, const struct port *port,
			 const struct smp_result *reply)
{
	struct port_id id = port_id_of(port);

	if (!subnet_barrier(readings->subnet))
		return;
	if (reply->was_late || !is_coming_up(port)) {
		g_hash_table_remove(readings->by_port, &id);
		return;
	}

	struct reading *reading = g_hash_table_lookup(readings->by_port, &id);

	if (!reading) {
		reading = g_new(struct reading, 1);
		reading->id = id;
		g_hash_table_insert(readings->by_port, &reading->id, reading);
	}
	reading->read_us = runtime_now_us(subnet_runtime(readings->subnet));
	reading->path = reply->route->path;
}

void fresh_readings_note_switch(struct fresh_readings *readings, const struct node *node,
				const struct smp_result *reply)
{
	uint64_t now_us = runtime_now_us(subnet_runtime(readings->subnet));

	EACH_PORT(port, node) {
		struct port_id id = port_id_of(port);
		struct reading *reading = port->info.state == PORT_ACTIVE
						  ? NULL
						  : g_hash_table_lookup(readings->by_port, &id);

		if (reading && node->record.switch_info.port_state_change)
			g_hash_table_remove(readings->by_port, &id);
		else if (reading && !reply->was_late &&
			 dr_path_equal(&reading->path, &reply->route->path))
			reading->read_us = now_us;
	}
}

bool fresh_readings_find(const struct fresh_readings *readings, const struct port *port,
			 struct dr_path *path)
{
	const struct subnet *subnet = readings->subnet;
	struct port_id id = port_id_of(port);
	const struct reading *reading = g_hash_table_lookup(readings->by_port, &id);

	return reading &&
	       runtime_now_us(subnet_runtime(subnet)) < reading->read_us + READING_IS_FRESH_US &&
	       dr_routes_to(subnet_routes(subnet), port, path) &&
	       dr_path_equal(path, &reading->path);
}
