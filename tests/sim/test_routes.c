/* Unicast routes and multicast trees while cables, switches, members and masters change. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

enum {
	LEAVES = 6,
	SPINES = 3,
	FEW_MLIDS = MFT_BLOCK_SIZE,
};

#define TREE .topology = { SHAPE_TWO_LEVELS, .leaves = LEAVES, .spines = SPINES, .hosts = SPINES }
#define WIDE_TREE .topology = { SHAPE_TWO_LEVELS, .leaves = 24, .spines = 12, .hosts = 2 }
#define TALL_TREE .topology = { SHAPE_THREE_LEVELS, .pods = 3, .leaves = 2, .hosts = 2 }
#define MESH .topology = { SHAPE_IRREGULAR, .leaves = 10, .spines = 10, .hosts = 2 }
#define WIDE_MESH .topology = { SHAPE_IRREGULAR, .leaves = 24, .spines = 16, .hosts = 1 }

/* The link by which a switch passes a LID to another switch, or NULL. */
static const struct sim_port *next_hop(const struct device *at, unsigned lid)
{
	uint8_t number = switch_route(at, lid);

	if (number == LFT_NO_ROUTE || !link_is_up(&at->ports[number]))
		return NULL;
	return at->ports[number].far->device->is_switch ? &at->ports[number] : NULL;
}

static void forbid_circles(struct device *device, unsigned block)
{
	for (unsigned lid = block * LFT_BLOCK_SIZE; lid < (block + 1) * LFT_BLOCK_SIZE; lid++) {
		const struct sim_port *out = next_hop(device, lid);

		for (unsigned hops = 0; out && hops < SMP_MAX_HOPS; hops++) {
			if (out->far->device == device)
				world_fail(device->fabric->world, "LID %u circles through %s", lid,
					   device->name);
			out = next_hop(out->far->device, lid);
		}
	}
}

static void no_packet_circles_during_repairs(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->inspects = forbid_circles;
	for (unsigned round = 0; round < 6; round++) {
		for (unsigned pulls = 0; pulls < 2; pulls++) {
			cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
			sim_run(sim, random_below(&sim->world, MS(round % 2 ? 2 : 50)));
		}
		sim_mend_cables(sim);
		sim_settle(sim);
	}
}

/* Its LinearFDBTop rises before its blocks are written, and until then they hold anything. */
static void no_packet_circles_through_a_restarted_switch(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->inspects = forbid_circles;
	for (unsigned round = 0; round < 4; round++) {
		struct device *leaf = sim_switch(sim, 1 + round);

		device_set_power(leaf, false);
		sim_run(sim, SECONDS(1));
		device_set_power(leaf, true);
		sim_settle(sim);
	}
}

static bool route_is_broken(const struct device *at, const struct sim_port *host)
{
	for (const struct sim_port *out; (out = next_hop(at, host->info.lid));)
		at = out->far->device;
	return at != host->far->device;
}

/* By switch and host: the port that each route takes, or LFT_NO_ROUTE if it does not arrive. */
static GByteArray *list_working_routes(struct sim *sim)
{
	GByteArray *routes = g_byte_array_new();

	EACH_ITEM(const struct device, at, sim->fabric->switches)
		EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports) {
			uint8_t port = route_is_broken(at, host) ? LFT_NO_ROUTE
								 : switch_route(at, host->info.lid);

			g_byte_array_append(routes, &port, 1);
		}
	return routes;
}

static void pull_a_cable_and_expect_a_repair(struct sim *sim, uint64_t within_us)
{
	cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);

	g_autoptr(GByteArray) before = list_working_routes(sim);

	sim_run(sim, within_us);

	g_autoptr(GByteArray) after = list_working_routes(sim);

	for (unsigned i = 0; i < after->len; i++) {
		EXPECT(sim, after->data[i] != LFT_NO_ROUTE);
		EXPECT(sim, after->data[i] == before->data[i] || before->data[i] == LFT_NO_ROUTE);
	}
}

static void repair_reads_two_switches_and_moves_what_broke(struct sim *sim)
{
	sim_bring_up(sim);

	uint64_t smps = sim->fabric->counts.smps;

	pull_a_cable_and_expect_a_repair(sim, MS(20));
	/* A sweep would read both ends of every cable. */
	EXPECT(sim, sim->fabric->counts.smps - smps < sim->fabric->isls->len);
	sim_settle(sim);
}

static void master_dies_in_mid_repair(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->inspects = forbid_circles;
	head_arm_failpoint(sim_master(sim), random_between(&sim->world, 1, 100), FAILURE_CRASH, 0);
	pull_a_cable_and_expect_a_repair(sim, SECONDS(2));
	sim_settle(sim);
}

/* Each uplink of each leaf must lead to the same number of hosts. */
static void expect_balance(struct sim *sim)
{
	for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
		unsigned routes[SPINES + 1] = { 0 };

		EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports) {
			const struct sim_port *out =
				next_hop(sim_switch(sim, leaf), host->info.lid);

			routes[out ? out->number : 0]++;
		}
		for (unsigned uplink = 1; uplink <= SPINES; uplink++)
			EXPECT(sim, routes[uplink] == LEAVES - 1);
	}
}

static struct device *lose_a_spine(struct sim *sim)
{
	struct device *spine = sim_switch(sim, LEAVES + random_below(&sim->world, SPINES));

	device_set_power(spine, false);
	sim_settle(sim);
	return spine;
}

static void expect_its_share_back(struct sim *sim)
{
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
	expect_balance(sim);
}

static void cable_returns(struct sim *sim)
{
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	sim_bring_up(sim);
	expect_balance(sim);
	cable_set_plugged(isl, false);
	sim_settle(sim);
	cable_set_plugged(isl, true);
	expect_its_share_back(sim);
}

/* As when another SM has been at them. */
static void spine_returns_with_its_links_active(struct sim *sim)
{
	sim_bring_up(sim);

	struct device *spine = lose_a_spine(sim);
	struct head *master = sim_master(sim);

	head_stall(master, NEVER);
	device_set_power(spine, true);
	for (unsigned number = 1; number <= LEAVES; number++) {
		struct sim_port *port = &spine->ports[number];

		AWAIT(sim, link_is_up(port), SECONDS(5));
		port->info.neighbor_mtu = port->far->info.neighbor_mtu = port->info.mtu_cap;
		port_set_state(port, PORT_ACTIVE);
		port_set_state(port->far, PORT_ACTIVE);
	}
	head_resume(master);
	expect_its_share_back(sim);
}

static void power_on_and_await_a_link(struct sim *sim, struct device *spine)
{
	device_set_power(spine, true);
	while (!link_is_up(&spine->ports[1]))
		world_step(&sim->world);
}

static void spine_returns_in_mid_sweep(struct sim *sim)
{
	sim_bring_up(sim);

	struct device *spine = lose_a_spine(sim);

	device_set_power(spine, true);
	while (!link_is_up(&spine->ports[1]) || !link_is_up(&spine->ports[LEAVES])) {
		sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the test asks");
		sim_run(sim, random_below(&sim->world, MS(4)));
	}
	expect_its_share_back(sim);
}

/* The master dies at any point between the spine's first link and its last route. */
static void spine_returns_as_the_master_dies(struct sim *sim)
{
	sim_bring_up(sim);
	power_on_and_await_a_link(sim, lose_a_spine(sim));
	head_arm_failpoint(sim_master(sim), random_between(&sim->world, 1, 200), FAILURE_CRASH, 0);
	expect_its_share_back(sim);
}

static void spine_returns_while_there_is_no_master(struct sim *sim)
{
	sim_bring_up(sim);

	struct device *spine = lose_a_spine(sim);
	struct head *master = sim_master(sim);

	head_stall(master, NEVER);
	power_on_and_await_a_link(sim, spine);
	sim_run(sim, random_below(&sim->world, MS(400)));
	head_crash(master);
	expect_its_share_back(sim);
}

static unsigned count_hops(struct sim *sim)
{
	unsigned hops = 0;

	EACH_ITEM(const struct device, from, sim->fabric->switches)
		EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports)
			for (const struct sim_port *out = next_hop(from, host->info.lid); out;
			     out = next_hop(out->far->device, host->info.lid))
				hops++;
	return hops;
}

/* Up/down routes would do for minhop too, but on a mesh of this size some are not the shortest. */
static void a_reload_with_another_engine_routes_afresh(struct sim *sim)
{
	sim_bring_up(sim);

	unsigned up_down_hops = count_hops(sim);

	sim_configure(sim, "routing_engine", "minhop");
	sim_run(sim, SECONDS(1));
	EXPECT(sim, count_hops(sim) < up_down_hops);
	sim_configure(sim, "routing_engine", "auto");
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
	EXPECT(sim, count_hops(sim) == up_down_hops);
}

static bool comes_and_goes(const struct host *host)
{
	return host->port->device->index % 3;
}

static void set_members(struct sim *sim, unsigned first_id, unsigned count, bool wanted)
{
	for (unsigned id = first_id; id < first_id + count; id++)
		EACH_ITEM(struct host, host, sim->hosts->all)
			host_want(host, MEMBERSHIP, id, wanted);
}

/* The watch checks the group after every write, among the hosts that are not exempt. */
static void members_that_stay_are_never_cut_off(struct sim *sim)
{
	set_members(sim, STEADY_GROUP, 1, true);
	sim_bring_up(sim);
	EACH_ITEM(struct host, host, sim->hosts->all)
		host->port->is_exempt |= comes_and_goes(host) || host->port->far->device->index % 2;
	sim_watch(sim);
	for (unsigned round = 0; round < 10; round++) {
		EACH_ITEM(struct host, host, sim->hosts->all)
			if (host->port->is_exempt)
				host_want(host, MEMBERSHIP, STEADY_GROUP,
					  random_chance(&sim->world, round % 2 ? 70 : 10));
		sim->hosts->touched_groups = 0;
		sim_run(sim, MS(100));
	}
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void returning_cables_cut_off_no_member(struct sim *sim)
{
	sim_bring_up(sim);
	lose_a_spine(sim);
	cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
	sim_settle(sim);
	sim_watch(sim);
	sim_heal(sim);
	expect_its_share_back(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_MULTICAST_GAP]);
}

static uint64_t mft_writes(struct sim *sim)
{
	return masters_count(sim, "mft_blocks_written");
}

static void a_storm_is_written_as_its_net_change(struct sim *sim)
{
	sim_bring_up(sim);
	for (int wanted = true; wanted >= false; wanted--) {
		uint64_t before = mft_writes(sim);

		set_members(sim, 20, 16, wanted);
		sim_run(sim, SECONDS(1));
		sim_settle(sim);
		EXPECT(sim, mft_writes(sim) - before <= 2 * (LEAVES + SPINES));
	}
}

static void mlids_run_out(struct sim *sim)
{
	struct device *smallest = sim_switch(sim, 1);
	struct host *late = sim_host(sim, -1);

	smallest->model.mft_cap = smallest->switch_info.mft_cap = FEW_MLIDS;
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	for (unsigned id = 1; id < FEW_MLIDS; id++)
		host_want(sim_host(sim, id % 8), MEMBERSHIP, id, true);
	sim_settle(sim);
	EXPECT(sim, !sim->hosts->refusals && !head_alarm(sim_master(sim), "mlids_exhausted"));

	const struct registration *one_more = host_want(late, MEMBERSHIP, FEW_MLIDS, true);
	const struct registration *existing = host_want(late, MEMBERSHIP, 1, true);

	AWAIT(sim, sim->hosts->refusals && existing->state == HELD, MS(100));
	EXPECT(sim, one_more->state != HELD && head_alarm(sim_master(sim), "mlids_exhausted"));

	uint64_t mlid = host_want(sim_host(sim, 7), MEMBERSHIP, 7, false)->granted;

	sim_settle(sim);
	EXPECT(sim, one_more->state == HELD && one_more->granted == mlid);
	AWAIT(sim, !head_alarm(sim_master(sim), "mlids_exhausted"), SECONDS(61));
}

/* Settling checks that every group reaches its members. */
static void trees_avoid_spines_with_small_tables(struct sim *sim)
{
	for (unsigned spine = 0; spine < 2; spine++) {
		struct device *small = sim_switch(sim, LEAVES + spine);

		small->model.mft_cap = small->switch_info.mft_cap = spine * FEW_MLIDS;
	}
	sim_bring_up(sim);
	set_members(sim, 20, FEW_MLIDS + 8, true);
	sim_settle(sim);
	EXPECT(sim, !sim->hosts->refusals);
}

static void loss_of_the_last_large_table_is_told(struct sim *sim)
{
	trees_avoid_spines_with_small_tables(sim);
	EXPECT(sim, !head_alarm(sim_master(sim), "small_multicast_table"));
	for (unsigned spine = 2; spine < SPINES; spine++)
		device_set_power(sim_switch(sim, LEAVES + spine), false);
	AWAIT(sim, head_alarm(sim_master(sim), "small_multicast_table"), SECONDS(2));
	sim_heal(sim);
	AWAIT(sim, !head_alarm(sim_master(sim), "small_multicast_table"), SECONDS(2));
}

static void mlids_run_out_where_no_tree_can_avoid_a_small_table(struct sim *sim)
{
	for (unsigned spine = 0; spine < SPINES; spine++) {
		struct device *small = sim_switch(sim, LEAVES + spine);

		small->model.mft_cap = small->switch_info.mft_cap = FEW_MLIDS;
	}
	sim_bring_up(sim);
	set_members(sim, 20, FEW_MLIDS, true);
	AWAIT(sim, head_alarm(sim_master(sim), "mlids_exhausted"), SECONDS(1));
}

static const struct scenario scenarios[] = {
	{ "no_packet_circles_in_a_tree", no_packet_circles_during_repairs, { TALL_TREE }, true },
	{ "no_packet_circles_in_a_mesh", no_packet_circles_during_repairs, { MESH }, true },
	SCENARIO(no_packet_circles_through_a_restarted_switch, WIDE_TREE),
	SCENARIO(repair_reads_two_switches_and_moves_what_broke, WIDE_TREE),
	SCENARIO(master_dies_in_mid_repair, TREE),
	SCENARIO(cable_returns, TREE),
	SCENARIO(spine_returns_with_its_links_active, TREE),
	SCENARIO(spine_returns_in_mid_sweep, TREE),
	BOTH_WAYS(spine_returns_as_the_master_dies, TREE),
	BOTH_WAYS(spine_returns_while_there_is_no_master, TREE),
	SCENARIO(a_reload_with_another_engine_routes_afresh, WIDE_MESH),
	{ "members_stay_in_a_tree", members_that_stay_are_never_cut_off, { TALL_TREE }, false },
	{ "members_stay_in_a_mesh", members_that_stay_are_never_cut_off, { MESH }, false },
	SCENARIO(returning_cables_cut_off_no_member, TREE),
	SCENARIO(a_storm_is_written_as_its_net_change, TREE),
	SCENARIO(mlids_run_out, TREE),
	SCENARIO(trees_avoid_spines_with_small_tables, TREE),
	SCENARIO(loss_of_the_last_large_table_is_told, TREE),
	SCENARIO(mlids_run_out_where_no_tree_can_avoid_a_small_table, TREE),
};

SCENARIOS_MAIN(scenarios)
