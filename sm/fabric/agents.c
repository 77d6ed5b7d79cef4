/*
 * A timeout only makes an agent suspect. If that lasts until the request is given up, probes
 * decide: it is mute if it answers none while its link is shown to work, and refusing if it answers
 * each Get but takes no Set of what that Get has read.
 */
#include "sm/fabric/agents.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"

#include <errno.h>
#include <string.h>

COUNTER(agent_probes, "SMPs sent to find out whether an agent is sick, or well again.");

#define FIRST_BACKOFF_US (250 * US_PER_MS)
#define LAST_BACKOFF_US (4 * US_PER_S)
/* The back-off outlasts a recovery, or an agent that takes only probes would flap. */
#define REMEMBERED_US (10 * US_PER_S)

enum {
	/* So many that a link which loses a third of its packets seldom passes for the agent. */
	LOST_GETS_TO_JUDGE = 8,
	LOST_SETS_TO_JUDGE = 4,
	PORT_INFO_REFUSALS_TO_PROBE = 3,
	PROMPT_ANSWERS_TO_RECOVER = 4,
	/* Linux has room for few pending SMPs. Only a lasting probe can find a slow agent. */
	BRIEF_PROBES = 16,
	LASTING_PROBES = 24,
};

struct agent {
	struct port_id id; /* of the port that holds its state */
	struct agents *agents;
	struct timer timer;
	GList link; /* its data is set while it is in `due` */
	uint64_t backoff_us, round_began_us;
	bool is_probing, is_lasting;
	bool is_afresh; /* the probe under way was sent before its link went down */

	bool owes_set;	    /* only a Set can clear it */
	bool has_refused;   /* and only one that it accepts */
	uint16_t attribute; /* of the table that it failed to take, or zero */
	uint32_t modifier;
	unsigned lost_gets, lost_sets, refusals, prompt_answers;
	unsigned key_attempt;
	uint64_t answered_key;
};

struct agent_change {
	struct port_id id;
	enum agent_state before;
};

struct agents {
	struct subnet *subnet;
	const struct subnet_events *events;
	GHashTable *by_port; /* only those that are not well, or lately were not */
	GQueue due;	     /* for a probe */
	unsigned brief_probes, lasting_probes;
	GArray *changes;
	struct timer step;
};

static bool is_external(const struct port *port)
{
	return port != management_port(port);
}

/* The port that holds the state of the agent that would answer. Our own is never judged. */
static const struct port *holder_of(const struct agents *agents, struct smp_target target)
{
	const struct port *port = state_port_by_id(subnet_state(agents->subnet), target.port);

	if (!port || (target.beyond && !port->far))
		return port && is_external(port) ? port : NULL;
	port = management_port(target.beyond ? port->far : port);
	return port->guid == subnet_own_guid(agents->subnet) ? NULL : port;
}

static const struct port *port_of(const struct agent *agent)
{
	return state_port_by_id(subnet_state(agent->agents->subnet), agent->id);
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

static uint64_t next_backoff_us(struct agent *agent)
{
	agent->backoff_us = CLAMP(2 * agent->backoff_us, FIRST_BACKOFF_US, LAST_BACKOFF_US);
	return agent->backoff_us;
}

static void set_state(struct agent *agent, const struct port *port, enum agent_state state)
{
	struct agents *agents = agent->agents;
	struct agent_change change = { agent->id, port->agent };

	if (state == change.before)
		return;
	if (agent_takes_sets(state) || state == AGENT_MUTE) {
		agent->owes_set = agent->has_refused = false;
		agent->attribute = 0;
		agent->lost_gets = agent->lost_sets = agent->refusals = agent->prompt_answers = 0;
	}
	state_put_port(subnet_state(agents->subnet),
		       &(struct port_record){ agent->id.node_guid, port->number, port->guid,
					      port->info, state });
	smp_window_agent_changed(subnet_window(agents->subnet), agent->id, is_external(port));
	g_array_append_val(agents->changes, change);
	timer_start_within(&agents->step, 0);
	if (state == AGENT_ANSWERING)
		timer_start(&agent->timer, REMEMBERED_US);
	else if (state == AGENT_SLOW)
		timer_start(&agent->timer, LAST_BACKOFF_US);
}

/* Probes */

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

	if (port && port->agent != AGENT_ANSWERING && !agent->is_afresh)
		return port;
	end_round(agent);
	return NULL;
}

static uint64_t key_for(const struct agent *agent, const struct port *port, unsigned attempt)
{
	const struct subnet *subnet = agent->agents->subnet;

	return m_key_to_try(subnet_config(subnet), subnet_state(subnet), port, attempt);
}

static bool find_path(const struct agent *agent, const struct port *port, struct dr_path *path)
{
	struct dr_routes *routes = subnet_routes(agent->agents->subnet);

	return is_external(port) ? dr_routes_beyond(routes, port, path)
				 : dr_routes_to(routes, port, path);
}

static void send_probe(struct agent *agent, const struct port *port, struct smp_request request)
{
	const struct subnet *subnet = agent->agents->subnet;
	const struct config *config = subnet_config(subnet);

	if (!agent->is_lasting)
		request.timeout_ms = smp_window_brief_timeout_ms(subnet_window(subnet),
								 request.target.port.node_guid);
	else if (!request.set)
		request.timeout_ms =
			config->transaction_timeout * (config->transaction_retries + 1);
	request.is_probe = true;
	request.priority = port->agent == AGENT_SUSPECT ? SMP_REPAIR : SMP_AUDIT;
	request.context = agent;
	counter_add(subnet_runtime(subnet), &agent_probes, 1);
	subnet_send(subnet, &request);
}

/* A port refuses a PortInfo without them, even its own. */
static bool has_lids(const struct port_info *info)
{
	return info->lid && info->lid <= LID_UNICAST_MAX && info->sm_lid &&
	       info->sm_lid <= LID_UNICAST_MAX;
}

static void on_get(void *context, const struct smp_result *result);

static void send_get(struct agent *agent, const struct port *port)
{
	struct smp_route route = { .m_key = key_for(agent, is_external(port) ? NULL : port,
						    agent->key_attempt) };
	struct smp_request request = { .target = { agent->id, is_external(port) },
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

	for (unsigned i = 0; i < count; i++) {
		const struct quarantine_record *quarantine = link_quarantine(egress[i]);

		if (quarantine && quarantine->reason == QUARANTINE_LOSSY)
			return NULL;
	}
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
		set_state(agent, port, AGENT_MUTE);
	agent->lost_gets = 0;
	end_round(agent);
}

/* Reads the nearer port of the last link: across that link and back, where it joins switches. */
static void check_link(struct agent *agent, const struct port *port, const struct dr_path *path)
{
	const struct port *near = last_egress(agent, path);
	struct smp_route route = { *path, key_for(agent, near, 0) };

	if (!near || management_port(near)->agent == AGENT_MUTE) {
		if (near)
			set_state(agent, port, AGENT_MUTE);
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
		set_state(agent, port, AGENT_REFUSING);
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
		/* Zero means "no change" in each of these, and an echo of some would be refused. */
		info.state = info.physical_state = info.link_down_default = 0;
		info.width_enabled = info.speed_enabled = info.speed_ext_enabled = 0;
		info.client_reregister = false;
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
	const struct port *keyed = is_external(port) ? NULL : port;
	bool has_other_key = key_for(agent, keyed, ++agent->key_attempt) != route->m_key;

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

static void on_due(void *context)
{
	struct agent *agent = context;
	struct agents *agents = agent->agents;
	const struct port *port = port_of(agent);

	if (agent->is_probing || agent->link.data)
		return;
	/* The node beyond has been identified, or has taken over from a master that judged it. */
	if (port &&
	    holder_of(agents, (struct smp_target){ agent->id, is_external(port) }) != port) {
		set_state(agent, port, AGENT_ANSWERING);
	} else if (port && agent->refusals >= PORT_INFO_REFUSALS_TO_PROBE &&
		   agent_takes_sets(port->agent)) {
		agent->owes_set = agent->has_refused = true;
		/* Not even its LID was taken, and there is no harmless PortInfo to try. */
		if (!has_lids(&port->info)) {
			set_state(agent, port, AGENT_REFUSING);
			timer_start(&agent->timer, LAST_BACKOFF_US);
			return;
		}
		set_state(agent, port, AGENT_SUSPECT);
	}
	if (!port || port->agent == AGENT_ANSWERING) {
		g_hash_table_remove(agents->by_port, &agent->id);
		return;
	}
	agent->link.data = agent;
	if (port->agent == AGENT_SUSPECT)
		g_queue_push_head_link(&agents->due, &agent->link);
	else
		g_queue_push_tail_link(&agents->due, &agent->link);
	timer_start_within(&agents->step, 0);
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
	while (agents->due.length && agents->brief_probes < BRIEF_PROBES)
		begin_round(g_steal_pointer(&g_queue_pop_head_link(&agents->due)->data));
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
		set_state(agent, port, AGENT_REFUSING);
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
	if (is_refusal)
		note_refusal(agent, port, request);
	else if (request->set && request->attribute == SMP_PORT_INFO)
		agent->refusals = 0;
	if (!is_cleared_by(agent, request, error))
		return;
	if (pace == PACE_SLOW)
		set_state(agent, port, AGENT_SLOW);
	else if (port->agent != AGENT_SLOW || agent->prompt_answers >= PROMPT_ANSWERS_TO_RECOVER)
		set_state(agent, port, AGENT_ANSWERING);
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
	set_state(agent, port, AGENT_SUSPECT);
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
	set_state(agent, port, AGENT_ANSWERING);
}

void agents_link_went_down(struct agents *agents, const struct port *port)
{
	start_afresh(agents, port);
	start_afresh(agents, port->far ? management_port(port->far) : NULL);
}

static void inherit(struct agents *agents, const struct port *port)
{
	struct agent *agent = agent_of(agents, port);

	if (port->agent == AGENT_REFUSING)
		owe_set(agent, port, NULL);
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
