/* The election, message by message, against what OpenSM and the SMs in switches do. */
#include "tests/sim/audit.h"
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

#define PAIR_PRIORITY 5
#define PAIR_SETTINGS "sm_priority 5 sminfo_polling_timeout 1000"
#define OPENSM_REFUSAL 0x0700

/* Another SM, with a record of what it is sent */

struct third {
	struct foreign_sm *sm;
	struct agent own_agent;
	bool is_hung, ignores_sets, refuses_sets;
	uint64_t delay_us; /* before it sees to a poll */
	unsigned delayed_polls, handovers, traps, answers;
	uint16_t status; /* of the last answer */
	struct sm_info answer;
};

struct delayed_poll {
	struct event event;
	struct third *third;
	struct packet *packet;
};

static void answer_late(void *context)
{
	g_autofree struct delayed_poll *poll = context;
	const struct agent *agent = &poll->third->own_agent;

	poll->third->delayed_polls--;
	agent->receive(agent->context, poll->packet);
}

static void delay_poll(struct third *third, struct packet *packet)
{
	struct delayed_poll *poll = g_new(struct delayed_poll, 1);

	*poll = (struct delayed_poll){ .third = third, packet };
	event_init(&poll->event, packet->to->device->fabric->world, answer_late, poll);
	event_start(&poll->event, third->delay_us);
	third->delayed_polls++;
}

static bool eavesdrop(void *context, struct packet *packet)
{
	struct third *third = context;
	struct world *world = packet->to->device->fabric->world;
	struct sm_info info;

	wire_decode(&sm_info_layout, smp_data(packet), &info);
	if (packet_is_sm_info_set(packet)) {
		bool is_handover = packet->header.modifier == SM_CONTROL_HANDOVER;

		third->handovers += is_handover;
		if (info.state != (is_handover ? SM_MASTER : SM_STANDBY))
			world_fail(world,
				   "OpenSM would refuse control %u from a sender in state %u",
				   packet->header.modifier, info.state);
	} else if (packet_is_sm_info(packet) && packet_is_response(packet)) {
		third->answers++;
		third->answer = info;
		third->status = packet->header.status & ~STATUS_RETURNING;
	} else if (packet->header.method == METHOD_TRAP) {
		struct notice notice;

		wire_decode(&notice_layout, smp_data(packet), &notice);
		third->traps += notice.trap_number == TRAP_LOCAL_CHANGE;
	}
	if (third->is_hung && packet_is_sm_info(packet)) {
		g_free(packet);
	} else if (third->delay_us && packet_is_sm_info(packet) &&
		   packet->header.method == METHOD_GET) {
		delay_poll(third, packet);
	} else if (packet_is_sm_info_set(packet) && (third->ignores_sets || third->refuses_sets)) {
		wire_encode(&sm_info_layout, &third->sm->info, smp_data(packet));
		packet_answer(packet, third->refuses_sets ? OPENSM_REFUSAL : 0);
	} else {
		return third->own_agent.receive(third->own_agent.context, packet);
	}
	return true;
}

/* Whatever it is given, it stays in that state and asks nothing, unless it is a standby. */
static void start_third_on(struct sim *sim, struct third *third, struct sim_port *port,
			   unsigned priority, enum sm_state state)
{
	sim->foreign = foreign_sm_new(
		port, priority, state == SM_STANDBY ? FOREIGN_COMPLIANT : FOREIGN_NEVER_YIELDS);
	sim->foreign->info.state = state;
	*third = (struct third){ sim->foreign, .own_agent = sim->foreign->agent };
	sim->foreign->agent = (struct agent){ third, eavesdrop };
}

static void start_third(struct sim *sim, struct third *third, unsigned priority,
			enum sm_state state)
{
	sim_bring_up(sim);
	sim_watch(sim);
	start_third_on(sim, third, sim_host(sim, 4)->port, priority, state);
}

static bool names_third(struct sim *sim, const struct head *head)
{
	g_autofree char *guid = g_strdup_printf(GUID_FORMAT, sim->foreign->port->guid);

	return head_alarm(head, guid);
}

static void await_rule_of_third(struct sim *sim)
{
	AWAIT(sim, sim->foreign->info.state == SM_MASTER && !sim_masters(sim), SECONDS(3));
}

/* Returns whether it was answered. */
static bool ask(struct sim *sim, struct third *third, struct head *head, uint8_t method,
		uint32_t modifier)
{
	unsigned before = third->answers;

	foreign_sm_send(third->sm, head->port, method, modifier);
	sim_run(sim, MS(20));
	return third->answers > before;
}

static bool obeys(struct sim *sim, struct third *third, struct head *head, enum sm_control control)
{
	EXPECT(sim, ask(sim, third, head, METHOD_SET, control));
	return !third->status;
}

static void switch_runs_its_own_manager(struct sim *sim)
{
	struct third third;

	sim_bring_up(sim);
	sim_watch(sim);
	start_third_on(sim, &third, sim_switch(sim, sim->world.seed % 6)->ports, 0, SM_STANDBY);
	AWAIT(sim, names_third(sim, sim_master(sim)), SECONDS(1));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	third.sm->info.priority = 15;
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(5));
	EXPECT(sim, !sim_masters(sim) && third.handovers == 1);
	EXPECT(sim, names_third(sim, &sim->heads[0]) && names_third(sim, &sim->heads[1]));
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	sim_settle_keeping_lids(sim);
}

static void mute_port_delays_no_start_and_no_takeover(struct sim *sim)
{
	sim->foreign = foreign_sm_new(sim_host(sim, 4)->port, 15, FOREIGN_MUTE);
	sim->settle_timeout_us = SECONDS(3);

	struct head *old = busy_master(sim);

	head_crash(old);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_run(sim, SECONDS(30));
	EXPECT(sim, names_third(sim, sim_master(sim)));
	EXPECT(sim, head_log_count(sim_master(sim), "does not answer") == 1);
}

/* OpenSM's side of the election */

static void equal_priority_goes_to_the_lower_guid(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, PAIR_PRIORITY, SM_STANDBY);
	sim_run(sim, SECONDS(8));

	uint64_t guid = third.sm->port->guid;
	struct head *lowest = &sim->heads[sim->heads[1].port->guid < sim->heads[0].port->guid];

	if (guid < lowest->port->guid)
		EXPECT(sim, third.sm->info.state == SM_MASTER && !sim_masters(sim));
	else
		EXPECT(sim, third.sm->info.state == SM_STANDBY && sim_masters(sim) == 1 &&
				    sim_master(sim)->port->guid < guid);
}

static void poll_gets_the_guid_the_key_and_the_role(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 0, SM_NOT_ACTIVE);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		EXPECT(sim, ask(sim, &third, head, METHOD_GET, 0) && !third.status);

		struct sm_info first = third.answer;

		EXPECT(sim, first.guid == head->port->guid && first.sm_key == 1 &&
				    first.priority == PAIR_PRIORITY);
		EXPECT(sim, first.state == (head_is_master(head) ? SM_MASTER : SM_STANDBY));
		sim_run(sim, SECONDS(1));
		EXPECT(sim, ask(sim, &third, head, METHOD_GET, 0));
		EXPECT(sim, third.answer.activity != first.activity);
	}
}

static void m_key_guards_sm_info(struct sim *sim)
{
	struct third third;
	unsigned level = sim->world.seed % 4;

	sim_configure(sim, "m_key_protection_level", (char[]){ (char)('0' + level), 0 });
	start_third(sim, &third, 0, SM_NOT_ACTIVE);
	sim_run(sim, MS(100)); /* the standby learns its new M_Key when it next reads its port */
	third.sm->info.state = SM_MASTER;
	EXPECT(sim, !ask(sim, &third, sim_standby(sim), METHOD_SET, SM_CONTROL_HANDOVER));
	EXPECT(sim, ask(sim, &third, sim_master(sim), METHOD_GET, 0) == (level < 2));
	EXPECT(sim, third.answer.sm_key == (level == 0));
}

static void another_sm_key_has_no_say(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_MASTER);
	third.sm->info.sm_key = sim->world.seed % 2 ? 0 : UINT64_C(1) << 56;
	AWAIT(sim, head_alarm(sim_master(sim), "SM_Key"), SECONDS(1));
	for (enum sm_control control = SM_CONTROL_HANDOVER; control <= SM_CONTROL_DISCOVER;
	     control++)
		EXPECT(sim, !obeys(sim, &third, &sim->heads[0], control) &&
				    !obeys(sim, &third, &sim->heads[1], control));
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, !third.handovers);
}

/* Neither could take the subnet: OpenSM that is still discovering only sweeps again. */
static void higher_one_that_is_not_ready_gets_no_handover(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, sim->world.seed % 2 ? SM_DISCOVERING : SM_NOT_ACTIVE);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, !third.handovers && sim_end_watch(sim) <= CRASH_OUTAGE_US);
	third.sm->info.state = SM_STANDBY;
	await_rule_of_third(sim);
}

static void higher_one_never_takes_the_handover(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_STANDBY);
	*(sim->world.seed % 2 ? &third.ignores_sets : &third.refuses_sets) = true;
	sim->may_stay_unready = true;
	sim_run(sim, SECONDS(20));

	unsigned handovers = third.handovers;

	EXPECT(sim, handovers && sim_masters(sim) == 1);
	sim_run(sim, SECONDS(20));
	EXPECT(sim, third.handovers == handovers && names_third(sim, sim_master(sim)));
	sim_settle_keeping_lids(sim);
}

static void our_handover_is_lost(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_STANDBY);
	sim->fabric->loses = packet_is_sm_info_set;
	AWAIT(sim, sim->fabric->counts.lost, SECONDS(3));
	sim->fabric->loses = NULL;
	AWAIT(sim, third.sm->info.state == SM_MASTER && !sim_masters(sim), SECONDS(10));
}

/* OpenSM becomes a standby without waiting for the answer, and never sends it again. */
static void its_handover_is_lost(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_STANDBY);
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(3));
	sim->fabric->loses = packet_is_sm_info_set;
	third.sm->info.priority = 0;
	AWAIT(sim, third.sm->info.state == SM_STANDBY, SECONDS(2));
	AWAIT(sim, sim_masters(sim), SECONDS(3));
	sim_settle_keeping_lids(sim);
}

/* It waits for our HANDOVER, and each that it gets wipes its multicast and alias state. */
static void higher_master_gets_one_handover(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_MASTER);
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(20));
	EXPECT(sim, third.handovers == 1 && !sim_masters(sim));
}

static void slow_master_is_not_overlooked(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_MASTER);
	third.delay_us = MS(500);
	await_rule_of_third(sim);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head_crash(head);
		head_start(head);
	}

	uint64_t sets = sim->fabric->counts.sets;

	sim_run(sim, SECONDS(20));
	EXPECT(sim, sim->fabric->counts.sets == sets && !sim_masters(sim));
	third.delay_us = 0;
	AWAIT(sim, !third.delayed_polls, SECONDS(1));
}

/* OpenSM looks for a higher SM only when trap 144 or a sweep tells it to. */
static void lower_master_is_told_and_yields(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 0, SM_MASTER);

	struct head *master = sim_master(sim);

	AWAIT(sim, third.traps, SECONDS(3));
	EXPECT(sim, obeys(sim, &third, master, SM_CONTROL_HANDOVER));
	third.sm->info.state = SM_STANDBY;
	AWAIT(sim, !head_alarm(master, "two_masters"), SECONDS(1));
	sim_settle_keeping_lids(sim);
	EXPECT(sim, sim_master(sim) == master);
}

static void hung_master_is_replaced_by_opensm_timers(struct sim *sim)
{
	struct third third;
	const struct config *config = sim->heads[0].config;
	uint64_t poll_us = MS(config->sminfo_polling_timeout);

	start_third(sim, &third, 15, SM_STANDBY);
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(5));
	third.is_hung = true;
	sim_run(sim, config->polling_retry_number * poll_us - MS(100));
	EXPECT(sim, !sim_masters(sim));
	AWAIT(sim, sim_masters(sim), 2 * poll_us + SECONDS(1));
	sim_settle_keeping_lids(sim);
	EXPECT(sim, !head_status(sim_master(sim)).last_takeover.quiet);
}

static void dead_spine_deposes_no_other_master(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 15, SM_STANDBY);
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(3));
	device_set_power(sim_switch(sim, 4 + sim->world.seed % 2), false);
	sim_run(sim, SECONDS(20));
	EXPECT(sim, !sim_masters(sim) && third.handovers == 1);
}

static void only_the_master_commands_a_standby(struct sim *sim)
{
	struct third third;
	struct head *head = &sim->heads[sim->world.seed % 2];

	start_third(sim, &third, 15, SM_NOT_ACTIVE);
	EXPECT(sim, !obeys(sim, &third, head, SM_CONTROL_DISABLE));
	EXPECT(sim, !obeys(sim, &third, head, SM_CONTROL_HANDOVER));
	third.sm->info.state = SM_STANDBY;
	await_rule_of_third(sim);
	sim_run(sim, SECONDS(3));
	EXPECT(sim, !obeys(sim, &third, head, SM_CONTROL_DISCOVER + 1));
	EXPECT(sim, obeys(sim, &third, head, SM_CONTROL_DISABLE));
	sim_run(sim, SECONDS(3));
	EXPECT(sim, head_status(head).self.role == SM_NOT_ACTIVE);
	EXPECT(sim, obeys(sim, &third, head, SM_CONTROL_STANDBY));
	EXPECT(sim, head_status(head).self.role == SM_STANDBY);
	EXPECT(sim, obeys(sim, &third, head, SM_CONTROL_DISCOVER));
	sim_run(sim, SECONDS(3));
	EXPECT(sim, head_status(head).self.role == SM_STANDBY && !sim_masters(sim));
}

static void nobody_disables_the_standby_in_the_name_of_its_twin(struct sim *sim)
{
	struct third third;

	start_third(sim, &third, 0, SM_NOT_ACTIVE);
	third.sm->info.guid = sim_master(sim)->port->guid;
	third.sm->info.state = SM_MASTER;
	EXPECT(sim, !obeys(sim, &third, sim_standby(sim), SM_CONTROL_DISABLE));
	EXPECT(sim, head_status(sim_standby(sim)).self.role == SM_STANDBY);
}

/* With no Ethernet it looks up no route, so it must have both by then. */
static void standby_learns_of_a_second_route_to_the_master(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);
	struct device *first = sim_switch(sim, 4), *second = sim_switch(sim, 5);

	device_set_power(second, false);
	head_crash(standby);
	sim_run(sim, MS(100));
	head_start(standby);
	sim_settle(sim);
	device_set_power(second, true);
	sim_settle(sim);
	sim_run(sim, SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	sim_run(sim, MS(100));
	device_set_power(first, false);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, sim_master(sim) == master && !head_log_count(standby, "became_master"));
}

static const struct scenario scenarios[] = {
	SCENARIO(standby_learns_of_a_second_route_to_the_master, USUAL),
	BOTH_WAYS(switch_runs_its_own_manager, .settings = PAIR_SETTINGS),
	SCENARIO(nobody_disables_the_standby_in_the_name_of_its_twin, USUAL),
	BOTH_WAYS(mute_port_delays_no_start_and_no_takeover, USUAL),

	BOTH_WAYS(equal_priority_goes_to_the_lower_guid, .settings = PAIR_SETTINGS),
	SCENARIO(poll_gets_the_guid_the_key_and_the_role, .settings = PAIR_SETTINGS),
	SCENARIO(m_key_guards_sm_info, .settings = PAIR_SETTINGS " m_key 0x1234"),
	SCENARIO(another_sm_key_has_no_say, USUAL),
	SCENARIO(higher_one_that_is_not_ready_gets_no_handover, USUAL),
	BOTH_WAYS(higher_one_never_takes_the_handover, .settings = PAIR_SETTINGS),
	BOTH_WAYS(our_handover_is_lost, .settings = PAIR_SETTINGS),
	BOTH_WAYS(its_handover_is_lost, .settings = PAIR_SETTINGS),
	BOTH_WAYS(higher_master_gets_one_handover, .settings = PAIR_SETTINGS),
	SCENARIO(slow_master_is_not_overlooked, .settings = PAIR_SETTINGS),
	BOTH_WAYS(lower_master_is_told_and_yields, .settings = PAIR_SETTINGS),
	BOTH_WAYS(hung_master_is_replaced_by_opensm_timers, .settings = PAIR_SETTINGS),
	SCENARIO(dead_spine_deposes_no_other_master, .settings = PAIR_SETTINGS),
	SCENARIO(only_the_master_commands_a_standby, .settings = PAIR_SETTINGS),
};

SCENARIOS_MAIN(scenarios)
