#include "sm/sweep/drainer.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/text.h"
#include "sm/base/timer.h"
#include "sm/model/drain_use.h"

#include <string.h>

LOG_EVENT(drain_began, LEVEL_INFO, 120);
LOG_EVENT(drain_ended, LEVEL_INFO, 120);
ALARM(drain_in_use, ALARM_FABRIC,
      "Do not unplug it. Mend the other ways, or undrain it. `twinsmctl drains` lists them all.");

#define POLL_US (10 * US_PER_MS)
/* For the packets that are on their way, and for the standby to move its polls. */
#define QUIET_US (200 * US_PER_MS)
/* For a failed write to be tried again, when no more is due. */
#define IN_USE_US (10 * US_PER_S)
#define GIVE_UP_US (60 * US_PER_S)
#define REVIEW_US US_PER_S

enum {
	WAITING_MAX = 256
};

struct request {
	struct drainer *drainer;
	struct port_id id;
	edit_done *done;
	void *context;
	struct commit_wait commit;
	struct timer poll;
	uint64_t began_us;
	bool is_drained, was_clear;
};

struct drainer {
	struct subnet *subnet;
	struct drainer_events events;
	GQueue waiting;

	/* The alarm's review takes one drain in each step. */
	struct timer review;
	struct drain_record reviewed;
	GString *in_use;
	unsigned in_use_count;
};

static bool has_settled(const struct drainer *drainer)
{
	return drainer->events.has_settled(drainer->events.context);
}

/* A drain stays with its port when the cable is moved, and must not stand for that cable's end. */
static void follow_cable(struct state *state, struct drain_record record)
{
	const struct port *port = state_port(state, record.node_guid, record.number);
	const struct port *former = state_port(state, record.far_guid, record.far_number);
	const struct port *far = port ? port->far : NULL;

	if (!far && !(former && former->far))
		return;
	record.far_guid = far ? far->node->record.guid : 0;
	record.far_number = far ? far->number : 0;
	state_put_drain(state, &record);
}

static void review(void *context)
{
	struct drainer *drainer = context;
	const struct config *config = subnet_config(drainer->subnet);
	const struct state *state = subnet_state(drainer->subnet);
	GTreeNode *next = g_tree_upper_bound(state->drains, &drainer->reviewed);

	if (next && !has_settled(drainer)) {
		timer_start(&drainer->review, REVIEW_US / 10);
	} else if (next) {
		drainer->reviewed = *(const struct drain_record *)g_tree_node_value(next);
		follow_cable(subnet_state(drainer->subnet), drainer->reviewed);

		const struct port *user = drain_used_by(state, &drainer->reviewed);

		if (user && text_list_next(drainer->in_use, &drainer->in_use_count))
			g_string_append_printf(drainer->in_use,
					       "%s is drained, but carries hosts' packets from %s",
					       drain_name(config, &drainer->reviewed).text,
					       node_name(config, user->node).text);
		timer_start(&drainer->review, 0);
	} else {
		text_list_end(drainer->in_use, drainer->in_use_count);
		alarm_set(subnet_runtime(drainer->subnet), &drain_in_use, drainer->in_use->str);
		g_string_truncate(drainer->in_use, 0);
		drainer->in_use_count = 0;
		drainer->reviewed = (struct drain_record){ 0 };
		if (tree_size(state->drains))
			timer_start(&drainer->review, REVIEW_US);
	}
}

static void finish(struct request *request, enum edit_outcome outcome, const char *why)
{
	g_queue_remove(&request->drainer->waiting, request);
	barrier_cancel(subnet_barrier(request->drainer->subnet), &request->commit);
	timer_stop(&request->poll);
	request->done(request->context, outcome, why);
	g_free(request);
}

static void give_up(struct request *request, const struct port *user)
{
	const struct config *config = subnet_config(request->drainer->subnet);
	g_autofree char *why = g_strdup_printf(
		"do not unplug it yet: %s %s. The drain stands; give it again to wait longer, or "
		"undrain it",
		user ? node_name(config, user->node).text : "the routes",
		user ? "still sends hosts' packets over it" : "have not settled");

	finish(request, EDIT_TRY_AGAIN, why);
}

static void check_progress(void *context)
{
	struct request *request = context;
	const struct subnet *subnet = request->drainer->subnet;
	const struct drain_record *record =
		state_drain(subnet_state(subnet), request->id.node_guid, request->id.number);

	if (!record) {
		finish(request, EDIT_CONFLICT, "it has been undrained meanwhile");
		return;
	}

	/* A master that may have been deposed does not know what the switches hold. */
	bool is_settled =
		has_settled(request->drainer) && barrier_may_send(subnet_barrier(subnet), SEND_SET);
	const struct port *user = is_settled ? drain_used_by(subnet_state(subnet), record) : NULL;
	uint64_t waited_us = runtime_now_us(subnet_runtime(subnet)) - request->began_us;
	bool is_clear = is_settled && !user;

	if (is_clear && request->was_clear) {
		finish(request, EDIT_GRANTED, NULL);
	} else if (waited_us >= (user ? IN_USE_US : GIVE_UP_US)) {
		give_up(request, user);
	} else {
		request->was_clear = is_clear;
		timer_start(&request->poll, is_clear ? QUIET_US : POLL_US);
	}
}

static void on_committed(void *context)
{
	struct request *request = context;

	if (request->is_drained)
		timer_start(&request->poll, 0);
	else
		finish(request, EDIT_GRANTED, NULL);
}

static void change(struct drainer *drainer, const struct drain_record *record, bool ends)
{
	struct subnet *subnet = drainer->subnet;

	log_emit(subnet_runtime(subnet), ends ? &drain_ended : &drain_began,
		 "an operator has %s %s", ends ? "undrained" : "drained",
		 drain_name(subnet_config(subnet), record).text);
	drainer->events.changing(drainer->events.context, ends);
	if (ends)
		state_remove_drain(subnet_state(subnet), record);
	else
		state_put_drain(subnet_state(subnet), record);
	dr_routes_forget(subnet_routes(subnet));
	smp_window_reroute(subnet_window(subnet));
	timer_start_within(&drainer->review, 0);
}

/* Returns why not, to be freed, or NULL. */
static char *begin(struct drainer *drainer, struct port_id id)
{
	const struct subnet *subnet = drainer->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), id);

	if (!port)
		return g_strdup("it is not on the fabric");

	char *obstacle = drain_obstacle(subnet_config(subnet), subnet_state(subnet),
					subnet_own_port(subnet), port);

	if (obstacle)
		return obstacle;

	struct drain_record record = { .node_guid = id.node_guid, .number = id.number };

	memcpy(record.description, port->node->record.description, sizeof record.description);
	if (port->far) {
		record.far_guid = port->far->node->record.guid;
		record.far_number = port->far->number;
	}
	change(drainer, &record, false);
	return NULL;
}

void drainer_set(struct drainer *drainer, struct port_id id, bool is_drained, edit_done *done,
		 void *context)
{
	struct subnet *subnet = drainer->subnet;
	const struct drain_record *record =
		state_drain_at(subnet_state(subnet), id.node_guid, id.number);

	if (drainer->waiting.length >= WAITING_MAX) {
		done(context, EDIT_TRY_AGAIN, "too many drains are under way");
		return;
	}

	g_autofree char *obstacle = is_drained && !record ? begin(drainer, id) : NULL;

	if (obstacle) {
		done(context, EDIT_CONFLICT, obstacle);
		return;
	}
	if (record)
		id = (struct port_id){ record->node_guid, record->number };
	if (record && !is_drained)
		change(drainer, record, true);

	struct request *request = g_new(struct request, 1);

	*request = (struct request){ drainer,
				     id,
				     done,
				     context,
				     .began_us = runtime_now_us(subnet_runtime(subnet)),
				     .is_drained = is_drained };
	timer_init(&request->poll, subnet_runtime(subnet), check_progress, request);
	g_queue_push_tail(&drainer->waiting, request);
	/* A repeat waits too: the first may not be committed yet. */
	barrier_wait(subnet_barrier(subnet), &request->commit, subnet_state(subnet)->serial,
		     on_committed, request);
}

struct drainer *drainer_new(struct subnet *subnet, const struct drainer_events *events)
{
	struct drainer *drainer = g_new(struct drainer, 1);

	*drainer = (struct drainer){ subnet, *events, .in_use = g_string_new(NULL) };
	timer_init(&drainer->review, subnet_runtime(subnet), review, drainer);
	if (tree_size(subnet_state(subnet)->drains))
		timer_start(&drainer->review, 0);
	return drainer;
}

void drainer_free(struct drainer *drainer)
{
	while (drainer->waiting.length)
		finish(g_queue_peek_head(&drainer->waiting), EDIT_TRY_AGAIN,
		       "the master changed meanwhile; give the command again");
	timer_stop(&drainer->review);
	g_string_free(drainer->in_use, TRUE);
	g_free(drainer);
}
