/* Each error counter that is not zero. A standby reads none. */
#include "ha/daemon/listings/listing.h"
#include "sm/health/health.h"
#include "sm/model/diagnosis.h"
#include "sm/model/names.h"

static json_t *counter_json(const struct daemon *daemon, const struct port *port,
			    const struct port_errors *errors, enum port_counter counter)
{
	const struct config *config = daemon->config;
	g_autofree char *causes =
		counter == COUNT_RELAY_ERRORS
			? relay_error_causes(config, twin_state(daemon->twin), port)
			: NULL;
	int64_t tenths = (int64_t)(errors->per_minute[counter] * 10.0 + 0.5);

	return json_pack("{s:s, s:i, s:o, s:o, s:s, s:i, s:o, s:s?}", "name",
			 node_name(config, port->node).text, "port", port->number, "node_guid",
			 guid_json(port->node->record.guid), "attached_to",
			 text_or_null(port->far ? port_name(config, port->far).text : NULL),
			 "counter", port_counter_name(counter), "total", errors->total[counter],
			 "per_minute",
			 errors->has_rates ? json_real((double)tenths / 10) : json_null(),
			 "possible_causes", causes);
}

bool list_errors(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);
	const struct health *health = daemon_health(daemon);

	if (!node || !health)
		return false;
	*owner = node->record.guid;
	EACH_PORT(port, node) {
		const struct port_errors *errors = health_port_errors(health, port);

		for (enum port_counter i = 0; errors && i < PORT_COUNTER_COUNT; i++)
			if (errors->total[i])
				json_array_append_new(rows, counter_json(daemon, port, errors, i));
	}
	return true;
}
