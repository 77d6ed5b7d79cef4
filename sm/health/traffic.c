#include "sm/health/traffic.h"

#include "sm/health/pma_poll.h"

COUNTER(traffic_bytes, "Bytes that ports have sent, counted once on each link. Needs perfmgr.");
COUNTER(traffic_packets, "Packets that ports have sent, counted once on each link. Needs perfmgr.");
COUNTER(traffic_wait_ticks, "The rise in PortXmitWait of all ports. Needs perfmgr.");
COUNTER(traffic_readings, "Readings of a port's traffic counters.");
COUNTER(traffic_readings_failed,
	"Readings of a port's traffic counters that were lost or refused.");

/* A new master has rates after two such waits, and its takeover is over before the first. */
#define EARLY_ROUND_US (5 * US_PER_S)
/* New firmware may have others. */
#define CAPABILITIES_LAST_US (3600 * US_PER_S)

struct sample {
	uint64_t total, read_at_us;
	float per_s;
	uint8_t quality;
	uint8_t attribute; /* that it came from */
};

struct port_samples {
	uint64_t round; /* in which they were read */
	struct sample of[TRAFFIC_COUNTER_COUNT];
};

/* One firmware answers for all ports of a node. */
struct node_samples {
	uint64_t guid;
	unsigned port_count;
	struct pma_capabilities capabilities;
	uint64_t capabilities_expire_us;
	struct port_samples ports[]; /* from port 1 */
};

struct traffic {
	struct subnet *subnet;
	struct pma_poll *poll;
	GHashTable *nodes;
	struct traffic_stats last, current;
	unsigned first_readings; /* in the current round */
};

static struct node_samples *find_node(const struct traffic *traffic, const struct port *port)
{
	const struct node_record *record = &port->node->record;
	struct node_samples *node = g_hash_table_lookup(traffic->nodes, &record->guid);

	return node && node->port_count == record->info.port_count ? node : NULL;
}

static struct node_samples *find_or_add_node(struct traffic *traffic, const struct port *port)
{
	const struct node_record *record = &port->node->record;
	struct node_samples *node = find_node(traffic, port);

	if (!node) {
		node = g_malloc0(sizeof *node + record->info.port_count * sizeof node->ports[0]);
		node->guid = record->guid;
		node->port_count = record->info.port_count;
		g_hash_table_replace(traffic->nodes, &node->guid, node);
	}
	return node;
}

static uint64_t now_us(const struct traffic *traffic)
{
	return runtime_now_us(subnet_runtime(traffic->subnet));
}

static enum pma_attribute source_of(const struct node_samples *node, enum traffic_counter counter)
{
	const struct pma_capabilities *can = &node->capabilities;

	if (counter != COUNT_XMIT_WAIT)
		return can->has_extended ? PMA_PORT_COUNTERS_EXTENDED : PMA_PORT_COUNTERS;
	if (can->has_extended_wait)
		return PMA_PORT_COUNTERS_EXTENDED;
	return can->has_wait ? PMA_PORT_COUNTERS : PMA_NONE;
}

static enum pma_attribute first_attribute(void *context, const struct port *port)
{
	const struct traffic *traffic = context;
	const struct node_samples *node = find_node(traffic, port);

	if (subnet_config(traffic->subnet)->perfmgr_ignore_cas && !node_is_switch(port->node))
		return PMA_NONE;
	if (!node || node->capabilities_expire_us <= now_us(traffic))
		return PMA_CLASS_PORT_INFO;
	return source_of(node, COUNT_XMIT_DATA);
}

/* A counter does not wrap: it stops. */
static bool is_full(const struct sample *sample)
{
	return sample->total == (sample->attribute == PMA_PORT_COUNTERS ? UINT32_MAX : UINT64_MAX);
}

/* Returns by how much the counter has risen, at least. */
static uint64_t update_sample(struct sample *sample, struct sample now)
{
	bool has_last = sample->attribute == now.attribute, has_fallen = now.total < sample->total;
	uint64_t rise = !has_last ? 0 : now.total - (has_fallen ? 0 : sample->total);

	/* No traffic fills 64 bits, so all ones is no reading, and would ruin the totals. */
	if (now.total == UINT64_MAX || sample->total == UINT64_MAX)
		rise = has_last = false;
	if (is_full(&now))
		now.quality = rise ? RATE_FILLED : RATE_FULL;
	else if (!has_last)
		now.quality = RATE_PENDING;
	else
		now.quality = has_fallen ? RATE_CLEARED : RATE_EXACT;
	now.per_s = (float)rise * US_PER_S / (float)MAX(now.read_at_us - sample->read_at_us, 1);
	*sample = now;
	return rise;
}

static void note_counters(struct traffic *traffic, const struct node_samples *node,
			  struct port_samples *samples, enum pma_attribute attribute,
			  const uint8_t *data)
{
	struct runtime *runtime = subnet_runtime(traffic->subnet);
	uint64_t rises[TRAFFIC_COUNTER_COUNT] = { 0 };
	struct sample now = { .read_at_us = now_us(traffic), .attribute = attribute };

	for (enum traffic_counter i = 0; i < TRAFFIC_COUNTER_COUNT; i++) {
		if (source_of(node, i) == attribute) {
			now.total = traffic_counter_decode(data, attribute, i);
			rises[i] = update_sample(&samples->of[i], now);
		} else if (source_of(node, i) == PMA_NONE) {
			samples->of[i] = (struct sample){ .quality = RATE_ABSENT };
		}
	}
	counter_add(runtime, &traffic_bytes, rises[COUNT_XMIT_DATA] * PMA_BYTES_PER_WORD);
	counter_add(runtime, &traffic_packets, rises[COUNT_XMIT_PACKETS]);
	counter_add(runtime, &traffic_wait_ticks, rises[COUNT_XMIT_WAIT]);
}

static void finish_port(struct traffic *traffic, struct port_samples *samples)
{
	counter_add(subnet_runtime(traffic->subnet), &traffic_readings, 1);
	traffic->first_readings += !samples->round;
	samples->round = traffic->current.rounds;
	traffic->current.ports++;
	traffic->current.waiting_ports += samples->of[COUNT_XMIT_WAIT].per_s > 0;
	traffic->current.ports_with_full_counter +=
		is_full(&samples->of[COUNT_XMIT_DATA]) || is_full(&samples->of[COUNT_XMIT_WAIT]);
}

static enum pma_attribute on_answer(void *context, const struct port *port,
				    enum pma_attribute attribute, const uint8_t *data)
{
	struct traffic *traffic = context;
	struct node_samples *node = find_or_add_node(traffic, port);
	struct port_samples *samples = &node->ports[port->number - 1];

	if (attribute == PMA_CLASS_PORT_INFO) {
		node->capabilities =
			data ? pma_decode_capabilities(data) : (struct pma_capabilities){ 0 };
		node->capabilities_expire_us = now_us(traffic) + CAPABILITIES_LAST_US;
		return source_of(node, COUNT_XMIT_DATA);
	}
	if (!data && attribute == PMA_PORT_COUNTERS_EXTENDED) {
		node->capabilities.has_extended = node->capabilities.has_extended_wait = false;
		return PMA_PORT_COUNTERS;
	}
	if (!data) {
		counter_add(subnet_runtime(traffic->subnet), &traffic_readings_failed, 1);
		return PMA_NONE;
	}
	note_counters(traffic, node, samples, attribute, data);
	if (attribute == PMA_PORT_COUNTERS_EXTENDED &&
	    source_of(node, COUNT_XMIT_WAIT) == PMA_PORT_COUNTERS)
		return PMA_PORT_COUNTERS;
	finish_port(traffic, samples);
	return PMA_NONE;
}

static gboolean node_is_gone(void *guid, G_GNUC_UNUSED void *samples, void *state)
{
	return !state_node(state, *(uint64_t *)guid);
}

static void on_round_beginning(void *context)
{
	struct traffic *traffic = context;

	g_hash_table_foreach_remove(traffic->nodes, node_is_gone, subnet_state(traffic->subnet));
	traffic->current = (struct traffic_stats){ .rounds = traffic->last.rounds + 1 };
	traffic->first_readings = 0;
}

static void on_round_ended(void *context, uint64_t duration_us)
{
	struct traffic *traffic = context;

	traffic->last = traffic->current;
	traffic->last.round_us = duration_us;
	/* Most ports have no rate yet, or the fabric is not up. */
	if (2 * traffic->first_readings >= traffic->last.ports)
		pma_poll_begin_within(traffic->poll, EARLY_ROUND_US);
}

/* NULL for a port that the last round has missed: its rates would be those of some other time. */
static const struct sample *sample_of(const struct traffic *traffic, const struct port *port,
				      enum traffic_counter counter)
{
	const struct node_samples *node = port->number ? find_node(traffic, port) : NULL;
	const struct port_samples *samples = node ? &node->ports[port->number - 1] : NULL;

	return samples && samples->round >= MAX(traffic->last.rounds, 1) ? &samples->of[counter]
									 : NULL;
}

static struct rate rate_of(const struct traffic *traffic, const struct port *port,
			   enum traffic_counter counter)
{
	const struct sample *sample = sample_of(traffic, port, counter);

	return sample ? (struct rate){ sample->per_s, sample->quality }
		      : (struct rate){ 0, RATE_UNREAD };
}

static struct rate rate_across(const struct traffic *traffic, const struct port *port,
			       enum traffic_counter sent, enum traffic_counter received)
{
	struct rate near = rate_of(traffic, port, sent);
	struct rate far = near.quality == RATE_EXACT ? near : rate_of(traffic, port->far, received);

	return far.quality < near.quality ? far : near;
}

struct link_traffic traffic_from(const struct traffic *traffic, const struct port *port)
{
	return (struct link_traffic){
		rate_across(traffic, port, COUNT_XMIT_DATA, COUNT_RCV_DATA),
		rate_across(traffic, port, COUNT_XMIT_PACKETS, COUNT_RCV_PACKETS),
		rate_of(traffic, port, COUNT_XMIT_WAIT),
	};
}

bool traffic_total(const struct traffic *traffic, const struct port *port,
		   enum traffic_counter counter, uint64_t *total)
{
	const struct sample *sample = sample_of(traffic, port, counter);

	if (!sample || !sample->attribute || is_full(sample))
		return false;
	*total = sample->total;
	return true;
}

struct traffic_stats traffic_stats(const struct traffic *traffic)
{
	return traffic->last;
}

void traffic_receive(struct traffic *traffic, const struct mad_packet *packet)
{
	pma_poll_receive(traffic->poll, packet);
}

void traffic_config_changed(struct traffic *traffic)
{
	pma_poll_set_interval(traffic->poll,
			      subnet_config(traffic->subnet)->perfmgr_sweep_time_s * US_PER_S);
}

struct traffic *traffic_new(struct subnet *subnet)
{
	struct traffic *traffic = g_new(struct traffic, 1);
	const struct pma_reader reader = { traffic,	  first_attribute,
					   on_answer,	  &traffic_readings_failed,
					   NULL,	  on_round_beginning,
					   on_round_ended };

	*traffic = (struct traffic){ .subnet = subnet,
				     .poll = pma_poll_new(subnet, &reader),
				     .nodes = guid_table_new(g_free) };
	traffic_config_changed(traffic);
	pma_poll_begin_within(traffic->poll, EARLY_ROUND_US);
	return traffic;
}

void traffic_free(struct traffic *traffic)
{
	pma_poll_free(traffic->poll);
	g_hash_table_unref(traffic->nodes);
	g_free(traffic);
}
