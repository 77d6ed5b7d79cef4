/* Each agent's state, as its answers and timeouts show it. A timeout only makes it suspect. */
#include "sm/fabric/agents_private.h"

#include <errno.h>

enum {
	PORT_INFO_REFUSALS_TO_PROBE = 3,
	PROMPT_ANSWERS_TO_RECOVER = 4,
};

struct agent_change {
	struct port_id id;
	enum agent_state before;
};

/* The port that holds the state of the agent that would answer. Our own is never judged. */
static const struct port *holder_of(const struct agents *agents, struct smp_target target)
{
	const struct port *port = state_port_by_id(subnet_state(agents->subnet), target.port);

	if (!port || (target.beyond && !port->far))
		return port && port_is_external(port) ? port : NULL;
	port = management_port(target.beyond ? port->far : port);
	return port->guid == subnet_own_guid(agents->subnet) ? NULL : port;
}

static struct agent *find_agent(const struct agents *agents, const struct port *port)
{
	struct port_id id = port_id_of(port);

	return g_hash_table_lookup(agents->by_port, &id);
}

static void on_due(void *context);

static struct agent *agent_of(struct agents *agents, const struct port *port)
{
	struct agent *agent = find_agent(agents, port);

	if (agent)
		return agent;
	agent = g_new(struct agent, 1);
	*agent = (struct agent){ port_id_of(port), .agents = agents };
	timer_init(&agent->timer, subnet_runtime(agents->subnet), on_due, agent);
	timer_start(&agent->timer, REMEMBERED_US);
	g_hash_table_insert(agents->by_port, &agent->id, agent);
	return agent;
}

static void free_agent(void *agent)
{
	timer_stop(&((struct agent *)agent)->timer);
	g_free(agent);
}

void agent_set_state(struct agent *agent, const struct port *port, enum agent_state state)
{
	struct agents *agents = agent->agents;
	struct agent_change change = { agent->id, port->agent };

	if (state == change.before)
		return;
	agent->is_cleared =
		change.before == AGENT_SUSPECT && agent->has_refused && agent_takes_sets(state);
	if (agent_takes_sets(state) || state == AGENT_MUTE) {
		agent->owes_set = agent->has_refused = false;
		agent->attribute = 0;
		agent->lost_gets = agent->lost_sets = agent->refusals = agent->prompt_answers = 0;
	}
	state_put_port(subnet_state(agents->subnet),
		       &(struct port_record){ agent->id.node_guid, port->number, port->guid,
					      port->info, state });
	smp_window_agent_changed(subnet_window(agents->subnet), agent->id, port_is_external(port));
	if (!port->number && agent_hinders_transit(state) != agent_hinders_transit(change.before)) {
		dr_routes_forget(subnet_routes(agents->subnet));
		smp_window_reroute(subnet_window(agents->subnet));
	}
	g_array_append_val(agents->changes, change);
	timer_start_within(&agents->step, 0);
	if (state == AGENT_ANSWERING)
		timer_start(&agent->timer, REMEMBERED_US);
	else if (state == AGENT_SLOW) /* a node beyond is about to be identified */
		timer_start(&agent->timer,
			    port_is_external(port) ? FIRST_BACKOFF_US : LAST_BACKOFF_US);
}

static void on_due(void *context)
{
	struct agent *agent = context;
	struct agents *agents = agent->agents;
	const struct port *port = port_of(agent);

	if (agent->is_probing || agent->link.data)
		return;
	/* The node beyond has been identified, or has taken over from a master that judged it. */
	if (port &&
	    holder_of(agents, (struct smp_target){ agent->id, port_is_external(port) }) != port) {
		agent_set_state(agent, port, AGENT_ANSWERING);
	} else if (port && agent->refusals >= PORT_INFO_REFUSALS_TO_PROBE &&
		   agent_takes_sets(port->agent)) {
		agent->owes_set = agent->has_refused = true;
		/* Not even its LID was taken, and there is no harmless PortInfo to try. */
		if (!has_lids(&port->info)) {
			agent_set_state(agent, port, AGENT_REFUSING);
			timer_start(&agent->timer, LAST_BACKOFF_US);
			return;
		}
		agent_set_state(agent, port, AGENT_SUSPECT);
	}
	if (!port || port->agent == AGENT_ANSWERING) {
		g_hash_table_remove(agents->by_port, &agent->id);
		return;
	}

	uint64_t now_us = runtime_now_us(subnet_runtime(agents->subnet));

	if (port->agent == AGENT_SLOW && now_us < agent->slow_until_us)
		timer_start(&agent->timer, agent->slow_until_us - now_us);
	else
		probes_enqueue(agent, port);
}

static void step(void *context)
{
	struct agents *agents = context;
	const struct subnet_events *events = agents->events;
	g_autoptr(GArray) changes = agents->changes;

	agents->changes = g_array_new(FALSE, FALSE, sizeof(struct agent_change));
	for (unsigned i = 0; events->agent_changed && i < changes->len; i++) {
		const struct agent_change *change = &g_array_index(changes, struct agent_change, i);
		const struct port *port =
			state_port_by_id(subnet_state(agents->subnet), change->id);

		if (port)
			events->agent_changed(events->context, port, change->before);
	}
	probes_begin(agents);
}

/* What the window tells and asks */

static enum agent_state state_of(void *context, struct smp_target target)
{
	const struct agents *agents = context;
	const struct port *port =
		g_hash_table_size(agents->by_port) ? holder_of(agents, target) : NULL;

	return port ? port->agent : AGENT_ANSWERING;
}

/* While a probe writes back what it has read, nobody else may write. */
static int admit(void *context, const struct smp_request *request)
{
	const struct agents *agents = context;
	const struct port *port =
		g_hash_table_size(agents->by_port) ? holder_of(agents, request->target) : NULL;
	const struct agent *agent = port && port->agent ? find_agent(agents, port) : NULL;
	bool is_writing_back = agent && agent->is_probing && agent->owes_set;

	if (request->is_probe)
		return request->set && !is_writing_back ? -EAGAIN : 0;
	if (!agent)
		return 0;
	return port->agent == AGENT_MUTE ||
			       (request->set && (port->agent == AGENT_REFUSING || is_writing_back))
		       ? -EHOSTDOWN
		       : 0;
}

static bool is_mandatory_table(const struct port *port, uint16_t attribute)
{
	return attribute == SMP_LFT ||
	       (attribute == SMP_MFT && port->node->record.switch_info.mft_cap);
}

/* A switch is of use while it takes its tables, whatever became of any other Set. */
static void owe_set(struct agent *agent, const struct port *port, const struct smp_request *failed)
{
	bool is_table = failed && is_mandatory_table(port, failed->attribute);

	if (agent->owes_set && !is_table)
		return;
	agent->owes_set = true;
	agent->modifier = is_table ? failed->modifier : 0;
	if (is_table)
		agent->attribute = failed->attribute;
	else if (node_is_switch(port->node) && !(failed && failed->attribute == SMP_PORT_INFO))
		agent->attribute = SMP_LFT;
}

static void note_refusal(struct agent *agent, const struct port *port,
			 const struct smp_request *request)
{
	if (is_mandatory_table(port, request->attribute)) {
		owe_set(agent, port, request);
		agent->has_refused = true;
		if (port->agent != AGENT_REFUSING)
			timer_start(&agent->timer, next_backoff_us(agent));
		agent_set_state(agent, port, AGENT_REFUSING);
	} else if (agent->is_cleared && request->target.port.number != port->number) {
		timer_start(&agent->timer, REMEMBERED_US);
	} else if (request->attribute == SMP_PORT_INFO &&
		   ++agent->refusals == PORT_INFO_REFUSALS_TO_PROBE) {
		/* The port's state or its neighbour may be the cause, and a probe changes neither.
		 */
		timer_start_within(&agent->timer, next_backoff_us(agent));
	}
}

static bool is_cleared_by(const struct agent *agent, const struct smp_request *request, int error)
{
	if (!agent->owes_set)
		return true;
	return request->set && (!agent->has_refused || (request->is_probe && !error));
}

static void on_answered(void *context, const struct smp_request *request, int error,
			enum smp_pace pace)
{
	struct agents *agents = context;
	bool is_refusal = error && request->set;
	bool is_news = is_refusal || pace == PACE_SLOW;
	const struct port *port = is_news || g_hash_table_size(agents->by_port)
					  ? holder_of(agents, request->target)
					  : NULL;

	if (!port || (!is_news && !find_agent(agents, port)))
		return;

	struct agent *agent = agent_of(agents, port);

	agent->lost_gets = 0;
	agent->prompt_answers = pace == PACE_PROMPT ? agent->prompt_answers + 1 : 0;
	if (pace == PACE_SLOW)
		agent->slow_until_us =
			runtime_now_us(subnet_runtime(agents->subnet)) + LAST_BACKOFF_US;
	if (is_refusal)
		note_refusal(agent, port, request);
	else if (request->set && request->attribute == SMP_PORT_INFO)
		agent->refusals = 0;
	if (!is_cleared_by(agent, request, error))
		return;
	if (pace == PACE_SLOW)
		agent_set_state(agent, port, AGENT_SLOW);
	else if (port->agent != AGENT_SLOW || agent->prompt_answers >= PROMPT_ANSWERS_TO_RECOVER)
		agent_set_state(agent, port, AGENT_ANSWERING);
}

static void on_timed_out(void *context, const struct smp_request *request, uint64_t left_us)
{
	struct agents *agents = context;
	const struct port *port = holder_of(agents, request->target);

	/* An SMP across one of a switch's links says more of that link. */
	if (!port || port->agent == AGENT_MUTE || (request->target.beyond && !port->number))
		return;

	struct agent *agent = agent_of(agents, port);

	if (request->set)
		owe_set(agent, port, request);
	if (!agent_takes_sets(port->agent))
		return;
	agent_set_state(agent, port, AGENT_SUSPECT);
	timer_start(&agent->timer, left_us);
}

struct smp_agent_ops agents_ops(struct agents *agents)
{
	return (struct smp_agent_ops){ agents, state_of, admit, on_answered, on_timed_out };
}

static void start_afresh(struct agents *agents, const struct port *port)
{
	struct agent *agent = port ? find_agent(agents, port) : NULL;

	if (!agent)
		return;
	agent->backoff_us = 0;
	/* A switch has other links, and must first show that it is well. */
	if (!port->number) {
		timer_start(&agent->timer, 0);
		return;
	}
	agent->is_afresh = true;
	agent_set_state(agent, port, AGENT_ANSWERING);
}

void agents_port_turned_active(struct agents *agents, const struct port *port)
{
	struct agent *agent = find_agent(agents, management_port(port));

	if (agent && agent->refusals)
		agent->refusals--;
}

void agents_judge_own_adapter(const struct subnet *subnet, bool is_refusing)
{
	const struct port *own = subnet_own_port(subnet);

	if (own && own->number)
		state_put_port(subnet_state(subnet),
			       &(struct port_record){
				       own->node->record.guid, own->number, own->guid, own->info,
				       is_refusing ? AGENT_REFUSING : AGENT_ANSWERING });
}

void agents_link_went_down(struct agents *agents, const struct port *port)
{
	start_afresh(agents, port);
	start_afresh(agents, port->far ? management_port(port->far) : NULL);
}

/*
 * The state does not say whether a suspect lost a Get or a Set, so it must take a Set. Not the old
 * master's port, though: its fence must not wait for a probe.
 */
static void inherit(struct agents *agents, const struct port *port)
{
	struct agent *agent = agent_of(agents, port);

	if (port->agent == AGENT_REFUSING ||
	    (port->agent == AGENT_SUSPECT && !port_is_external(port) &&
	     port->guid != subnet_state(agents->subnet)->subnet.master_guid))
		owe_set(agent, port, NULL);
	agent->has_refused = port->agent == AGENT_REFUSING;
	timer_start(&agent->timer, 0);
}

struct agents *agents_new(struct subnet *subnet, const struct subnet_events *events)
{
	struct agents *agents = g_new(struct agents, 1);

	*agents = (struct agents){ subnet, events, port_table_new(free_agent),
				   .changes =
					   g_array_new(FALSE, FALSE, sizeof(struct agent_change)) };
	timer_init(&agents->step, subnet_runtime(subnet), step, agents);
	EACH_NODE(node, subnet_state(subnet))
		for (unsigned number = 0; number <= node->record.info.port_count; number++)
			if (node->ports[number].agent != AGENT_ANSWERING)
				inherit(agents, &node->ports[number]);
	return agents;
}

void agents_free(struct agents *agents)
{
	timer_stop(&agents->step);
	g_hash_table_unref(agents->by_port);
	g_array_unref(agents->changes);
	g_free(agents);
}
