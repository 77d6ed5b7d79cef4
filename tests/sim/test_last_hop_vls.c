/* The last-hop VLs of a mesh, and the writing of their tables. */
#include "sm/base/counter.h"
#include "sm/model/port_qos.h"
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/meshes.h"
#include "tests/sim/scenario.h"

/* Of the SL-to-VL tables between switches: a hash, and how many take SL 0 off VL 0. */
static unsigned count_last_hops(struct sim *sim, uint64_t *hash)
{
	unsigned count = 0;

	*hash = 0;
	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned out = 1; out <= device->port_count; out++)
			for (unsigned in = 0;
			     device->ports[out].sl_to_vl && in <= device->port_count; in++) {
				count += device->ports[out].sl_to_vl[in] >> 60 != 0;
				*hash = mix64(*hash + device->ports[out].sl_to_vl[in]);
			}
	return count;
}

static bool uses_last_hop_vl(struct sim *sim)
{
	uint64_t hash;

	return count_last_hops(sim, &hash);
}

static void a_takeover_changes_no_vl_and_no_route(struct sim *sim)
{
	uint64_t before, after;

	sim_bring_up(sim);
	cable_set_plugged(rest_pick_cable(sim), false);
	sim_settle(sim);
	sim_let_routes_even_out(sim);
	EXPECT(sim, count_last_hops(sim, &before));
	sim_watch(sim);
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	count_last_hops(sim, &after);
	EXPECT(sim, after == before);
	EXPECT(sim, !counter_value(head_runtime(sim_master(sim)), "mft_blocks_written"));
}

static void master_dies_while_vls_are_written(struct sim *sim)
{
	sim_bring_up(sim);
	sim_configure(sim, "qos", "TRUE");
	AWAIT(sim, uses_last_hop_vl(sim), SECONDS(5));
	head_crash(sim_master(sim));
	sim_settle(sim);
	EXPECT(sim, uses_last_hop_vl(sim));
}

static void qos_comes_and_goes(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim,
	       !uses_last_hop_vl(sim) && head_log_count(sim_master(sim), "since qos is FALSE"));
	for (unsigned is_on = true, round = 0; round < 3; round++, is_on = !is_on) {
		sim_configure(sim, "qos", is_on ? "TRUE" : "FALSE");
		sim_run(sim, SECONDS(1));
		sim_settle(sim);
		EXPECT(sim, uses_last_hop_vl(sim) == is_on);
	}
}

static void expect_one_vl(struct sim *sim, const char *why)
{
	sim_bring_up(sim);
	EXPECT(sim, head_log_count(sim_master(sim), why));
	AWAIT(sim, !uses_last_hop_vl(sim), SECONDS(1));
}

static void the_sites_tables_leave_no_room(struct sim *sim)
{
	sim_configure(sim, "qos_sl2vl", "0,1,2,3,4");
	expect_one_vl(sim, "leave no spare VL");
}

static void the_ports_do_not_hold_the_spare_vls_weights(struct sim *sim)
{
	sim_configure(sim, "qos_sl2vl", "0,1");
	sim_configure(sim, "qos_vlarb_high", "0:0");
	sim_configure(sim, "qos_vlarb_low", "0:64,1:64,0:64,1:64,0:64,1:64,0:64,1:64,2:64,3:64");
	expect_one_vl(sim, "leave no spare VL");
}

static bool has_high_priority(const struct sim_port *port, unsigned vl)
{
	for (size_t i = 0; i < ARBITRATION_ENTRIES; i++)
		if (port->arbitration[1][2 * i] == vl && port->arbitration[1][2 * i + 1])
			return true;
	return false;
}

static void last_hops_keep_their_priority(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, uses_last_hop_vl(sim));
	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned out = 1; out <= device->port_count; out++) {
			const struct sim_port *port = &device->ports[out];

			for (unsigned in = 0; port->far && in <= device->port_count; in++)
				EXPECT(sim, has_high_priority(port, port->sl_to_vl[in] >> 60));
		}
}

static void links_run_one_vl(struct sim *sim)
{
	sim_configure(sim, "max_op_vls", "1");
	expect_one_vl(sim, "runs one VL");
}

static void switches_refuse_their_tables(struct sim *sim)
{
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->oddities.refuses_sl_to_vl = device->index % 2;
	expect_one_vl(sim, "does not take its VL tables");
}

static const struct last_hop_vl_record *record_of(struct sim *sim, const struct sim_port *port)
{
	return port_last_hop_vl(state_port(masters_state(sim), port->device->guid, port->number));
}

static struct sim_port *port_with_last_hop_vl(struct sim *sim)
{
	for (;;) {
		struct sim_port *port = random_item(&sim->world, sim->fabric->isls);

		if (record_of(sim, port))
			return port;
	}
}

static void a_port_that_refused_its_tables_loses_its_cable(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = port_with_last_hop_vl(sim);

	cable_set_plugged(port, false);
	sim_run(sim, MS(1));
	port->device->oddities.refuses_sl_to_vl = true;
	cable_set_plugged(port, true);
	AWAIT(sim, record_of(sim, port) && record_of(sim, port)->status == LAST_HOP_VL_REFUSED,
	      SECONDS(2));
	port->device->oddities.refuses_sl_to_vl = false;
	cable_set_plugged(port, false);
	sim_settle(sim);
	cable_set_plugged(rest_pick_cable(sim), false);
	sim_settle(sim);
	EXPECT(sim, uses_last_hop_vl(sim));
}

/* A master whose release lacks the records leaves the tables as they were, and no word of them. */
static void leave_unknown_vls(struct sim *sim)
{
	struct state *state = (struct state *)masters_state(sim);

	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned out = 1; out <= device->port_count; out++) {
			const struct sim_port *port = &device->ports[out];

			if (record_of(sim, port))
				state_remove_last_hop_vl(
					state, &(struct last_hop_vl_record){ device->guid,
									     .number = out });
			if (port->far && port->far->device->is_switch)
				port->sl_to_vl[0] = UINT64_C(4) << 60;
		}
}

static void switches_refuse_only_their_arbitration(struct sim *sim)
{
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->oddities.refuses_arbitration = device->index % 2;
	expect_one_vl(sim, "does not take its VL tables");
}

/* The routes that need its tables have been written by then. */
static void a_slow_switch_refuses_its_tables(struct sim *sim)
{
	sim_configure(sim, "sweep_interval", "0");
	sim_bring_up(sim);

	struct sim_port *port = port_with_last_hop_vl(sim);

	cable_set_plugged(rest_pick_cable(sim), false);
	port->device->oddities.refuses_sl_to_vl = true;
	device_set_sickness(port->device, (struct sickness){ .delay_us = MS(100) });
	leave_unknown_vls(sim);
	AWAIT(sim, head_log_count(sim_master(sim), "does not take its VL tables"), SECONDS(60));
}

static void a_host_takes_the_port_of_a_switch(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *out = port_with_last_hop_vl(sim), *in = out->device->ports;
	struct sim_port *host = sim_host(sim, 3)->port;

	while (!(out->sl_to_vl[in->number] >> 60))
		in++;
	cable_remove(in);
	cable_remove(host);
	sim_settle(sim);
	cable_connect(host, in);
	sim_settle(sim);
	EXPECT(sim, !(out->sl_to_vl[in->number] >> 60));
}

static void expect_tables_as_recorded(struct sim *sim, const struct sim_port *port)
{
	const struct last_hop_vl_record *record = record_of(sim, port);

	for (unsigned in = 0; record && in <= port->device->port_count; in++)
		EXPECT(sim, port_mask_has(&record->inputs, in) == (port->sl_to_vl[in] >> 60 != 0));
}

static void a_link_keeps_more_vls_than_it_is_given(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = port_with_last_hop_vl(sim);

	port->device->oddities.keeps_its_vls = port->far->device->oddities.keeps_its_vls = true;
	sim_configure(sim, "max_op_vls", "1");
	await_reload(sim);
	link_reset(port);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, port->info.state == PORT_ACTIVE && port->info.operational_vls > 1);
	expect_tables_as_recorded(sim, port);
}

/* Each scenario has a process of its own. */
static struct sim *watched;
static const struct state *watched_state;

static bool is_table_for_unread_link(const struct packet *packet)
{
	const struct device *device = packet->to->device;

	if (packet->header.method != METHOD_SET || packet->header.attribute != SMP_SL_TO_VL_TABLE ||
	    !device->is_switch)
		return false;

	const struct port *port =
		state_port(watched_state, device->guid, packet->header.modifier & 0xff);

	EXPECT(watched, !port || !port->far || port->far->info.state);
	return false;
}

/* Until the far end has been read, the link would pass for one with a single VL. */
static void tables_wait_for_a_slow_neighbour(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_power(sim_switch(sim, 7), false);
	sim_settle(sim);
	watched = sim;
	watched_state = masters_state(sim);
	sim->fabric->loses = is_table_for_unread_link;
	device_set_sickness(sim_switch(sim, 7), (struct sickness){ .delay_us = MS(100) });
	device_set_power(sim_switch(sim, 7), true);
	sim_run(sim, SECONDS(10));
	sim_cure(sim);
	sim_settle(sim);
	EACH_ITEM(const struct sim_port, isl, sim->fabric->isls) {
		expect_tables_as_recorded(sim, isl);
		expect_tables_as_recorded(sim, isl->far);
	}
}

static bool loses_port_info_of_host(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->header.attribute == SMP_PORT_INFO &&
	       packet->to == sim_host(watched, 3)->port;
}

/* Or each takeover would write those of the whole fabric again. */
static void an_unread_host_leaves_no_tables_in_doubt(struct sim *sim)
{
	watched = sim;
	sim->fabric->loses = loses_port_info_of_host;
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, masters_state(sim)->subnet.qos_hash == qos_tables_hash(sim->heads[0].config));
	sim->fabric->loses = NULL;
	sim_settle(sim);
	EXPECT(sim, sim_host(sim, 3)->port->far->sl_to_vl);
}

static void a_reload_reaches_a_port_that_led_to_a_switch(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = port_with_last_hop_vl(sim), *host = sim_host(sim, 3)->port;

	cable_remove(port);
	cable_remove(host);
	host->info.vl_cap = 1;
	cable_connect(host, port);
	sim_settle(sim);
	sim_configure(sim, "qos_sl2vl", "0,0,15");
	await_reload(sim);
	EXPECT(sim, (port->sl_to_vl[0] >> 52 & 15) == QOS_VL_DROP);
}

static void last_hop_vls_outlast_the_routes_that_need_them(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	master->job_delay_min_us = master->job_delay_max_us = MS(500);
	sim_configure(sim, "qos", "FALSE");
	AWAIT(sim, !twin_config(head_twin(master))->qos, SECONDS(5));
	sim_run(sim, MS(400));

	g_autofree char *loop = audit_credit_loops(master->port, false);

	EXPECT(sim, !loop);
	AWAIT(sim, !uses_last_hop_vl(sim), SECONDS(5));
}

static void a_port_without_a_cable_is_not_late(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = port_with_last_hop_vl(sim);
	struct last_hop_vl_record record = *record_of(sim, port);

	record.status = LAST_HOP_VL_PENDING;
	state_put_last_hop_vl((struct state *)masters_state(sim), &record);
	cable_set_plugged(port, false);
	sim_settle(sim);
	EXPECT(sim, !head_log_count(sim_master(sim), "late with its VL tables"));
}

static void vls_that_the_state_does_not_know_are_overwritten(struct sim *sim)
{
	sim_bring_up(sim);
	leave_unknown_vls(sim);
	cable_set_plugged(rest_pick_cable(sim), false);
	sim_settle(sim);
	sim_mend_cables(sim);
	sim_settle(sim);
	EACH_ITEM(const struct sim_port, port, sim->fabric->isls)
		EXPECT(sim, !(port->sl_to_vl[0] >> 60) && !(port->far->sl_to_vl[0] >> 60));
}

static void no_vl_changes_before_the_standby_knows(struct sim *sim)
{
	uint64_t before, after;

	sim_bring_up(sim);
	leave_unknown_vls(sim);
	sim_run(sim, MS(50));
	count_last_hops(sim, &before);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	cable_set_plugged(rest_pick_cable(sim), false);
	sim_run(sim, MS(100));
	count_last_hops(sim, &after);
	EXPECT(sim, after == before);
	AWAIT(sim, count_last_hops(sim, &after) && after != before, SECONDS(2));
}

static void a_restarted_switch_gets_its_vls_again(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_power(sim_switch(sim, 7), false);
	sim_run(sim, random_below(&sim->world, MS(20)));
	device_set_power(sim_switch(sim, 7), true);
	sim_settle(sim);
	EXPECT(sim, uses_last_hop_vl(sim));
}

/* The audit's task for a port is promoted, while its SMP waits for the repair to end. */
static void a_repair_does_not_wait_for_the_audit_that_it_paused(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 30; round++) {
		sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_REROUTE, "the test asks");
		sim_run(sim, random_below(&sim->world, MS(6)));
		cable_set_plugged(rest_pick_cable(sim), false);
		expect_rest_served(sim, MS(200));
		sim_mend_cables(sim);
		sim_settle(sim);
	}
}

/* The second round finds the switch's tasks late already, and no other to wait for. */
static void a_mute_switch_holds_up_no_later_round(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 24; round++) {
		device_set_sickness(sim_switch(sim, 1 + round % 6),
				    (struct sickness){ .is_mute = true });
		cable_set_plugged(rest_pick_cable(sim), false);
		sim_run(sim, MS(40));
		sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the test asks");
		expect_rest_served(sim, MS(600));
		sim_heal(sim);
		sim_settle(sim);
	}
}

/* Its links may be found in Init only after the sweep has configured those that were. */
static void a_switch_restarts_during_a_sweep(struct sim *sim)
{
	sim_bring_up(sim);
	for (uint64_t after_us = 0; after_us < MS(8); after_us += 50) {
		struct device *device = sim_switch(sim, 1 + random_below(&sim->world, 6));

		sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the test asks");
		sim_run(sim, after_us);
		device_set_power(device, false);
		device_set_power(device, true);
		sim_settle(sim);
		for (unsigned out = 1; out <= device->port_count; out++)
			EXPECT(sim,
			       !link_is_up(&device->ports[out]) || device->ports[out].sl_to_vl);
	}
}

static const struct scenario scenarios[] = {
	SCENARIO(a_takeover_changes_no_vl_and_no_route, DRAGONFLY, QOS),
	BOTH_WAYS(master_dies_while_vls_are_written, DRAGONFLY),
	SCENARIO(qos_comes_and_goes, DRAGONFLY),
	SCENARIO(the_sites_tables_leave_no_room, DRAGONFLY, QOS),
	SCENARIO(the_ports_do_not_hold_the_spare_vls_weights, DRAGONFLY, QOS),
	SCENARIO(last_hops_keep_their_priority, DRAGONFLY, QOS),
	SCENARIO(links_run_one_vl, DRAGONFLY, QOS),
	SCENARIO(switches_refuse_their_tables, DRAGONFLY, QOS),
	SCENARIO(a_port_that_refused_its_tables_loses_its_cable, DRAGONFLY, QOS),
	SCENARIO(switches_refuse_only_their_arbitration, DRAGONFLY, QOS),
	SCENARIO(a_slow_switch_refuses_its_tables, DRAGONFLY, QOS),
	SCENARIO(a_host_takes_the_port_of_a_switch, DRAGONFLY, QOS),
	SCENARIO(a_link_keeps_more_vls_than_it_is_given, DRAGONFLY, QOS),
	SCENARIO(tables_wait_for_a_slow_neighbour, DRAGONFLY, QOS),
	SCENARIO(an_unread_host_leaves_no_tables_in_doubt, TREE, QOS),
	SCENARIO(a_reload_reaches_a_port_that_led_to_a_switch, DRAGONFLY, QOS),
	SCENARIO(last_hop_vls_outlast_the_routes_that_need_them, DRAGONFLY, QOS),
	SCENARIO(a_port_without_a_cable_is_not_late, DRAGONFLY, QOS),
	SCENARIO(vls_that_the_state_does_not_know_are_overwritten, TORUS, QOS),
	SCENARIO(no_vl_changes_before_the_standby_knows, TORUS, QOS),
	SCENARIO(a_restarted_switch_gets_its_vls_again, DRAGONFLY, QOS),
	SCENARIO(a_switch_restarts_during_a_sweep, REGULAR(MESH_HYPERCUBE, 3), QOS),
	SCENARIO(a_repair_does_not_wait_for_the_audit_that_it_paused, TORUS, QOS),
	SCENARIO(a_mute_switch_holds_up_no_later_round, REGULAR(MESH_HYPERCUBE, 3), QOS),
};

SCENARIOS_MAIN(scenarios)
