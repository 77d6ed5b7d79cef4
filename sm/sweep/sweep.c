#include "sm/base/log.h"
#include "sm/sweep/sweep_private.h"

LOG_EVENT(sweep_started, LEVEL_INFO, 30);

enum {
	PORTS_PER_STEP = 1024
};

void sweep_wake(struct sweep *sweep)
{
	timer_start_within(&sweep->advance, 0);
}

/* Most ports are external, and the node alone tells those: to read each would miss the cache. */
static const struct port *port_to_visit(const struct sweep *sweep, struct port_id id)
{
	const struct node *node = state_node(subnet_state(sweep->subnet), id.node_guid);

	if (!node || id.number > node->record.info.port_count ||
	    (sweep->phase->visits == END_PORTS && id.number && node_is_switch(node)))
		return NULL;
	return port_can_be_written(&node->ports[id.number]) && !g_tree_lookup(sweep->relinked, &id)
		       ? &node->ports[id.number]
		       : NULL;
}

static bool visit_ports(struct sweep *sweep)
{
	const GArray *ports =
		sweep->phase->visits == POSTPONED_PORTS ? sweep->postponed : sweep->found.ports;

	/* A task for every port at once would take memory, and miss the cache. */
	if (sweep->cursor && sweep->phase->awaits &&
	    port_writer_backlog(sweep->port_writer, sweep->priority) >= PORTS_PER_STEP)
		return false;
	for (uint64_t end = sweep->cursor + PORTS_PER_STEP; sweep->cursor < ports->len;) {
		struct port_id id = g_array_index(ports, struct port_id, sweep->cursor++);
		const struct port *port = port_to_visit(sweep, id);

		if (port)
			sweep->phase->visit(sweep, port);
		if (sweep->cursor == end) {
			sweep_wake(sweep);
			return false;
		}
	}
	return true;
}

static void rest(struct sweep *sweep)
{
	sweep->phase = phases;
	g_array_set_size(sweep->postponed, 0);
	tree_clear(sweep->relinked);
}

static void advance(void *context)
{
	struct sweep *sweep = context;

	while (sweep->phase->run ? sweep->phase->run(sweep) : visit_ports(sweep)) {
		sweep->phase++;
		sweep->cursor = 0;
		if (!sweep->phase->run && !sweep->phase->visit)
			rest(sweep);
	}
}

static void observe(void *context, const struct change *change)
{
	struct sweep *sweep = context;
	const struct link_record *link = &change->link;

	if (change->kind != RECORD_LINK)
		return;
	sweep->links_have_changed = true;
	if (change->removed || sweep_is_resting(sweep))
		return;
	port_set_add(sweep->relinked, (struct port_id){ link->node_guid, link->number });
	port_set_add(sweep->relinked, (struct port_id){ link->far_guid, link->far_number });
}

void sweep_request(struct sweep *sweep, enum sweep_depth depth, const char *reason)
{
	struct runtime *runtime = subnet_runtime(sweep->subnet);

	if (reason)
		log_emit(runtime, &sweep_started, "reading the whole fabric because %s", reason);
	sweep->wants_announcing |= reason && depth > SWEEP_HEAVY;
	sweep->wanted_depth = MAX(sweep->wanted_depth, depth);
	sweep->wanted_us = MIN(sweep->wanted_us, runtime_now_us(runtime));
	discovery_scan_all(sweep->discovery);
}

void sweep_hold(struct sweep *sweep, bool held)
{
	sweep->is_held = held;
	sweep_wake(sweep);
}

static struct sweep *sweep_new(const struct sweep_setup *setup, struct discovery *discovery,
			       enum smp_priority priority)
{
	struct sweep *sweep = g_new(struct sweep, 1);

	*sweep = (struct sweep){
		setup->subnet,
		discovery,
		setup->targeted_discovery,
		setup->port_writer,
		setup->rerouter,
		setup->lifecycle,
		setup->stats,
		setup->finished,
		setup->context,
		.full = sweep,
		.priority = priority,
		.observer = { observe, sweep },
		.wanted_us = NEVER,
		.qos_hash = subnet_state(setup->subnet)->subnet.qos_hash,
		.phase = phases,
		.postponed = g_array_new(FALSE, FALSE, sizeof(struct port_id)),
		.found = discovery_take_delta(discovery),
		.relinked = port_set_new(),
	};
	state_observe(subnet_state(setup->subnet), &sweep->observer);
	timer_init(&sweep->advance, subnet_runtime(setup->subnet), advance, sweep);
	return sweep;
}

struct sweep *sweep_new_full(const struct sweep_setup *setup, struct discovery *discovery)
{
	return sweep_new(setup, discovery, SMP_AUDIT);
}

struct sweep *sweep_new_targeted(const struct sweep_setup *setup, const struct sweep *full)
{
	struct sweep *sweep = sweep_new(setup, setup->targeted_discovery, SMP_NORMAL);

	sweep->full = full;
	return sweep;
}

uint64_t sweep_busy_since_us(const struct sweep *sweep)
{
	return sweep_is_resting(sweep) ? sweep->wanted_us : sweep->began_us;
}

const char *sweep_awaits(const struct sweep *sweep)
{
	return sweep->phase->awaits;
}

const struct discovery *sweep_discovery(const struct sweep *sweep)
{
	return sweep->discovery;
}

void sweep_free(struct sweep *sweep)
{
	timer_stop(&sweep->advance);
	state_unobserve(subnet_state(sweep->subnet), &sweep->observer);
	barrier_cancel(subnet_barrier(sweep->subnet), &sweep->commit);
	g_array_unref(sweep->found.ports);
	g_array_unref(sweep->postponed);
	g_tree_unref(sweep->relinked);
	g_free(sweep);
}
