/*
 * A twin with observe_only beside another master. The simulator itself fails any scenario in which
 * such a twin sends anything but a Get.
 */
#include "ha/observer.h"
#include "sm/model/port_id.h"
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

#define APART .is_unpaired = true
/* Three times sweep_interval: the master's work, and a round that had just passed. */
#define FOLLOWS_US SECONDS(30)

static const struct state *view(struct sim *sim)
{
	return twin_state(head_twin(&sim->heads[1]));
}

static const struct fabric_poll *poll_of(struct sim *sim)
{
	return observer_poll(twin_observer(head_twin(&sim->heads[1])));
}

static bool same_endport(const struct endport *ours, const struct endport *theirs)
{
	if (!ours || !theirs)
		return ours == theirs;
	for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++)
		if (endport_pkey(ours, slot) != endport_pkey(theirs, slot))
			return false;
	return ours->record.lid == theirs->record.lid;
}

static bool same_node(const struct node *ours, const struct node *theirs)
{
	for (unsigned i = 0; i <= theirs->record.info.port_count; i++) {
		const struct port *own = &ours->ports[i], *other = &theirs->ports[i];

		if (!own->far != !other->far || !same_endport(own->endport, other->endport))
			return false;
		if (own->far && (own->far->node->record.guid != other->far->node->record.guid ||
				 own->far->number != other->far->number ||
				 own->info.state != other->info.state))
			return false;
	}
	for (unsigned lid = 1; lid <= theirs->record.switch_info.lft_top; lid++)
		if (node_route(ours, lid) != node_route(theirs, lid))
			return false;
	return true;
}

static bool agrees_with_master(struct sim *sim)
{
	const struct state *truth = twin_state(head_twin(&sim->heads[0]));

	EACH_NODE(node, truth) {
		const struct node *ours = state_node(view(sim), node->record.guid);

		if (!ours || !same_node(ours, node))
			return false;
	}
	EACH_ENDPORT(endport, view(sim))
		if (!endport->port)
			return false;
	return g_tree_nnodes(view(sim)->nodes) == g_tree_nnodes(truth->nodes);
}

static void expect_to_follow(struct sim *sim)
{
	sim_run(sim, FOLLOWS_US);
	AWAIT(sim, agrees_with_master(sim), FOLLOWS_US);
	EXPECT(sim, !(sim->heads[1].port->info.capabilities & CAP_IS_SM));
}

static struct head *start_observer(struct sim *sim)
{
	struct head *head = &sim->heads[1];

	head_configure(head, "observe_only", "TRUE");
	head_configure(head, "sm_priority", "15");
	head_start(head);
	return head;
}

static struct head *observe_master(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);

	struct head *head = start_observer(sim);

	AWAIT(sim, head_status(head).master_guid == sim->heads[0].port->guid, SECONDS(5));
	EXPECT(sim, agrees_with_master(sim) && !head_log_count(head, "alarm_raised"));
	return head;
}

static void follows_cables_and_routes(struct sim *sim)
{
	struct head *head = observe_master(sim);
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	cable_set_plugged(isl, false);
	expect_to_follow(sim);
	EXPECT(sim, head_log_count(head, "link_down") == 1);
	cable_set_plugged(isl, true);
	expect_to_follow(sim);
	EXPECT(sim, head_log_count(head, "link_up") == 1 && !head_alarm_count(head));
}

static void follows_hosts(struct sim *sim)
{
	struct device *late = sim_host(sim, 1)->port->device;
	struct device *leaving = sim_host(sim, 2)->port->device;

	device_set_power(late, false);

	struct head *head = observe_master(sim);

	device_set_power(late, true);
	device_set_power(leaving, false);
	expect_to_follow(sim);
	EXPECT(sim, state_node(view(sim), late->guid) && !state_node(view(sim), leaving->guid));
	EXPECT(sim, head_log_count(head, "host_up") == 1 && head_log_count(head, "host_down") == 1);
}

/* Both links are Active again before the observer looks, and the change bits are cleared. */
static void follows_swapped_cables(struct sim *sim)
{
	struct sim_port *one = sim_host(sim, 1)->port, *other = sim_host(sim, -2)->port;
	struct sim_port *one_far = one->far, *other_far = other->far;

	observe_master(sim);
	cable_remove(one);
	cable_remove(other);
	cable_connect(one, other_far);
	cable_connect(other, one_far);
	expect_to_follow(sim);
}

static void follows_a_leaf(struct sim *sim)
{
	struct device *leaf = sim_host(sim, (int)sim->hosts->all->len / 2)->port->far->device;

	observe_master(sim);
	device_set_power(leaf, false);
	expect_to_follow(sim);
	EXPECT(sim, !state_node(view(sim), leaf->guid));
	device_set_power(leaf, true);
	expect_to_follow(sim);
}

static void follows_new_lids_and_keys(struct sim *sim)
{
	struct head *master = &sim->heads[0];
	const struct sim_port *port = sim_host(sim, -1)->port;

	observe_master(sim);

	uint16_t lid = port->info.lid;

	head_crash(master);
	head_configure(master, "lmc", "2");
	EXPECT(sim, !config_set_file(master->config, "partition_config_file",
				     "Default=0x7fff, ipoib : ALL=full;\nred=0x10 : ALL=full;\n"));
	head_start(master);
	expect_to_follow(sim);
	EXPECT(sim, port->info.lid != lid || port->info.lmc == 2);
	EXPECT(sim, endport_pkey_index(state_endport(view(sim), port->guid), 0x8010) >= 0);
}

static void outlives_the_master(struct sim *sim)
{
	struct head *head = observe_master(sim);
	struct device *rebooted = sim_host(sim, 1)->port->device;

	head_crash(&sim->heads[0]);
	AWAIT(sim, head_alarm(head, "no_master"), SECONDS(10));

	uint64_t sets = sim->fabric->counts.sets;

	device_set_power(rebooted, false);
	device_set_power(rebooted, true);
	head_hand_over(head);
	sim_run(sim, SECONDS(120));
	EXPECT(sim, head->handover.failure && !head_status(head).master_guid);
	EXPECT(sim, sim->fabric->counts.sets == sets);
	EXPECT(sim, !state_endport(view(sim), rebooted->ports[1].guid));
	head_start(&sim->heads[0]);
	expect_to_follow(sim);
	EXPECT(sim, !head_alarm_count(head));
}

static void leaves_a_cold_fabric_cold(struct sim *sim)
{
	struct head *head = start_observer(sim);

	sim_run(sim, SECONDS(60));
	EXPECT(sim, head_alarm(head, "no_master") && !sim->fabric->counts.sets);
	EXPECT(sim, !(head->port->info.capabilities & CAP_IS_SM));
	EXPECT(sim, g_tree_nnodes(view(sim)->nodes) == (int)sim->fabric->devices->len);
	head_start(&sim->heads[0]);
	expect_to_follow(sim);
}

static void tells_of_two_masters(struct sim *sim)
{
	head_configure(&sim->heads[0], "sm_priority", "5");

	struct head *head = observe_master(sim);

	sim->foreign = foreign_sm_new(sim_host(sim, 1)->port, 0, FOREIGN_NEVER_YIELDS);
	AWAIT(sim, head_alarm(head, "two_masters"), FOLLOWS_US);
}

static void finds_a_new_master_between_rounds(struct sim *sim)
{
	head_configure(&sim->heads[1], "sweep_interval", "3600");

	struct head *head = observe_master(sim);
	struct sim_port *port = sim_host(sim, 1)->port;

	sim->foreign = foreign_sm_new(port, 15, FOREIGN_COMPLIANT);
	AWAIT(sim, head_status(head).master_guid == port->guid, SECONDS(5));
}

static void keeps_its_view_without_a_link(struct sim *sim)
{
	struct head *head = observe_master(sim);
	int nodes = g_tree_nnodes(view(sim)->nodes);

	cable_set_plugged(head->port, false);
	AWAIT(sim, head_alarm(head, "port_down"), SECONDS(5));
	sim_run(sim, FOLLOWS_US);
	EXPECT(sim, g_tree_nnodes(view(sim)->nodes) == nodes && head_alarm_count(head) == 1);
	cable_set_plugged(head->port, true);
	expect_to_follow(sim);
	EXPECT(sim, !head_alarm_count(head));
}

static void names_mute_nodes(struct sim *sim)
{
	struct head *head = observe_master(sim);
	struct device *device = sim_host(sim, 1)->port->device;

	device_set_sickness(device, (struct sickness){ .is_mute = true });
	AWAIT(sim, head_alarm(head, "mute_agent"), FOLLOWS_US);
	EXPECT(sim, head_alarm(head, device->name) && state_node(view(sim), device->guid));
	cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
	expect_to_follow(sim);
	sim_mend_cables(sim);
	sim_cure(sim);
	AWAIT(sim, !head_alarm_count(head), FOLLOWS_US);
}

static void says_what_it_would_quarantine(struct sim *sim)
{
	struct head *head = observe_master(sim);
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	for (unsigned i = 0; i < 60 && !head_alarm(head, "bad_link"); i++) {
		isl->errors[COUNT_RECEIVE_ERRORS] += 5;
		sim_run(sim, SECONDS(1));
	}
	EXPECT(sim, link_quarantine(state_port(view(sim), isl->device->guid, isl->number)));
	EXPECT(sim, head_log_count(head, "routes still use it") == 1);
}

static void counts_flaps_between_rounds(struct sim *sim)
{
	head_configure(&sim->heads[1], "sweep_interval", "3600");

	struct head *head = observe_master(sim);
	struct sim_port *port = sim_host(sim, 1)->port;

	sim_run(sim, SECONDS(head->config->link_counter_interval_s));
	for (unsigned i = 0; i < head->config->link_flap_limit; i++) {
		sim_run(sim, SECONDS(6));
		EXPECT(sim, !head_alarm(head, "bad_link"));
		link_reset(port);
	}
	AWAIT(sim, head_alarm(head, "flapping"), FOLLOWS_US);
}

static void keeps_to_its_rate(struct sim *sim)
{
	struct head *head = observe_master(sim);

	head_crash(&sim->heads[0]);
	head_configure(head, "sweep_interval", "1");
	head_configure(head, "observe_smps_per_s", "20");
	sim_run(sim, FOLLOWS_US);

	struct fabric_poll_stats before = fabric_poll_stats(poll_of(sim));
	uint64_t smps = sim->fabric->counts.smps;

	sim_run(sim, SECONDS(100));
	EXPECT(sim, sim->fabric->counts.smps - smps < 2100);
	EXPECT(sim, fabric_poll_stats(poll_of(sim)).port_rounds > before.port_rounds);
	EXPECT(sim, fabric_poll_stats(poll_of(sim)).table_rounds > before.table_rounds);
}

static void strike(struct sim *sim)
{
	struct world *world = &sim->world;
	struct device *device = random_item(world, sim->fabric->devices);
	bool is_head = device == sim->heads[0].port->device || device == sim->heads[1].port->device;

	if (random_chance(world, 30) && sim->fabric->isls->len)
		cable_set_plugged(random_item(world, sim->fabric->isls), random_chance(world, 40));
	else if (is_head)
		head_stall(&sim->heads[1], MS(700));
	else if (random_chance(world, 50))
		device_set_power(device, !device->is_on);
	else
		device_set_sickness(device, (struct sickness){ .is_mute = true });
}

static void catches_up_after_anything(struct sim *sim)
{
	observe_master(sim);
	for (unsigned i = 0; i < 20; i++) {
		strike(sim);
		sim_run(sim, random_below(&sim->world, SECONDS(8)));
	}
	sim_cure(sim);
	sim_mend_cables(sim);
	EACH_ITEM(struct device, device, sim->fabric->devices)
		device_set_power(device, true);
	expect_to_follow(sim);
}

/* The heads are paired here, and the observer's disk is as a first start finds it. */
static void does_not_pair_or_store(struct sim *sim)
{
	struct head *master = &sim->heads[0], *head = start_observer(sim);

	head_configure(master, "subnet_prefix", "0xfe80000000000012");
	head_start(master);
	expect_to_follow(sim);
	EXPECT(sim, !head_status(master).peer.guid && !head_status(head).peer.guid);
	head_stop(head);
	AWAIT(sim, !head->process, SECONDS(1));

	struct state *stored = disk_load(&head->disk, &sim->world);

	EXPECT(sim, state_is_blank(stored) && !g_tree_nnodes(stored->nodes));
	state_free(stored);
}

static const struct scenario scenarios[] = {
	SCENARIO(follows_cables_and_routes, USUAL, APART),
	SCENARIO(follows_hosts, USUAL, APART),
	SCENARIO(follows_swapped_cables, USUAL, APART),
	SCENARIO(follows_a_leaf, USUAL, APART),
	SCENARIO(follows_new_lids_and_keys, USUAL, APART),
	SCENARIO(outlives_the_master, USUAL, APART),
	SCENARIO(leaves_a_cold_fabric_cold, USUAL, APART),
	SCENARIO(tells_of_two_masters, USUAL, APART),
	SCENARIO(finds_a_new_master_between_rounds, USUAL, APART),
	SCENARIO(keeps_its_view_without_a_link, USUAL, APART),
	SCENARIO(names_mute_nodes, USUAL, APART),
	SCENARIO(says_what_it_would_quarantine, USUAL, APART),
	SCENARIO(counts_flaps_between_rounds, USUAL, APART),
	SCENARIO(keeps_to_its_rate, USUAL, APART),
	SCENARIO(catches_up_after_anything, .topology.shape = SHAPE_THREE_LEVELS, APART),
	SCENARIO(does_not_pair_or_store, USUAL),
};

SCENARIOS_MAIN(scenarios)
