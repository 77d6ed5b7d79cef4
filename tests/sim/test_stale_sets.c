/* A Set or its answer is held up on its way, and what it says is no longer so. */
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

static uint16_t held_attribute;
static struct packet *held;
static struct device *restarting;
static bool loses_answer;

static bool hold_first_set(const struct packet *packet)
{
	if (held)
		return loses_answer && packet_is_response(packet) &&
		       packet->header.tid == held->header.tid;
	if (packet->header.method != METHOD_SET || !packet_is_smp(packet) ||
	    packet->header.attribute != held_attribute)
		return false;
	held = packet_new(packet->from, packet->bytes, packet->length);
	return true;
}

/* `change` is called with 0 and then 1, and each must cause a Set of the same block. */
static void reorder(struct sim *sim, uint16_t attribute,
		    void (*change)(struct sim *sim, unsigned step))
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));
	held_attribute = attribute;
	loses_answer = random_below(&sim->world, 2);
	sim->fabric->loses = hold_first_set;
	change(sim, 0);
	AWAIT(sim, held, SECONDS(1));
	sim_run(sim, MS(300));
	change(sim, 1);
	sim_run(sim, MS(300));
	packet_send(packet_new(held->from, held->bytes, held->length), 0);
	sim_run(sim, loses_answer ? MS(400) : MS(50));
	sim->settle_timeout_us = MS(200);
	sim_settle(sim);
	g_free(held);
}

static void join(struct sim *sim, unsigned step)
{
	EACH_ITEM(struct host, host, sim->hosts->all)
		host_want(host, MEMBERSHIP, 20 + step, true);
}

static void mft_block_is_mended(struct sim *sim)
{
	reorder(sim, SMP_MFT, join);
}

static const struct device *probed;
static struct packet *write_back;
static bool has_read_mft;

/* One switch gets no Set but of its LFT. Its last MFT Set is held, and the probe's that follows a
 * Get. */
static bool hold_set_and_write_back(const struct packet *packet)
{
	if (!packet_is_smp(packet) || !packet->to || packet->to->device != probed)
		return false;
	if (packet->header.attribute == SMP_MFT && packet->header.method == METHOD_GET) {
		has_read_mft = true;
	} else if (packet->header.attribute == SMP_MFT && has_read_mft) {
		g_free(write_back);
		write_back = packet_new(packet->from, packet->bytes, packet->length);
	} else if (packet->header.attribute == SMP_MFT) {
		g_free(held);
		held = packet_new(packet->from, packet->bytes, packet->length);
	}
	return packet->header.method == METHOD_SET && packet->header.attribute != SMP_LFT;
}

/* Both are answered, and the later holds what the probe read before the earlier had landed. */
static void a_probe_does_not_undo_a_set_that_is_on_its_way(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));
	probed = sim_host(sim, -1)->port->far->device;
	sim->fabric->loses = hold_set_and_write_back;
	/* The probe comes when the first Set for this link has expired, and the MFT Set has not. */
	link_reset(sim_host(sim, -1)->port);
	sim_run(sim, MS(5));
	join(sim, 0);
	AWAIT(sim, write_back, SECONDS(1));
	sim->fabric->loses = NULL;
	packet_send(g_steal_pointer(&held), 0);
	sim_run(sim, MS(50));
	packet_send(g_steal_pointer(&write_back), 0);
	sim->settle_timeout_us = SECONDS(5);
	sim_settle(sim);
}

static void switch_host(struct sim *sim, unsigned step)
{
	device_set_power(sim_host(sim, 3)->port->device, step);
}

static void lft_block_is_mended(struct sim *sim)
{
	reorder(sim, SMP_LFT, switch_host);
}

/* The Set that clears PortStateChange carries the MulticastFDBTop of its time. */
static void outgrow_top(struct sim *sim, unsigned step)
{
	if (!step)
		switch_host(sim, 0);
	for (unsigned id = 20; step && id < 20 + MFT_BLOCK_SIZE; id++)
		EACH_ITEM(struct host, host, sim->hosts->all)
			host_want(host, MEMBERSHIP, id, true);
}

static void switch_info_is_mended(struct sim *sim)
{
	reorder(sim, SMP_SWITCH_INFO, outgrow_top);
}

static void add_alias(struct sim *sim, unsigned step)
{
	host_want(sim_host(sim, 3), ALIAS_GUID, 4 + step, true);
}

static void guid_block_is_mended(struct sim *sim)
{
	reorder(sim, SMP_GUID_INFO, add_alias);
}

static void set_partition(struct sim *sim, unsigned step)
{
	g_autofree char *rules =
		g_strdup_printf("Default=0x7fff, ipoib : ALL=full; a=%#x : ALL=full;", 0x10 + step);

	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, !config_set_file(head->config, "partition_config_file", rules));
	sim_configure(sim, "allow_both_pkeys", "FALSE"); /* any line makes the twins reload */
}

static void pkey_block_is_mended(struct sim *sim)
{
	reorder(sim, SMP_PKEY_TABLE, set_partition);
	EACH_ITEM(struct device, device, sim->fabric->devices)
		for (unsigned number = 0; number <= device->port_count; number++)
			for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++)
				EXPECT(sim, device->ports[number].pkeys[slot] != 0x8010);
}

static void move_sl0(struct sim *sim, unsigned step)
{
	sim_configure(sim, "qos_sl2vl", step ? "2" : "1");
}

static void vl_table_is_mended(struct sim *sim)
{
	reorder(sim, SMP_SL_TO_VL_TABLE, move_sl0);
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->sl_to_vl[0] >> 60 != 1);
	EACH_ITEM(const struct device, device, sim->fabric->switches)
		for (unsigned out = 0; out <= device->port_count; out++)
			for (unsigned in = 0;
			     device->ports[out].sl_to_vl && in <= device->port_count; in++)
				EXPECT(sim, device->ports[out].sl_to_vl[in] >> 60 != 1);
}

/* VL tables are never read back, so they are written again. The port keeps its link. */
static void expect_vl_table_restored(struct sim *sim, struct sim_port *port,
				     void (*end)(struct sim *sim))
{
	uint64_t before = port->sl_to_vl[1];

	port->sl_to_vl[1] ^= UINT64_C(1) << 60;
	end(sim);
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
	EXPECT(sim, port->sl_to_vl[1] == before);
}

static void end_rival(struct sim *sim)
{
	g_clear_pointer(&sim->foreign, foreign_sm_free);
}

static void vl_table_of_another_master_is_mended(struct sim *sim)
{
	sim_bring_up(sim);
	sim->foreign = foreign_sm_new(sim_host(sim, 0)->port, 0, FOREIGN_NEVER_YIELDS);
	AWAIT(sim, head_alarm(sim_master(sim), "two_masters"), SECONDS(2));
	expect_vl_table_restored(sim, sim->fabric->isls->pdata[0], end_rival);
}

static void vl_table_of_a_switch_that_was_cut_off_is_mended(struct sim *sim)
{
	struct device *leaf = sim_switch(sim, 1);

	sim_bring_up(sim);
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (isl->device == leaf || isl->far->device == leaf)
			cable_set_plugged(isl, false);
	AWAIT(sim, !state_node(masters_state(sim), leaf->guid), SECONDS(2));
	expect_vl_table_restored(sim, &leaf->ports[3], sim_mend_cables);
}

static bool hold_first_answer(const struct packet *packet)
{
	if (held || !packet_is_response(packet) || !packet_is_smp(packet) ||
	    packet->header.attribute != held_attribute || packet->from->device != restarting)
		return false;
	held = packet_new(packet->from, packet->bytes, packet->length);
	return true;
}

static void answer_outlasts_a_restart(struct sim *sim)
{
	sim_bring_up(sim);
	sim_let_routes_even_out(sim);
	restarting = sim_switch(sim, 1);
	held_attribute = SMP_MFT;
	sim->fabric->loses = hold_first_answer;
	join(sim, 0);
	AWAIT(sim, held, SECONDS(1));
	/* So that the master never finds the switch gone. */
	head_stall(sim_master(sim), MS(40));
	device_set_power(restarting, false);
	device_set_power(restarting, true);
	AWAIT(sim, restarting->ports->info.lid, MS(150));
	packet_send(held, 0);
	sim_settle(sim);
}

/* The stale Set lands after the newer one, and is answered before it. */
static void guid_block_is_mended_though_the_last_answer_is_good(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 3)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));
	held_attribute = SMP_GUID_INFO;
	sim->fabric->loses = hold_first_set;
	add_alias(sim, 0);
	AWAIT(sim, port->guids[4], SECONDS(1));

	struct packet *stale = g_steal_pointer(&held);

	restarting = port->device;
	sim->fabric->loses = hold_first_answer;
	add_alias(sim, 1);
	AWAIT(sim, held, SECONDS(1));
	packet_send(stale, 0);
	AWAIT(sim, !port->guids[5], MS(10));
	sim_run(sim, MS(5));
	packet_send(held, 0);
	AWAIT(sim, port->guids[5], SECONDS(1));
}

static const struct scenario scenarios[] = {
	SCENARIO(a_probe_does_not_undo_a_set_that_is_on_its_way, USUAL),
	SCENARIO(answer_outlasts_a_restart, USUAL),
	SCENARIO(vl_table_is_mended, USUAL, .settings = "qos TRUE"),
	SCENARIO(vl_table_of_another_master_is_mended, USUAL, .settings = "qos TRUE sm_priority 5"),
	SCENARIO(vl_table_of_a_switch_that_was_cut_off_is_mended, USUAL, .settings = "qos TRUE"),
	SCENARIO(mft_block_is_mended, USUAL),
	SCENARIO(lft_block_is_mended, USUAL),
	SCENARIO(switch_info_is_mended, USUAL),
	SCENARIO(guid_block_is_mended, USUAL),
	SCENARIO(guid_block_is_mended_though_the_last_answer_is_good, USUAL),
	SCENARIO(pkey_block_is_mended, USUAL),
};

SCENARIOS_MAIN(scenarios)
