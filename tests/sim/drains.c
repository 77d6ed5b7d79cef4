#include "tests/sim/drains.h"

#include "tests/sim/audit.h"

static void on_answer(void *context, enum edit_outcome outcome, const char *why)
{
	struct sim *sim = context;

	TRACE(&sim->world, TRACE_EVENTS, "drain: %s", outcome ? why : "granted");
	g_strlcpy(sim->drain.refusal, outcome ? why : "", sizeof sim->drain.refusal);
	sim->drain.is_answered = true;
}

static void give(void *context, struct head *head, struct twin *twin)
{
	struct sim *sim = context;
	const struct sim_port *port = sim->drain.port;

	TRACE(&sim->world, TRACE_EVENTS, "== %s is told to %s %s/%u", head->name,
	      sim->drain.is_drained ? "drain" : "undrain", port->device->name, port->number);
	twin_set_drained(twin, (struct port_id){ port->device->guid, port->number },
			 sim->drain.is_drained, on_answer, sim);
}

void drains_ask(struct sim *sim, struct head *head, const struct sim_port *port, bool is_drained)
{
	sim->drain.port = port;
	sim->drain.is_drained = is_drained;
	sim->drain.is_answered = false;
	head->drainer.context = sim;
	head->drainer.call = give;
	head_drain(head);
}

const char *drains_set(struct sim *sim, const struct sim_port *port, bool is_drained)
{
	drains_ask(sim, sim_master(sim), port, is_drained);
	AWAIT(sim, sim->drain.is_answered, SECONDS(70));
	return *sim->drain.refusal ? sim->drain.refusal : NULL;
}

static bool covers(const struct sim_port *drained, const struct sim_port *port)
{
	if (drained->number)
		return port == drained || port->far == drained;
	return port->device == drained->device || port->far->device == drained->device;
}

static bool route_crosses(const struct sim_port *from, unsigned lid, const struct sim_port *drained)
{
	for (unsigned hops = 0; hops < SMP_MAX_HOPS && link_is_up(from); hops++) {
		const struct device *at = from->far->device;

		if (covers(drained, from))
			return true;
		if (!at->is_switch || switch_route(at, lid) == LFT_NO_ROUTE)
			return false;
		from = &at->ports[switch_route(at, lid)];
	}
	return false;
}

static bool tree_crosses(struct sim *sim, const struct sim_port *port)
{
	const struct state *state = twin_state(head_twin(&sim->heads[!head_is_master(sim->heads)]));

	EACH_GROUP(group, state)
		if (!group->record.retired &&
		    switch_forwards(port->device, group->record.mlid, port->number))
			return true;
	return false;
}

bool drains_is_crossed(struct sim *sim, const struct sim_port *port)
{
	EACH_ITEM(const struct host, from, sim->hosts->all)
		EACH_ITEM(const struct host, to, sim->hosts->all)
			if (from != to && link_is_up(to->port) &&
			    route_crosses(from->port, to->port->info.lid, port))
				return true;
	EACH_ITEM(const struct sim_port, isl, sim->fabric->isls)
		if (link_is_up(isl) && covers(port, isl) &&
		    ((isl->device->ports != port && tree_crosses(sim, isl)) ||
		     (isl->far->device->ports != port && tree_crosses(sim, isl->far))))
			return true;
	return false;
}

static struct head *pick_master(struct sim *sim)
{
	return &sim->heads[head_is_master(&sim->heads[1])];
}

void drains_begin_any(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (!sim->fabric->isls->len)
		return;

	const struct sim_port *port = random_item(&sim->world, sim->fabric->isls);

	port = random_chance(&sim->world, 50) ? port : port->far;
	drains_ask(sim, pick_master(sim),
		   random_chance(&sim->world, 50) ? port : port->device->ports, true);
}

void drains_end_any(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (sim->drain.port)
		drains_ask(sim, pick_master(sim), sim->drain.port, false);
}

static bool is_drained(const struct state *state, const struct sim_port *port)
{
	return state_drain(state, port->device->guid, 0) ||
	       state_drain(state, port->device->guid, port->number);
}

static void spread(const struct state *state, const struct sim_port *from, bool *is_reached)
{
	const struct device *at = link_is_up(from) ? from->far->device : NULL;

	if (!at || is_reached[at->index] || is_drained(state, from) || is_drained(state, from->far))
		return;
	is_reached[at->index] = true;
	for (unsigned number = 1; at->is_switch && number <= at->port_count; number++)
		spread(state, &at->ports[number], is_reached);
}

char *drains_audit(struct sim *sim, struct head *master)
{
	const struct state *state = twin_state(head_twin(master));

	if (!tree_size(state->drains))
		return NULL;

	g_autofree bool *is_reached = g_new0(bool, sim->fabric->devices->len);

	spread(state, master->port, is_reached);
	EACH_ITEM(const struct host, host, sim->hosts->all)
		if (!is_reached[host->port->device->index])
			return NULL;
	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned number = 0; number <= device->port_count; number++)
			if (state_drain(state, device->guid, number) &&
			    drains_is_crossed(sim, &device->ports[number]))
				return g_strdup_printf("%s/%u is drained, and in use", device->name,
						       number);
	return NULL;
}
