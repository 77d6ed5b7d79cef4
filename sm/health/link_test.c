/*
 * A link that loses probes need not be at fault. The cause may be the agent that should have
 * answered, an earlier lossy hop, or a link that is simply down. Each stage rules out one. Our own
 * SMPs may also have overrun a switch, so only a test beside few of them can condemn a link.
 */
#include "sm/health/link_test.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "sm/model/port_id.h"

#include <errno.h>

COUNTER(links_probed, "Links tested for loss with a burst of SMPs.");

/* A link that has been tested is not probed again for this long. */
#define RETEST_AFTER_US US_PER_S

enum {
	MAX_QUEUED_ROUTES = 256,
	PROBES_IN_FLIGHT = 2, /* so few that they cannot overrun an agent themselves */
	LOSS_THRESHOLD = 2,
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
	/* An agent that wakes or hangs parts answers from losses once; a bad link does it again. */
	unsigned turns;
	bool last_was_lost;
	bool has_echo; /* that can tell a silent agent from a dead link */
	bool link_is_up;
};

struct link_test {
	struct subnet *subnet;
	void (*found)(void *context, const struct port *port);
	void *context;
	/* Its own, so that probes do not queue behind the SMPs that the bad link is holding up. */
	struct smp_window *window;
	GQueue routes; /* struct dr_path; the first is being walked */
	GTree *tested;
	struct timer forget;

	unsigned hop, steps_back; /* hop 0 is our own link */
	uint64_t began_us;	  /* the test of this hop */
	uint64_t heard_us;	  /* its first answer from across the link, or NEVER */
	bool has_lost_since;	  /* a probe that was sent after that */
	bool is_retest;
	bool is_cancelled;
	struct burst burst;
};

static void start_walk(struct link_test *test);

/* The port by which the present hop leaves, if its link is still there. */
static const struct port *near_port(struct link_test *test)
{
	const struct port *egress[SMP_MAX_HOPS];
	unsigned count = dr_routes_trace(subnet_routes(test->subnet),
					 g_queue_peek_head(&test->routes), egress);

	return test->hop < count && egress[test->hop]->far ? egress[test->hop] : NULL;
}

static bool is_lossy(const struct burst *burst)
{
	return burst->lost >= LOSS_THRESHOLD && (burst->has_echo || burst->turns > 1);
}

static bool has_seen_enough(const struct link_test *test)
{
	const struct burst *burst = &test->burst;

	if (test->is_cancelled || !burst->left)
		return true;
	if (burst->stage == STAGE_CONTROL)
		return burst->lost;
	if (burst->has_echo)
		return burst->lost >= LOSS_THRESHOLD;
	return burst->answered ? is_lossy(burst) || burst->lost >= SILENT_LOSSES + LOSS_THRESHOLD
			       : burst->lost >= SILENT_LOSSES;
}

static void on_reply(void *context, const struct smp_result *result);

static void send_probes(struct link_test *test)
{
	struct burst *burst = &test->burst;
	/* One at a time where their order matters, since a loss shows later than an answer. */
	unsigned most = burst->has_echo || burst->stage == STAGE_CONTROL ? PROBES_IN_FLIGHT : 1;

	for (; burst->in_flight < most && !has_seen_enough(test); burst->left--) {
		burst->in_flight++;
		smp_send(test->window, &(struct smp_request){ .attribute = burst->attribute,
							      .modifier = burst->modifier,
							      .fixed_route = &burst->route,
							      .done = on_reply,
							      .context = test });
	}
}

static bool is_answering(const struct port *port)
{
	enum agent_state agent = management_port(port)->agent;

	return agent == AGENT_ANSWERING || agent == AGENT_REFUSING;
}

static void start_burst(struct link_test *test, const struct port *near, enum stage stage)
{
	const struct subnet *subnet = test->subnet;
	struct burst *burst = &test->burst;

	*burst = (struct burst){ .stage = stage,
				 .route.path = *(struct dr_path *)g_queue_peek_head(&test->routes),
				 .attribute = SMP_NODE_INFO,
				 .left = MAX(subnet_config(subnet)->link_probe_count,
					     LOSS_THRESHOLD) };
	burst->has_echo =
		node_is_switch(near->node) && far_switch(near) && test->hop + 2 <= SMP_MAX_HOPS;
	if (stage == STAGE_ACROSS) {
		test->began_us = runtime_now_us(subnet_runtime(subnet));
		test->heard_us = NEVER;
		test->has_lost_since = false;
		/* If it is silent for its backlog, probes would only keep that from draining. */
		if (burst->has_echo && !is_answering(near->far))
			stage = burst->stage = STAGE_ECHO;
	}
	burst->route.m_key = m_key_to_try(subnet_config(subnet), subnet_state(subnet),
					  stage == STAGE_ACROSS ? near->far : near, 0);
	burst->route.path.hops = test->hop + (stage <= STAGE_ECHO);
	if (stage == STAGE_ECHO) {
		burst->route.path.ports[burst->route.path.hops++] = near->far->number;
	} else if (stage == STAGE_CONTROL) {
		burst->left *= CONTROL_FACTOR;
	} else if (stage == STAGE_PORT_STATE) {
		burst->attribute = SMP_PORT_INFO;
		burst->modifier = port_info_modifier(near);
		burst->left = 1;
	}
	send_probes(test);
}

static void end_walk(struct link_test *test)
{
	smp_window_throttle(subnet_window(test->subnet), false);
	g_free(g_queue_pop_head(&test->routes));
	start_walk(test);
}

static void mark_tested(struct link_test *test, const struct port *near)
{
	port_set_add(test->tested, port_id_of(near));
	timer_start_within(&test->forget, RETEST_AFTER_US);
}

/* Probes would measure the agent that should answer them. */
static bool ends_at_sick_agent(const struct link_test *test, const struct port *near)
{
	const struct smp_window *window = subnet_window(test->subnet);
	enum agent_state agent = management_port(near->far)->agent;

	/* Each end answers some stage. They would come faster than that, and swamp it. */
	if (smp_window_agent_nears_timeout(window, near->far->node->record.guid) ||
	    smp_window_agent_nears_timeout(window, near->node->record.guid))
		return true;
	if (node_is_switch(near->node) && far_switch(near))
		return !is_answering(near) && !is_answering(near->far);
	return agent == AGENT_MUTE || agent == AGENT_SLOW;
}

/* Returns false if the route has no hop left to test. */
static bool probe_next_hop(struct link_test *test)
{
	const struct dr_path *path = g_queue_peek_head(&test->routes);

	for (const struct port *near; (near = near_port(test)); test->hop++) {
		struct port_id id = port_id_of(near);

		if (link_is_lossy(near) && test->hop + 1 < path->hops)
			return false;
		if (!g_tree_lookup(test->tested, &id) && !ends_at_sick_agent(test, near)) {
			counter_add(subnet_runtime(test->subnet), &links_probed, 1);
			test->is_retest = false;
			start_burst(test, near, STAGE_ACROSS);
			return true;
		}
	}
	return false;
}

static void start_walk(struct link_test *test)
{
	for (; test->routes.length; g_free(g_queue_pop_head(&test->routes))) {
		test->hop = test->steps_back = 0;
		test->is_cancelled = false;
		if (probe_next_hop(test))
			return;
	}
}

/*
 * Losses followed only by answers are also what two switches give that wake together. In quarantine
 * a wrong verdict only prolongs that, which is not worth slowing all other SMPs.
 */
static bool needs_retest(const struct link_test *test, const struct port *near)
{
	if (link_quarantine(near))
		return false;
	return smp_window_was_busy(subnet_window(test->subnet), test->began_us) ||
	       (!test->has_lost_since && !test->is_retest);
}

/* Returns whether the walk goes on. */
static bool evaluate_burst(struct link_test *test, const struct port *near)
{
	const struct burst *burst = &test->burst;
	struct smp_window *window = subnet_window(test->subnet);

	if (burst->stage == STAGE_ACROSS && is_lossy(burst) && burst->has_echo) {
		start_burst(test, near, STAGE_ECHO);
	} else if (burst->stage <= STAGE_ECHO) {
		if (!is_lossy(burst) || ends_at_sick_agent(test, near)) {
			smp_window_throttle(window, false);
			mark_tested(test, near);
			return probe_next_hop(test);
		}
		start_burst(test, near, STAGE_CONTROL);
	} else if (burst->stage == STAGE_CONTROL && !burst->lost) {
		start_burst(test, near, STAGE_PORT_STATE);
	} else if (burst->stage == STAGE_CONTROL) {
		if (!test->hop || test->steps_back++ == MAX_STEPS_BACK)
			return false;
		test->hop--;
		start_burst(test, near_port(test), STAGE_ACROSS);
	} else if (burst->link_is_up && needs_retest(test, near)) {
		test->is_retest = true;
		smp_window_throttle(window, true);
		start_burst(test, near, STAGE_ACROSS);
	} else {
		mark_tested(test, near);
		if (burst->link_is_up) {
			smp_window_forget_losses(window);
			test->found(test->context, near);
		}
		return false;
	}
	return true;
}

static void note_order(struct link_test *test, bool is_lost)
{
	struct burst *burst = &test->burst;
	uint64_t now_us = runtime_now_us(subnet_runtime(test->subnet));
	uint64_t timeout_us = subnet_config(test->subnet)->transaction_timeout * US_PER_MS;

	burst->turns += burst->lost + burst->answered && is_lost != burst->last_was_lost;
	burst->last_was_lost = is_lost;
	if (burst->stage > STAGE_ECHO)
		return;
	if (is_lost)
		test->has_lost_since |= now_us - MIN(now_us, timeout_us) >= test->heard_us;
	else
		test->heard_us = MIN(test->heard_us, now_us);
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct link_test *test = context;
	struct burst *burst = &test->burst;
	const struct port *near = near_port(test);
	bool is_lost = result->error == -ETIMEDOUT;

	burst->in_flight--;
	note_order(test, is_lost);
	if (near && ends_at_sick_agent(test, near))
		burst->left = 0;
	++*(is_lost ? &burst->lost : &burst->answered);
	test->is_cancelled |= !near;
	if (near && !result->error && result->attribute == SMP_PORT_INFO) {
		struct port_info info;

		wire_decode(&port_info_layout, result->data, &info);
		burst->link_is_up = info.state >= MAX(near->info.state, PORT_INIT);
	}
	send_probes(test);
	if (!burst->in_flight && (!near || test->is_cancelled || !evaluate_burst(test, near)))
		end_walk(test);
}

void link_test_route(struct link_test *test, const struct dr_path *path)
{
	if (!subnet_config(test->subnet)->link_probe_count ||
	    test->routes.length == MAX_QUEUED_ROUTES)
		return;
	for (const GList *queued = test->routes.head; queued; queued = queued->next)
		if (dr_path_equal(queued->data, path))
			return;
	g_queue_push_tail(&test->routes, g_memdup2(path, sizeof *path));
	if (test->routes.length == 1)
		start_walk(test);
}

void link_test_port(struct link_test *test, const struct port *port)
{
	struct dr_path one, other;

	if (!port->far)
		return;

	bool has_one = dr_routes_beyond(subnet_routes(test->subnet), port, &one);

	/* The way to the farther end may itself cross the link. */
	if (dr_routes_beyond(subnet_routes(test->subnet), port->far, &other) &&
	    (!has_one || other.hops < one.hops))
		link_test_route(test, &other);
	else if (has_one)
		link_test_route(test, &one);
}

void link_test_link_went_down(struct link_test *test, const struct port *port)
{
	const struct port *egress[SMP_MAX_HOPS];
	const struct dr_path *path = g_queue_peek_head(&test->routes);
	unsigned count = path ? dr_routes_trace(subnet_routes(test->subnet), path, egress) : 0;

	for (unsigned i = 0; i < count; i++)
		test->is_cancelled |= egress[i] == port || egress[i] == port->far;
}

bool link_test_receive(struct link_test *test, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(test->window, smp, timed_out);
}

static void forget_tested(void *context)
{
	tree_clear(((struct link_test *)context)->tested);
}

static struct smp_limits limits_of(const struct config *config)
{
	return (struct smp_limits){ PROBES_IN_FLIGHT, PROBES_IN_FLIGHT, config->transaction_timeout,
				    0 };
}

void link_test_config_changed(struct link_test *test)
{
	smp_window_set_limits(test->window, limits_of(subnet_config(test->subnet)));
}

struct link_test *link_test_new(struct subnet *subnet,
				void (*found)(void *context, const struct port *port),
				void *context)
{
	struct link_test *test = g_new(struct link_test, 1);
	struct smp_window_setup setup = {
		.runtime = subnet_runtime(subnet),
		.limits = limits_of(subnet_config(subnet)),
	};

	*test = (struct link_test){ .subnet = subnet,
				    .found = found,
				    .context = context,
				    .window = smp_window_new(&setup),
				    .tested = port_set_new() };
	timer_init(&test->forget, subnet_runtime(subnet), forget_tested, test);
	return test;
}

void link_test_free(struct link_test *test)
{
	timer_stop(&test->forget);
	smp_window_free(test->window);
	g_queue_clear_full(&test->routes, g_free);
	g_tree_unref(test->tested);
	g_free(test);
}
