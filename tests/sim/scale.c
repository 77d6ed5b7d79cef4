/*
 * Brings up a large fat tree, fails it over, and prints what that cost: as the size grows, or with
 * --phases, for each twin in each phase at 11,664 hosts.
 */
#include "ha/observer.h"
#include "sm/base/counter.h"
#include "sm/readers.h"
#include "sm/sm.h"
#include "tests/sim/sim.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MIB (1024.0 * 1024)

static double cpu_s(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static double heap_mib(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (double)(heap.uordblks + heap.hblkhd) / MIB;
}

static double crash_and_weigh(struct head *head)
{
	double before_mib = heap_mib();

	head_crash(head);
	return before_mib - heap_mib();
}

static double table_mib(const struct fabric *fabric)
{
	double bytes = 0;

	EACH_ITEM(const struct device, device, fabric->switches)
		bytes += device->switch_info.lft_top + 1;
	return bytes / MIB;
}

/* Audits are the simulator's work and not the product's, so they are kept out of the times. */
static double await_ready_pair(struct sim *sim)
{
	double began_s = cpu_s();
	struct head *a = &sim->heads[0], *b = &sim->heads[1];

	AWAIT(sim,
	      head_is_master(a) != head_is_master(b) && !head_status(a).not_ready &&
		      !head_status(b).not_ready && head_status(sim_master(sim)).hosts_moved,
	      SECONDS(600));
	return cpu_s() - began_s;
}

static double await_takeover(struct sim *sim, struct head *successor)
{
	double began_s = cpu_s();

	AWAIT(sim,
	      head_is_master(successor) && sm_sweep_stats(twin_sm(head_twin(successor))).finished,
	      SECONDS(600));
	return cpu_s() - began_s;
}

static void measure(struct topology tree, const char *master_sm_lid, unsigned trace_level)
{
	struct sim *sim = sim_new(&(struct sim_options){ .topology = tree }, 1, trace_level);

	sim_configure(sim, "master_sm_lid", master_sm_lid);
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);

	double up_cpu_s = await_ready_pair(sim), up_s = (double)sim->world.now_us / US_PER_S;
	struct head *successor = sim_standby(sim);

	sim_settle(sim);
	sim_watch(sim);

	double master_mib = crash_and_weigh(sim_master(sim));
	double takeover_cpu_s = await_takeover(sim, successor);
	uint64_t outage_us = sim_expect_quiet(sim, SECONDS(10));

	printf("%6u %8u %10.1f %6.1f %9.1f %10.1f %9.0f %15.1f\n", sim->hosts->all->len,
	       sim->fabric->switches->len, table_mib(sim->fabric), up_s, up_cpu_s, master_mib,
	       (double)outage_us / US_PER_MS, takeover_cpu_s);
	fflush(stdout);
	sim_free(sim);
}

/* Phase by phase */

enum {
	STORM_GROUPS = 4,
	JOINS_AT_ONCE = 256,
};

struct profile {
	struct sim *sim;
	struct meter steps[2], jobs[2];
	double reading_ns; /* what the meter itself adds to a step */
	uint64_t began_us, link_bytes;
};

static double meter_reading_ns(void)
{
	struct meter idle = { 0 };

	while (idle.count < 100000)
		meter_end(&idle, meter_begin(&idle));
	return (double)idle.total_ns / (double)idle.count;
}

static void end_phase(struct profile *profile, const char *name, const struct head *master)
{
	const struct sim *sim = profile->sim;

	printf("%-10s %6.1f %8.1f", name,
	       (double)(sim->world.now_us - profile->began_us) / US_PER_S,
	       (double)(sim->ethernet.bytes_sent - profile->link_bytes) / MIB);
	for (unsigned role = 0; role < 2; role++) {
		struct meter *steps = &profile->steps[role ^ (master != sim->heads)];
		struct meter *jobs = &profile->jobs[role ^ (master != sim->heads)];
		double loop_ns =
			(double)steps->total_ns - (double)steps->count * profile->reading_ns;

		printf(" | %6.2f %9.2f %10.1f", loop_ns / 1e9, (double)jobs->total_ns / 1e9,
		       (double)steps->longest_ns / 1e6);
		*steps = *jobs = (struct meter){ 0 };
	}
	printf("\n");
	fflush(stdout);
	profile->began_us = sim->world.now_us;
	profile->link_bytes = sim->ethernet.bytes_sent;
}

static void join_storm(struct sim *sim)
{
	uint64_t asked = sim->hosts->acknowledgements;

	EACH_ITEM(struct host, host, sim->hosts->all) {
		for (unsigned group = 0; group < STORM_GROUPS; group++, asked++)
			host_want(host, MEMBERSHIP, CHURNED_GROUP + group, true);
		AWAIT(sim, sim->hosts->acknowledgements + JOINS_AT_ONCE >= asked, SECONDS(60));
	}
	AWAIT(sim, sim->hosts->acknowledgements >= asked, SECONDS(60));
	sim_run(sim, SECONDS(1));
}

static void play_pair_phases(struct profile *profile, struct head *master)
{
	struct sim *sim = profile->sim;
	struct head *standby = sim_other(sim, master);

	/* A digest finds it, and the snapshot that follows has a whole state to replace. */
	state_put_subnet((struct state *)twin_state(head_twin(standby)),
			 &(struct subnet_record){ 0 });
	AWAIT(sim, counter_value(head_runtime(standby), "replica_repairs"), SECONDS(120));
	await_ready_pair(sim);
	sim_run(sim, SECONDS(1));
	end_phase(profile, "repair", master);

	head_hand_over(master);
	AWAIT(sim, !master->handover.pending, SECONDS(600));
	await_takeover(sim, standby);
	await_ready_pair(sim);
	end_phase(profile, "handover", standby);

	printf("%-10s %.1f MiB\n", "heap", crash_and_weigh(standby));
	await_takeover(sim, master);
	end_phase(profile, "takeover", master);

	head_start(standby);
	await_ready_pair(sim);
	sim_run(sim, SECONDS(1));
	end_phase(profile, "rejoin", master);
	printf("%-10s %.1f MiB as standby\n", "heap", crash_and_weigh(standby));
}

static void play_phases(bool is_paired, const char *master_sm_lid, unsigned trace_level)
{
	struct sim_options options = { { SHAPE_THREE_LEVELS, .pods = 36, .leaves = 18, .spines = 18,
					 .hosts = 18 },
				       .is_unpaired = !is_paired };
	struct sim *sim = sim_new(&options, 1, trace_level);
	struct profile profile = { sim, .reading_ns = meter_reading_ns() };

	printf("%-26s | %-27s | standby\n", is_paired ? "A pair" : "A single SM", "master");
	printf("phase       sim_s link_MiB | loop_s workers_s longest_ms "
	       "| loop_s workers_s longest_ms\n");
	sim_configure(sim, "master_sm_lid", master_sm_lid);
	for (unsigned i = 0; i <= is_paired; i++) {
		sim->heads[i].step_meter = &profile.steps[i];
		sim->heads[i].job_meter = &profile.jobs[i];
		head_start(&sim->heads[i]);
	}
	AWAIT(sim, sim->hosts->acknowledgements >= sim->hosts->all->len, SECONDS(600));
	sim_run(sim, SECONDS(1));

	struct head *master = sim_master(sim);

	end_phase(&profile, "bring-up", master);
	join_storm(sim);
	end_phase(&profile, "joins", master);
	sim_run(sim, SECONDS(60));
	end_phase(&profile, "idle", master);
	if (is_paired)
		play_pair_phases(&profile, master);
	else
		printf("%-10s %.1f MiB\n\n", "heap", crash_and_weigh(master));
	sim_free(sim);
}

static void await_round(struct sim *sim, const struct fabric_poll *poll)
{
	uint64_t rounds = fabric_poll_stats(poll).table_rounds;

	AWAIT(sim, fabric_poll_stats(poll).table_rounds > rounds, SECONDS(3600));
}

/* The master is gone by then, so every SMP is the observer's. */
static void play_observer(unsigned trace_level)
{
	struct sim_options options = { { SHAPE_THREE_LEVELS, .pods = 36, .leaves = 18, .spines = 18,
					 .hosts = 18 },
				       .is_unpaired = true };
	struct sim *sim = sim_new(&options, 1, trace_level);
	struct head *head = &sim->heads[1];
	struct meter steps = { 0 };

	head_start(&sim->heads[0]);
	AWAIT(sim, sim->hosts->acknowledgements >= sim->hosts->all->len, SECONDS(600));
	head_crash(&sim->heads[0]);
	head_configure(head, "observe_only", "TRUE");
	head->step_meter = &steps;
	head_start(head);

	const struct fabric_poll *poll = observer_poll(twin_observer(head_twin(head)));
	uint64_t began_us = sim->world.now_us;

	AWAIT(sim, fabric_poll_stats(poll).has_read_all, SECONDS(600));
	printf("first reading: %.1f s, longest step %.1f ms\n",
	       (double)(sim->world.now_us - began_us) / US_PER_S, (double)steps.longest_ns / 1e6);

	uint64_t smps = sim->fabric->counts.smps;

	began_us = sim->world.now_us;
	steps = (struct meter){ 0 };
	await_round(sim, poll);
	printf("rounds: ports %.0f s, tables %.0f s, %.0f SMPs/s, longest step %.1f ms\n",
	       (double)fabric_poll_stats(poll).port_round_us / US_PER_S,
	       (double)fabric_poll_stats(poll).table_round_us / US_PER_S,
	       (double)(sim->fabric->counts.smps - smps) * US_PER_S /
		       (double)(sim->world.now_us - began_us),
	       (double)steps.longest_ns / 1e6);
	sim_free(sim);
}

/* The mean over every other one of the first cables, each pulled while counters are read, if any
 * are. */
static double repair_ms(struct sim *sim, unsigned first)
{
	enum {
		CABLES = 8
	};
	const struct head *head = &sim->heads[0];
	uint64_t total_us = 0;

	for (unsigned i = 0; i < CABLES; i++) {
		struct sim_port *isl = sim->fabric->isls->pdata[19 * (first + 2 * i)];
		uint64_t readings = counter_value(head_runtime(head), "traffic_readings");

		AWAIT(sim,
		      !readings || counter_value(head_runtime(head), "traffic_readings") > readings,
		      SECONDS(600));

		uint64_t began_us = sim->world.now_us;

		cable_set_plugged(isl, false);
		AWAIT(sim, !port_has_routes(isl) && !port_has_routes(isl->far), SECONDS(60));
		total_us += sim->world.now_us - began_us;
		sim_run(sim, SECONDS(3));
	}
	return (double)total_us / CABLES / US_PER_MS;
}

/* Sweeps and error counters are off, so that the figures are those of traffic counters alone. */
static void play_traffic(struct topology tree, unsigned trace_level)
{
	struct sim_options options = { tree, .is_unpaired = true,
				       .settings = "link_counter_interval_s 0 sweep_interval 0" };
	struct sim *sim = sim_new(&options, 1, trace_level);
	struct head *head = &sim->heads[0];
	struct meter steps = { 0 };

	head->step_meter = &steps;
	head_start(head);
	AWAIT(sim, sim->hosts->acknowledgements >= sim->hosts->all->len, SECONDS(600));
	sim_run(sim, SECONDS(10));

	double idle_ms = repair_ms(sim, 1);

	sim_run(sim, SECONDS(10));

	double before_mib = heap_mib();

	/* The sweep that a reload starts is over by the first reading. */
	head_configure(head, "perfmgr", "TRUE");
	AWAIT(sim, counter_value(head_runtime(head), "traffic_readings"), SECONDS(60));
	steps = (struct meter){ 0 };

	const struct traffic *traffic = readers_traffic(twin_readers(head_twin(head)));

	AWAIT(sim, traffic_stats(traffic).rounds, SECONDS(600));
	printf("%6u %6u %7.1f %6.2f %10.1f %8.1f", sim->hosts->all->len,
	       traffic_stats(traffic).ports, (double)traffic_stats(traffic).round_us / US_PER_S,
	       (double)steps.total_ns / 1e9, (double)steps.longest_ns / 1e6,
	       heap_mib() - before_mib);
	printf(" %9.1f %18.1f\n", idle_ms, repair_ms(sim, 2));
	fflush(stdout);
	sim_free(sim);
}

int main(int argc, char **argv)
{
	int hosts = 40000, trace_level = 0;
	gboolean by_phases = FALSE, observes = FALSE, reads_traffic = FALSE;
	g_autofree char *master_sm_lid = NULL;
	const GOptionEntry entries[] = {
		{ "hosts", 0, 0, G_OPTION_ARG_INT, &hosts, "Stop at this many (40000)", "N" },
		{ "master-sm-lid", 0, 0, G_OPTION_ARG_STRING, &master_sm_lid, "The option", "LID" },
		{ "phases", 0, 0, G_OPTION_ARG_NONE, &by_phases, "One size, phase by phase", NULL },
		{ "observer", 0, 0, G_OPTION_ARG_NONE, &observes, "That size, observed", NULL },
		{ "traffic", 0, 0, G_OPTION_ARG_NONE, &reads_traffic, "A round of perfmgr", NULL },
		{ "trace", 0, 0, G_OPTION_ARG_INT, &trace_level, "1: faults and logs", "LEVEL" },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;
	static const unsigned pod_counts[] = { 4, 10, 20, 40 };

	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error)) {
		fprintf(stderr, "%s\n", error->message);
		return EXIT_FAILURE;
	}
	if (!master_sm_lid)
		master_sm_lid = g_strdup("0");
	if (observes) {
		play_observer(trace_level);
		return EXIT_SUCCESS;
	}
	if (reads_traffic) {
		printf(" hosts  ports round_s loop_s longest_ms heap_MiB repair_ms "
		       "repair_in_round_ms\n");
		play_traffic((struct topology){ SHAPE_TWO_LEVELS, .pods = 1, .leaves = 36,
						.spines = 18, .hosts = 18 },
			     trace_level);
		play_traffic((struct topology){ SHAPE_THREE_LEVELS, .pods = 36, .leaves = 18,
						.spines = 18, .hosts = 18 },
			     trace_level);
		return EXIT_SUCCESS;
	}
	if (by_phases) {
		play_phases(false, master_sm_lid, trace_level);
		play_phases(true, master_sm_lid, trace_level);
		return EXIT_SUCCESS;
	}
	printf(" hosts switches tables_MiB   up_s  up_cpu_s master_MiB outage_ms takeover_cpu_s\n");
	for (size_t i = 0; i < G_N_ELEMENTS(pod_counts) && 1000 * (int)pod_counts[i] <= hosts; i++)
		measure((struct topology){ SHAPE_THREE_LEVELS, .pods = pod_counts[i], .leaves = 25,
					   .spines = 20, .hosts = 40 },
			master_sm_lid, trace_level);
	return EXIT_SUCCESS;
}
