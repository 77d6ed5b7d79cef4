/* A twin with an empty store starts on a fabric that another SM has configured. */
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

#define OPEN "Default=0x7fff, ipoib : ALL=full;\n"
#define TENANTS OPEN "red=0x10 : ALL_CAS=full;\nblue=0x11 : ALL_CAS=limited;\n"
#define APART .is_unpaired = true

static void set_partitions(struct sim *sim, struct head *head, const char *text)
{
	EXPECT(sim, !config_set_file(head->config, "partition_config_file", text));
}

/* The first head stands for the SM that the site has. The second outranks it. */
static struct head *run_old_sm(struct sim *sim)
{
	head_configure(&sim->heads[0], "sm_priority", "1");
	head_configure(&sim->heads[1], "sm_priority", "15");
	head_start(&sim->heads[0]);
	sim_settle(sim);
	return &sim->heads[1];
}

static uint64_t count_disturbances(const struct sim *sim)
{
	uint64_t count = 0;

	for (unsigned kind = 0; kind < DISTURBANCE_COUNT; kind++)
		count += sim->fabric->disturbances[kind];
	return count;
}

static void expect_refusal(struct sim *sim, struct head *head, const char *words)
{
	uint64_t before = count_disturbances(sim), give_up_us = sim->world.now_us + SECONDS(5);
	bool is_managed = head->port->info.state == PORT_ACTIVE;

	head_start(head);
	while (head->process && sim->world.now_us < give_up_us) {
		EXPECT(sim, !head_is_master(head));
		EXPECT(sim, !is_managed || !(head->port->info.capabilities & CAP_IS_SM));
		world_step(&sim->world);
	}
	EXPECT(sim, !head->process && head_log_count(head, words));
	EXPECT(sim, head_log_count(head, "force_first_start"));
	EXPECT(sim, count_disturbances(sim) == before);
}

static void expect_start(struct sim *sim, struct head *head)
{
	head_start(head);
	AWAIT(sim, head_is_master(head) && sim_masters(sim) == 1, SECONDS(30));
	head_crash(sim_other(sim, head));
	sim_settle(sim);
}

static void prefix_is_guarded(struct sim *sim)
{
	head_configure(&sim->heads[0], "subnet_prefix", "0xfe80000000000012");

	struct head *head = run_old_sm(sim);

	expect_refusal(sim, head, "prefix 0xfe80000000000012 to 0xfe80000000000000");
	/* The refused start has left nothing on the disk that would let the next one pass. */
	expect_refusal(sim, head, "see subnet_prefix");
	head_configure(head, "force_first_start", "TRUE");
	expect_start(sim, head);
	EXPECT(sim, sim_host(sim, 0)->port->info.gid_prefix == head->config->subnet_prefix);
}

static void master_with_another_key_is_not_joined(struct sim *sim)
{
	head_configure(&sim->heads[0], "sm_key", "0x55");

	struct head *head = run_old_sm(sim);

	expect_refusal(sim, head, "is master with another sm_key");
	head_configure(head, "sm_key", "0x55");
	expect_start(sim, head);
}

static void hosts_lid_is_guarded(struct sim *sim)
{
	struct head *head = run_old_sm(sim);
	g_autofree char *lid = g_strdup_printf("%u", sim_host(sim, 0)->port->info.lid);

	head_configure(head, "master_sm_lid", lid);
	expect_refusal(sim, head, "see master_sm_lid");
}

static void lmc_is_guarded(struct sim *sim)
{
	head_configure(&sim->heads[0], "lmc", "2");
	expect_refusal(sim, run_old_sm(sim), "LMC 2 to 0");
}

static void partitions_are_guarded(struct sim *sim)
{
	set_partitions(sim, &sim->heads[0], TENANTS);

	struct head *head = run_old_sm(sim);

	expect_refusal(sim, head, "lose P_Key 0x0011");
	set_partitions(sim, head, OPEN "red=0x10 : ALL_CAS=full;\nblue=0x11 : ALL_CAS=full;\n");
	expect_refusal(sim, head, "from limited to full in partition 0x0011");
	set_partitions(sim, head, OPEN "red=0x10 : ALL_CAS;\nblue=0x11 : ALL_CAS;\n");
	expect_refusal(sim, head, "from full to limited in partition 0x0010");
	set_partitions(sim, head, TENANTS "green=0x12 : ALL_CAS=full;\n");
	expect_start(sim, head);
}

static void key_in_a_late_block_is_guarded(struct sim *sim)
{
	struct head *head = run_old_sm(sim);

	sim_host(sim, 0)->port->pkeys[PKEY_BLOCK_SIZE + 3] = 0x8099;
	expect_refusal(sim, head, "1 port would lose P_Key 0x0099");
}

static void self_and_the_spare_key_are_no_change(struct sim *sim)
{
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		set_partitions(
			sim, head,
			"Default=0x7fff, ipoib : ALL=full;\nsms=0x10 : ALL=limited, SELF=full;");

	struct head *head = run_old_sm(sim);

	head_crash(&sim->heads[0]);
	sim_host(sim, 0)->port->pkeys[5] = 0x7ffe;
	expect_start(sim, head);
}

/* The old SM is gone, and the new one's rack has been off, so nothing near it looks configured. */
static void distant_hosts_are_guarded(struct sim *sim)
{
	head_configure(&sim->heads[0], "lmc", "1");

	struct head *head = run_old_sm(sim);

	head_crash(&sim->heads[0]);
	device_set_power(head->port->far->device, false);
	device_set_power(head->port->far->device, true);
	sim_run(sim, SECONDS(1));
	expect_refusal(sim, head, "LMC 1 to 0");
}

static void handover_does_not_pass_the_guard(struct sim *sim)
{
	head_configure(&sim->heads[0], "lmc", "1");

	struct head *head = run_old_sm(sim);

	head_crash(&sim->heads[0]);
	sim->foreign = foreign_sm_new(sim_host(sim, 0)->port, 0, FOREIGN_MUTE);
	sim->foreign->info.state = SM_MASTER;
	sim_host(sim, 1)->port->device->sickness.delay_us = MS(50);
	head_start(head);
	sim_run(sim, MS(20));
	foreign_sm_send(sim->foreign, head->port, METHOD_SET, SM_CONTROL_HANDOVER);
	AWAIT(sim, !head->process, SECONDS(5));
	EXPECT(sim, head_log_count(head, "sm_info_refused") && head_log_count(head, "LMC 1 to 0"));
}

static void later_starts_are_not_guarded(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	set_partitions(sim, head, TENANTS);
	run_old_sm(sim);
	sim_run(sim, SECONDS(2));
	head_crash(head);
	set_partitions(sim, head, OPEN);
	expect_start(sim, head);
}

static void twin_joins_its_master_unguarded(struct sim *sim)
{
	set_partitions(sim, &sim->heads[0], TENANTS);

	struct head *head = run_old_sm(sim);

	head_start(head);
	AWAIT(sim, head_status(head).self.role == SM_STANDBY, SECONDS(1));
	sim_run(sim, SECONDS(2));
	EXPECT(sim, head->process && head->port->info.capabilities & CAP_IS_SM);
}

static uint64_t hash_routes(const struct sim *sim)
{
	uint64_t hash = 0;

	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned lid = 1; lid < LFT_BLOCK_SIZE; lid++)
			hash = mix64(hash + lft_entry(device, lid));
	return hash;
}

/* Shortest paths between spines turn from down to up, which `auto` would not allow. */
static void sound_routes_are_kept(struct sim *sim)
{
	head_configure(&sim->heads[0], "routing_engine", "minhop");

	struct head *head = run_old_sm(sim);
	uint64_t before = hash_routes(sim);

	head_crash(&sim->heads[0]);
	expect_start(sim, head);
	EXPECT(sim, head_log_count(head, "routes_adopted"));
	head_configure(&sim->heads[0], "routing_engine", "(null)");
	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_crash(head);
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
	EXPECT(sim, hash_routes(sim) == before && !head_alarm(&sim->heads[0], "routing_flaw"));
}

/* Routes by ordered links fit no order of switches, and only the lost store knew their own. */
static void routes_that_loop_with_the_trees_are_replaced(struct sim *sim)
{
	struct head *head = run_old_sm(sim);

	head_crash(&sim->heads[0]);
	expect_start(sim, head);
	EXPECT(sim, !head_alarm(head, "multicast_flaw"));
}

static void send_all_up_one_link(struct device *leaf)
{
	uint8_t ports[LFT_BLOCK_SIZE], uplink = 0;

	for (unsigned lid = 0; lid < LFT_BLOCK_SIZE; lid++) {
		uint8_t port = ports[lid] = lft_entry(leaf, lid);

		if (!port || port > leaf->port_count || !leaf->ports[port].far->device->is_switch)
			continue;
		uplink = uplink ? uplink : port;
		ports[lid] = uplink;
	}
	lft_write(leaf, 0, ports);
}

static void uneven_routes_are_replaced(struct sim *sim)
{
	struct head *head = run_old_sm(sim);

	head_crash(&sim->heads[0]);
	send_all_up_one_link(head->port->far->device);

	uint64_t before = hash_routes(sim);

	expect_start(sim, head);
	EXPECT(sim, hash_routes(sim) != before && !head_log_count(head, "routes_adopted"));
}

static const struct scenario scenarios[] = {
	SCENARIO(prefix_is_guarded, APART),
	SCENARIO(master_with_another_key_is_not_joined, APART),
	SCENARIO(hosts_lid_is_guarded, APART),
	SCENARIO(lmc_is_guarded, APART),
	SCENARIO(partitions_are_guarded, APART),
	SCENARIO(key_in_a_late_block_is_guarded, APART),
	SCENARIO(self_and_the_spare_key_are_no_change, APART),
	SCENARIO(distant_hosts_are_guarded, APART),
	SCENARIO(handover_does_not_pass_the_guard, APART),
	SCENARIO(later_starts_are_not_guarded, APART),
	SCENARIO(twin_joins_its_master_unguarded, USUAL),
	SCENARIO(sound_routes_are_kept, .topology = { .leaves = 6, .spines = 3, .hosts = 3 }),
	SCENARIO(routes_that_loop_with_the_trees_are_replaced,
		 .topology = { SHAPE_IRREGULAR, .leaves = 10, .spines = 7, .hosts = 1 }),
	SCENARIO(uneven_routes_are_replaced, .topology = { .leaves = 6, .spines = 3, .hosts = 3 }),
};

SCENARIOS_MAIN(scenarios)
