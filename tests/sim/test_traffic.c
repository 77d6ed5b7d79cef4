/* Traffic counters on each kind of performance agent, and whose routes cross a link. */
#include "sm/model/route_load.h"
#include "sm/readers.h"
#include "tests/sim/scenario.h"

/* The first would fill 32 bits in a third of a second. */
#define FAST_WORDS UINT64_C(12000000000)
#define SLOW_WORDS 1000000
#define WAITS 50000

static const struct traffic *traffic_of(const struct head *head)
{
	const struct readers *readers = twin_readers(head_twin(head));

	return readers ? readers_traffic(readers) : NULL;
}

static const struct port *as_known(const struct head *head, const struct sim_port *port)
{
	return state_port(twin_state(head_twin(head)), port->device->guid, port->number);
}

static struct link_traffic seen_by(const struct head *head, const struct sim_port *port)
{
	if (traffic_of(head) && as_known(head, port) && as_known(head, port)->far)
		return traffic_from(traffic_of(head), as_known(head, port));
	return (struct link_traffic){ .words.quality = RATE_UNREAD, .wait.quality = RATE_UNREAD };
}

static struct link_traffic seen(struct sim *sim, const struct sim_port *port)
{
	return seen_by(sim_master(sim), port);
}

static bool is_about(struct rate rate, uint64_t per_s)
{
	return rate.quality == RATE_EXACT && ABS(rate.per_s - (double)per_s) <= (double)per_s / 100;
}

static struct sim_port *load(struct sim *sim, struct sim_port *port, uint64_t words)
{
	port->sent_words = (struct running_count){ 0, sim->world.now_us, words };
	port->waits = (struct running_count){ 0, sim->world.now_us, WAITS };
	return port;
}

static struct sim_port *any_isl(struct sim *sim)
{
	return random_item(&sim->world, sim->fabric->isls);
}

static void run_rounds(struct sim *sim, unsigned rounds)
{
	const struct traffic *traffic = traffic_of(sim_master(sim));
	uint64_t last = traffic_stats(traffic).rounds + rounds;

	AWAIT(sim, traffic_stats(traffic).rounds >= last, SECONDS(30));
}

static struct sim_port *loaded_isl_between(struct sim *sim, struct pma_model agents, uint64_t words)
{
	struct sim_port *isl = any_isl(sim);

	isl->device->pma = isl->far->device->pma = agents;
	sim_bring_up(sim);
	load(sim, isl, words);
	run_rounds(sim, 3);
	return isl;
}

static void each_direction_has_its_rates(struct sim *sim)
{
	struct sim_port *isl = loaded_isl_between(sim, (struct pma_model){ 0 }, FAST_WORDS);
	struct traffic_stats stats = traffic_stats(traffic_of(sim_master(sim)));
	uint64_t bytes = masters_count(sim, "traffic_bytes"), began_us = sim->world.now_us;

	EXPECT(sim, is_about(seen(sim, isl).words, FAST_WORDS));
	EXPECT(sim, is_about(seen(sim, isl).packets, FAST_WORDS / 1000));
	EXPECT(sim, is_about(seen(sim, isl).wait, WAITS));
	EXPECT(sim,
	       is_about(seen(sim, isl->far).words, 0) && is_about(seen(sim, isl->far).wait, 0));
	EXPECT(sim, stats.ports == 2 * (sim->fabric->isls->len + sim->fabric->adapter_ports->len));
	EXPECT(sim, stats.waiting_ports == 1 && !stats.ports_with_full_counter);
	run_rounds(sim, 5);

	float per_s = (float)(masters_count(sim, "traffic_bytes") - bytes) * US_PER_S /
		      (float)(sim->world.now_us - began_us);

	EXPECT(sim, is_about((struct rate){ per_s, RATE_EXACT }, 4 * FAST_WORDS));
	sim_settle(sim);
}

static void narrow_wait_fills(struct sim *sim)
{
	struct sim_port *isl = loaded_isl_between(
		sim, (struct pma_model){ .lacks_extended_wait = true }, FAST_WORDS);

	EXPECT(sim, is_about(seen(sim, isl).wait, WAITS));
	isl->waits.total = UINT32_MAX;
	run_rounds(sim, 1);
	EXPECT(sim,
	       seen(sim, isl).wait.quality == RATE_FILLED && seen(sim, isl).wait.per_s > WAITS);
	run_rounds(sim, 1);
	EXPECT(sim, seen(sim, isl).wait.quality == RATE_FULL);
	EXPECT(sim, is_about(seen(sim, isl).words, FAST_WORDS));
	EXPECT(sim, traffic_stats(traffic_of(sim_master(sim))).ports_with_full_counter == 1);
	load(sim, isl, FAST_WORDS);
	run_rounds(sim, 2);
	EXPECT(sim, is_about(seen(sim, isl).wait, WAITS));
}

static void expect_narrow_counters(struct sim *sim, struct pma_model agents, bool has_wait)
{
	struct sim_port *isl = loaded_isl_between(sim, agents, SLOW_WORDS);

	EXPECT(sim, is_about(seen(sim, isl).words, SLOW_WORDS));
	EXPECT(sim, has_wait ? is_about(seen(sim, isl).wait, WAITS)
			     : seen(sim, isl).wait.quality == RATE_ABSENT);
	load(sim, isl, FAST_WORDS);
	run_rounds(sim, 3);
	EXPECT(sim, seen(sim, isl).words.quality == RATE_FULL);
}

static void old_agent(struct sim *sim)
{
	expect_narrow_counters(
		sim, (struct pma_model){ .lacks_extended = true, .lacks_wait = true }, false);
}

static void agent_without_class_port_info(struct sim *sim)
{
	expect_narrow_counters(sim, (struct pma_model){ .lacks_class_port_info = true }, false);
}

static void agent_refuses_what_it_offers(struct sim *sim)
{
	expect_narrow_counters(sim, (struct pma_model){ .refuses_extended = true }, true);
}

static void another_tool_clears(struct sim *sim)
{
	struct sim_port *isl = loaded_isl_between(sim, (struct pma_model){ 0 }, FAST_WORDS);
	uint64_t bytes = masters_count(sim, "traffic_bytes");

	sim_run(sim, MS(500));
	load(sim, isl, FAST_WORDS);
	run_rounds(sim, 1);
	EXPECT(sim, seen(sim, isl).words.quality == RATE_CLEARED);
	EXPECT(sim, seen(sim, isl).words.per_s > 0 && seen(sim, isl).words.per_s < FAST_WORDS);
	EXPECT(sim, masters_count(sim, "traffic_bytes") - bytes < 4 * FAST_WORDS);
	run_rounds(sim, 1);
	EXPECT(sim, is_about(seen(sim, isl).words, FAST_WORDS));
}

static void all_ones_is_no_reading(struct sim *sim)
{
	struct sim_port *isl = loaded_isl_between(sim, (struct pma_model){ 0 }, 0);

	isl->sent_words.total = UINT64_MAX;
	run_rounds(sim, 1);
	EXPECT(sim, !rate_is_known(seen(sim, isl).words));
	isl->sent_words.total = FAST_WORDS;
	run_rounds(sim, 2);
	EXPECT(sim, is_about(seen(sim, isl).words, 0) && !masters_count(sim, "traffic_bytes"));
}

static void redirection_is_followed(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = load(sim, sim_host(sim, 1)->port, FAST_WORDS);
	struct pma_model *pma = &port->device->pma;

	pma->redirection = (struct pma_redirection){ port->info.lid, 0xffff, 77, 0 };
	port->errors[COUNT_TRANSMIT_DISCARDS] = 1;
	sim_run(sim, SECONDS(12));
	EXPECT(sim, is_about(seen(sim, port).wait, WAITS));
	EXPECT(sim, health_port_errors(readers_health(twin_readers(head_twin(sim_master(sim)))),
				       as_known(sim_master(sim), port)));

	pma->redirection.pkey = 0x8765;
	run_rounds(sim, 2);
	EXPECT(sim, seen(sim, port).wait.quality == RATE_UNREAD);

	pma->redirection.pkey = 0xffff;
	pma->redirects_for_ever = true;
	pma->queries = 0;
	run_rounds(sim, 2);
	EXPECT(sim, seen(sim, port).wait.quality == RATE_UNREAD && pma->queries < 20);
}

static void far_end_counts_for_a_silent_agent(struct sim *sim)
{
	struct sim_port *isl = loaded_isl_between(sim, (struct pma_model){ 0 }, FAST_WORDS);

	for (unsigned is_busy = 0; is_busy <= 1; is_busy++) {
		uint64_t failures = masters_count(sim, "traffic_readings_failed");

		isl->device->pma = (struct pma_model){ .is_silent = !is_busy, .is_busy = is_busy };
		run_rounds(sim, 3);
		EXPECT(sim, seen(sim, isl).wait.quality == RATE_UNREAD);
		EXPECT(sim, is_about(seen(sim, isl).words, FAST_WORDS));
		EXPECT(sim, masters_count(sim, "traffic_readings_failed") > failures);
	}
	isl->device->pma.is_busy = false;
	run_rounds(sim, 2);
	EXPECT(sim, is_about(seen(sim, isl).wait, WAITS));
}

static void hosts_can_be_spared(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *port = load(sim, sim_host(sim, 1)->port, FAST_WORDS);

	run_rounds(sim, 3);
	EXPECT(sim, is_about(seen(sim, port).words, FAST_WORDS) && !port->device->pma.queries);
}

static void new_master_soon_has_rates(struct sim *sim)
{
	struct head *master = busy_master(sim), *successor = sim_standby(sim);
	struct sim_port *isl = load(sim, any_isl(sim), FAST_WORDS);

	head_crash(master);
	AWAIT(sim, is_about(seen_by(successor, isl).wait, WAITS), SECONDS(12));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);

	uint64_t rounds = traffic_stats(traffic_of(successor)).rounds;

	sim_run(sim, SECONDS(60));
	EXPECT(sim, traffic_stats(traffic_of(successor)).rounds == rounds);
}

static void observer_reads_them(struct sim *sim)
{
	struct head *observer = &sim->heads[1];
	struct sim_port *isl = load(sim, any_isl(sim), FAST_WORDS);

	head_configure(observer, "observe_only", "TRUE");
	head_configure(observer, "perfmgr", "TRUE");
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(5));
	head_start(observer);
	AWAIT(sim, is_about(seen_by(observer, isl).wait, WAITS), SECONDS(30));
}

static void reload_starts_and_stops_them(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *isl = load(sim, any_isl(sim), FAST_WORDS);

	sim_run(sim, SECONDS(12));
	EXPECT(sim, !isl->device->pma.queries);
	sim_configure(sim, "perfmgr", "TRUE");
	AWAIT(sim, is_about(seen(sim, isl).wait, WAITS), SECONDS(12));
	isl->device->pma = (struct pma_model){ .is_silent = true };
	sim_configure(sim, "perfmgr_sweep_time_s", "1");
	AWAIT(sim, isl->device->pma.queries, SECONDS(2));
	sim_configure(sim, "perfmgr", "FALSE");
	sim_run(sim, SECONDS(1));
	isl->device->pma.queries = 0;
	sim_run(sim, SECONDS(10));
	EXPECT(sim, !isl->device->pma.queries && !traffic_of(sim_master(sim)));
}

/* Routes by link */

/* How many routes from one port to a LID leave by `exit`, by the switches' real tables. */
static unsigned crossings(const struct sim_port *from, unsigned lid, const struct sim_port *exit)
{
	for (const struct sim_port *at = from; !port_has_lid(from, lid);
	     at = &at->far->device->ports[switch_route(at->far->device, lid)]) {
		if (at == exit)
			return 1;
		if (!at->far->device->is_switch)
			break;
	}
	return 0;
}

static void expect_load(struct sim *sim, const struct sim_port *exit)
{
	const struct head *head = sim_standby(sim);
	const GPtrArray *hosts = sim->fabric->adapter_ports;
	const struct port *port = as_known(head, exit);
	struct route_load *load = route_load_new();
	g_autofree unsigned *from = g_new0(unsigned, hosts->len);
	struct port_load whole = { 0 };

	route_load_watch(load, port_id_of(port));
	while (route_load_step(load, twin_state(head_twin(head))))
		continue;
	EACH_ITEM(const struct sim_port, to, hosts) {
		for (unsigned lid = to->info.lid; port_has_lid(to, lid); lid++) {
			unsigned routes = 0;

			for (unsigned i = 0; i < hosts->len; i++) {
				routes += crossings(hosts->pdata[i], lid, exit);
				from[i] += crossings(hosts->pdata[i], lid, exit);
			}
			EXPECT(sim, route_load_to(load, port, lid) == routes);
			whole.routes += routes;
			whole.destinations += routes > 0;
		}
	}
	for (unsigned i = 0; i < hosts->len; i++)
		EXPECT(sim,
		       route_load_from(load, port, as_known(head, hosts->pdata[i])) == from[i]);
	EXPECT(sim, route_load_of(load, port).routes == whole.routes);
	EXPECT(sim, route_load_of(load, port).destinations == whole.destinations);
	route_load_free(load);
}

static void routes_are_counted(struct sim *sim)
{
	sim_bring_up(sim);
	sim_let_routes_even_out(sim);
	sim_settle(sim);
	EACH_ITEM(const struct device, device, sim->fabric->devices)
		for (unsigned number = 1; number <= device->port_count; number++)
			if (link_is_up(&device->ports[number]))
				expect_load(sim, &device->ports[number]);
}

static void routes_are_counted_with_lmc(struct sim *sim)
{
	routes_are_counted(sim);
}

static void routes_are_counted_back_to_back(struct sim *sim)
{
	routes_are_counted(sim);
}

static void count_outlives_devices(struct sim *sim)
{
	sim_bring_up(sim);

	const struct state *state = twin_state(head_twin(sim_master(sim)));
	struct route_load *load = route_load_new();

	route_load_watch(load, port_id_of(as_known(sim_master(sim), sim_host(sim, 1)->port)));
	for (bool is_on = false; route_load_step(load, state); is_on = !is_on) {
		device_set_power(sim_host(sim, 1)->port->device, is_on);
		device_set_power(sim_host(sim, -2)->port->device, is_on);
		sim_run(sim, MS(300));
	}
	EACH_NODE(node, state)
		EACH_PORT(port, node)
			EXPECT(sim, route_load_of(load, port).destinations <=
					    sim->fabric->adapter_ports->len);
	route_load_free(load);
}

#define EVERY_SECOND "perfmgr TRUE perfmgr_sweep_time_s 1 "
#define PERFMGR USUAL, .settings = EVERY_SECOND

static const struct scenario scenarios[] = {
	BOTH_WAYS(each_direction_has_its_rates, PERFMGR),
	SCENARIO(narrow_wait_fills, PERFMGR),
	SCENARIO(old_agent, PERFMGR),
	SCENARIO(agent_without_class_port_info, PERFMGR),
	SCENARIO(agent_refuses_what_it_offers, PERFMGR),
	SCENARIO(another_tool_clears, PERFMGR),
	SCENARIO(all_ones_is_no_reading, PERFMGR),
	SCENARIO(redirection_is_followed, PERFMGR),
	SCENARIO(far_end_counts_for_a_silent_agent, PERFMGR),
	SCENARIO(hosts_can_be_spared,
		 .settings = EVERY_SECOND "perfmgr_ignore_cas TRUE link_counter_interval_s 0"),
	BOTH_WAYS(new_master_soon_has_rates, .settings = "perfmgr TRUE"),
	SCENARIO(observer_reads_them, .is_unpaired = true),
	SCENARIO(reload_starts_and_stops_them, .settings = "link_counter_interval_s 0"),
	BOTH_WAYS(routes_are_counted, .topology.shape = SHAPE_THREE_LEVELS),
	SCENARIO(routes_are_counted_with_lmc, .settings = "lmc 2"),
	SCENARIO(routes_are_counted_back_to_back, .topology.shape = SHAPE_BACK_TO_BACK),
	SCENARIO(count_outlives_devices, USUAL),
};

SCENARIOS_MAIN(scenarios)
