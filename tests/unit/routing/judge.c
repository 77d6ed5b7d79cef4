/* Follows each packet on its own, hop by hop: slow, and too plain to be wrong as an engine is. */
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

/* `turns` is by link and the port that follows it. */
static bool reaches_loop(const struct route_plan *fabric, const uint8_t *turns, unsigned kind,
			 uint8_t *marks, uint32_t link)
{
	if (marks[link] != NEW)
		return marks[link] == OPEN;
	marks[link] = OPEN;

	uint32_t far = fabric->switches[link / STRIDE].links[link % STRIDE].far;

	for (unsigned port = 1; far != NO_SWITCH && port < STRIDE; port++)
		if (turns[link * STRIDE + port] & kind &&
		    reaches_loop(fabric, turns, kind, marks, far * STRIDE + port))
			return true;
	marks[link] = DONE;
	return false;
}

static bool has_loop(const struct route_plan *fabric, const uint8_t *turns, unsigned kind)
{
	g_autofree uint8_t *marks = g_malloc0_n(fabric->switch_count, STRIDE);

	for (uint32_t link = 0; link < fabric->switch_count * STRIDE; link++)
		if (reaches_loop(fabric, turns, kind, marks, link))
			return true;
	return false;
}

struct findings judge_beside(const struct route_plan *fabric, const struct turn *more, size_t count)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);
	g_autofree uint8_t *turns = g_malloc0_n(fabric->switch_count, STRIDE * STRIDE);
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
			for (int hop = 0; hop < hops; hop++) {
				load[path[hop]] += offset ? 0 : senders;
				findings.heaviest = MAX(findings.heaviest, load[path[hop]]);
				if (hop)
					turns[path[hop - 1] * STRIDE + path[hop] % STRIDE] |=
						senders ? ANY_ROUTE | HOST_ROUTE : ANY_ROUTE;
			}
		}
	for (size_t i = 0; i < count; i++) {
		const struct route_link *in = &fabric->switches[more[i].at].links[more[i].in];

		turns[(in->far * STRIDE + in->far_port) * STRIDE + more[i].out] |=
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
