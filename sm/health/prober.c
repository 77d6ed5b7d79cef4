/*
 * A hop that loses probes is only a suspect. The fault may be the agent that should have answered,
 * an earlier hop that got through by luck, or a link that is simply down. Each stage rules out one.
 */
#include "sm/health/prober.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "sm/model/port_id.h"

#include <errno.h>

COUNTER(links_probed, "Links tested for loss with a burst of SMPs.");

/* A link that has been judged is not probed again for this long. */
#define VERDICT_US US_PER_S

enum {
	MAX_QUEUED_ROUTES = 256,
	PROBES_IN_FLIGHT = 2, /* so few that they cannot overrun an agent themselves */
	SUSPECT_LOSSES = 2,
	SILENT_LOSSES = 6, /* with no answer at all: a host that has hung, not a bad link */
	CONTROL_FACTOR = 3,
	MAX_STEPS_BACK = 3,
};

enum stage {
	STAGE_ACROSS,	 /* to the node beyond the link */
	STAGE_ECHO,	 /* across and back, so that the node before the link answers */
	STAGE_CONTROL,	 /* to the node before the link, which must lose none */
	STAGE_PORT_STATE /* one reading of the nearer port */
};

struct burst {
	enum stage stage;
	struct smp_route route;
	uint16_t attribute;
	uint32_t modifier;
	unsigned left, in_flight, answered, lost;
	bool has_echo; /* that can tell a silent agent from a dead link */
	bool link_is_up;
};

struct prober {
	struct subnet *subnet;
	void (*found)(void *context, const struct port *port);
	void *context;
	/* Its own, so that probes do not queue behind the SMPs that the bad link is holding up. */
	struct smp_window *window;
	GQueue routes; /* struct dr_path; the first is being walked */
	GTree *judged;
	struct timer forget;

	unsigned hop, steps_back; /* hop 0 is our own link */
	bool is_void;
	struct burst burst;
};

static void start_walk(struct prober *prober);

/* The port by which the present hop leaves, if its link is still there. */
static const struct port *near_port(struct prober *prober)
{
	const struct port *egress[SMP_MAX_HOPS];
	unsigned count = dr_routes_trace(subnet_routes(prober->subnet),
					 g_queue_peek_head(&prober->routes), egress);

	return prober->hop < count && egress[prober->hop]->far ? egress[prober->hop] : NULL;
}

static bool has_seen_enough(const struct prober *prober)
{
	const struct burst *burst = &prober->burst;

	if (prober->is_void || !burst->left)
		return true;
	if (burst->stage == STAGE_CONTROL)
		return burst->lost;
	return burst->lost >= (burst->answered || burst->has_echo ? SUSPECT_LOSSES : SILENT_LOSSES);
}

static void on_reply(void *context, const struct smp_result *result);

static void send_probes(struct prober *prober)
{
	struct burst *burst = &prober->burst;

	for (; burst->in_flight < PROBES_IN_FLIGHT && !has_seen_enough(prober); burst->left--) {
		burst->in_flight++;
		smp_send(prober->window, &(struct smp_request){ .attribute = burst->attribute,
								.modifier = burst->modifier,
								.fixed_route = &burst->route,
								.done = on_reply,
								.context = prober });
	}
}

static void start_burst(struct prober *prober, const struct port *near, enum stage stage)
{
	const struct subnet *subnet = prober->subnet;
	struct burst *burst = &prober->burst;

	*burst =
		(struct burst){ .stage = stage,
				.route.path = *(struct dr_path *)g_queue_peek_head(&prober->routes),
				.attribute = SMP_NODE_INFO,
				.left = MAX(subnet_config(subnet)->link_probe_count,
					    SUSPECT_LOSSES) };
	burst->has_echo =
		node_is_switch(near->node) && far_switch(near) && prober->hop + 2 <= SMP_MAX_HOPS;
	burst->route.m_key = m_key_to_try(subnet_config(subnet), subnet_state(subnet),
					  stage == STAGE_ACROSS ? near->far : near, 0);
	burst->route.path.hops = prober->hop + (stage <= STAGE_ECHO);
	if (stage == STAGE_ECHO) {
		burst->route.path.ports[burst->route.path.hops++] = near->far->number;
	} else if (stage == STAGE_CONTROL) {
		burst->left *= CONTROL_FACTOR;
	} else if (stage == STAGE_PORT_STATE) {
		burst->attribute = SMP_PORT_INFO;
		burst->modifier = port_info_modifier(near);
		burst->left = 1;
	}
	send_probes(prober);
}

static void end_walk(struct prober *prober)
{
	g_free(g_queue_pop_head(&prober->routes));
	start_walk(prober);
}

static void mark_judged(struct prober *prober, const struct port *near)
{
	port_set_add(prober->judged, port_id_of(near));
	timer_start_within(&prober->forget, VERDICT_US);
}

/* Returns false if the route has no hop left that can be judged. */
static bool probe_next_hop(struct prober *prober)
{
	const struct dr_path *path = g_queue_peek_head(&prober->routes);

	for (const struct port *near; (near = near_port(prober)); prober->hop++) {
		struct port_id id = port_id_of(near);

		if (link_quarantine(near) && prober->hop + 1 < path->hops)
			return false;
		if (!g_tree_lookup(prober->judged, &id)) {
			counter_add(subnet_runtime(prober->subnet), &links_probed, 1);
			start_burst(prober, near, STAGE_ACROSS);
			return true;
		}
	}
	return false;
}

static void start_walk(struct prober *prober)
{
	for (; prober->routes.length; g_free(g_queue_pop_head(&prober->routes))) {
		prober->hop = prober->steps_back = 0;
		prober->is_void = false;
		if (probe_next_hop(prober))
			return;
	}
}

/* Returns whether the walk goes on. */
static bool judge_burst(struct prober *prober, const struct port *near)
{
	const struct burst *burst = &prober->burst;
	bool is_lossy = burst->lost >= SUSPECT_LOSSES;

	if (burst->stage == STAGE_ACROSS && is_lossy && burst->has_echo) {
		start_burst(prober, near, STAGE_ECHO);
	} else if (burst->stage <= STAGE_ECHO) {
		if (!is_lossy || (burst->stage == STAGE_ACROSS && !burst->answered)) {
			mark_judged(prober, near);
			return probe_next_hop(prober);
		}
		start_burst(prober, near, STAGE_CONTROL);
	} else if (burst->stage == STAGE_CONTROL && !burst->lost) {
		start_burst(prober, near, STAGE_PORT_STATE);
	} else if (burst->stage == STAGE_CONTROL) {
		if (!prober->hop || prober->steps_back++ == MAX_STEPS_BACK)
			return false;
		prober->hop--;
		start_burst(prober, near_port(prober), STAGE_ACROSS);
	} else {
		mark_judged(prober, near);
		if (burst->link_is_up)
			prober->found(prober->context, near);
		return false;
	}
	return true;
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct prober *prober = context;
	struct burst *burst = &prober->burst;
	const struct port *near = near_port(prober);

	burst->in_flight--;
	++*(result->error == -ETIMEDOUT ? &burst->lost : &burst->answered);
	prober->is_void |= !near;
	if (near && !result->error && result->attribute == SMP_PORT_INFO) {
		struct port_info info;

		wire_decode(&port_info_layout, result->data, &info);
		burst->link_is_up = info.state >= MAX(near->info.state, PORT_INIT);
	}
	send_probes(prober);
	if (!burst->in_flight && (!near || prober->is_void || !judge_burst(prober, near)))
		end_walk(prober);
}

void prober_walk(struct prober *prober, const struct dr_path *path)
{
	if (!subnet_config(prober->subnet)->link_probe_count ||
	    prober->routes.length == MAX_QUEUED_ROUTES)
		return;
	for (const GList *queued = prober->routes.head; queued; queued = queued->next)
		if (dr_path_equal(queued->data, path))
			return;
	g_queue_push_tail(&prober->routes, g_memdup2(path, sizeof *path));
	if (prober->routes.length == 1)
		start_walk(prober);
}

void prober_test_link(struct prober *prober, const struct port *port)
{
	struct dr_path one, other;

	if (!port->far)
		return;

	bool has_one = dr_routes_beyond(subnet_routes(prober->subnet), port, &one);

	/* The way to the farther end may itself cross the link. */
	if (dr_routes_beyond(subnet_routes(prober->subnet), port->far, &other) &&
	    (!has_one || other.hops < one.hops))
		prober_walk(prober, &other);
	else if (has_one)
		prober_walk(prober, &one);
}

void prober_link_went_down(struct prober *prober, const struct port *port)
{
	const struct port *egress[SMP_MAX_HOPS];
	const struct dr_path *path = g_queue_peek_head(&prober->routes);
	unsigned count = path ? dr_routes_trace(subnet_routes(prober->subnet), path, egress) : 0;

	for (unsigned i = 0; i < count; i++)
		prober->is_void |= egress[i] == port || egress[i] == port->far;
}

bool prober_receive(struct prober *prober, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(prober->window, smp, timed_out);
}

static void forget_verdicts(void *context)
{
	g_tree_remove_all(((struct prober *)context)->judged);
}

static struct smp_limits limits_of(const struct config *config)
{
	return (struct smp_limits){ PROBES_IN_FLIGHT, PROBES_IN_FLIGHT, config->transaction_timeout,
				    0 };
}

void prober_config_changed(struct prober *prober)
{
	smp_window_set_limits(prober->window, limits_of(subnet_config(prober->subnet)));
}

struct prober *prober_new(struct subnet *subnet,
			  void (*found)(void *context, const struct port *port), void *context)
{
	struct prober *prober = g_new(struct prober, 1);
	struct smp_window_setup setup = {
		.runtime = subnet_runtime(subnet),
		.limits = limits_of(subnet_config(subnet)),
	};

	*prober = (struct prober){ .subnet = subnet,
				   .found = found,
				   .context = context,
				   .window = smp_window_new(&setup),
				   .judged = port_set_new() };
	timer_init(&prober->forget, subnet_runtime(subnet), forget_verdicts, prober);
	return prober;
}

void prober_free(struct prober *prober)
{
	timer_stop(&prober->forget);
	smp_window_free(prober->window);
	g_queue_clear_full(&prober->routes, g_free);
	g_tree_unref(prober->judged);
	g_free(prober);
}
