/* Whether a takeover was quiet and fast, as the hosts and switches felt it. */
#include "tests/sim/audit.h"
#include "tests/sim/sim.h"

#include <string.h>

#define PROBE_US MS(10)

static void probe(void *context)
{
	struct sim *sim = context;

	event_start(&sim->watch.probe, PROBE_US);
	EACH_ITEM(struct host, host, sim->watch.probers)
		host_probe(host);
}

static int steady_group_at(const struct sim *sim, unsigned mlid)
{
	EACH_ITEM(struct host, host, sim->hosts->all)
		EACH_ITEM(const struct registration, registration, host->registrations)
			if (registration->kind == MEMBERSHIP && registration->state == HELD &&
			    registration->granted == mlid &&
			    !(sim->hosts->touched_groups >> registration->id & 1))
				return (int)registration->id;
	return -1;
}

static void check_flow(void *context, unsigned mlid)
{
	struct sim *sim = context;
	int id = sim->watch.is_on ? steady_group_at(sim, mlid) : -1;

	if (id >= 0 && !multicast_flows(sim->fabric, id))
		fabric_disturb(sim->fabric, DISTURBED_BY_MULTICAST_GAP, sim_switch(sim, 0));
}

void watch_init(struct sim *sim)
{
	sim->watch.probers = g_ptr_array_new();
	sim->fabric->observer.mft_changed = check_flow;
	event_init(&sim->watch.probe, &sim->world, probe, sim);
}

static void hold_steady(struct fabric *fabric, const struct sim_port *port)
{
	GByteArray *lids = fabric->steady_lids;

	if (port->is_exempt || !port->info.lid || (port->number && !link_is_up(port)))
		return;
	for (unsigned lid = port->info.lid; port_has_lid(port, lid); lid++) {
		while (lids->len <= lid)
			g_byte_array_append(lids, (const uint8_t *)"", 1);
		lids->data[lid] = true;
	}
}

void sim_watch(struct sim *sim)
{
	struct fabric *fabric = sim->fabric;
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	TRACE(&sim->world, TRACE_EVENTS, "== the watch begins");
	memset(fabric->disturbances, 0, sizeof fabric->disturbances);
	fabric->stray_alias_sets = 0;
	memset(&sim->hosts->probes, 0, sizeof sim->hosts->probes);
	sim->hosts->touched_groups = 0;
	sim->watch.loud_takeovers = 0;
	sim->watch.is_on = true;
	g_byte_array_set_size(fabric->steady_lids, 0);
	EACH_ITEM(struct device, device, fabric->switches)
		hold_steady(fabric, device->ports);
	EACH_ITEM(struct host, host, sim->hosts->all) {
		hold_steady(fabric, host->port);
		host->last_answer_us = sim->world.now_us;
		if (!host->port->is_exempt && link_is_up(host->port))
			g_ptr_array_add(candidates, host);
	}
	g_ptr_array_set_size(sim->watch.probers, 0);
	while (candidates->len && sim->watch.probers->len < 2)
		g_ptr_array_add(sim->watch.probers,
				g_ptr_array_steal_index_fast(
					candidates, random_below(&sim->world, candidates->len)));
	event_start(&sim->watch.probe, 0);
}

static uint64_t stop_probing(struct sim *sim)
{
	uint64_t outage_us = sim->hosts->probes.longest_gap_us;

	event_stop(&sim->watch.probe);
	EACH_ITEM(struct host, host, sim->watch.probers)
		outage_us = MAX(outage_us, sim->world.now_us - host->last_answer_us);
	return outage_us;
}

uint64_t sim_end_watch(struct sim *sim)
{
	sim->watch.is_on = false;
	g_byte_array_set_size(sim->fabric->steady_lids, 0);
	return stop_probing(sim);
}

const char *sim_disturbance(const struct sim *sim)
{
	for (enum disturbance what = 0; what < DISTURBANCE_COUNT; what++)
		if (sim->fabric->disturbances[what])
			return disturbance_text(what);
	return NULL;
}

uint64_t sim_expect_quiet(struct sim *sim, uint64_t outage_max_us)
{
	EXPECT(sim, sim->watch.is_on);
	sim_run(sim, MIN(SECONDS(1), 2 * outage_max_us));

	uint64_t outage_us = stop_probing(sim);

	TRACE(&sim->world, TRACE_EVENTS, "== the longest outage was %" PRIu64 " us", outage_us);
	sim_settle(sim);
	sim_end_watch(sim);
	/* Back to back, a head takes the whole fabric down with it, and there is nobody to tell. */
	if (sim->watch.loud_takeovers && sim->fabric->switches->len)
		world_fail(&sim->world, "a takeover that should have been quiet was not");
	if (sim_disturbance(sim))
		world_fail(&sim->world, "it was not quiet: %s", sim_disturbance(sim));
	if (outage_us > outage_max_us)
		world_fail(&sim->world, "the SA was away for %" PRIu64 " ms",
			   outage_us / US_PER_MS);
	return outage_us;
}

void sim_expect_no_query_lost(struct sim *sim)
{
	EXPECT(sim, !sim->watch.is_on);
	if (sim->hosts->probes.answered != sim->hosts->probes.sent)
		world_fail(&sim->world, "only %" PRIu64 " of %" PRIu64 " queries were answered",
			   sim->hosts->probes.answered, sim->hosts->probes.sent);
}
