#include "sm/observe/fabric_poll.h"

#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/survey/survey.h"

LOG_EVENT(fabric_read, LEVEL_INFO, 6);

/* Also how often a resting poll looks whether a round is due. */
#define OWN_PORT_US US_PER_S
/* With sweep_interval 0 a master relies on traps, and we have none. */
#define DEFAULT_INTERVAL_S 10
/* Timers are coarser than the pause after a few SMPs, so this much of it may be made up for. */
#define SLACK_US (10 * US_PER_MS)

struct round {
	bool is_under_way, is_wanted;
	uint64_t next_guid, began_us;
	uint64_t finished, last_duration_us;
};

struct fabric_poll {
	struct subnet *subnet;
	struct topology_poll *topology;
	struct survey *survey;
	bool is_surveying, has_read_all;
	GTree *joined; /* nodes whose tables are read out of turn, by their port 0 */
	struct timer step;

	struct round ports, tables;
	const struct round *last; /* to have had its turn */
	int64_t ports_lead;	  /* how many more SMPs that round has had than the other */
	uint64_t smps_paid, paused_until_us, own_port_due_us;
};

static uint64_t now_us(const struct fabric_poll *poll)
{
	return runtime_now_us(subnet_runtime(poll->subnet));
}

static void wake(void *context)
{
	timer_start_within(&((struct fabric_poll *)context)->step, 0);
}

static void on_joined(void *context, const struct node *node)
{
	port_set_add(((struct fabric_poll *)context)->joined, port_id_of(node->ports));
}

static void on_surveyed(void *context)
{
	struct fabric_poll *poll = context;
	const struct state *state = subnet_state(poll->subnet);

	poll->is_surveying = false;
	wake(poll);
	if (poll->has_read_all)
		return;
	poll->has_read_all = true;
	poll->smps_paid = smp_window_requests(subnet_window(poll->subnet));
	poll->ports.began_us = poll->tables.began_us = now_us(poll);
	log_emit(subnet_runtime(poll->subnet), &fabric_read,
		 "observing %d switches and %d hosts, with Gets only",
		 g_tree_nnodes(state->switches), state_count_hosts(state));
}

/* Of one node, or of all if that is NULL. */
static void begin_survey(struct fabric_poll *poll, const struct node *node)
{
	g_clear_pointer(&poll->survey, survey_free);
	poll->is_surveying = true;
	poll->survey = survey_new(poll->subnet, SURVEY_PKEYS | SURVEY_LFTS, on_surveyed, poll);
	if (node)
		survey_narrow(poll->survey, node);
}

/* Every SMP since the last turn is paid for by a pause, whatever sent it. */
static void pay(struct fabric_poll *poll)
{
	uint64_t smps = smp_window_requests(subnet_window(poll->subnet)) - poll->smps_paid;

	poll->smps_paid += smps;
	poll->paused_until_us += smps * US_PER_S / subnet_config(poll->subnet)->observe_smps_per_s;
	if (poll->last && poll->ports.is_under_way && poll->tables.is_under_way)
		poll->ports_lead += poll->last == &poll->ports ? (int64_t)smps : -(int64_t)smps;
	poll->last = NULL;
}

static void begin_if_due(struct fabric_poll *poll, struct round *round)
{
	uint32_t interval_s = subnet_config(poll->subnet)->sweep_interval;
	uint64_t due_us =
		round->began_us + (interval_s ? interval_s : DEFAULT_INTERVAL_S) * US_PER_S;

	if (round->is_under_way || (!round->is_wanted && now_us(poll) < due_us))
		return;
	round->is_under_way = true;
	round->is_wanted = false;
	round->next_guid = 0;
	round->began_us = now_us(poll);
}

/* NULL ends the round. */
static const struct node *next_node(struct fabric_poll *poll, struct round *round, GTree *nodes)
{
	const struct node *node = guid_tree_ceiling(nodes, round->next_guid);

	round->next_guid = node ? node->record.guid + 1 : 0;
	if (!round->next_guid) {
		round->is_under_way = false;
		round->finished++;
		round->last_duration_us = now_us(poll) - round->began_us;
	}
	return node;
}

static const struct node *next_to_survey(struct fabric_poll *poll)
{
	const struct state *state = subnet_state(poll->subnet);
	GTreeNode *first = g_tree_node_first(poll->joined);

	if (!first)
		return next_node(poll, &poll->tables, state->nodes);

	struct port_id id = *(const struct port_id *)g_tree_node_key(first);

	g_tree_remove(poll->joined, &id);
	return state_node(state, id.node_guid);
}

static void take_turn(struct fabric_poll *poll)
{
	bool wants_tables = poll->tables.is_under_way || g_tree_nnodes(poll->joined);
	const struct node *node = NULL;

	if (poll->ports.is_under_way && (!wants_tables || poll->ports_lead < 0)) {
		poll->last = &poll->ports;
		node = next_node(poll, &poll->ports, subnet_state(poll->subnet)->switches);
		if (node)
			topology_poll_port(poll->topology, node->ports);
	} else if (wants_tables) {
		poll->last = &poll->tables;
		node = next_to_survey(poll);
		if (node)
			begin_survey(poll, node);
	}
	if (poll->last && !node)
		wake(poll);
}

static void step(void *context)
{
	struct fabric_poll *poll = context;
	uint64_t now = now_us(poll);

	timer_start(&poll->step, OWN_PORT_US);
	/* Without its own link, discovery keeps trying that, and the rest is left as it was. */
	if (poll->is_surveying || !topology_poll_has_settled(poll->topology) ||
	    !topology_poll_has_own_link(poll->topology))
		return;
	if (!poll->has_read_all) {
		begin_survey(poll, NULL);
		return;
	}
	pay(poll);
	if (now < poll->paused_until_us) {
		timer_start_within(&poll->step, poll->paused_until_us - now);
		return;
	}
	poll->paused_until_us = MAX(poll->paused_until_us, now - MIN(now, SLACK_US));
	if (now >= poll->own_port_due_us) {
		poll->own_port_due_us = now + OWN_PORT_US;
		topology_poll_own_port(poll->topology);
		return;
	}
	begin_if_due(poll, &poll->ports);
	begin_if_due(poll, &poll->tables);
	take_turn(poll);
}

struct fabric_poll *fabric_poll_new(struct subnet *subnet, struct health *health)
{
	struct fabric_poll *poll = g_new(struct fabric_poll, 1);

	*poll = (struct fabric_poll){ subnet, .joined = port_set_new() };
	timer_init(&poll->step, subnet_runtime(subnet), step, poll);
	poll->topology = topology_poll_new(subnet, health,
					   &(struct topology_poll_events){ poll, wake, on_joined });
	return poll;
}

void fabric_poll_free(struct fabric_poll *poll)
{
	timer_stop(&poll->step);
	g_clear_pointer(&poll->survey, survey_free);
	topology_poll_free(poll->topology);
	g_tree_unref(poll->joined);
	g_free(poll);
}

void fabric_poll_hurry(struct fabric_poll *poll)
{
	poll->ports.is_wanted = poll->tables.is_wanted = true;
	wake(poll);
}

struct topology_poll *fabric_poll_topology(const struct fabric_poll *poll)
{
	return poll->topology;
}

struct fabric_poll_stats fabric_poll_stats(const struct fabric_poll *poll)
{
	return (struct fabric_poll_stats){ poll->has_read_all, poll->ports.finished,
					   poll->ports.last_duration_us, poll->tables.finished,
					   poll->tables.last_duration_us };
}
