#include "ha/daemon/listings/listing.h"
#include "sm/model/drain_use.h"

struct collector {
	const struct daemon *daemon;
	json_t *rows;
};

static void collect(void *context, const struct change *change)
{
	const struct collector *collector = context;
	const struct config *config = collector->daemon->config;
	const struct state *state = twin_state(collector->daemon->twin);
	const struct drain_record *record = &change->drain;
	const struct port *port = drain_port(state, record), *user = drain_used_by(state, record);
	const struct port *far =
		port ? port->far : state_port(state, record->far_guid, record->far_number);
	const char *use = user ? "in use" : "clear";

	json_array_append_new(collector->rows,
			      json_pack("{s:s, s:o, s:o, s:s?, s:o, s:o, s:s, s:s?}", "switch",
					drain_switch_name(config, record).text, "port",
					record->number ? json_integer(record->number) : json_null(),
					"guid", guid_json(record->node_guid), "to",
					far ? node_name(config, far->node).text : NULL, "to_port",
					far ? json_integer(far->number) : json_null(), "to_guid",
					guid_json(far ? far->node->record.guid : 0), "state",
					port ? use : "absent", "used_by",
					user ? node_name(config, user->node).text : NULL));
}

bool list_drains(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return state_list(twin_state(daemon->twin), RECORD_DRAIN, owner,
			  &(struct change_sink){ collect, &(struct collector){ daemon, rows } });
}
