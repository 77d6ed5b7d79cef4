#include "tests/unit/fabric/tree.h"

#include "sm/base/timer.h"
#include "tests/unit/cmocka_all.h"

enum {
	WIRE_US = 10,
	SERVICE_US = 50,
	TRANSIT_QUEUE = 8,
	SOME_LID = 7,
};

enum stage {
	GOING,
	AT_AGENT,
	ANSWERED,
	LOST,
};

struct packet {
	struct smp smp;
	uint64_t guid, due_us, deadline_us;
	unsigned serial;
	enum stage stage;
};

static int by_time(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct packet *one = a, *other = b;

	if (one->due_us != other->due_us)
		return one->due_us < other->due_us ? -1 : 1;
	return (int)one->serial - (int)other->serial;
}

static void schedule(struct tree *tree, struct packet *packet, enum stage stage, uint64_t due_us)
{
	packet->stage = due_us > packet->deadline_us && stage != AT_AGENT ? LOST : stage;
	packet->due_us =
		packet->stage == LOST ? MAX(packet->deadline_us, tree->fake->now_us) : due_us;
	g_sequence_insert_sorted(tree->events, packet, by_time, NULL);
}

/* When it has crossed the root, or NEVER. */
static uint64_t cross_root(struct tree *tree, const struct packet *packet)
{
	uint64_t now_us = tree->fake->now_us;

	if (!tree->transit_us || packet->smp.header.hop_count < 2)
		return now_us + WIRE_US;
	if (tree->transit_free_us > now_us + TRANSIT_QUEUE * tree->transit_us) {
		tree->dropped++;
		return NEVER;
	}
	return tree->transit_free_us = MAX(tree->transit_free_us, now_us) + tree->transit_us;
}

/* The node at the end of the path, or zero if a link loses the SMP. */
static uint64_t follow(struct tree *tree, const struct smp *smp)
{
	const struct node *node = state_node(tree->state, OWN);

	for (unsigned hop = 1; hop <= smp->header.hop_count; hop++) {
		const struct port *far = node->ports[smp->initial_path[hop]].far;
		const struct node *next = far ? far->node : state_node(tree->state, tree->unlinked);
		const struct model_agent *lower =
			&tree->agents[MAX(node->record.guid, next->record.guid)];

		if (lower->link_is_down ||
		    (unsigned)g_rand_int_range(tree->dice, 0, 100) < lower->link_loss)
			return 0;
		node = next;
	}
	return node->record.guid;
}

static void take_sent(struct tree *tree)
{
	for (unsigned i = 0; i < tree->fake->sent->len; i++) {
		const struct mad_packet *sent = tree->fake->sent->pdata[i];
		struct packet *packet = g_new0(struct packet, 1);

		assert_int_equal(sent->retries, 0);
		wire_decode(&smp_layout, sent->bytes, &packet->smp);
		packet->serial = tree->sent++;
		packet->deadline_us = tree->fake->now_us + sent->timeout_ms * US_PER_MS;
		packet->guid = follow(tree, &packet->smp);
		tree->pending++;
		tree->most_pending = MAX(tree->most_pending, tree->pending);
		schedule(tree, packet, GOING, packet->guid ? cross_root(tree, packet) : NEVER);
	}
	g_ptr_array_set_size(tree->fake->sent, 0);
}

static void reach_agent(struct tree *tree, struct packet *packet)
{
	struct model_agent *agent = &tree->agents[packet->guid];
	bool is_set = packet->smp.header.method == METHOD_SET;

	++*(is_set ? &agent->sets : &agent->gets);
	if (agent->is_mute || (is_set && agent->drops_sets) ||
	    (agent->m_key && agent->m_key != packet->smp.m_key)) {
		schedule(tree, packet, LOST, NEVER);
		return;
	}
	agent->free_us = MAX(MAX(agent->free_us, tree->paused_until_us), tree->fake->now_us) +
			 agent->service_us + is_set * agent->next_set_us;
	if (is_set)
		agent->next_set_us = 0;
	agent->queued++;
	agent->most_queued = MAX(agent->most_queued, agent->queued);
	schedule(tree, packet, AT_AGENT, agent->free_us);
}

static void serve(struct tree *tree, struct packet *packet)
{
	struct model_agent *agent = &tree->agents[packet->guid];
	struct smp *smp = &packet->smp;
	const struct port *port = state_port(tree->state, packet->guid, smp->header.modifier);

	agent->queued--;
	if (smp->header.method == METHOD_SET) {
		agent->last_set = *smp;
		if (smp->header.attribute == agent->refused_attribute)
			smp->header.status = STATUS_UNSUPPORTED_ATTRIBUTE;
	} else if (smp->header.attribute == SMP_PORT_INFO) {
		struct port_info info = port->info;

		if (port->far && tree->agents[port->far->node->record.guid].link_is_down)
			info.state = PORT_DOWN;
		wire_encode(&port_info_layout, &info, smp->data);
	} else {
		smp->data[0] = (uint8_t)smp->header.modifier;
	}
	schedule(tree, packet, ANSWERED, cross_root(tree, packet));
}

static void advance(struct tree *tree, struct packet *packet)
{
	if (packet->stage == GOING) {
		reach_agent(tree, packet);
	} else if (packet->stage == AT_AGENT) {
		serve(tree, packet);
	} else {
		tree->pending--;
		smp_window_receive(subnet_window(tree->subnet), &packet->smp,
				   packet->stage == LOST);
		g_free(packet);
	}
}

void tree_run(struct tree *tree, uint64_t duration_us)
{
	struct fake_platform *fake = tree->fake;
	uint64_t end_us = fake->now_us + duration_us;

	for (;;) {
		take_sent(tree);

		GSequenceIter *first = g_sequence_get_begin_iter(tree->events);
		struct packet *packet =
			g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
		uint64_t timer_us = MAX(timers_next_us(fake->runtime), fake->now_us);
		uint64_t packet_us = packet ? MAX(packet->due_us, fake->now_us) : NEVER;

		fake->now_us = MIN(MIN(timer_us, packet_us), end_us);
		if (packet && packet_us == fake->now_us &&
		    (packet->stage == LOST || packet_us < timer_us)) {
			g_sequence_remove(first);
			advance(tree, packet);
		} else if (timer_us == fake->now_us) {
			timers_run(fake->runtime);
			if (packet && packet_us == fake->now_us) {
				g_sequence_remove(first);
				advance(tree, packet);
			}
		} else {
			return;
		}
	}
}

static void add_node(struct tree *tree, uint64_t guid, unsigned ports, uint64_t parent,
		     unsigned parent_port)
{
	const struct port_info info = { .state = PORT_ACTIVE, .lid = SOME_LID, .sm_lid = SOME_LID };
	bool is_switch = ports > 1;

	state_put_node(
		tree->state,
		&(struct node_record){ guid, .info = { .type = is_switch ? NODE_SWITCH : NODE_CA,
						       .port_count = ports } });
	for (unsigned number = !is_switch; number <= ports; number++)
		state_put_port(tree->state,
			       &(struct port_record){ guid, number, number == !is_switch ? guid : 0,
						      .info = info });
	if (parent)
		state_put_link(tree->state,
			       &(struct link_record){ guid, ports, parent, parent_port });
	tree->agents[guid].service_us = SERVICE_US;
}

static bool may_send(void *tree, G_GNUC_UNUSED enum send_kind kind)
{
	return !((struct tree *)tree)->holds_sets;
}

static void on_agent_changed(void *tree, const struct port *port,
			     G_GNUC_UNUSED enum agent_state before)
{
	((struct tree *)tree)->agents[port->node->record.guid].states_seen |= 1U << port->agent;
}

void tree_take_over(struct tree *tree, bool is_read_only)
{
	g_clear_pointer(&tree->subnet, subnet_free);
	tree->subnet = subnet_new(
		&(struct subnet_setup){ tree->fake->runtime, tree->config, tree->state, OWN,
					is_read_only ? NULL : &tree->barrier,
					.events = { tree, .agent_changed = on_agent_changed } });
}

struct tree *tree_new(void)
{
	struct tree *tree = g_new0(struct tree, 1);

	tree->fake = fake_platform_new();
	tree->fake->now_us += US_PER_S;
	tree->config = config_new();
	tree->state = state_new();
	tree->barrier.ha = (struct ha_ops){ tree, .may_send = may_send };
	tree->events = g_sequence_new(NULL);
	tree->dice = g_rand_new_with_seed(1);
	add_node(tree, OWN, 1, 0, 0);
	add_node(tree, ROOT, LEAVES + 1, OWN, 1);
	for (unsigned i = 0; i < LEAVES; i++)
		add_node(tree, FIRST_LEAF + i, HOSTS_PER_LEAF + 1, ROOT, i + 1);
	for (unsigned i = 0; i < HOSTS; i++)
		add_node(tree, FIRST_HOST + i, 1, FIRST_LEAF + i / HOSTS_PER_LEAF,
			 i % HOSTS_PER_LEAF + 1);
	tree_take_over(tree, false);
	return tree;
}

static void free_packet(void *packet, G_GNUC_UNUSED void *context)
{
	g_free(packet);
}

void tree_free(struct tree *tree)
{
	subnet_free(tree->subnet);
	g_sequence_foreach(tree->events, free_packet, NULL);
	g_sequence_free(tree->events);
	g_rand_free(tree->dice);
	state_free(tree->state);
	config_free(tree->config);
	fake_platform_free(tree->fake);
	g_free(tree);
}

const struct port *tree_port(const struct tree *tree, uint64_t guid)
{
	return state_port_by_guid(tree->state, guid);
}

static void on_late(void *context)
{
	struct chain *chain = context;

	chain->late++;
	chain->late_us = chain->tree->fake->now_us;
}

static void on_done(void *context, const struct smp_result *result)
{
	struct chain *chain = context;

	++*(result->error ? &chain->failed : &chain->answered);
	chain->error = result->error;
	chain->ended_us = chain->tree->fake->now_us;
	if (--chain->left)
		subnet_send(chain->tree->subnet, &chain->request);
}

void chain_start(struct chain *chain, struct tree *tree, uint64_t guid, unsigned count,
		 struct smp_request request)
{
	request.target.port = port_id_of(tree_port(tree, guid));
	request.attribute = request.attribute ? request.attribute : SMP_NODE_INFO;
	request.late = on_late;
	request.done = on_done;
	request.context = chain;
	*chain = (struct chain){ tree, request, .left = count };
	subnet_send(tree->subnet, &request);
}
