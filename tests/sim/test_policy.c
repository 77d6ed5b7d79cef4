/* What the site asks of ports: LMC, subnet prefix, M_Key and QoS. */
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define M_KEY "m_key 0x1234 "
#define QOS "qos TRUE qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15 qos_high_limit 6 "

static void every_host_has_its_lids(struct sim *sim)
{
	sim_bring_up(sim);
	crash_quietly(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->info.lmc == 2);
	EACH_ITEM(struct device, device, sim->fabric->switches)
		EXPECT(sim, !device->ports->info.lmc);
}

static void lmc_is_raised_on_a_live_fabric(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_crash(&sim->heads[0]);
	sim_configure(sim, "lmc", "1");
	sim_configure(sim, "force_first_start", "TRUE");
	head_start(&sim->heads[0]);
	sim_settle(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->info.lmc == 1);
}

static void lids_run_out(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	unsigned served = 0;

	sim_switch(sim, 0)->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(head);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, head_alarm(head, "out_of_lids") && !sim->fabric->first_violation);
	EACH_ITEM(struct host, host, sim->hosts->all)
		served += host_registration(host, MEMBERSHIP, BROADCAST_GROUP)->state == HELD;
	EXPECT(sim, served >= 6);
	EACH_ITEM(struct device, device, sim->fabric->switches)
		EXPECT(sim, device->ports->info.lid);
}

static void out_of_lids_lasts_while_a_port_has_none(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	struct device *spine = sim_switch(sim, sim->fabric->switches->len - 1);

	device_set_power(spine, false);
	sim_switch(sim, 0)->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(head);
	sim_run(sim, SECONDS(2));
	device_set_power(spine, true);
	AWAIT(sim, spine->ports->info.lid, SECONDS(2));
	EXPECT(sim, !head_log_count(head, "alarm_cleared: out_of_lids"));
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		if (!port->info.lid)
			cable_set_plugged(port, false);
	AWAIT(sim, !head_alarm(head, "out_of_lids"), SECONDS(2));
}

static void lids_run_out_for_known_ports(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	sim_switch(sim, 0)->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(head);
	sim_run(sim, SECONDS(3));
	head_crash(head);
	head_configure(head, "lmc", "3");
	head_start(head);
	AWAIT(sim, head_log_count(head, "alarm_raised: out_of_lids"), SECONDS(5));
	sim_run(sim, SECONDS(1));
	EXPECT(sim, head_alarm(head, "out_of_lids"));
}

static void small_table_takes_no_lid_away(struct sim *sim)
{
	struct device *spine = sim_switch(sim, sim->fabric->switches->len - 1);
	struct head *head = &sim->heads[0];

	device_set_power(spine, false);
	head_start(head);
	sim_settle(sim);

	unsigned top = sim_switch(sim, 0)->switch_info.lft_top;

	device_set_power(spine, true);
	spine->switch_info.lft_cap = LFT_BLOCK_SIZE;
	AWAIT(sim, head_alarm(head, "small_forwarding_table"), SECONDS(2));
	sm_sweep(twin_sm(head_twin(head)), SWEEP_AUDIT, "the test asks");
	sim_run(sim, SECONDS(2));
	EXPECT(sim, top >= LFT_BLOCK_SIZE && sim_switch(sim, 0)->switch_info.lft_top == top);
	for (unsigned lid = LFT_BLOCK_SIZE; lid <= top; lid++)
		EXPECT(sim, sim_switch(sim, 0)
					    ->ports[switch_route(sim_switch(sim, 0), lid)]
					    .far->device != spine);
	EXPECT(sim, !masters_state(sim)->subnet.needs_rebalance);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE] &&
			    !sim->fabric->first_violation);
	device_set_power(spine, false);
	sim_settle(sim);
	EXPECT(sim, !head_alarm(head, "small_forwarding_table"));
}

static void master_lid_is_past_a_table(struct sim *sim)
{
	sim_switch(sim, 1)->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(&sim->heads[0]);
	AWAIT(sim, head_alarm(&sim->heads[0], "forwards no LID above 63"), SECONDS(1));
}

static void expect_guarded(struct sim *sim)
{
	const struct config *config = sim_master(sim)->config;

	EACH_ITEM(struct device, device, sim->fabric->devices)
		for (const struct sim_port *port = device->ports;
		     port <= &device->ports[device->port_count]; port++)
			if (port->guid && (port->far || !port->number))
				EXPECT(sim, port->info.m_key == config->m_key &&
						    port->info.m_key_protection ==
							    config->m_key_protection_level &&
						    port->info.m_key_lease_s ==
							    config->m_key_lease_period);
}

static void m_key_is_never_violated(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_power(sim_switch(sim, 1), false);
	device_set_power(sim_switch(sim, 1), true);
	sim_settle(sim);
	crash_quietly(sim);
	expect_guarded(sim);
	EXPECT(sim, !sim->fabric->counts.m_key_violations);
}

static void m_key_is_changed_and_removed(struct sim *sim)
{
	static const char *const keys[] = { "0x5678", "0", "0x9abc" };
	struct head *master = busy_master(sim);

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		sim_configure(sim, "m_key", keys[i]);
		await_reload(sim);
		expect_guarded(sim);
	}
	EXPECT(sim, sim_master(sim) == master && !sim_disturbance(sim));
}

static void takeover_ends_a_change_of_m_key(struct sim *sim)
{
	sim_bring_up(sim);
	head_arm_failpoint(sim_master(sim), random_between(&sim->world, 50, 400), FAILURE_CRASH, 0);
	sim_configure(sim, "m_key", "0x5678");
	AWAIT(sim, !sim->heads[0].process || !sim->heads[1].process, SECONDS(10));
	await_reload(sim);
	expect_guarded(sim);
}

static void m_key_is_changed_between_runs(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	sim_run(sim, SECONDS(5));
	head_crash(&sim->heads[0]);
	sim_configure(sim, "m_key", "0x5678");
	head_start(&sim->heads[0]);
	sim_settle(sim);
	expect_guarded(sim);
}

static void ask_with_no_m_key(struct sim_port *port)
{
	struct smp smp = { .header = { .base_version = MAD_BASE_VERSION,
				       .mgmt_class = CLASS_SMP_DIRECTED,
				       .class_version = SMP_CLASS_VERSION,
				       .method = METHOD_GET,
				       .attribute = SMP_PORT_INFO } };
	uint8_t bytes[MAD_SIZE];

	wire_encode(&smp_layout, &smp, bytes);
	packet_send(packet_new(port, bytes, sizeof bytes), LID_PERMISSIVE);
}

static void lease_does_not_run_out(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	sim_bring_up(sim);
	ask_with_no_m_key(port);
	EXPECT(sim, port->m_key_lease_ends_us);
	AWAIT(sim, !port->m_key_lease_ends_us, MS(100));
	EXPECT(sim, head_log_count(sim_master(sim), "refused a packet with the wrong M_Key") == 1);

	sim->fabric->loses = packet_is_trap;
	ask_with_no_m_key(port);
	sim_run(sim, SECONDS(30));
	ask_with_no_m_key(port);
	EXPECT(sim, sim->fabric->counts.m_key_violations == 3);
	expect_guarded(sim);
}

/* What the options in QOS come to on a link of that many VLs. */
static uint64_t folded_map(const struct sim_port *port)
{
	unsigned vls = 1U << (port->info.operational_vls - 1);
	uint64_t map = 0;

	for (unsigned sl = 0; sl < 15; sl++)
		map = map << 4 | sl % 8 % vls;
	return map << 4 | 15;
}

static void expect_qos_at(struct sim *sim, const struct sim_port *port, unsigned weight)
{
	const struct device *device = port->device;

	EXPECT(sim, port->sl_to_vl);
	for (unsigned input = 0; input <= (device->is_switch ? device->port_count : 0); input++)
		EXPECT(sim, port->sl_to_vl[input] == folded_map(port));
	EXPECT(sim, port->info.vl_cap == 1 ||
			    (port->arbitration[0][1] == weight && port->info.vl_high_limit == 6));
}

static void expect_qos(struct sim *sim, unsigned host_weight, unsigned switch_weight)
{
	EACH_ITEM(struct device, device, sim->fabric->devices)
		for (unsigned number = 1; number <= device->port_count; number++)
			if (device->ports[number].far)
				expect_qos_at(sim, &device->ports[number],
					      device->is_switch ? switch_weight : host_weight);
}

static void qos_reaches_every_port(struct sim *sim)
{
	sim_bring_up(sim);
	expect_qos(sim, 11, 22);
	device_set_power(sim_switch(sim, 1), false);
	device_set_power(sim_switch(sim, 1), true);
	sim_settle(sim);
	crash_quietly(sim);
	expect_qos(sim, 11, 22);
}

static void takeover_ends_a_change_of_qos(struct sim *sim)
{
	sim_bring_up(sim);
	head_arm_failpoint(sim_master(sim), random_between(&sim->world, 50, 600), FAILURE_CRASH, 0);
	sim_configure(sim, "qos_vlarb_low", "0:33");
	AWAIT(sim, !sim->heads[0].process || !sim->heads[1].process, SECONDS(10));
	await_reload(sim);
	expect_qos(sim, 33, 33);
}

static void back_to_back_with_a_prefix(struct sim *sim)
{
	sim_bring_up(sim);
	head_crash(sim_master(sim));
	sim_settle(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->info.state == PORT_ACTIVE &&
				    port->info.gid_prefix == UINT64_C(0xfec0000000000001));
	expect_qos(sim, 11, 0);
}

#define MIXED .topology.mixed = true

static const struct scenario scenarios[] = {
	BOTH_WAYS(every_host_has_its_lids, .settings = "lmc 2"),
	SCENARIO(lmc_is_raised_on_a_live_fabric, .is_unpaired = true),
	SCENARIO(lids_run_out_for_known_ports, .is_unpaired = true),
	SCENARIO(lids_run_out, .is_unpaired = true, .settings = "lmc 3"),
	SCENARIO(out_of_lids_lasts_while_a_port_has_none, .is_unpaired = true, .settings = "lmc 3"),
	SCENARIO(small_table_takes_no_lid_away, .is_unpaired = true, .settings = "lmc 3"),
	SCENARIO(master_lid_is_past_a_table, .is_unpaired = true, .moves_lid = true),
	BOTH_WAYS(m_key_is_never_violated, .settings = M_KEY "m_key_protection_level 2"),
	BOTH_WAYS(m_key_is_changed_and_removed, .settings = M_KEY "m_key_protection_level 2"),
	{ "hidden_m_key_is_changed_and_removed",
	  m_key_is_changed_and_removed,
	  { .settings = M_KEY "m_key_protection_level 1" },
	  false },
	BOTH_WAYS(takeover_ends_a_change_of_m_key, .settings = M_KEY "m_key_protection_level 2"),
	SCENARIO(m_key_is_changed_between_runs, .is_unpaired = true,
		 .settings = M_KEY "m_key_protection_level 2"),
	SCENARIO(lease_does_not_run_out,
		 .settings = M_KEY "m_key_protection_level 2 m_key_lease_period 20"),
	BOTH_WAYS(qos_reaches_every_port, MIXED,
		  .settings = QOS "qos_ca_vlarb_low 0:11 qos_swe_vlarb_low 0:22"),
	SCENARIO(takeover_ends_a_change_of_qos, MIXED, .settings = QOS "qos_vlarb_low 0:11"),
	BOTH_WAYS(back_to_back_with_a_prefix, .topology.shape = SHAPE_BACK_TO_BACK,
		  .settings = QOS "qos_vlarb_low 0:11 subnet_prefix 0xfec0000000000001"),
};

SCENARIOS_MAIN(scenarios)
