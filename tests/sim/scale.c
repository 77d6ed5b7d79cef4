/* Brings up a large fat tree, fails it over, and prints what that cost as the size grows. */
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

	double before_mib = heap_mib();

	head_crash(sim_master(sim));

	double master_mib = before_mib - heap_mib(),
	       takeover_cpu_s = await_takeover(sim, successor);
	uint64_t outage_us = sim_expect_quiet(sim, SECONDS(10));

	printf("%6u %8u %10.1f %6.1f %9.1f %10.1f %9.0f %15.1f\n", sim->hosts->all->len,
	       sim->fabric->switches->len, table_mib(sim->fabric), up_s, up_cpu_s, master_mib,
	       (double)outage_us / US_PER_MS, takeover_cpu_s);
	fflush(stdout);
	sim_free(sim);
}

int main(int argc, char **argv)
{
	int hosts = 40000, trace_level = 0;
	g_autofree char *master_sm_lid = NULL;
	const GOptionEntry entries[] = {
		{ "hosts", 0, 0, G_OPTION_ARG_INT, &hosts, "Stop at this many (40000)", "N" },
		{ "master-sm-lid", 0, 0, G_OPTION_ARG_STRING, &master_sm_lid, "The option", "LID" },
		{ "trace", 0, 0, G_OPTION_ARG_INT, &trace_level, "1: the story", "LEVEL" },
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
	printf(" hosts switches tables_MiB   up_s  up_cpu_s master_MiB outage_ms takeover_cpu_s\n");
	for (size_t i = 0; i < G_N_ELEMENTS(pod_counts) && 1000 * (int)pod_counts[i] <= hosts; i++)
		measure((struct topology){ SHAPE_THREE_LEVELS, .pods = pod_counts[i], .leaves = 25,
					   .spines = 20, .hosts = 40 },
			master_sm_lid ? master_sm_lid : "0", trace_level);
	return EXIT_SUCCESS;
}
