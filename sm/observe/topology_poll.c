#include "sm/observe/topology_poll.h"

#include "sm/base/timer.h"
#include "sm/discovery/discovery.h"
#include "sm/model/registry.h"
#include "sm/survey/survey.h"
#include "sm/sweep/port_lifecycle.h"

enum {
	ITEMS_PER_STEP = 512
};

struct topology_poll {
	struct subnet *subnet;
	struct health *health;
	struct topology_poll_events events;
	struct discovery *discovery;
	struct lifecycle lifecycle;
	struct change_sink observer;
	struct timer step;

	enum {
		STAGE_RESTING,
		STAGE_NODES,
		STAGE_ENDPORTS,
		STAGE_PORTS,
	} stage;
	uint64_t cursor;
	bool has_lost_links;
	struct topology_delta found;
};

static bool forget_absent(struct topology_poll *poll)
{
	struct state *state = subnet_state(poll->subnet);

	for (unsigned i = 0; i < ITEMS_PER_STEP; i++) {
		const struct endport *endport = guid_tree_ceiling(state->endports, poll->cursor);

		if (!endport)
			return true;
		poll->cursor = endport->record.guid + 1;
		if (!endport->port)
			registry_forget_port(state, endport);
		if (!poll->cursor)
			return true;
	}
	return false;
}

static void take_port(struct topology_poll *poll, const struct port *port)
{
	struct topology_log *topology_log = poll->lifecycle.topology_log;
	bool is_news = !port->endport;

	survey_take_lid(subnet_state(poll->subnet), port);
	if (!port->endport)
		return;
	topology_log_port_in_service(topology_log, port, is_news);
	if (is_news)
		poll->events.joined(poll->events.context, port->node);
}

static bool take_ports(struct topology_poll *poll)
{
	const GArray *ports = poll->found.ports;

	for (unsigned i = 0; i < ITEMS_PER_STEP && poll->cursor < ports->len; i++) {
		const struct port *port =
			state_port_by_id(subnet_state(poll->subnet),
					 g_array_index(ports, struct port_id, poll->cursor++));

		if (port_can_be_written(port))
			take_port(poll, port);
	}
	return poll->cursor == ports->len;
}

static bool has_news(const struct topology_poll *poll)
{
	return poll->has_lost_links || discovery_delta(poll->discovery)->everything ||
	       discovery_delta(poll->discovery)->ports->len;
}

static void enter(struct topology_poll *poll, unsigned stage)
{
	poll->stage = stage;
	poll->cursor = 0;
}

static void step(void *context)
{
	struct topology_poll *poll = context;

	/* A node that seems cut off may have been moved, and be about to be found again. */
	if (!discovery_has_settled(poll->discovery) || !discovery_has_own_link(poll->discovery))
		return;
	if (poll->stage == STAGE_RESTING && !has_news(poll)) {
		topology_log_flush(poll->lifecycle.topology_log);
		poll->events.settled(poll->events.context);
		return;
	}
	if (poll->stage == STAGE_RESTING) {
		g_array_unref(poll->found.ports);
		poll->found = discovery_take_delta(poll->discovery);
		enter(poll, poll->has_lost_links ? STAGE_NODES : STAGE_PORTS);
		poll->has_lost_links = false;
	}
	if (poll->stage == STAGE_NODES) {
		if (lifecycle_remove_unreachable(&poll->lifecycle, &poll->cursor))
			enter(poll, STAGE_ENDPORTS);
	} else if (poll->stage == STAGE_ENDPORTS) {
		if (forget_absent(poll))
			enter(poll, STAGE_PORTS);
	} else if (take_ports(poll)) {
		enter(poll, STAGE_RESTING);
	}
	timer_start(&poll->step, 0);
}

static void on_settled(void *context)
{
	timer_start_within(&((struct topology_poll *)context)->step, 0);
}

static void on_link_added(void *context, const struct port *port)
{
	topology_log_link_up(((struct topology_poll *)context)->lifecycle.topology_log, port);
}

static void on_link_removed(void *context, const struct port *port)
{
	/* A port that was read as Down has been logged already. */
	if (port->info.state > PORT_DOWN)
		topology_log_link_down(((struct topology_poll *)context)->lifecycle.topology_log,
				       port);
}

static void observe(void *context, const struct change *change)
{
	((struct topology_poll *)context)->has_lost_links |=
		change->removed && (change->kind == RECORD_LINK || change->kind == RECORD_NODE);
}

void topology_poll_port(struct topology_poll *poll, const struct port *port)
{
	discovery_scan_again(poll->discovery, port_id_of(port));
}

void topology_poll_own_port(struct topology_poll *poll)
{
	discovery_rescan(poll->discovery, (struct port_id){ 0 });
}

void topology_poll_smp_lost(struct topology_poll *poll, struct smp_target target,
			    const struct dr_path *path)
{
	discovery_check_timeout(poll->discovery, target, path);
	health_smp_lost(poll->health, path);
}

void topology_poll_port_info_read(struct topology_poll *poll, const struct port *port,
				  const struct port_info *info)
{
	if (!port_info_shows_link_fall(port, info))
		return;
	topology_log_link_down(poll->lifecycle.topology_log, port);
	/* If LinkDowned is read, that counts this flap. */
	health_link_went_down(poll->health, port,
			      !subnet_config(poll->subnet)->link_counter_interval_s);
}

void topology_poll_agent_changed(struct topology_poll *poll, const struct port *port,
				 enum agent_state before)
{
	if (before == AGENT_MUTE)
		topology_poll_port(poll, port);
	else if (port->agent == AGENT_MUTE)
		discovery_seek_dead_switches(poll->discovery);
}

bool topology_poll_has_settled(const struct topology_poll *poll)
{
	return discovery_has_settled(poll->discovery) && poll->stage == STAGE_RESTING &&
	       !has_news(poll);
}

bool topology_poll_has_own_link(const struct topology_poll *poll)
{
	return discovery_has_own_link(poll->discovery);
}

struct topology_poll *topology_poll_new(struct subnet *subnet, struct health *health,
					const struct topology_poll_events *events)
{
	struct topology_poll *poll = g_new(struct topology_poll, 1);

	*poll = (struct topology_poll){
		subnet,
		health,
		*events,
		discovery_new(subnet, SMP_NORMAL,
			      &(struct discovery_events){ poll, on_settled, on_link_added,
							  on_link_removed }),
		.lifecycle = { subnet, .topology_log = topology_log_new(subnet) },
		.observer = { observe, poll },
	};
	poll->found = discovery_take_delta(poll->discovery);
	state_observe(subnet_state(subnet), &poll->observer);
	timer_init(&poll->step, subnet_runtime(subnet), step, poll);
	discovery_scan_all(poll->discovery);
	return poll;
}

void topology_poll_free(struct topology_poll *poll)
{
	timer_stop(&poll->step);
	state_unobserve(subnet_state(poll->subnet), &poll->observer);
	g_array_unref(poll->found.ports);
	topology_log_free(poll->lifecycle.topology_log);
	discovery_free(poll->discovery);
	g_free(poll);
}
