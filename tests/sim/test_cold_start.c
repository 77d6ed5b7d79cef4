/* A master builds on what its search has read of a cold fabric, and on nothing that is stale. */
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

#define ALONE .is_unpaired = true

/* Each scenario has a process of its own. */
static unsigned ports_read, hosts_polled;
static GPtrArray *followed; /* struct sim_port: where each NodeInfo arrived */
static bool has_configured;

/* It counts a discovery's Gets, and loses none. */
static bool count_gets(const struct packet *packet)
{
	const struct mad_header *header = &packet->header;

	if (!packet_is_smp(packet) || packet_is_local(packet) || packet_is_response(packet))
		return false;
	has_configured |= header->attribute == SMP_PKEY_TABLE || header->attribute == SMP_LFT;
	if (has_configured) {
		hosts_polled += header->attribute == SMP_NODE_INFO;
	} else {
		ports_read += header->attribute == SMP_PORT_INFO && header->method == METHOD_GET;
		if (header->attribute == SMP_NODE_INFO)
			g_ptr_array_add(followed, packet->to);
	}
	return false;
}

static unsigned count_cables(const struct sim *sim)
{
	return sim->fabric->isls->len + sim->fabric->adapter_ports->len;
}

/* Returns at the moment when the search has ended. */
static struct head *await_term(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	while (!head_is_master(head))
		world_step(&sim->world);
	followed = g_ptr_array_new();
	sim->fabric->loses = count_gets;
	return head;
}

static struct head *search(struct sim *sim)
{
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	return await_term(sim);
}

static void await_discovery(struct sim *sim)
{
	AWAIT(sim, has_configured, SECONDS(10));
}

static void fabric_is_read_once_but_each_cable_is_followed_again(struct sim *sim)
{
	search(sim);
	await_discovery(sim);
	EXPECT(sim, ports_read < 2 * count_cables(sim));
	EXPECT(sim, followed->len < count_cables(sim) + sim->fabric->isls->len);
	EACH_ITEM(const struct sim_port, isl, sim->fabric->isls)
		EXPECT(sim, g_ptr_array_find(followed, isl, NULL) ||
				    g_ptr_array_find(followed, isl->far, NULL));
	sim_settle(sim);
}

/* As if they had trained at once. PortStateChange has been set since the switches came on. */
static void swap_unseen(struct sim_port *one, struct sim_port *other)
{
	struct sim_port *ends[] = { one, one->far, other, other->far };

	cables_swap(one, other);
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		event_stop(&ends[i]->training);
		port_set_state(ends[i], PORT_INIT);
		ends[i]->info.physical_state = PHYSICAL_LINK_UP;
	}
}

static void cables_move_after_the_search(struct sim *sim)
{
	GPtrArray *isls = sim->fabric->isls;
	struct head *head = search(sim);

	swap_unseen(isls->pdata[0], isls->pdata[1]);
	swap_unseen(isls->pdata[isls->len - 1], isls->pdata[isls->len / 2 - 2]);
	swap_unseen(sim_host(sim, 2)->port, sim_host(sim, -2)->port);
	sim_settle(sim);
	EACH_ITEM(const struct sim_port, isl, isls)
		EXPECT(sim, state_port(head_state(head), isl->device->guid, isl->number)
					    ->far->node->record.guid == isl->far->device->guid);
}

static void cable_is_pulled_after_the_search(struct sim *sim)
{
	search(sim);
	cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
	cable_set_plugged(sim_host(sim, 3)->port, false);
	sim_settle(sim);
}

static void expect_all_to_be_read_again(struct sim *sim)
{
	await_discovery(sim);
	EXPECT(sim, ports_read >= 2 * (count_cables(sim) - 1));
	sim_settle(sim);
}

static void master_has_come_since_the_search(struct sim *sim)
{
	search(sim);
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->ports->info.sm_lid = 77;
	expect_all_to_be_read_again(sim);
}

/* It waits longer than that for an SM that outranks it, which then takes no part. */
static void search_has_ended_long_ago(struct sim *sim)
{
	sim->foreign = foreign_sm_new(sim_host(sim, 5)->port, 15, FOREIGN_COMPLIANT);
	sim->foreign->info.state = SM_DISCOVERING;
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(6));
	EXPECT(sim, !sim_masters(sim));
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	await_term(sim);
	expect_all_to_be_read_again(sim);
}

static void agents_are_not_polled_while_they_are_brought_up(struct sim *sim)
{
	sim->fabric->sma_service_us = MS(20);

	struct head *head = search(sim);

	await_discovery(sim);

	uint64_t began_us = sim->world.now_us;

	AWAIT(sim, head_log_count(head, "SUBNET UP"), SECONDS(30));
	EXPECT(sim, sim->world.now_us > began_us + MS(500));
	EXPECT(sim, hosts_polled < sim->fabric->adapter_ports->len);
}

static const struct scenario scenarios[] = {
	/* Here the search follows some cables from both ends at once. */
	SCENARIO(fabric_is_read_once_but_each_cable_is_followed_again, ALONE,
		 .topology = { SHAPE_REGULAR, .leaves = 4, .hosts = 1, .mesh = MESH_HYPERX }),
	SCENARIO(cables_move_after_the_search, ALONE, .topology = { .leaves = 6, .spines = 3 }),
	SCENARIO(cable_is_pulled_after_the_search, ALONE),
	SCENARIO(master_has_come_since_the_search, ALONE),
	SCENARIO(search_has_ended_long_ago, ALONE),
	SCENARIO(agents_are_not_polled_while_they_are_brought_up, ALONE,
		 .settings = "sweep_interval 1"),
};

SCENARIOS_MAIN(scenarios)
