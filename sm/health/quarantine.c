#include "sm/health/quarantine.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

LOG_EVENT(link_quarantined, LEVEL_WARNING, 60);
LOG_EVENT(link_released, LEVEL_INFO, 60);
LOG_EVENT(link_counter_full, LEVEL_WARNING, 60);
ALARM(bad_link, ALARM_FABRIC,
      "Reseat or replace the cable. `twinsmctl quarantine` lists such links.");

#define TICK_US US_PER_S
#define EVENT_WINDOW_US (120 * US_PER_S)
/* The longest hold-down, and how long a repeat still doubles it. */
#define DAY_US (86400 * US_PER_S)

enum {
	TESTS_PER_HOLD_DOWN = 12,
	MAX_DOUBLINGS = 17,
	REASON_COUNT = QUARANTINE_ERRORS + 1,
};

/* The clocks of one link. They are this master's alone. */
struct history {
	struct port_id id;
	uint64_t last_fault_us, last_test_us, last_event_us;
	GArray *event_times[REASON_COUNT]; /* the times of the latest, oldest first; or NULL */
	bool had_full_counter;
};

struct quarantine {
	struct subnet *subnet;
	struct quarantine_events events;
	GHashTable *histories;
	struct timer tick, announce;
};

static struct port_id id_of(const struct quarantine_record *record)
{
	return (struct port_id){ record->node_guid, record->number };
}

/* The port that a link's record is kept under: one that has a record, or else a switch's. */
static const struct port *recorded_end(const struct port *port)
{
	const struct port *far = port->far;
	const struct quarantine_record *in_force = link_quarantine(port);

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
	return port->node->record.guid < far->node->record.guid ? port : far;
}

static struct history *history_of(struct quarantine *quarantine, struct port_id id)
{
	struct history *history = g_hash_table_lookup(quarantine->histories, &id);
	uint64_t now_us = runtime_now_us(subnet_runtime(quarantine->subnet));

	if (!history) {
		history = g_new(struct history, 1);
		*history = (struct history){ id, now_us, now_us, .last_event_us = now_us };
		g_hash_table_insert(quarantine->histories, &history->id, history);
		timer_start_within(&quarantine->tick, TICK_US);
	}
	return history;
}

static void free_history(void *item)
{
	struct history *history = item;

	for (unsigned i = 0; i < REASON_COUNT; i++)
		g_clear_pointer(&history->event_times[i], g_array_unref);
	g_free(history);
}

static uint64_t hold_down_us(const struct quarantine *quarantine,
			     const struct quarantine_record *record)
{
	uint64_t first_us = subnet_config(quarantine->subnet)->link_probation_s * US_PER_S;

	return MIN(first_us << MIN(record->relapses, MAX_DOUBLINGS), DAY_US);
}

static struct name link_name(const struct subnet *subnet, const struct quarantine_record *record)
{
	const struct port *port = state_port_by_id(subnet_state(subnet), id_of(record));
	struct name name;

	if (port)
		return port_name(subnet_config(subnet), port);
	g_snprintf(name.text, sizeof name.text, GUID_FORMAT " port %u", record->node_guid,
		   record->number);
	return name;
}

static void announce(void *context)
{
	const struct subnet *subnet = ((struct quarantine *)context)->subnet;
	const struct quarantine_record *first = NULL;
	unsigned count = 0;

	EACH_QUARANTINE(record, subnet_state(subnet))
		if (record->in_force && !count++)
			first = record;
	if (!first)
		alarm_clear(subnet_runtime(subnet), &bad_link);
	else if (count == 1)
		alarm_raise(subnet_runtime(subnet), &bad_link, "the link at %s is %s",
			    link_name(subnet, first).text, quarantine_reason_name(first->reason));
	else
		alarm_raise(subnet_runtime(subnet), &bad_link,
			    "the link at %s is %s, and %u more are bad",
			    link_name(subnet, first).text, quarantine_reason_name(first->reason),
			    count - 1);
}

static void put(struct quarantine *quarantine, const struct quarantine_record *record)
{
	struct subnet *subnet = quarantine->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), id_of(record));
	bool is_isl = port && node_is_switch(port->node) && far_switch(port);

	if (is_isl)
		quarantine->events.changing(quarantine->events.context, !record->in_force);
	state_put_quarantine(subnet_state(subnet), record);
	if (is_isl) {
		dr_routes_forget(subnet_routes(subnet));
		smp_window_reroute(subnet_window(subnet));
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
	const struct port *near = recorded_end(port);
	const struct quarantine_record *earlier = near->quarantine;
	struct history *history = history_of(quarantine, port_id_of(near));
	struct quarantine_record record = { history->id.node_guid, history->id.number, reason,
					    earlier ? MIN(earlier->relapses + 1, UINT8_MAX) : 0,
					    true };

	history->last_fault_us = runtime_now_us(subnet_runtime(subnet));
	if (link_quarantine(near) || !near->far)
		return;
	log_emit(subnet_runtime(subnet), &link_quarantined,
		 "the link from %s to %s %s; %s, until it has been clean for %" PRIu64 " s",
		 port_name(subnet_config(subnet), near).text,
		 port_name(subnet_config(subnet), near->far).text, faults[reason],
		 subnet_observes(subnet) ? "routes still use it, but as master we would avoid it"
					 : "it is used only where there is no other way",
		 hold_down_us(quarantine, &record) / US_PER_S);
	put(quarantine, &record);
}

void quarantine_count_event(struct quarantine *quarantine, const struct port *port,
			    enum quarantine_reason reason, unsigned limit)
{
	struct history *history = history_of(quarantine, port_id_of(recorded_end(port)));
	uint64_t now_us = runtime_now_us(subnet_runtime(quarantine->subnet));

	if (!history->event_times[reason])
		history->event_times[reason] = g_array_new(FALSE, FALSE, sizeof now_us);

	GArray *times = g_array_append_val(history->event_times[reason], now_us);

	history->last_event_us = now_us;
	while (times->len > MAX(limit, 1) ||
	       now_us - g_array_index(times, uint64_t, 0) >= EVENT_WINDOW_US)
		g_array_remove_index(times, 0);
	if (link_quarantine(port) || times->len == limit)
		quarantine_impose(quarantine, port, reason);
}

static void release(struct quarantine *quarantine, const struct quarantine_record *record,
		    const char *why)
{
	struct quarantine_record over = *record;

	log_emit(subnet_runtime(quarantine->subnet), &link_released, "the link at %s is %s: %s",
		 link_name(quarantine->subnet, record).text,
		 subnet_observes(quarantine->subnet) ? "no longer counted as bad" : "back in use",
		 why);
	over.in_force = false;
	put(quarantine, &over);
}

void quarantine_clear(struct quarantine *quarantine, const struct quarantine_record *record)
{
	struct port_id id = id_of(record);

	if (record->in_force)
		release(quarantine, record, "an operator has cleared it");
	state_remove_quarantine(subnet_state(quarantine->subnet), record);
	g_hash_table_remove(quarantine->histories, &id);
}

uint64_t quarantine_left_us(const struct quarantine *quarantine,
			    const struct quarantine_record *record)
{
	struct port_id id = id_of(record);
	const struct history *history = g_hash_table_lookup(quarantine->histories, &id);
	uint64_t clean_us = history ? runtime_now_us(subnet_runtime(quarantine->subnet)) -
					      history->last_fault_us
				    : 0;
	uint64_t whole_us = record->in_force ? hold_down_us(quarantine, record) : 0;

	return whole_us - MIN(clean_us, whole_us);
}

/* A counter that has saturated cannot show that a link is clean, so the hold-down does not run. */
static void note_full_counters(struct quarantine *quarantine, struct history *history,
			       const struct port *port, uint64_t now_us)
{
	const struct quarantine_events *events = &quarantine->events;
	const struct port *full = NULL;

	if (port && port->far && events->has_full_counter(events->context, port))
		full = port;
	else if (port && port->far && events->has_full_counter(events->context, port->far))
		full = port->far;
	if (full && !history->had_full_counter)
		log_emit(subnet_runtime(quarantine->subnet), &link_counter_full,
			 "%s has a full error counter, so its link stays in quarantine until that "
			 "is reset with perfquery -R",
			 port_name(subnet_config(quarantine->subnet), full).text);
	if (full)
		history->last_fault_us = now_us;
	history->had_full_counter = full;
}

/* Returns whether the record is still worth keeping. */
static bool review(struct quarantine *quarantine, const struct quarantine_record *record,
		   uint64_t now_us)
{
	struct history *history = history_of(quarantine, id_of(record));
	const struct port *port = state_port_by_id(subnet_state(quarantine->subnet), history->id);
	uint64_t whole_us = hold_down_us(quarantine, record);

	if (!record->in_force)
		return now_us < history->last_fault_us + whole_us + DAY_US;
	note_full_counters(quarantine, history, port, now_us);
	/* On a large fabric a round of the counters outlasts the hold-down. */
	if (!quarantine_left_us(quarantine, record) &&
	    (record->reason != QUARANTINE_ERRORS ||
	     quarantine->events.counters_were_read(quarantine->events.context,
						   history->last_fault_us))) {
		release(quarantine, record, "its probation is over");
	} else if (port && now_us >= history->last_test_us + whole_us / TESTS_PER_HOLD_DOWN) {
		history->last_test_us = now_us;
		quarantine->events.test(quarantine->events.context, port);
	}
	return true;
}

static gboolean has_expired(G_GNUC_UNUSED void *id, void *value, void *context)
{
	const struct history *history = value;
	const struct subnet *subnet = context;

	return runtime_now_us(subnet_runtime(subnet)) - history->last_event_us >= EVENT_WINDOW_US &&
	       !state_quarantine(subnet_state(subnet), history->id.node_guid, history->id.number);
}

static void tick(void *context)
{
	struct quarantine *quarantine = context;
	struct subnet *subnet = quarantine->subnet;
	uint64_t now_us = runtime_now_us(subnet_runtime(subnet));
	const struct quarantine_record *forgotten = NULL;

	EACH_QUARANTINE(record, subnet_state(subnet))
		if (!review(quarantine, record, now_us))
			forgotten = record;
	if (forgotten)
		state_remove_quarantine(subnet_state(subnet), forgotten);
	g_hash_table_foreach_remove(quarantine->histories, has_expired, subnet);
	if (g_hash_table_size(quarantine->histories))
		timer_start(&quarantine->tick, TICK_US);
}

struct quarantine *quarantine_new(struct subnet *subnet, const struct quarantine_events *events)
{
	struct quarantine *quarantine = g_new(struct quarantine, 1);

	*quarantine = (struct quarantine){ .subnet = subnet,
					   .events = *events,
					   .histories = port_table_new(free_history) };
	timer_init(&quarantine->tick, subnet_runtime(subnet), tick, quarantine);
	timer_init(&quarantine->announce, subnet_runtime(subnet), announce, quarantine);
	EACH_QUARANTINE(record, subnet_state(subnet))
		history_of(quarantine, id_of(record));
	announce(quarantine);
	return quarantine;
}

void quarantine_free(struct quarantine *quarantine)
{
	timer_stop(&quarantine->tick);
	timer_stop(&quarantine->announce);
	g_hash_table_unref(quarantine->histories);
	g_free(quarantine);
}
