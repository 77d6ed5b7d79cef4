#include "ha/sm_table.h"

#include "ha/peer.h"
#include "sm/base/counter.h"
#include "sm/fabric/subnet.h"

#include <errno.h>

COUNTER(managers_ignored, "Times that a port with IsSM was left out because too many have it.");

enum {
	MAX_OUTSTANDING = 32,
	MAX_HANDOVERS = 2,
	SEEKS_PER_DEAD_TIME = 3,
};

struct sm_table {
	struct runtime *runtime;
	const struct config *config;
	uint64_t own_guid;
	void (*changed)(void *context);
	void *context;
	struct smp_window *window;
	GTree *sms;
	GTree *unlisted; /* with the routes that each had last */
	GQueue polls;
	GTree *successors;
};

/* A foreign SM that we have handed over to, and have not seen as master since. */
struct successor {
	uint64_t guid;
	unsigned handovers;
};

struct sminfo_poll {
	GList link;
	struct sm_table *table;
	GTree *sms; /* the one that held it */
	uint64_t guid, asked_us;
};

/* A late answer still shows that the master lives, so each is awaited for the dead time. */
static struct smp_limits limits_of(const struct config *config)
{
	return (struct smp_limits){ 4 * MAX_OUTSTANDING, 2 * MAX_OUTSTANDING,
				    config->ha_dead_after_ms, 0 };
}

/* An SM in a switch may be as slow as any agent, whatever the twins expect of each other. */
static unsigned timeout_ms_of(const struct sm_table *table, const struct remote_sm *sm)
{
	const struct config *config = table->config;
	unsigned all_attempts_ms = config->transaction_timeout * (config->transaction_retries + 1);

	return MAX(config->ha_dead_after_ms, sm->is_foreign ? all_attempts_ms : 0);
}

void sm_table_config_changed(struct sm_table *table)
{
	smp_window_set_limits(table->window, limits_of(table->config));
}

struct sm_table *sm_table_new(struct runtime *runtime, const struct config *config,
			      uint64_t own_guid, void (*changed)(void *context), void *context)
{
	struct sm_table *table = g_new(struct sm_table, 1);

	*table = (struct sm_table){ runtime,
				    config,
				    own_guid,
				    changed,
				    context,
				    .window = smp_window_new(&(struct smp_window_setup){
					    runtime, .limits = limits_of(config) }),
				    .sms = guid_tree_new(g_free),
				    .unlisted = guid_tree_new(g_free),
				    .successors = guid_tree_new(g_free) };
	return table;
}

void sm_table_free(struct sm_table *table)
{
	smp_window_free(table->window);
	while (table->polls.length)
		g_free(g_queue_pop_head_link(&table->polls)->data);
	g_tree_unref(table->sms);
	g_tree_unref(table->unlisted);
	g_tree_unref(table->successors);
	g_free(table);
}

bool sm_table_receive(struct sm_table *table, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(table->window, smp, timed_out);
}

static void find_routes(struct sm_table *table, const struct state *state, struct remote_sm *sm)
{
	const struct port *port = state_port_by_guid(state, sm->guid);
	struct smp_route first, second;

	if (!port)
		return;

	struct dr_routes *routes = dr_routes_new(state, table->own_guid);

	first.m_key = second.m_key = m_key_to_try(table->config, state, port, sm->failures / 2);
	if (dr_routes_to(routes, port, &first.path)) {
		dr_routes_avoid(routes, &first.path);
		sm->routes[0] = first;
		sm->route_count = 1;
		if (dr_routes_to(routes, port, &second.path) &&
		    !dr_path_equal(&first.path, &second.path))
			sm->routes[sm->route_count++] = second;
		sm->routes_are_stale = false;
	}
	dr_routes_free(routes);
}

void sm_table_add(struct sm_table *table, const struct state *state, uint64_t guid,
		  uint64_t twin_guid)
{
	struct remote_sm *sm = g_tree_lookup(table->sms, &guid);

	if (!sm) {
		sm = g_new(struct remote_sm, 1);
		*sm = (struct remote_sm){ guid, .listed_us = runtime_now_us(table->runtime),
					  .routes_are_stale = true };
		g_tree_insert(table->sms, &sm->guid, sm);
	}
	sm->is_foreign = guid != twin_guid;
	sm->routes_are_stale |=
		sm->drains_serial != state->drains_serial ||
		(sm->route_count < 2 && sm->switch_links_serial != state->switch_links_serial);
	sm->drains_serial = state->drains_serial;
	sm->switch_links_serial = state->switch_links_serial;
	if (sm->routes_are_stale)
		find_routes(table, state, sm);
	if (!sm->asked_us)
		sm_table_poll(table, guid, 0);
}

/*
 * The state remembers what a split has cut off, but an SM there must count as new when it is back.
 * ibsim clears IsSM when a cable is plugged back in, so the twin is asked whatever its bit.
 * An observer may share its port with an SM.
 */
static bool is_listed(const struct subnet *subnet, const struct port *port, uint64_t twin_guid)
{
	return port && port->guid &&
	       (port->guid != subnet_own_guid(subnet) || subnet_observes(subnet)) &&
	       (port->info.capabilities & CAP_IS_SM || port->guid == twin_guid) &&
	       dr_routes_reach(subnet_routes(subnet), port);
}

static void unlist(struct sm_table *table, const struct remote_sm *sm)
{
	uint64_t guid = sm->guid;

	if (sm->route_count) {
		struct remote_sm *kept = g_new(struct remote_sm, 1);

		*kept = (struct remote_sm){ guid, .listed_us = runtime_now_us(table->runtime),
					    .routes = { sm->routes[0], sm->routes[1] },
					    .route_count = sm->route_count };
		if (g_tree_nnodes(table->unlisted) > MAX_REMOTE_SMS)
			tree_clear(table->unlisted);
		g_tree_replace(table->unlisted, &kept->guid, kept);
	}
	g_tree_remove(table->sms, &guid);
}

static void remove_unlisted(struct sm_table *table, const struct subnet *subnet, uint64_t twin_guid)
{
	const struct remote_sm *sm;

	for (uint64_t guid = 0; (sm = guid_tree_ceiling(table->sms, guid));) {
		guid = sm->guid;
		if (subnet ? !is_listed(subnet, state_port_by_guid(subnet_state(subnet), guid),
					twin_guid)
			   : guid != twin_guid)
			unlist(table, sm);
		if (!++guid)
			return;
	}
}

void sm_table_update(struct sm_table *table, const struct subnet *subnet, uint64_t twin_guid)
{
	remove_unlisted(table, subnet, twin_guid);
	EACH_NODE(node, subnet_state(subnet)) {
		unsigned last = node_is_switch(node) ? 0 : node->record.info.port_count;

		for (const struct port *port = node->ports; port <= node->ports + last; port++) {
			if (!is_listed(subnet, port, twin_guid))
				continue;
			if (g_tree_nnodes(table->sms) < MAX_REMOTE_SMS || port->guid == twin_guid ||
			    sm_table_find(table, port->guid))
				sm_table_add(table, subnet_state(subnet), port->guid, twin_guid);
			else
				counter_add(table->runtime, &managers_ignored, 1);
		}
	}
}

void sm_table_keep_only(struct sm_table *table, uint64_t guid)
{
	remove_unlisted(table, NULL, guid);
}

static void record(struct sm_table *table, struct remote_sm *sm, uint64_t asked_us,
		   const struct smp_result *result)
{
	struct sm_info info = { 0 };

	if (!result->error)
		wire_decode(&sm_info_layout, result->data, &info);
	if (result->error == -EPROTO) {
		/* Linux answers for a port whose SM has gone. */
		sm->failures = FAILURES_FOR_SILENCE;
		sm->denied_us = MAX(sm->denied_us, asked_us);
	} else if (info.guid != sm->guid) {
		sm->failures += asked_us >= MAX(sm->master_us, sm->denied_us);
		sm->routes_are_stale = true;
	} else if (asked_us >= MAX(sm->master_us, sm->denied_us)) {
		sm->info = info;
		sm->failures = 0;
		sm->answered_us = runtime_now_us(table->runtime);
		*(info.state == SM_MASTER ? &sm->master_us : &sm->denied_us) = asked_us;
		if (info.state == SM_MASTER)
			g_tree_remove(table->successors, &sm->guid);
	}
}

static void on_answer(void *context, const struct smp_result *result)
{
	g_autofree struct sminfo_poll *poll = context;
	struct sm_table *table = poll->table;
	struct remote_sm *sm = g_tree_lookup(poll->sms, &poll->guid);

	g_queue_unlink(&table->polls, &poll->link);
	if (!sm || poll->asked_us < sm->listed_us || !sm->outstanding)
		return;
	sm->outstanding--;
	record(table, sm, poll->asked_us, result);
	if (poll->sms == table->sms && !sm->outstanding && !sm_table_has_result(table, sm))
		sm_table_poll(table, sm->guid, 0);
	table->changed(table->context);
}

static bool poll_among(struct sm_table *table, GTree *sms, uint64_t guid, uint64_t interval_us)
{
	struct remote_sm *sm = g_tree_lookup(sms, &guid);
	uint64_t now_us = runtime_now_us(table->runtime);

	if (!sm || sm->outstanding >= MAX_OUTSTANDING ||
	    (sm->asked_us && now_us < sm->asked_us + interval_us))
		return false;
	for (unsigned i = 0; i < sm->route_count; i++) {
		struct sminfo_poll *poll = g_new(struct sminfo_poll, 1);

		*poll = (struct sminfo_poll){ { .data = poll }, table, sms, guid, now_us };
		g_queue_push_tail_link(&table->polls, &poll->link);
		sm->asked_us = now_us;
		sm->outstanding++;
		smp_send(table->window,
			 &(struct smp_request){ .target.port.node_guid = guid,
						.attribute = SMP_SM_INFO,
						.fixed_route = &sm->routes[i],
						.timeout_ms = timeout_ms_of(table, sm),
						.done = on_answer,
						.context = poll });
	}
	return sm->route_count;
}

bool sm_table_poll(struct sm_table *table, uint64_t guid, uint64_t interval_us)
{
	return poll_among(table, table->sms, guid, interval_us);
}

bool sm_table_seek(struct sm_table *table, uint64_t guid)
{
	const struct remote_sm *sm = g_tree_lookup(table->unlisted, &guid);
	const struct remote_sm *listed = sm_table_find(table, guid);
	uint64_t dead_us = dead_time_us(table->config);

	if (!sm || (listed && listed->route_count))
		return false;
	poll_among(table, table->unlisted, guid, dead_us / SEEKS_PER_DEAD_TIME);
	return sm->answered_us && runtime_now_us(table->runtime) < sm->answered_us + dead_us;
}

void sm_table_note_handover(struct sm_table *table, const struct remote_sm *sm)
{
	struct successor *successor = g_tree_lookup(table->successors, &sm->guid);

	if (!successor) {
		if (g_tree_nnodes(table->successors) >= MAX_REMOTE_SMS)
			tree_clear(table->successors);
		successor = g_new(struct successor, 1);
		*successor = (struct successor){ .guid = sm->guid };
		g_tree_insert(table->successors, &successor->guid, successor);
	}
	successor->handovers++;
}

bool sm_table_ignores_handover(const struct sm_table *table, const struct remote_sm *sm)
{
	const struct successor *successor = g_tree_lookup(table->successors, &sm->guid);

	return successor && successor->handovers >= MAX_HANDOVERS;
}

static void ignore_answer(G_GNUC_UNUSED void *context,
			  G_GNUC_UNUSED const struct smp_result *result)
{
}

void sm_table_control(struct sm_table *table, uint64_t guid, enum sm_control control,
		      const struct sm_info *sender)
{
	const struct remote_sm *sm = sm_table_find(table, guid);
	uint8_t data[SMP_DATA_SIZE] = { 0 };

	if (!sm || !sm->route_count)
		return;
	wire_encode(&sm_info_layout, sender, data);
	smp_send(table->window, &(struct smp_request){ .target.port.node_guid = guid,
						       .attribute = SMP_SM_INFO,
						       .modifier = control,
						       .set = data,
						       .fixed_route = &sm->routes[0],
						       .done = ignore_answer });
}

GTree *sm_table_sms(const struct sm_table *table)
{
	return table->sms;
}

const struct remote_sm *sm_table_find(const struct sm_table *table, uint64_t guid)
{
	return g_tree_lookup(table->sms, &guid);
}

bool sm_table_has_result(const struct sm_table *table, const struct remote_sm *sm)
{
	return sm->answered_us || sm->failures >= FAILURES_FOR_SILENCE ||
	       runtime_now_us(table->runtime) >= sm->listed_us + dead_time_us(table->config);
}

bool sm_table_has_final_result(const struct sm_table *table, const struct remote_sm *sm)
{
	return sm->answered_us || sm->failures >= FAILURES_FOR_SILENCE ||
	       runtime_now_us(table->runtime) >=
		       sm->listed_us + timeout_ms_of(table, sm) * US_PER_MS;
}

bool sm_table_has_results(const struct sm_table *table)
{
	EACH_REMOTE_SM(sm, table)
		if (!sm_table_has_final_result(table, sm))
			return false;
	return true;
}

uint64_t sm_table_untrusted_master(const struct sm_table *table)
{
	EACH_REMOTE_SM(sm, table)
		if (remote_sm_state(sm) == SM_MASTER && !sm_key_matches(table->config, &sm->info))
			return sm->guid;
	return 0;
}

enum sm_state remote_sm_state(const struct remote_sm *sm)
{
	return sm->failures < FAILURES_FOR_SILENCE ? sm->info.state : SM_NOT_ACTIVE;
}
