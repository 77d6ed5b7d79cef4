#include "sm/health/baseline_watch.h"

#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/base/text.h"
#include "sm/base/timer.h"
#include "sm/health/replacements.h"
#include "sm/model/baseline.h"

#define IF_MEANT "If it is meant to be so, run `twinsmctl baseline accept`."

ALARM(missing_switch, ALARM_FABRIC,
      "Check its power and cables; `twinsmctl missing` lists all. " IF_MEANT);
ALARM(missing_cable, ALARM_FABRIC,
      "Reseat or replace it; `twinsmctl missing` lists all. " IF_MEANT);
ALARM(moved_cable, ALARM_FABRIC, "Move it back; `twinsmctl cabling` lists all. " IF_MEANT);
LOG_EVENT(baseline_changed, LEVEL_INFO, 30);

#define GATHER_US (200 * US_PER_MS)
#define RETRY_US (20 * US_PER_MS)
/* The cables of a switch that starts do not all train at once. */
#define GRACE_US (2 * US_PER_S)
/* For the fabric to be read, before an order is given up. */
#define ORDER_TIMEOUT_US (30 * US_PER_S)

enum {
	WORK_PER_STEP = 2048, /* in records looked at */
	CHANGE_WORK = 4,
};

enum trouble {
	MISSING_SWITCH,
	MISSING_CABLE,
	MOVED_CABLE,
	TROUBLE_COUNT,
};

struct tally {
	GString *text;
	unsigned count;
	uint64_t due_us; /* when its alarm may be raised, or NEVER while all is well */
};

struct order {
	baseline_done *done; /* NULL while there is none */
	void *context;
	struct state *plan; /* NULL: the present is right */
	uint64_t given_us;
	struct commit_wait commit;
};

struct baseline_watch {
	struct subnet *subnet;
	struct state *state;
	bool (*is_read)(void *context);
	void *context;
	struct change_sink observer;
	struct timer step;

	const struct stage *stage; /* NULL between rounds */
	uint64_t cursor;
	bool is_outdated; /* the topology has changed since the round began */
	GHashTable *planned_names;
	struct tally tallies[TROUBLE_COUNT];

	struct order order;
	struct {
		struct state *plan;
		uint64_t id, next_part;
	} incoming;
};

/* A round takes each record of a kind to `visit`, stage by stage. */
struct stage {
	enum record_kind kind;
	enum {
		ALWAYS,
		WITH_PLAN,
		FROM_ORDER, /* the records are those of the order's plan */
	} when;
	void (*visit)(struct baseline_watch *watch, const struct change *change);
};

/* Carrying out an order */

static void sift_link(struct baseline_watch *watch, const struct change *change)
{
	struct baseline_link_record link = change->baseline_link;
	const struct state *plan = watch->order.plan;
	const struct baseline_link_record *planned =
		plan ? baseline_link(plan, (struct port_id){ link.node_guid, link.number }) : NULL;
	bool stays = plan ? planned && planned->node_guid == link.node_guid &&
				     planned->number == link.number &&
				     planned->far_guid == link.far_guid &&
				     planned->far_number == link.far_number
			  : baseline_link_condition(watch->state, &link) == CABLE_PRESENT;

	link.planned = plan;
	if (stays)
		state_put_baseline_link(watch->state, &link);
	else
		state_remove_baseline_link(watch->state, &link);
}

static void sift_node(struct baseline_watch *watch, const struct change *change)
{
	struct baseline_node_record node = change->baseline_node;
	const struct state *plan = watch->order.plan;

	node.planned = plan;
	if (plan ? !baseline_node(plan, node.guid) : !state_node(watch->state, node.guid))
		state_remove_baseline_node(watch->state, &node);
	else
		state_put_baseline_node(watch->state, &node);
}

/* A plan without GUIDs numbers its nodes, so the last plan may have had another in that place. */
static void take_planned_node(struct baseline_watch *watch, const struct change *change)
{
	const struct baseline_node_record *planned = &change->baseline_node;
	const struct baseline_node_record *known = baseline_node(watch->state, planned->guid);

	if (!known || known->type != planned->type || known->port_count < planned->port_count ||
	    memcmp(known->description, planned->description, sizeof known->description) != 0)
		state_put_baseline_node(watch->state, &change->baseline_node);
}

static void take_planned_link(struct baseline_watch *watch, const struct change *change)
{
	const struct baseline_link_record *link = &change->baseline_link;

	if (!baseline_link(watch->state, (struct port_id){ link->node_guid, link->number }))
		state_put_baseline_link(watch->state, link);
}

/* Learning */

static const struct node *node_of(const struct baseline_watch *watch, const struct change *change)
{
	const struct node *node = state_node(watch->state, change->node.guid);

	return node_belongs_in_baseline(node) ? node : NULL;
}

static void index_name(struct baseline_watch *watch, const struct change *change)
{
	planned_names_add(watch->planned_names, &change->baseline_node);
}

static void match_name(struct baseline_watch *watch, const struct change *change)
{
	if (node_of(watch, change))
		replace_by_name(watch->subnet, watch->planned_names, node_of(watch, change));
}

static void learn_node(struct baseline_watch *watch, const struct change *change)
{
	const struct node *node = node_of(watch, change);

	if (!node)
		return;
	replace_by_cables(watch->subnet, node);

	const struct baseline_node_record *known = baseline_node(watch->state, node->record.guid);
	struct baseline_node_record record = baseline_node_of(node);

	if (known) {
		record.planned = known->planned;
		record.port_count = MAX(record.port_count, known->port_count);
	}
	if (known || tree_size(watch->state->baseline.nodes) < BASELINE_MAX_NODES)
		state_put_baseline_node(watch->state, &record);
}

/* Without a plan a host may be plugged in anywhere. */
static bool gives_way(const struct state *state, const struct baseline_link_record *link)
{
	return !link || (!link->planned && !baseline_link_joins_switches(state, link));
}

static void learn_link(struct baseline_watch *watch, const struct change *change)
{
	struct state *state = watch->state;
	const struct port *port = state_port(state, change->link.node_guid, change->link.number);

	if (!link_belongs_in_baseline(port))
		return;

	struct port_id ends[] = { port_id_of(port), port_id_of(port->far) };
	const struct baseline_link_record *near = baseline_link(state, ends[0]);
	const struct baseline_link_record *far = baseline_link(state, ends[1]);
	struct baseline_link_record record = baseline_link_of(port);

	if ((near && near == far) || !gives_way(state, near) || !gives_way(state, far) ||
	    !baseline_node(state, ends[0].node_guid) || !baseline_node(state, ends[1].node_guid))
		return;
	if (near)
		state_remove_baseline_link(state, near);
	if (far)
		state_remove_baseline_link(state, far);
	state_put_baseline_link(state, &record);
}

/* Missing */

static uint64_t since_s(const struct baseline_watch *watch, bool is_missing, uint64_t noted_s)
{
	if (!is_missing)
		return 0;
	return noted_s ? noted_s : runtime_date_s(subnet_runtime(watch->subnet));
}

/* Returns the text to append to, or NULL if enough have been named. */
static GString *count_trouble(struct baseline_watch *watch, enum trouble trouble)
{
	struct tally *tally = &watch->tallies[trouble];

	return text_list_next(tally->text, &tally->count) ? tally->text : NULL;
}

static void judge_node(struct baseline_watch *watch, const struct change *change)
{
	struct baseline_node_record node = change->baseline_node;

	node.missing_since_s =
		since_s(watch, !state_node(watch->state, node.guid), node.missing_since_s);
	if (node.missing_since_s != change->baseline_node.missing_since_s)
		state_put_baseline_node(watch->state, &node);
	if (!node.missing_since_s || node.type != NODE_SWITCH ||
	    state_is_drained(watch->state, node.guid, 0))
		return;

	GString *text = count_trouble(watch, MISSING_SWITCH);

	if (text)
		g_string_append_printf(
			text, "%s is missing",
			described_name(subnet_config(watch->subnet), node.guid, node.description)
				.text);
}

static void judge_link(struct baseline_watch *watch, const struct change *change)
{
	const struct config *config = subnet_config(watch->subnet);
	struct baseline_link_record link = change->baseline_link;
	enum cable_condition condition = baseline_link_condition(watch->state, &link);

	link.missing_since_s = since_s(watch, condition != CABLE_PRESENT, link.missing_since_s);
	if (link.missing_since_s != change->baseline_link.missing_since_s)
		state_put_baseline_link(watch->state, &link);
	if (condition == CABLE_PRESENT || condition == CABLE_WITH_NODE ||
	    !baseline_link_joins_switches(watch->state, &link) ||
	    baseline_link_is_drained(watch->state, &link))
		return;

	GString *text =
		count_trouble(watch, condition == CABLE_MOVED ? MOVED_CABLE : MISSING_CABLE);

	if (text && condition == CABLE_MOVED) {
		g_autofree char *move = baseline_move_text(config, watch->state, &link);

		g_string_append(text, move);
	} else if (text) {
		g_string_append_printf(text, "the link from %s is down",
				       baseline_link_name(config, watch->state, &link).text);
	}
}

/* Rounds. One that carries out an order begins with the first stage, and any other after those. */

enum {
	ORDER_STAGES = 4
};

static const struct stage stages[] = {
	{ RECORD_BASELINE_LINK, ALWAYS, sift_link },
	{ RECORD_BASELINE_NODE, ALWAYS, sift_node },
	{ RECORD_BASELINE_NODE, FROM_ORDER, take_planned_node },
	{ RECORD_BASELINE_LINK, FROM_ORDER, take_planned_link },

	{ RECORD_BASELINE_NODE, WITH_PLAN, index_name },
	{ RECORD_NODE, WITH_PLAN, match_name },
	{ RECORD_NODE, ALWAYS, learn_node },
	{ RECORD_LINK, ALWAYS, learn_link },
	{ RECORD_BASELINE_NODE, ALWAYS, judge_node },
	{ RECORD_BASELINE_LINK, ALWAYS, judge_link },
};

static uint64_t now_us(const struct baseline_watch *watch)
{
	return runtime_now_us(subnet_runtime(watch->subnet));
}

static void begin_round(struct baseline_watch *watch, const struct stage *first)
{
	watch->stage = first;
	watch->cursor = 0;
	watch->is_outdated = false;
	g_hash_table_remove_all(watch->planned_names);
	for (size_t i = 0; i < TROUBLE_COUNT; i++) {
		g_string_truncate(watch->tallies[i].text, 0);
		watch->tallies[i].count = 0;
	}
}

static void discard(const struct baseline_watch *watch, struct state *plan)
{
	if (plan)
		runtime_free_on_worker(subnet_runtime(watch->subnet), plan,
				       (GDestroyNotify)state_free);
}

static void end_order(struct baseline_watch *watch, const char *failure)
{
	if (subnet_barrier(watch->subnet))
		barrier_cancel(subnet_barrier(watch->subnet), &watch->order.commit);

	struct order order = watch->order;

	watch->order = (struct order){ 0 };
	discard(watch, order.plan);
	if (order.done)
		order.done(order.context, failure);
}

static void on_committed(void *watch)
{
	end_order(watch, NULL);
}

static void commit_order(struct baseline_watch *watch)
{
	struct commit_barrier *barrier = subnet_barrier(watch->subnet);

	watch->order.given_us = 0;
	log_emit(subnet_runtime(watch->subnet), &baseline_changed, "an operator has %s",
		 watch->order.plan ? "loaded a cabling plan" : "accepted the fabric as it is");
	if (barrier)
		barrier_wait(barrier, &watch->order.commit, watch->state->serial, on_committed,
			     watch);
	else
		on_committed(watch);
}

static void end_round(struct baseline_watch *watch)
{
	const struct alarm *const alarms[] = { &missing_switch, &missing_cable, &moved_cable };

	watch->stage = NULL;
	for (size_t i = 0; i < TROUBLE_COUNT; i++) {
		struct tally *tally = &watch->tallies[i];

		text_list_end(tally->text, tally->count);
		tally->due_us = tally->count ? MIN(tally->due_us, now_us(watch) + GRACE_US) : NEVER;
		if (tally->count && now_us(watch) < tally->due_us)
			timer_start_within(&watch->step, tally->due_us - now_us(watch));
		else
			alarm_set(subnet_runtime(watch->subnet), alarms[i], tally->text->str);
	}
	if (watch->is_outdated)
		timer_start_within(&watch->step, GATHER_US);
	if (watch->order.given_us)
		commit_order(watch);
}

static void collect(void *changes, const struct change *change)
{
	g_array_append_vals(changes, change, 1);
}

/* Visits the records of one owner, and returns how many. A visit may change the state. */
static unsigned visit_next(struct baseline_watch *watch, GArray *changes)
{
	const struct stage *stage = watch->stage;
	const struct state *source = stage->when == FROM_ORDER ? watch->order.plan : watch->state;
	bool has_more = source && (stage->when != WITH_PLAN || baseline_has_plan(watch->state)) &&
			state_list(source, stage->kind, &watch->cursor,
				   &(struct change_sink){ collect, g_array_set_size(changes, 0) });

	for (unsigned i = 0; has_more && i < changes->len; i++)
		stage->visit(watch, &g_array_index(changes, struct change, i));
	if (!has_more || !++watch->cursor) {
		watch->stage++;
		watch->cursor = 0;
	}
	return has_more ? changes->len : 0;
}

static void step(void *context)
{
	struct baseline_watch *watch = context;
	uint64_t serial = watch->state->serial, visited = 0;

	if (!watch->is_read(watch->context)) {
		timer_start(&watch->step, RETRY_US);
		if (watch->order.given_us &&
		    now_us(watch) > watch->order.given_us + ORDER_TIMEOUT_US) {
			watch->stage = NULL;
			end_order(watch, "the fabric has yet to be read; try again");
		}
		return;
	}
	if (!watch->stage)
		begin_round(watch, stages + ORDER_STAGES);

	g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));

	while (watch->stage < stages + G_N_ELEMENTS(stages)) {
		if (visited + CHANGE_WORK * (watch->state->serial - serial) >= WORK_PER_STEP) {
			timer_start(&watch->step, 0);
			return;
		}
		visited += 1 + visit_next(watch, changes);
	}
	end_round(watch);
}

static void observe(void *context, const struct change *change)
{
	struct baseline_watch *watch = context;

	if (change->kind != RECORD_NODE && change->kind != RECORD_LINK &&
	    change->kind != RECORD_DRAIN)
		return;
	watch->is_outdated = true;
	if (!watch->stage)
		timer_start_within(&watch->step, GATHER_US);
}

static void give_order(struct baseline_watch *watch, struct order order)
{
	if (watch->order.done) {
		discard(watch, order.plan);
		order.done(order.context, "the baseline is being changed already; try again");
		return;
	}
	watch->order = order;
	watch->order.given_us = now_us(watch);
	begin_round(watch, stages);
	timer_start(&watch->step, 0);
}

void baseline_accept(struct baseline_watch *watch, baseline_done *done, void *context)
{
	give_order(watch, (struct order){ done, .context = context });
}

struct state *baseline_plan_for_part(struct baseline_watch *watch, uint64_t id, uint64_t part)
{
	if (!part) {
		discard(watch, watch->incoming.plan);
		watch->incoming.plan = state_new();
		watch->incoming.id = id;
	} else if (id != watch->incoming.id || part != watch->incoming.next_part) {
		return NULL;
	}
	watch->incoming.next_part = part + 1;
	return watch->incoming.plan;
}

void baseline_load(struct baseline_watch *watch, baseline_done *done, void *context)
{
	give_order(watch,
		   (struct order){ done, context, .plan = g_steal_pointer(&watch->incoming.plan) });
}

struct baseline_watch *baseline_watch_new(struct subnet *subnet)
{
	struct baseline_watch *watch = g_new(struct baseline_watch, 1);

	/* Every alarm is due at once: what a new master finds missing has had its grace. */
	*watch = (struct baseline_watch){ subnet, subnet_state(subnet),
					  .observer = { observe, watch },
					  .planned_names = planned_names_new() };
	for (size_t i = 0; i < TROUBLE_COUNT; i++)
		watch->tallies[i].text = g_string_new(NULL);
	timer_init(&watch->step, subnet_runtime(subnet), step, watch);
	return watch;
}

void baseline_watch_start(struct baseline_watch *watch, bool (*is_read)(void *context),
			  void *context)
{
	watch->is_read = is_read;
	watch->context = context;
	state_observe(watch->state, &watch->observer);
	timer_start(&watch->step, RETRY_US);
}

void baseline_watch_free(struct baseline_watch *watch)
{
	end_order(watch, "the master has changed meanwhile; give the command again");
	discard(watch, watch->incoming.plan);
	timer_stop(&watch->step);
	state_unobserve(watch->state, &watch->observer);
	for (size_t i = 0; i < TROUBLE_COUNT; i++)
		g_string_free(watch->tallies[i].text, TRUE);
	g_hash_table_unref(watch->planned_names);
	g_free(watch);
}
