#include "ha/daemon/listings/listing.h"
#include "sm/health/health.h"
#include "sm/model/names.h"

/* The link may be down, and its switch gone. A standby times no probation. */
static json_t *quarantine_json(const struct daemon *daemon, const struct quarantine_record *record)
{
	const struct config *config = daemon->config;
	const struct port *port =
		state_port(twin_state(daemon->twin), record->node_guid, record->number);
	const struct port *far = port ? port->far : NULL;
	const struct health *health = daemon_health(daemon);
	uint64_t left_us = health ? health_hold_down_left_us(health, record) : 0;

	return json_pack("{s:o, s:i, s:o, s:o, s:o, s:s, s:i, s:b, s:o}", "from",
			 port ? json_string(node_name(config, port->node).text)
			      : guid_json(record->node_guid),
			 "from_port", record->number, "from_guid", guid_json(record->node_guid),
			 "to", far ? json_string(node_name(config, far->node).text) : json_null(),
			 "to_port", far ? json_integer(far->number) : json_null(), "reason",
			 quarantine_reason_name(record->reason), "relapses", record->relapses,
			 "avoided", !twin_observer(daemon->twin), "probation_left_s",
			 health ? json_integer((json_int_t)DIV_ROUND_UP(left_us, US_PER_S))
				: json_null());
}

struct collector {
	const struct daemon *daemon;
	json_t *rows;
};

static void collect(void *context, const struct change *change)
{
	const struct collector *collector = context;

	if (change->quarantine.in_force)
		json_array_append_new(collector->rows,
				      quarantine_json(collector->daemon, &change->quarantine));
}

bool list_quarantine(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return state_list(twin_state(daemon->twin), RECORD_QUARANTINE, owner,
			  &(struct change_sink){ collect, &(struct collector){ daemon, rows } });
}
