#include "sm/health/slow_link_alarm.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/text.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"
#include "sm/model/slow_links.h"

LOG_EVENT(link_slow, LEVEL_WARNING, 30);
ALARM(slow_link, ALARM_FABRIC,
      "Reseat or replace the cable, or lift a limit that was set by hand. "
      "`twinsmctl links --bad` lists such links.");

/* Long enough for both ends of a link to be read. */
#define GATHER_US (500 * US_PER_MS)
/* A review reads every link, so it waits for a sweep or a takeover to stop changing them. */
#define MAX_DELAY_US (2 * US_PER_S)

enum {
	PORTS_PER_STEP = 4096
};

struct slow_link_alarm {
	struct subnet *subnet;
	struct change_sink observer;
	struct timer gather, step;
	uint64_t first_change_us, last_change_us; /* since the last review began */
	GTree *known; /* the first ends of the links that the last review found */

	/* The review that is under way. */
	uint64_t next_guid;
	GTree *found;
	GString *text;
	unsigned count;
};

static void review_link(struct slow_link_alarm *alarm, const struct port *port)
{
	const struct config *config = subnet_config(alarm->subnet);
	g_autofree char *shortfall = link_shortfall_text(config, port);
	struct port_id id = port_id_of(port);

	if (!shortfall)
		return;
	port_set_add(alarm->found, id);
	if (!g_tree_lookup(alarm->known, &id))
		log_emit(subnet_runtime(alarm->subnet), &link_slow,
			 "the link from %s to %s runs %s", port_name(config, port).text,
			 port_name(config, port->far).text, shortfall);
	if (text_list_next(alarm->text, &alarm->count))
		g_string_append_printf(alarm->text, "%s runs %s", cable_name(config, port).text,
				       shortfall);
}

static void end_review(struct slow_link_alarm *alarm)
{
	text_list_end(alarm->text, alarm->count);
	alarm_set(subnet_runtime(alarm->subnet), &slow_link, alarm->text->str);
	g_string_truncate(alarm->text, 0);
	g_tree_unref(alarm->known);
	alarm->known = alarm->found;
	alarm->found = port_set_new();
	alarm->next_guid = alarm->count = 0;
}

static void step(void *context)
{
	struct slow_link_alarm *alarm = context;
	GTreeNode *at = g_tree_lower_bound(subnet_state(alarm->subnet)->nodes, &alarm->next_guid);

	for (unsigned work = 0; at && work < PORTS_PER_STEP; at = g_tree_node_next(at)) {
		const struct node *node = g_tree_node_value(at);

		EACH_PORT(port, node)
			if (port->far && port_is_first_end(port))
				review_link(alarm, port);
		work += node->record.info.port_count;
	}
	if (!at) {
		end_review(alarm);
		return;
	}
	alarm->next_guid = ((const struct node *)g_tree_node_value(at))->record.guid;
	timer_start(&alarm->step, 0);
}

static void on_gathered(void *context)
{
	struct slow_link_alarm *alarm = context;
	uint64_t now_us = runtime_now_us(subnet_runtime(alarm->subnet));
	uint64_t due_us =
		MIN(alarm->last_change_us + GATHER_US, alarm->first_change_us + MAX_DELAY_US);

	if (now_us < due_us)
		timer_start(&alarm->gather, due_us - now_us);
	else if (timer_is_running(&alarm->step))
		timer_start(&alarm->gather, GATHER_US);
	else
		step(alarm);
}

void slow_link_alarm_review(struct slow_link_alarm *alarm)
{
	alarm->last_change_us = runtime_now_us(subnet_runtime(alarm->subnet));
	if (timer_is_running(&alarm->gather))
		return;
	alarm->first_change_us = alarm->last_change_us;
	timer_start(&alarm->gather, GATHER_US);
}

static void observe(void *context, const struct change *change)
{
	if (change->kind == RECORD_PORT || change->kind == RECORD_LINK ||
	    (change->kind == RECORD_NODE && change->removed))
		slow_link_alarm_review(context);
}

struct slow_link_alarm *slow_link_alarm_new(struct subnet *subnet)
{
	struct slow_link_alarm *alarm = g_new(struct slow_link_alarm, 1);

	*alarm = (struct slow_link_alarm){ subnet,
					   { observe, alarm },
					   .known = port_set_new(),
					   .found = port_set_new(),
					   .text = g_string_new(NULL) };
	timer_init(&alarm->gather, subnet_runtime(subnet), on_gathered, alarm);
	timer_init(&alarm->step, subnet_runtime(subnet), step, alarm);
	state_observe(subnet_state(subnet), &alarm->observer);
	slow_link_alarm_review(alarm);
	return alarm;
}

void slow_link_alarm_free(struct slow_link_alarm *alarm)
{
	state_unobserve(subnet_state(alarm->subnet), &alarm->observer);
	timer_stop(&alarm->gather);
	timer_stop(&alarm->step);
	g_tree_unref(alarm->known);
	g_tree_unref(alarm->found);
	g_string_free(alarm->text, TRUE);
	g_free(alarm);
}
