#include "sm/health/quarantine.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/sweep/port_table.h"

LOG_EVENT(link_quarantined, LEVEL_WARNING, 60);
LOG_EVENT(link_released, LEVEL_INFO, 60);
ALARM(bad_link, ALARM_FABRIC,
      "Reseat or replace the cable. `twinsmctl quarantine` lists such links.");

#define TICK_US US_PER_S
#define STRIKE_MEMORY_US (120 * US_PER_S)
/* The longest probation, and how long a relapse is remembered. */
#define DAY_US (86400 * US_PER_S)

enum {
	TESTS_PER_PROBATION = 12,
	MAX_DOUBLINGS = 17,
	REASON_COUNT = QUARANTINE_ERRORS + 1,
};

/* The clocks of one link. They are this master's alone. */
struct record {
	struct port_id id;
	uint64_t last_fault_us, last_test_us, last_strike_us;
	GArray *strikes[REASON_COUNT]; /* the times of the latest, oldest first; or NULL */
};

struct quarantine {
	struct subnet *subnet;
	struct quarantine_events events;
	GHashTable *records;
	struct timer tick, announce;
};

static struct port_id id_of(const struct quarantine_fact *fact)
{
	return (struct port_id){ fact->node_guid, fact->number };
}

/* The end under which a link is filed: one that has a record, or else a switch's. */
static const struct port *filed_end(const struct port *port)
{
	const struct port *far = port->far;
	const struct quarantine_fact *in_force = link_quarantine(port);

	if (!far)
		return port;
	if (in_force)
		return in_force == port->quarantine ? port : far;
	if (!port->quarantine != !far->quarantine)
		return port->quarantine ? port : far;
	if (node_is_switch(port->node) != node_is_switch(far->node))
		return node_is_switch(port->node) ? port : far;
	if (port->node == far->node)
		return MIN(port, far);
	return port->node->fact.guid < far->node->fact.guid ? port : far;
}

static struct record *record_of(struct quarantine *quarantine, struct port_id id)
{
	struct record *record = g_hash_table_lookup(quarantine->records, &id);
	uint64_t now_us = runtime_now_us(quarantine->subnet->runtime);

	if (!record) {
		record = g_new(struct record, 1);
		*record = (struct record){ id, now_us, now_us, now_us, { 0 } };
		g_hash_table_insert(quarantine->records, &record->id, record);
		timer_start_within(&quarantine->tick, TICK_US);
	}
	return record;
}

static void free_record(void *item)
{
	struct record *record = item;

	for (unsigned i = 0; i < REASON_COUNT; i++)
		g_clear_pointer(&record->strikes[i], g_array_unref);
	g_free(record);
}

static uint64_t probation_us(const struct quarantine *quarantine,
			     const struct quarantine_fact *fact)
{
	uint64_t first_us = quarantine->subnet->config->link_probation_s * US_PER_S;

	return MIN(first_us << MIN(fact->relapses, MAX_DOUBLINGS), DAY_US);
}

static struct name place_name(const struct subnet *subnet, const struct quarantine_fact *fact)
{
	const struct port *port = state_port_by_id(subnet->state, id_of(fact));
	struct name name;

	if (port)
		return port_name(subnet->config, port);
	g_snprintf(name.text, sizeof name.text, GUID_FORMAT " port %u", fact->node_guid,
		   fact->number);
	return name;
}

static void announce(void *context)
{
	const struct subnet *subnet = ((struct quarantine *)context)->subnet;
	const struct quarantine_fact *first = NULL;
	unsigned count = 0;

	EACH_QUARANTINE(fact, subnet->state)
		if (fact->in_force && !count++)
			first = fact;
	if (!first)
		alarm_clear(subnet->runtime, &bad_link);
	else if (count == 1)
		alarm_raise(subnet->runtime, &bad_link, "the link at %s is %s",
			    place_name(subnet, first).text, quarantine_reason_name(first->reason));
	else
		alarm_raise(subnet->runtime, &bad_link, "the link at %s is %s, and %u more are bad",
			    place_name(subnet, first).text, quarantine_reason_name(first->reason),
			    count - 1);
}

static void put(struct quarantine *quarantine, const struct quarantine_fact *fact)
{
	struct subnet *subnet = quarantine->subnet;
	const struct port *port = state_port_by_id(subnet->state, id_of(fact));
	bool is_trunk = port && node_is_switch(port->node) && far_switch(port);

	if (is_trunk)
		quarantine->events.changing(quarantine->events.context, !fact->in_force);
	state_put_quarantine(subnet->state, fact);
	if (is_trunk) {
		dr_routes_forget(subnet->routes);
		smp_window_reroute(subnet->window);
	}
	timer_start_within(&quarantine->announce, 0);
}

void quarantine_impose(struct quarantine *quarantine, const struct port *port,
		       enum quarantine_reason reason)
{
	static const char *const faults[] = { [QUARANTINE_LOSSY] = "loses packets",
					      [QUARANTINE_FLAPPING] = "keeps going down",
					      [QUARANTINE_ERRORS] = "has too many errors" };
	const struct subnet *subnet = quarantine->subnet;
	const struct port *near = filed_end(port);
	const struct quarantine_fact *earlier = near->quarantine;
	struct record *record = record_of(quarantine, port_id_of(near));
	struct quarantine_fact fact = { record->id.node_guid, record->id.number, reason,
					earlier ? MIN(earlier->relapses + 1, UINT8_MAX) : 0, true };

	record->last_fault_us = runtime_now_us(subnet->runtime);
	if (link_quarantine(near) || !near->far)
		return;
	log_emit(subnet->runtime, &link_quarantined,
		 "the link from %s to %s %s; it is used only where there is no other way, until "
		 "it has been clean for %" PRIu64 " s",
		 port_name(subnet->config, near).text, port_name(subnet->config, near->far).text,
		 faults[reason], probation_us(quarantine, &fact) / US_PER_S);
	put(quarantine, &fact);
}

void quarantine_strike(struct quarantine *quarantine, const struct port *port,
		       enum quarantine_reason reason, unsigned limit)
{
	struct record *record = record_of(quarantine, port_id_of(filed_end(port)));
	uint64_t now_us = runtime_now_us(quarantine->subnet->runtime);

	if (!record->strikes[reason])
		record->strikes[reason] = g_array_new(FALSE, FALSE, sizeof now_us);

	GArray *times = g_array_append_val(record->strikes[reason], now_us);

	record->last_strike_us = now_us;
	while (times->len > MAX(limit, 1) ||
	       now_us - g_array_index(times, uint64_t, 0) >= STRIKE_MEMORY_US)
		g_array_remove_index(times, 0);
	if (link_quarantine(port) || times->len == limit)
		quarantine_impose(quarantine, port, reason);
}

static void release(struct quarantine *quarantine, const struct quarantine_fact *fact,
		    const char *why)
{
	struct quarantine_fact over = *fact;

	log_emit(quarantine->subnet->runtime, &link_released, "the link at %s is back in use: %s",
		 place_name(quarantine->subnet, fact).text, why);
	over.in_force = false;
	put(quarantine, &over);
}

void quarantine_clear(struct quarantine *quarantine, const struct quarantine_fact *fact)
{
	struct port_id id = id_of(fact);

	if (fact->in_force)
		release(quarantine, fact, "an operator has cleared it");
	state_remove_quarantine(quarantine->subnet->state, fact);
	g_hash_table_remove(quarantine->records, &id);
}

uint64_t quarantine_left_us(const struct quarantine *quarantine, const struct quarantine_fact *fact)
{
	struct port_id id = id_of(fact);
	const struct record *record = g_hash_table_lookup(quarantine->records, &id);
	uint64_t clean_us =
		record ? runtime_now_us(quarantine->subnet->runtime) - record->last_fault_us : 0;
	uint64_t whole_us = fact->in_force ? probation_us(quarantine, fact) : 0;

	return whole_us - MIN(clean_us, whole_us);
}

/* Returns whether the fact is still worth keeping. */
static bool review(struct quarantine *quarantine, const struct quarantine_fact *fact,
		   uint64_t now_us)
{
	struct record *record = record_of(quarantine, id_of(fact));
	const struct port *port = state_port_by_id(quarantine->subnet->state, record->id);
	uint64_t whole_us = probation_us(quarantine, fact);

	if (!fact->in_force)
		return now_us < record->last_fault_us + whole_us + DAY_US;
	if (!quarantine_left_us(quarantine, fact)) {
		release(quarantine, fact, "its probation is over");
	} else if (port && now_us >= record->last_test_us + whole_us / TESTS_PER_PROBATION) {
		record->last_test_us = now_us;
		quarantine->events.test(quarantine->events.context, port);
	}
	return true;
}

static gboolean is_spent(G_GNUC_UNUSED void *id, void *value, void *context)
{
	const struct record *record = value;
	const struct subnet *subnet = context;

	return runtime_now_us(subnet->runtime) - record->last_strike_us >= STRIKE_MEMORY_US &&
	       !state_quarantine(subnet->state, record->id.node_guid, record->id.number);
}

static void tick(void *context)
{
	struct quarantine *quarantine = context;
	struct subnet *subnet = quarantine->subnet;
	uint64_t now_us = runtime_now_us(subnet->runtime);
	const struct quarantine_fact *forgotten = NULL;

	EACH_QUARANTINE(fact, subnet->state)
		if (!review(quarantine, fact, now_us))
			forgotten = fact;
	if (forgotten)
		state_remove_quarantine(subnet->state, forgotten);
	g_hash_table_foreach_remove(quarantine->records, is_spent, subnet);
	if (g_hash_table_size(quarantine->records))
		timer_start(&quarantine->tick, TICK_US);
}

struct quarantine *quarantine_new(struct subnet *subnet, const struct quarantine_events *events)
{
	struct quarantine *quarantine = g_new(struct quarantine, 1);

	*quarantine = (struct quarantine){ .subnet = subnet,
					   .events = *events,
					   .records = port_table_new(free_record) };
	timer_init(&quarantine->tick, subnet->runtime, tick, quarantine);
	timer_init(&quarantine->announce, subnet->runtime, announce, quarantine);
	EACH_QUARANTINE(fact, subnet->state)
		record_of(quarantine, id_of(fact));
	announce(quarantine);
	return quarantine;
}

void quarantine_free(struct quarantine *quarantine)
{
	timer_stop(&quarantine->tick);
	timer_stop(&quarantine->announce);
	g_hash_table_unref(quarantine->records);
	g_free(quarantine);
}
