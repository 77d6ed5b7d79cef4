#include "sm/health/error_counters.h"

#include "sm/base/counter.h"
#include "sm/health/pma_poll.h"
#include "sm/model/port_id.h"

#include <string.h>

COUNTER(port_error_readings, "Readings of a port's error counters.");
COUNTER(port_error_readings_failed,
	"Readings of a port's error counters that were lost or refused.");

#define MINUTE_US (60 * US_PER_S)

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
	struct pma_poll *poll;
	unsigned rounds;
	uint64_t last_round_began_us; /* of those that have ended */
};

static gboolean is_gone(G_GNUC_UNUSED void *id, void *record, void *state)
{
	return !state_port_by_id(state, ((struct record *)record)->id);
}

static gboolean node_is_gone(void *guid, G_GNUC_UNUSED void *clean, void *state)
{
	return !state_node(state, *(uint64_t *)guid);
}

static void forget_absent_ports(void *context)
{
	struct error_counters *counters = context;

	g_hash_table_foreach_remove(counters->records, is_gone, subnet_state(counters->subnet));
	g_hash_table_foreach_remove(counters->clean_nodes, node_is_gone,
				    subnet_state(counters->subnet));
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

static enum pma_attribute first_attribute(G_GNUC_UNUSED void *context,
					  G_GNUC_UNUSED const struct port *port)
{
	return PMA_PORT_COUNTERS;
}

static enum pma_attribute on_answer(void *context, const struct port *port,
				    G_GNUC_UNUSED enum pma_attribute attribute, const uint8_t *data)
{
	struct error_counters *counters = context;
	uint16_t total[PORT_COUNTER_COUNT];

	counter_add(subnet_runtime(counters->subnet),
		    data ? &port_error_readings : &port_error_readings_failed, 1);
	if (data) {
		port_counters_decode(data, total);
		note_reading(counters, port, total);
	}
	return PMA_NONE;
}

static void on_lost(void *context, const struct port *port)
{
	const struct error_counters *counters = context;

	counters->events.lost(counters->events.context, port);
}

static void on_round_ended(void *context, uint64_t duration_us)
{
	struct error_counters *counters = context;

	counters->rounds++;
	counters->last_round_began_us =
		runtime_now_us(subnet_runtime(counters->subnet)) - duration_us;
}

bool error_counters_were_read_since(const struct error_counters *counters, uint64_t since_us)
{
	return !subnet_config(counters->subnet)->link_counter_interval_s ||
	       (counters->rounds > 1 && counters->last_round_began_us > since_us);
}

void error_counters_receive(struct error_counters *counters, const struct mad_packet *packet)
{
	pma_poll_receive(counters->poll, packet);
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
	pma_poll_set_interval(counters->poll,
			      subnet_config(counters->subnet)->link_counter_interval_s * US_PER_S);
}

struct error_counters *error_counters_new(struct subnet *subnet,
					  const struct counter_events *events)
{
	struct error_counters *counters = g_new(struct error_counters, 1);

	*counters = (struct error_counters){ .subnet = subnet,
					     .events = *events,
					     .records = port_table_new(free_record),
					     .clean_nodes = guid_table_new(g_free) };
	counters->poll =
		pma_poll_new(subnet, &(struct pma_reader){ counters, first_attribute, on_answer,
							   &port_error_readings_failed, on_lost,
							   forget_absent_ports, on_round_ended });
	error_counters_config_changed(counters);
	return counters;
}

void error_counters_free(struct error_counters *counters)
{
	pma_poll_free(counters->poll);
	g_hash_table_unref(counters->records);
	g_hash_table_unref(counters->clean_nodes);
	g_free(counters);
}
