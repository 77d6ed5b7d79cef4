/* Follows each packet on its own, hop by hop: slow, and too plain to be wrong as an engine is. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#define STRIDE (FABRIC_PORTS + 1)
#define MAX_PATH 256

/* Fills `path` with switch * STRIDE + port for each link taken. */
static int walk(const struct route_plan *fabric, const uint8_t *tables, uint32_t at,
		const struct route_target *target, unsigned lid, uint32_t *path)
{
	for (int hops = 0; hops < MAX_PATH; hops++) {
		uint8_t port = tables[(size_t)at * fabric->lid_count + lid];
		const struct route_switch *sw = &fabric->switches[at];

		if (at == target->home && port == target->port)
			return hops;
		if (port > sw->port_count || sw->links[port].far == NO_SWITCH)
			break;
		path[hops] = at * STRIDE + port;
		at = sw->links[port].far;
	}
	return -1;
}

int judge_hops(const struct route_plan *fabric, const uint8_t *tables, uint32_t from,
	       const struct route_target *target, unsigned lid)
{
	uint32_t path[MAX_PATH];

	return walk(fabric, tables, from, target, lid, path);
}

enum {
	ANY_ROUTE = 1,
	HOST_ROUTE = 2
};
enum {
	NEW,
	OPEN,
	DONE
};

#define VLS 2

/* The link that follows another by a port, and its VL, as link * VLS + VL. */
static uint32_t lane_after(const struct route_plan *fabric, uint32_t link, uint8_t port)
{
	const struct route_link *in = &fabric->switches[link / STRIDE].links[link % STRIDE];
	const struct port_mask *inputs = fabric->switches[in->far].last_hop_inputs;

	return (in->far * STRIDE + port) * VLS +
	       (inputs && port_mask_has(&inputs[port], in->far_port));
}

/* `turns` is by lane and the port that follows it. */
static bool reaches_loop(const struct route_plan *fabric, const uint8_t *turns, unsigned kind,
			 uint8_t *marks, uint32_t lane)
{
	if (marks[lane] != NEW)
		return marks[lane] == OPEN;
	marks[lane] = OPEN;
	for (unsigned port = 1; port < STRIDE; port++)
		if (turns[lane * STRIDE + port] & kind &&
		    reaches_loop(fabric, turns, kind, marks, lane_after(fabric, lane / VLS, port)))
			return true;
	marks[lane] = DONE;
	return false;
}

static bool has_loop(const struct route_plan *fabric, const uint8_t *turns, unsigned kind)
{
	g_autofree uint8_t *marks = g_malloc0_n(fabric->switch_count, STRIDE * VLS);

	for (uint32_t lane = 0; lane < fabric->switch_count * STRIDE * VLS; lane++)
		if (reaches_loop(fabric, turns, kind, marks, lane))
			return true;
	return false;
}

struct findings judge_beside(const struct route_plan *fabric, const struct turn *more, size_t count)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);
	g_autofree uint8_t *turns = g_malloc0_n(fabric->switch_count, STRIDE * VLS * STRIDE);
	g_autofree unsigned *load = g_new0(unsigned, fabric->switch_count *STRIDE);
	g_autofree unsigned *hosts = g_new0(unsigned, fabric->switch_count);
	const struct route_target *end = fabric->targets + fabric->target_count;
	struct findings findings = { 0 };
	uint32_t path[MAX_PATH];

	for (const struct route_target *target = fabric->targets; target < end; target++)
		hosts[target->home] += target_is_host(target);
	for (const struct route_target *target = fabric->targets; target < end; target++)
		for (size_t i = 0; i < fabric->switch_count << target->lmc; i++) {
			uint32_t from = i % fabric->switch_count, offset = i / fabric->switch_count;
			int hops = walk(fabric, tables, from, target, target->lid + offset, path);
			unsigned senders = target_is_host(target) ? hosts[from] : 0;

			findings.lost += hops < 0;
			if (senders && hops > (int)findings.longest)
				findings.longest = hops;
			for (int hop = 0, lane = 0; hop < hops; hop++) {
				findings.hops += senders;
				load[path[hop]] += offset ? 0 : senders;
				findings.heaviest = MAX(findings.heaviest, load[path[hop]]);
				if (hop)
					turns[lane * STRIDE + path[hop] % STRIDE] |=
						senders ? ANY_ROUTE | HOST_ROUTE : ANY_ROUTE;
				lane = hop ? lane_after(fabric, path[hop - 1], path[hop] % STRIDE)
					   : path[0] * VLS;
			}
		}
	for (size_t i = 0; i < count; i++) {
		const struct route_link *in = &fabric->switches[more[i].at].links[more[i].in];
		uint32_t link = in->far * STRIDE + in->far_port;

		turns[link * VLS * STRIDE + more[i].out] |= ANY_ROUTE | HOST_ROUTE;
		/* Any turn that changes the VL may be one of these too. */
		for (size_t j = 0; j < count; j++)
			if (more[j].at == in->far && more[j].out == in->far_port &&
			    route_plan_changes_vl(fabric, more[j]))
				turns[(link * VLS + 1) * STRIDE + more[i].out] |=
					ANY_ROUTE | HOST_ROUTE;
	}
	findings.loop = has_loop(fabric, turns, ANY_ROUTE);
	findings.hosts_loop = has_loop(fabric, turns, HOST_ROUTE);
	return findings;
}

struct findings judge(const struct route_plan *fabric)
{
	return judge_beside(fabric, NULL, 0);
}

struct findings solve_flawlessly(struct route_plan *fabric)
{
	route_solve(fabric);

	struct findings findings = judge(fabric);

	assert_null(fabric->flaw);
	assert_int_equal(findings.lost, 0);
	assert_false(findings.loop);
	assert_int_equal(fabric->heaviest_link, findings.heaviest);
	return findings;
}

unsigned judge_needless_moves(const struct route_plan *fabric, const uint8_t *before)
{
	unsigned moved = 0;

	for (size_t i = 0; i < fabric->target_count; i++)
		for (uint32_t at = 0; at < fabric->switch_count; at++) {
			const struct route_target *to = &fabric->targets[i];

			moved += judge_hops(fabric, before, at, to, to->lid) >= 0 &&
				 before[at * fabric->lid_count + to->lid] !=
					 fabric->switches[at].lft[to->lid];
		}
	return moved;
}

unsigned judge_shifts(const struct route_plan *fabric)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);
	const struct route_target *hosts = fabric->targets + fabric->switch_count;
	size_t count = 0;
	uint32_t path[MAX_PATH];
	unsigned worst = 0;

	while (hosts + count < fabric->targets + fabric->target_count &&
	       target_is_host(hosts + count))
		count++;
	for (size_t shift = 1; shift < count; shift++) {
		g_autofree unsigned *flows = g_new0(unsigned, fabric->switch_count *STRIDE);

		for (size_t i = 0; i < count; i++) {
			const struct route_target *to = &hosts[(i + shift) % count];
			int hops = walk(fabric, tables, hosts[i].home, to, to->lid, path);

			for (int hop = 0; hop < hops; hop++)
				if (++flows[path[hop]] > worst)
					worst++;
		}
	}
	return worst;
}
