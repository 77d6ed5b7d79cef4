/* A twin answers polls and can serve no host, since its adapter or its switch is sick. */
#include "tests/sim/foreign.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/scenario.h"

#include <string.h>

static struct sickness any_refusal(const struct sim *sim)
{
	return (struct sickness){ .drops_sets = sim->world.seed % 2,
				  .refuses_sets = !(sim->world.seed % 2) };
}

static void expect_no_handover(struct sim *sim)
{
	struct head *master = sim_master(sim);

	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		AWAIT(sim,
		      head_not_ready(head) && strstr(head_not_ready(head), "not reach the standby"),
		      SECONDS(10));
	head_hand_over(master);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, sim_master(sim) == master && master->handover.failure);
	expect_recovery(sim);
}

static void standby_behind_a_mute_switch_is_not_ready(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_standby(sim)->port->far->device,
			    (struct sickness){ .is_mute = true });
	sweep_fully(sim);
	expect_no_handover(sim);
}

/* Its route to the standby's own LID is all that a takeover needs of the switch. */
static void standby_with_its_own_lid_is_ready_behind_a_mute_switch(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_standby(sim)->port->far->device,
			    (struct sickness){ .is_mute = true });
	sweep_fully(sim);
	AWAIT(sim, head_alarm(sim_standby(sim), "mute_agent"), SICK_ALARM_US);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, !head_not_ready(sim_standby(sim)));
}

/* Nothing has shown the sickness before the takeover needs the Set. */
static void mastership_returns_from_an_adapter_that_cannot_take_the_lid(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *old = sim_master(sim), *sick = sim_standby(sim);

	device_set_sickness(sick->port->device, any_refusal(sim));
	head_crash(old);
	AWAIT(sim, head_status(sick).master_is_unreachable, SECONDS(10));
	EXPECT(sim, strstr(head_not_ready(sick), "cannot reach the master"));
	head_start(old);
	AWAIT(sim, head_is_master(old), SECONDS(10));
	expect_rest_served(sim, SECONDS(2));
	expect_no_handover(sim);
}

static void master_that_cannot_become_active_hands_over(struct sim *sim)
{
	struct head *sick = &sim->heads[0], *sound = &sim->heads[1];

	device_set_sickness(sick->port->device, any_refusal(sim));
	sim_run(sim, MS(100));
	head_start(sick);
	AWAIT(sim, head_status(sick).master_is_unreachable, SECONDS(20));
	head_start(sound);
	AWAIT(sim, head_is_master(sound), SECONDS(20));
	expect_rest_served(sim, SECONDS(5));
	sim_run(sim, SECONDS(20));
	EXPECT(sim, head_log_count(sound, "became_master") == 1 && head_is_master(sound));
	expect_recovery(sim);
}

static void own_adapter_is_not_blamed_for_its_switch(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	device_set_sickness(head->port->far->device, any_refusal(sim));
	sim_run(sim, MS(100));
	head_start(head);
	AWAIT(sim, head_status(head).master_is_unreachable, SECONDS(20));
	sim_run(sim, SECONDS(20));
	EXPECT(sim, !alarm_names(head, "refusing_agent", head->port->device));
}

/* That SM would pass the subnet on to the standby, which would hand it back. */
static void master_keeps_the_subnet_from_an_sm_below_an_unreachable_standby(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	head_configure(standby, "sm_priority", "9");
	device_set_sickness(standby->port->far->device, (struct sickness){ .is_mute = true });
	sweep_fully(sim);
	AWAIT(sim, head_not_ready(master), SECONDS(10));
	sim->foreign = foreign_sm_new(sim_host(sim, 4)->port, 7, FOREIGN_COMPLIANT);
	sim_run(sim, SECONDS(60));
	EXPECT(sim,
	       head_alarm(master, "foreign_sm") && !head_log_count(master, "master no longer"));
}

static void own_adapter_recovers(struct sim *sim)
{
	struct head *sick = &sim->heads[0];

	device_set_sickness(sick->port->device, any_refusal(sim));
	sim_run(sim, MS(100));
	head_start(sick);
	AWAIT(sim, alarm_names(sick, "refusing_agent", sick->port->device), SECONDS(20));
	sim_cure(sim);
	AWAIT(sim, !head_status(sick).master_is_unreachable && !head_alarm(sick, "refusing_agent"),
	      SECONDS(30));
	expect_rest_served(sim, SECONDS(5));
}

/* Each scenario has a process of its own. */
static const struct sim_port *without_qp1;

static bool loses_sa_mads(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SA && packet->from == without_qp1;
}

static void break_qp1(struct sim *sim, const struct head *broken)
{
	without_qp1 = broken->port;
	sim->fabric->loses = loses_sa_mads;
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		AWAIT(sim, head_alarm(head, "mute_sa"), SECONDS(9));
		EXPECT(sim, head_status(head).sa_is_unanswered && head_not_ready(head));
	}
}

static void master_whose_sa_is_mute_can_be_relieved(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	break_qp1(sim, master);
	head_hand_over(master);
	AWAIT(sim, head_is_master(standby), SECONDS(1));

	unsigned terms = head_log_count(master, "became_master");

	sim_run(sim, SECONDS(10));
	head_crash(master);
	head_start(master);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, head_log_count(master, "became_master") == terms);
	expect_recovery(sim);
}

static void standby_that_sends_no_sa_mad_is_not_ready(struct sim *sim)
{
	sim_bring_up(sim);
	break_qp1(sim, sim_standby(sim));
	sim->fabric->loses = NULL;
	AWAIT(sim, !head_alarm(sim_master(sim), "mute_sa") && !head_not_ready(sim_master(sim)),
	      SECONDS(2));
}

static bool loses_half_the_sa_mads(const struct packet *packet)
{
	return loses_sa_mads(packet) && random_chance(packet->from->device->fabric->world, 50);
}

static void busy_sa_is_not_called_mute(struct sim *sim)
{
	sim_bring_up(sim);
	without_qp1 = sim_standby(sim)->port;
	sim->fabric->loses = loses_half_the_sa_mads;
	sim_run(sim, SECONDS(300));
	EXPECT(sim, sim->fabric->counts.lost && !head_log_count(sim_master(sim), "mute_sa"));
}

/* The kernel returns a probe that a standby sent just before it took over, and has given up. */
static void lost_probe_is_no_abandoned_table(struct sim *sim)
{
	const struct mad_header header = { MAD_BASE_VERSION, CLASS_SA, .method = METHOD_GET };
	uint8_t bytes[MAD_HEADER_SIZE];

	sim_bring_up(sim);
	wire_encode(&mad_header_layout, &header, bytes);
	twin_receive_mad(head_twin(sim_master(sim)),
			 &(struct mad_packet){ .bytes = bytes, sizeof bytes, .timed_out = true });
	EXPECT(sim, !masters_count(sim, "sa_tables_abandoned"));
}

/* The standby reaches the SA by another leaf, so its probes show nothing. */
static void leaf_that_cannot_forward_the_masters_lid_is_critical(struct sim *sim)
{
	struct device *leaf = NULL;

	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports) {
		struct device *own = port->far->device;

		if (own != sim->heads[0].port->far->device &&
		    own != sim->heads[1].port->far->device)
			leaf = own;
	}
	EXPECT(sim, leaf);
	leaf->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	sim_run(sim, SECONDS(10));
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, head_status(head).master_is_unreachable &&
				    strstr(head_not_ready(head), "forwards no LID above 63"));
	EXPECT(sim, !head_log_count(sim_standby(sim), "became_master"));
}

static void spine_that_cannot_forward_the_masters_lid_is_not(struct sim *sim)
{
	sim_switch(sim, sim->fabric->switches->len - 1)->switch_info.lft_cap = LFT_BLOCK_SIZE;
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, !head_not_ready(sim_master(sim)));
}

static const struct scenario scenarios[] = {
	SCENARIO(standby_behind_a_mute_switch_is_not_ready, .moves_lid = true),
	SCENARIO(standby_with_its_own_lid_is_ready_behind_a_mute_switch, USUAL),
	SCENARIO(mastership_returns_from_an_adapter_that_cannot_take_the_lid, .moves_lid = true),
	BOTH_WAYS(master_that_cannot_become_active_hands_over, USUAL),
	SCENARIO(own_adapter_is_not_blamed_for_its_switch, USUAL),
	SCENARIO(master_keeps_the_subnet_from_an_sm_below_an_unreachable_standby,
		 .moves_lid = true),
	SCENARIO(own_adapter_recovers, USUAL),
	SCENARIO(leaf_that_cannot_forward_the_masters_lid_is_critical, .moves_lid = true),
	SCENARIO(spine_that_cannot_forward_the_masters_lid_is_not, .moves_lid = true),
	SCENARIO(busy_sa_is_not_called_mute, USUAL),
	SCENARIO(lost_probe_is_no_abandoned_table, USUAL),
	BOTH_WAYS(master_whose_sa_is_mute_can_be_relieved, .settings = "ha_preempt TRUE"),
	BOTH_WAYS(standby_that_sends_no_sa_mad_is_not_ready, USUAL),
};

SCENARIOS_MAIN(scenarios)
