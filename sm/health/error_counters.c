#include "sm/health/error_counters.h"

#include "sm/base/counter.h"
#include "sm/fabric/mad_client.h"
#include "sm/model/port_id.h"

#include <string.h>

COUNTER(port_error_readings, "Readings of a port's error counters.");
COUNTER(port_error_readings_failed,
	"Readings of a port's error counters that were lost or refused.");

/* Limits the rate, so a round of a large fabric may take longer than the interval. */
#define TICK_US (10 * US_PER_MS)
#define MINUTE_US (60 * US_PER_S)
enum {
	QUERIES_PER_TICK = 20,
	QUERIES_IN_FLIGHT = 4,
	RETRIES = 3, /* the link that is worth reading may be the one that loses the query */
	PORTS_PER_TICK = 4096,
};

struct query {
	struct mad_request mad;
	struct port_id id;
};

/* The faults between two readings. */
struct rise {
	uint64_t from_us, to_us;
	unsigned faults;
};

struct record {
	struct port_id id;
	struct port_errors errors;
	GArray *rises; /* those that reach into the last minute */
};

/* Nearly every port is clean, and needs no more than this to have rates for its first errors. */
struct clean_node {
	uint64_t guid;
	unsigned port_count;
	uint64_t read_at_us[]; /* by port: its last reading of all zeros, or 0 */
};

struct error_counters {
	struct subnet *subnet;
	struct counter_events events;
	GHashTable *records; /* only of ports that have shown an error */
	GHashTable *clean_nodes;
	struct timer round, tick;

	struct port_id cursor; /* the last port asked */
	bool has_ports_left;
	unsigned budget;
	struct mad_client client;
};

static bool can_be_asked(const struct port *port)
{
	const struct endport *endport = management_port(port)->endport;

	/* The same firmware would have to answer. */
	if (management_port(port)->agent == AGENT_MUTE)
		return false;
	return port->far && port->info.state == PORT_ACTIVE && endport &&
	       endport->record.in_service;
}

static const struct port *next_port(struct error_counters *counters)
{
	struct port_id *cursor = &counters->cursor;

	for (unsigned i = 0; i < PORTS_PER_TICK && counters->has_ports_left; i++) {
		const struct node *node =
			guid_tree_ceiling(subnet_state(counters->subnet)->nodes, cursor->node_guid);

		if (!node) {
			counters->has_ports_left = false;
		} else if (node->record.guid != cursor->node_guid) {
			*cursor = (struct port_id){ node->record.guid, 0 };
		} else if (cursor->number >= node->record.info.port_count) {
			*cursor = (struct port_id){ node->record.guid + 1, 0 };
			counters->has_ports_left = cursor->node_guid;
		} else if (can_be_asked(&node->ports[++cursor->number])) {
			return &node->ports[cursor->number];
		}
	}
	return NULL;
}

static void ask(struct error_counters *counters, struct query *query, const struct port *port)
{
	const struct subnet *subnet = counters->subnet;
	const struct state *state = subnet_state(subnet);
	const struct mad_address address =
		gsi_address(state_endport(state, subnet_own_guid(subnet)),
			    state_lid_of(state, management_port(port)->endport),
			    subnet_config(subnet)->sm_sl, PKEY_DEFAULT);
	uint8_t bytes[MAD_SIZE];

	query->mad.timeout_ms = subnet_config(subnet)->transaction_timeout;
	port_counters_encode_get(port->number, bytes);
	mad_client_send(&counters->client, &query->mad, &address, bytes);
}

static void ask_more(struct error_counters *counters)
{
	const struct port *port;

	while (counters->budget && counters->client.outstanding.length < QUERIES_IN_FLIGHT &&
	       (port = next_port(counters))) {
		const struct query query = { .mad.retries = RETRIES, .id = port_id_of(port) };

		counters->budget--;
		ask(counters, g_memdup2(&query, sizeof query), port);
	}
}

static void on_timeout(void *context, struct mad_request *request, bool may_retry)
{
	struct error_counters *counters = context;
	struct query *query = (struct query *)request;
	const struct port *port = state_port_by_id(subnet_state(counters->subnet), query->id);
	bool is_active = port && can_be_asked(port);

	if (is_active && request->timeouts == 1)
		counters->events.lost(counters->events.context, management_port(port));
	if (is_active && may_retry) {
		ask(counters, query, port);
		return;
	}
	counter_add(subnet_runtime(counters->subnet), &port_error_readings_failed, 1);
	/* The node's other ports are passed over, or one silent switch would hold up the round. */
	if (counters->cursor.node_guid == query->id.node_guid)
		counters->cursor.number = UINT8_MAX;
	g_free(query);
	ask_more(counters);
}

static void tick(void *context)
{
	struct error_counters *counters = context;

	if (counters->has_ports_left)
		timer_start(&counters->tick, TICK_US);
	counters->budget = QUERIES_PER_TICK;
	ask_more(counters);
}

static gboolean is_gone(G_GNUC_UNUSED void *id, void *record, void *state)
{
	return !state_port_by_id(state, ((struct record *)record)->id);
}

static gboolean node_is_gone(void *guid, G_GNUC_UNUSED void *clean, void *state)
{
	return !state_node(state, *(uint64_t *)guid);
}

static void begin_round(void *context)
{
	struct error_counters *counters = context;

	error_counters_config_changed(counters);
	if (counters->has_ports_left || counters->client.outstanding.length)
		return;
	g_hash_table_foreach_remove(counters->records, is_gone, subnet_state(counters->subnet));
	g_hash_table_foreach_remove(counters->clean_nodes, node_is_gone,
				    subnet_state(counters->subnet));
	counters->cursor = (struct port_id){ 0 };
	counters->has_ports_left = true;
	tick(counters);
}

static uint64_t *clean_at_us(struct error_counters *counters, const struct port *port)
{
	const struct node_record *node = &port->node->record;
	struct clean_node *clean = g_hash_table_lookup(counters->clean_nodes, &node->guid);

	if (!clean || clean->port_count != node->info.port_count) {
		clean = g_malloc0(sizeof *clean + (node->info.port_count + 1) * sizeof(uint64_t));
		clean->guid = node->guid;
		clean->port_count = node->info.port_count;
		g_hash_table_replace(counters->clean_nodes, &clean->guid, clean);
	}
	return &clean->read_at_us[port->number];
}

/* One short interval is not scaled up to a minute, or a stray error would pass for many. */
static float count_recent_faults(GArray *rises, struct rise latest)
{
	uint64_t start_us = latest.to_us - MIN(latest.to_us, MINUTE_US);
	float faults = 0;

	if (latest.faults)
		g_array_append_val(rises, latest);
	while (rises->len && g_array_index(rises, struct rise, 0).to_us <= start_us)
		g_array_remove_index(rises, 0);
	for (unsigned i = 0; i < rises->len; i++) {
		const struct rise *rise = &g_array_index(rises, struct rise, i);

		faults += rise->from_us >= start_us
				  ? rise->faults
				  : (float)rise->faults * (rise->to_us - start_us) /
					    (rise->to_us - rise->from_us);
	}
	return faults;
}

static void free_record(void *item)
{
	struct record *record = item;

	g_array_unref(record->rises);
	g_free(record);
}

static void note_reading(struct error_counters *counters, const struct port *port,
			 const uint16_t total[PORT_COUNTER_COUNT])
{
	struct port_id id = port_id_of(port);
	struct record *record = g_hash_table_lookup(counters->records, &id);
	uint64_t *clean_us = record ? NULL : clean_at_us(counters, port);
	struct port_errors last =
		record ? record->errors : (struct port_errors){ .read_at_us = *clean_us };
	struct port_errors now = { .read_at_us = runtime_now_us(subnet_runtime(counters->subnet)),
				   .has_rates = last.read_at_us };
	struct rise rise = { last.read_at_us, now.read_at_us, 0 };
	bool differs = memcmp(total, last.total, sizeof last.total) != 0;

	if (!record && !differs) {
		*clean_us = now.read_at_us;
		return;
	}
	memcpy(now.total, total, sizeof now.total);
	for (unsigned i = 0; now.has_rates && i < PORT_COUNTER_COUNT; i++) {
		/* A counter that has fallen was reset by somebody else. */
		unsigned before = total[i] < last.total[i] ? 0 : last.total[i];

		now.per_minute[i] = (float)(total[i] - before) * MINUTE_US /
				    MAX(now.read_at_us - last.read_at_us, 1);
		if (is_link_fault(i))
			rise.faults += total[i] - before;
		else if (i == COUNT_LINK_DOWNED)
			now.link_falls = total[i] - before;
	}
	if (now.per_minute[COUNT_LINK_DOWNED] > 0)
		rise.faults = 0;
	if (!record) {
		record = g_new0(struct record, 1);
		record->id = id;
		record->rises = g_array_new(FALSE, FALSE, sizeof(struct rise));
		g_hash_table_insert(counters->records, &record->id, record);
	}
	now.recent_faults = count_recent_faults(record->rises, rise);
	record->errors = now;
	if (differs)
		counters->events.changed(counters->events.context, port, &record->errors);
}

void error_counters_receive(struct error_counters *counters, const struct mad_packet *packet)
{
	uint16_t total[PORT_COUNTER_COUNT];
	struct mad_header header;

	if (packet->length < MAD_HEADER_SIZE)
		return;
	wire_decode(&mad_header_layout, packet->bytes, &header);

	struct query *query = (struct query *)mad_client_match(&counters->client, &header);

	if (!query)
		return;
	if (packet->timed_out) {
		mad_client_returned(&counters->client, &query->mad);
		return;
	}

	const struct port *port = state_port_by_id(subnet_state(counters->subnet), query->id);

	mad_client_remove(&counters->client, &query->mad);
	g_free(query);
	if (port && port_counters_decode(packet, port->number, total)) {
		counter_add(subnet_runtime(counters->subnet), &port_error_readings, 1);
		note_reading(counters, port, total);
	} else {
		counter_add(subnet_runtime(counters->subnet), &port_error_readings_failed, 1);
	}
	ask_more(counters);
}

const struct port_errors *error_counters_of(const struct error_counters *counters,
					    const struct port *port)
{
	struct port_id id = port_id_of(port);
	const struct record *record = g_hash_table_lookup(counters->records, &id);

	return record ? &record->errors : NULL;
}

void error_counters_config_changed(struct error_counters *counters)
{
	uint64_t interval_us = subnet_config(counters->subnet)->link_counter_interval_s * US_PER_S;

	if (interval_us)
		timer_start_within(&counters->round, interval_us);
	else
		timer_stop(&counters->round);
}

struct error_counters *error_counters_new(struct subnet *subnet,
					  const struct counter_events *events)
{
	struct error_counters *counters = g_new(struct error_counters, 1);

	*counters = (struct error_counters){ .subnet = subnet,
					     .events = *events,
					     .records = port_table_new(free_record),
					     .clean_nodes = guid_table_new(g_free) };
	mad_client_init(&counters->client, subnet_runtime(subnet), on_timeout, counters);
	timer_init(&counters->round, subnet_runtime(subnet), begin_round, counters);
	timer_init(&counters->tick, subnet_runtime(subnet), tick, counters);
	error_counters_config_changed(counters);
	return counters;
}

void error_counters_free(struct error_counters *counters)
{
	timer_stop(&counters->round);
	timer_stop(&counters->tick);
	mad_client_clear(&counters->client);
	g_hash_table_unref(counters->records);
	g_hash_table_unref(counters->clean_nodes);
	g_free(counters);
}
