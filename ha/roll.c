#include "ha/roll.h"

#include "ha/peer.h"
#include "sm/base/counter.h"
#include "sm/fabric/subnet.h"

#include <errno.h>

COUNTER(managers_ignored, "Times that a port with IsSM was left out because too many have it.");

enum {
	MAX_OUTSTANDING = 32,
};

struct roll {
	struct runtime *runtime;
	const struct config *config;
	uint64_t own_guid;
	void (*changed)(void *context);
	void *context;
	struct smp_window *window;
	GTree *managers;
	GQueue questions;
};

struct question {
	GList link;
	struct roll *roll;
	uint64_t guid, asked_us;
};

struct roll *roll_new(struct runtime *runtime, const struct config *config, uint64_t own_guid,
		      void (*changed)(void *context), void *context)
{
	struct roll *roll = g_new(struct roll, 1);
	/* A late answer still shows that the master lives, so each is awaited for the dead time. */
	struct smp_limits limits = { 4 * MAX_OUTSTANDING, 2 * MAX_OUTSTANDING,
				     config->ha_dead_after_ms, 0 };

	*roll = (struct roll){ runtime,
			       config,
			       own_guid,
			       changed,
			       context,
			       .window = smp_window_new(
				       &(struct smp_window_setup){ runtime, .limits = limits }),
			       .managers = guid_tree_new(g_free) };
	return roll;
}

void roll_free(struct roll *roll)
{
	smp_window_free(roll->window);
	while (roll->questions.length)
		g_free(g_queue_pop_head_link(&roll->questions)->data);
	g_tree_unref(roll->managers);
	g_free(roll);
}

bool roll_receive(struct roll *roll, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(roll->window, smp, timed_out);
}

static void find_routes(struct roll *roll, const struct state *state, struct manager *manager)
{
	const struct port *port = state_port_by_guid(state, manager->guid);
	struct smp_route first, second;

	if (!port)
		return;

	struct dr_routes *routes = dr_routes_new(state, roll->own_guid);

	first.m_key = second.m_key = m_key_to_try(roll->config, state, port, manager->failures / 2);
	if (dr_routes_to(routes, port, &first.path)) {
		dr_routes_avoid(routes, &first.path);
		manager->routes[0] = first;
		manager->route_count = 1;
		if (dr_routes_to(routes, port, &second.path) &&
		    !dr_path_equal(&first.path, &second.path))
			manager->routes[manager->route_count++] = second;
		manager->routes_are_suspect = false;
	}
	dr_routes_free(routes);
}

void roll_add(struct roll *roll, const struct state *state, uint64_t guid)
{
	struct manager *manager = g_tree_lookup(roll->managers, &guid);

	if (!manager) {
		manager = g_new(struct manager, 1);
		*manager = (struct manager){ guid, .listed_us = runtime_now_us(roll->runtime),
					     .routes_are_suspect = true };
		g_tree_insert(roll->managers, &manager->guid, manager);
	}
	if (manager->routes_are_suspect)
		find_routes(roll, state, manager);
	if (!manager->asked_us)
		roll_ask(roll, guid, 0);
}

/*
 * The state remembers what a split has cut off, but an SM there must count as new when it is back.
 * ibsim clears IsSM when a cable is plugged back in, so the twin is asked whatever its bit.
 */
static bool is_listed(const struct subnet *subnet, const struct port *port, uint64_t twin_guid)
{
	return port && port->guid && port->guid != subnet_own_guid(subnet) &&
	       (port->info.capabilities & CAP_IS_SM || port->guid == twin_guid) &&
	       dr_routes_reach(subnet_routes(subnet), port);
}

static void strike_off(struct roll *roll, const struct subnet *subnet, uint64_t twin_guid)
{
	const struct manager *manager;

	for (uint64_t guid = 0; (manager = guid_tree_ceiling(roll->managers, guid));) {
		guid = manager->guid;
		if (subnet ? !is_listed(subnet, state_port_by_guid(subnet_state(subnet), guid),
					twin_guid)
			   : guid != twin_guid)
			g_tree_remove(roll->managers, &guid);
		if (!++guid)
			return;
	}
}

void roll_call(struct roll *roll, const struct subnet *subnet, uint64_t twin_guid)
{
	strike_off(roll, subnet, twin_guid);
	EACH_NODE(node, subnet_state(subnet)) {
		unsigned last = node_is_switch(node) ? 0 : node->record.info.port_count;

		for (const struct port *port = node->ports; port <= node->ports + last; port++) {
			if (!is_listed(subnet, port, twin_guid))
				continue;
			if (g_tree_nnodes(roll->managers) < MAX_MANAGERS ||
			    port->guid == twin_guid || roll_find(roll, port->guid))
				roll_add(roll, subnet_state(subnet), port->guid);
			else
				counter_add(roll->runtime, &managers_ignored, 1);
		}
	}
}

void roll_keep_only(struct roll *roll, uint64_t guid)
{
	strike_off(roll, NULL, guid);
}

static void record(struct roll *roll, struct manager *manager, uint64_t asked_us,
		   const struct smp_result *result)
{
	struct sm_info info = { 0 };

	if (!result->error)
		wire_decode(&sm_info_layout, result->data, &info);
	if (result->error == -EPROTO) {
		/* Linux answers for a port whose SM has gone. */
		manager->failures = FAILURES_FOR_SILENCE;
		manager->denied_us = MAX(manager->denied_us, asked_us);
	} else if (info.guid != manager->guid) {
		manager->failures += asked_us >= MAX(manager->master_us, manager->denied_us);
		manager->routes_are_suspect = true;
	} else if (asked_us >= MAX(manager->master_us, manager->denied_us)) {
		manager->info = info;
		manager->failures = 0;
		manager->answered_us = runtime_now_us(roll->runtime);
		*(info.state == SM_MASTER ? &manager->master_us : &manager->denied_us) = asked_us;
	}
}

static void on_answer(void *context, const struct smp_result *result)
{
	g_autofree struct question *question = context;
	struct roll *roll = question->roll;
	struct manager *manager = g_tree_lookup(roll->managers, &question->guid);

	g_queue_unlink(&roll->questions, &question->link);
	if (!manager || question->asked_us < manager->listed_us || !manager->outstanding)
		return;
	manager->outstanding--;
	record(roll, manager, question->asked_us, result);
	if (!manager->outstanding && !roll_has_verdict(roll, manager))
		roll_ask(roll, manager->guid, 0);
	roll->changed(roll->context);
}

void roll_ask(struct roll *roll, uint64_t guid, uint64_t interval_us)
{
	struct manager *manager = g_tree_lookup(roll->managers, &guid);
	uint64_t now_us = runtime_now_us(roll->runtime);

	if (!manager || manager->outstanding >= MAX_OUTSTANDING ||
	    (manager->asked_us && now_us < manager->asked_us + interval_us))
		return;
	for (unsigned i = 0; i < manager->route_count; i++) {
		struct question *question = g_new(struct question, 1);

		*question = (struct question){ { .data = question }, roll, guid, now_us };
		g_queue_push_tail_link(&roll->questions, &question->link);
		manager->asked_us = now_us;
		manager->outstanding++;
		smp_send(roll->window, &(struct smp_request){ .target.port.node_guid = guid,
							      .attribute = SMP_SM_INFO,
							      .fixed_route = &manager->routes[i],
							      .done = on_answer,
							      .context = question });
	}
}

static void ignore_answer(G_GNUC_UNUSED void *context,
			  G_GNUC_UNUSED const struct smp_result *result)
{
}

void roll_control(struct roll *roll, uint64_t guid, enum sm_control control,
		  const struct sm_info *sender)
{
	const struct manager *manager = roll_find(roll, guid);
	uint8_t data[SMP_DATA_SIZE] = { 0 };

	if (!manager || !manager->route_count)
		return;
	wire_encode(&sm_info_layout, sender, data);
	smp_send(roll->window, &(struct smp_request){ .target.port.node_guid = guid,
						      .attribute = SMP_SM_INFO,
						      .modifier = control,
						      .set = data,
						      .fixed_route = &manager->routes[0],
						      .done = ignore_answer });
}

GTree *roll_managers(const struct roll *roll)
{
	return roll->managers;
}

const struct manager *roll_find(const struct roll *roll, uint64_t guid)
{
	return g_tree_lookup(roll->managers, &guid);
}

bool roll_has_verdict(const struct roll *roll, const struct manager *manager)
{
	return manager->answered_us || manager->failures >= FAILURES_FOR_SILENCE ||
	       runtime_now_us(roll->runtime) >= manager->listed_us + dead_time_us(roll->config);
}

enum sm_state manager_state(const struct manager *manager)
{
	return manager->failures < FAILURES_FOR_SILENCE ? manager->info.state : SM_NOT_ACTIVE;
}
