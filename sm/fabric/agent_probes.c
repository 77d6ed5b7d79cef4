/*
 * Probes judge a suspect: it is mute if it answers none while its link is shown to work, and
 * refusing if it answers each Get but takes no Set of what that Get has read. They go on until the
 * agent is well again.
 */
#include "sm/base/counter.h"
#include "sm/fabric/agents_private.h"
#include "sm/fabric/key_finder.h"

#include <errno.h>
#include <string.h>

COUNTER(agent_probes, "SMPs sent to find out whether an agent is sick, or well again.");

enum {
	/* So many that a link which loses a third of its packets seldom passes for the agent. */
	LOST_GETS_TO_JUDGE = 8,
	LOST_SETS_TO_JUDGE = 4,
	/* Linux has room for few pending SMPs. Only a lasting probe can find a slow agent. */
	BRIEF_PROBES = 16,
	LASTING_PROBES = 24,
	BACKLOG_TIMEOUTS = 3,
};

static void end_round(struct agent *agent)
{
	struct agents *agents = agent->agents;
	const struct port *port = port_of(agent);
	uint64_t spent_us = runtime_now_us(subnet_runtime(agents->subnet)) - agent->round_began_us;

	agent->is_probing = false;
	--*(agent->is_lasting ? &agents->lasting_probes : &agents->brief_probes);
	timer_start_within(&agents->step, 0);
	if (!port || port->agent == AGENT_ANSWERING) {
		timer_start(&agent->timer, REMEMBERED_US);
		return;
	}

	uint64_t backoff_us = next_backoff_us(agent);

	timer_start(&agent->timer, backoff_us - MIN(spent_us, backoff_us - FIRST_BACKOFF_US));
}

/* The agent's port, or NULL after ending the round if there is nothing left to find out. */
static const struct port *continue_round(struct agent *agent)
{
	const struct port *port = port_of(agent);

	/* Once the node beyond a port is identified, its answers count for that node. */
	if (port && port->agent != AGENT_ANSWERING && !agent->is_afresh &&
	    !(port_is_external(port) && port->far))
		return port;
	end_round(agent);
	return NULL;
}

/* The port whose cable leads to the agent, if that may have been moved and so lead to another. */
static const struct port *cable_to(const struct agent *agent, const struct port *port)
{
	if (port_is_external(port))
		return port;
	return port->number && !agent->owes_set ? port->far : NULL;
}

static uint64_t key_for(const struct agent *agent, const struct port *port, unsigned attempt)
{
	const struct subnet *subnet = agent->agents->subnet;
	const struct port *near = cable_to(agent, port);

	return near ? key_finder_try(subnet_key_finder(subnet), near, attempt)
		    : m_key_to_try(subnet_config(subnet), subnet_state(subnet), port, attempt);
}

static bool find_path(const struct agent *agent, const struct port *port, struct dr_path *path)
{
	struct dr_routes *routes = subnet_routes(agent->agents->subnet);

	return port_is_external(port) ? dr_routes_beyond(routes, port, path)
				      : dr_routes_to(routes, port, path);
}

static void send_probe(struct agent *agent, const struct port *port, struct smp_request request)
{
	const struct subnet *subnet = agent->agents->subnet;
	const struct config *config = subnet_config(subnet);
	/* A suspect by its refusals has yet to be given the time that a slow agent needs. */
	bool is_untried = agent->has_refused && !agent->lost_gets && !request.set;
	/* One that has just been judged may still be working through the SMPs that judged it. */
	bool may_have_backlog =
		port->agent == AGENT_MUTE && !agent->lost_gets && !port_is_external(port);

	if (!agent->is_lasting && !is_untried)
		request.timeout_ms = smp_window_brief_timeout_ms(subnet_window(subnet),
								 request.target.port.node_guid);
	else if (!request.set)
		request.timeout_ms = config->transaction_timeout *
				     (config->transaction_retries + 1) *
				     (may_have_backlog ? BACKLOG_TIMEOUTS : 1);
	request.is_probe = true;
	request.priority = port->agent == AGENT_SUSPECT ? SMP_REPAIR : SMP_AUDIT;
	request.context = agent;
	counter_add(subnet_runtime(subnet), &agent_probes, 1);
	subnet_send(subnet, &request);
}

static void on_get(void *context, const struct smp_result *result);

static void send_get(struct agent *agent, const struct port *port)
{
	struct smp_route route = { .m_key = key_for(agent, port, agent->key_attempt) };
	struct smp_request request = { .target = { agent->id, port_is_external(port) },
				       .attribute = SMP_NODE_INFO,
				       .fixed_route = &route,
				       .done = on_get };

	if (agent->owes_set && agent->attribute) {
		request.attribute = agent->attribute;
		request.modifier = agent->modifier;
	} else if (agent->owes_set && !has_lids(&port->info)) {
		request.attribute = SMP_PKEY_TABLE;
	} else if (agent->owes_set) {
		request.attribute = SMP_PORT_INFO;
		request.modifier = port->number ? port_info_modifier(port) : 0;
	}
	if (find_path(agent, port, &route.path))
		send_probe(agent, port, request);
	else
		end_round(agent);
}

/* The last port on the way to the agent. NULL if the way is unknown, or known to lose packets. */
static const struct port *last_egress(const struct agent *agent, const struct dr_path *path)
{
	const struct port *egress[SMP_MAX_HOPS];
	unsigned count = dr_routes_trace(subnet_routes(agent->agents->subnet), path, egress);

	for (unsigned i = 0; i < count; i++)
		if (link_is_lossy(egress[i]))
			return NULL;
	return count && count == path->hops ? egress[count - 1] : NULL;
}

static void on_link_read(void *context, const struct smp_result *result)
{
	struct agent *agent = context;
	const struct port *port = continue_round(agent);
	struct port_info info = { 0 };

	if (!port)
		return;

	const struct port *near =
		state_port_by_id(subnet_state(agent->agents->subnet), result->target.port);

	if (!result->error)
		wire_decode(&port_info_layout, result->data, &info);
	if (near && info.state >= MAX(near->info.state, PORT_INIT) && agent->lost_gets)
		agent_set_state(agent, port, AGENT_MUTE);
	agent->lost_gets = 0;
	end_round(agent);
}

/* Reads the nearer port of the last link: across that link and back, where it joins switches. */
static void check_link(struct agent *agent, const struct port *port, const struct dr_path *path)
{
	const struct subnet *subnet = agent->agents->subnet;
	const struct port *near = last_egress(agent, path);
	struct smp_route route = { *path, m_key_to_try(subnet_config(subnet), subnet_state(subnet),
						       near, 0) };

	if (!near || management_port(near)->agent == AGENT_MUTE) {
		if (near)
			agent_set_state(agent, port, AGENT_MUTE);
		agent->lost_gets = 0;
		end_round(agent);
		return;
	}
	if (node_is_switch(near->node) && far_switch(near) && path->hops < SMP_MAX_HOPS)
		route.path.ports[route.path.hops++] = near->far->number;
	else
		route.path.hops--;
	send_probe(agent, port,
		   (struct smp_request){ .target.port = port_id_of(near),
					 .attribute = SMP_PORT_INFO,
					 .modifier = port_info_modifier(near),
					 .fixed_route = &route,
					 .done = on_link_read });
}

static void on_set(void *context, const struct smp_result *result)
{
	struct agent *agent = context;
	const struct port *port = continue_round(agent);
	bool is_lost = result->error == -ETIMEDOUT;

	if (!port)
		return;
	agent->lost_sets += is_lost;
	agent->key_attempt += is_lost;
	if (agent->owes_set &&
	    (result->error == -EPROTO ||
	     (agent->lost_sets >= LOST_SETS_TO_JUDGE && last_egress(agent, &result->route->path))))
		agent_set_state(agent, port, AGENT_REFUSING);
	if (is_lost && port->agent == AGENT_SUSPECT && agent->lost_sets < LOST_SETS_TO_JUDGE)
		send_get(agent, port);
	else
		end_round(agent);
}

/* It goes once and at once, or not at all: a later copy could undo another master's write. */
static void write_back(struct agent *agent, const struct port *port, const struct smp_result *read)
{
	uint8_t data[SMP_DATA_SIZE];

	memcpy(data, read->data, sizeof data);
	if (read->attribute == SMP_PORT_INFO) {
		struct port_info info;

		wire_decode(&port_info_layout, data, &info);
		if (!has_lids(&info)) {
			agent->attribute = SMP_PKEY_TABLE;
			send_get(agent, port);
			return;
		}
		port_info_clear_commands(&info);
		wire_encode(&port_info_layout, &info, data);
	}
	send_probe(agent, port,
		   (struct smp_request){ .target = read->target,
					 .attribute = read->attribute,
					 .modifier = read->modifier,
					 .set = data,
					 .fixed_route = read->route,
					 .done = on_set });
}

static void on_get_lost(struct agent *agent, const struct port *port, const struct smp_route *route)
{
	bool has_other_key = key_for(agent, port, ++agent->key_attempt) != route->m_key;

	/* Then it is the way that loses SMPs, and not only Sets. */
	if (route->m_key == agent->answered_key)
		agent->lost_sets = 0;
	agent->lost_gets++;
	if (port->agent == AGENT_MUTE ? has_other_key && agent->lost_gets % 2
				      : agent->lost_gets < LOST_GETS_TO_JUDGE)
		send_get(agent, port);
	else if (port->agent == AGENT_MUTE)
		end_round(agent);
	else
		check_link(agent, port, &route->path);
}

static void on_get(void *context, const struct smp_result *result)
{
	struct agent *agent = context;
	const struct port *port = continue_round(agent);
	const struct commit_barrier *barrier = subnet_barrier(agent->agents->subnet);

	if (!port)
		return;
	if (result->error == -ETIMEDOUT) {
		on_get_lost(agent, port, result->route);
		return;
	}
	agent->answered_key = result->route->m_key;
	if (!result->error && result->attribute == SMP_NODE_INFO && cable_to(agent, port)) {
		struct node_info info;

		wire_decode(&node_info_layout, result->data, &info);
		key_finder_identified(subnet_key_finder(agent->agents->subnet),
				      cable_to(agent, port), info.port_guid);
	}
	if (result->error)
		agent->attribute = 0; /* what cannot be read cannot be written back */
	if (!result->error && agent->owes_set && result->attribute != SMP_NODE_INFO &&
	    barrier_may_send(barrier, SEND_SET))
		write_back(agent, port, result);
	else if (port->agent == AGENT_SLOW && agent->prompt_answers)
		send_get(agent, port);
	else
		end_round(agent);
}

static void begin_round(struct agent *agent)
{
	struct agents *agents = agent->agents;
	const struct port *port = port_of(agent);

	agent->is_probing = true;
	agent->is_afresh = false;
	agent->round_began_us = runtime_now_us(subnet_runtime(agents->subnet));
	/* A suspect has had its time already. */
	agent->is_lasting =
		port && port->agent != AGENT_SUSPECT && agents->lasting_probes < LASTING_PROBES;
	++*(agent->is_lasting ? &agents->lasting_probes : &agents->brief_probes);
	port = continue_round(agent);
	if (port)
		send_get(agent, port);
}

void probes_enqueue(struct agent *agent, const struct port *port)
{
	struct agents *agents = agent->agents;

	agent->link.data = agent;
	if (port->agent == AGENT_SUSPECT)
		g_queue_push_head_link(&agents->due, &agent->link);
	else
		g_queue_push_tail_link(&agents->due, &agent->link);
	timer_start_within(&agents->step, 0);
}

void probes_begin(struct agents *agents)
{
	while (agents->due.length && agents->brief_probes < BRIEF_PROBES)
		begin_round(g_steal_pointer(&g_queue_pop_head_link(&agents->due)->data));
}
