#include "tests/unit/routing/fabrics.h"

#include <string.h>

#define SWITCH_GUIDS 0x1000
#define HOST_GUIDS 0x100000

struct route_plan *fabric_new(unsigned switches, unsigned max_lids)
{
	struct route_plan *fabric = g_new0(struct route_plan, 1);

	fabric->lid_count = DIV_ROUND_UP(max_lids + 1, LFT_BLOCK_SIZE) * LFT_BLOCK_SIZE;
	fabric->switches = g_new0(struct route_switch, switches);
	fabric->targets = g_new0(struct route_target, fabric->lid_count);
	fabric->switch_count = fabric->target_count = switches;
	route_plan_add_tables(fabric);
	for (uint32_t at = 0; at < switches; at++) {
		struct route_switch *sw = &fabric->switches[at];

		sw->guid = SWITCH_GUIDS + at;
		sw->name = g_strdup_printf("switch-%u", at);
		sw->links = g_new0(struct route_link, FABRIC_PORTS + 1);
		for (unsigned port = 0; port <= FABRIC_PORTS; port++)
			sw->links[port].far = NO_SWITCH;
		memset(sw->lft, LFT_NO_ROUTE, fabric->lid_count);
		fabric->targets[at] = (struct route_target){ sw->guid, at + 1, .home = at };
	}
	fabric_set_policy(fabric, "auto", NULL, NULL);
	return fabric;
}

static uint8_t add_port(struct route_plan *fabric, uint32_t at)
{
	g_assert(fabric->switches[at].port_count < FABRIC_PORTS);
	return ++fabric->switches[at].port_count;
}

void fabric_plug(struct route_plan *fabric, uint32_t a, uint8_t a_port, uint32_t b, uint8_t b_port)
{
	fabric->switches[a].links[a_port] = (struct route_link){ b, .far_port = b_port };
	fabric->switches[b].links[b_port] = (struct route_link){ a, .far_port = a_port };
}

void fabric_cable(struct route_plan *fabric, uint32_t a, uint32_t b)
{
	uint8_t a_port = add_port(fabric, a);

	fabric_plug(fabric, a, a_port, b, add_port(fabric, b));
}

void fabric_add_hosts(struct route_plan *fabric, uint32_t home, unsigned count, uint8_t lmc)
{
	while (count--) {
		const struct route_target *last = &fabric->targets[fabric->target_count - 1];
		unsigned span = 1U << lmc;
		unsigned lid = DIV_ROUND_UP(last->lid + (1U << last->lmc), span) * span;

		g_assert(lid + span <= fabric->lid_count);
		fabric->targets[fabric->target_count++] =
			(struct route_target){ HOST_GUIDS + lid, lid, lmc, home,
					       .port = add_port(fabric, home) };
	}
}

void fabric_add_aggregation_nodes(struct route_plan *fabric)
{
	for (uint32_t at = 0; at < fabric->switch_count; at++) {
		fabric_add_hosts(fabric, at, 1, 0);
		fabric->targets[fabric->target_count - 1].is_aggregation_node = true;
	}
}

void fabric_remove_target(struct route_plan *fabric, size_t index)
{
	memmove(&fabric->targets[index], &fabric->targets[index + 1],
		(--fabric->target_count - index) * sizeof(*fabric->targets));
}

void fabric_remove_switch(struct route_plan *fabric, uint32_t gone)
{
	struct route_switch *switches = fabric->switches;

	g_free(switches[gone].name);
	g_free(switches[gone].links);
	memmove(&switches[gone], &switches[gone + 1],
		(--fabric->switch_count - gone) * sizeof(*switches));
	for (struct route_switch *sw = switches; sw < switches + fabric->switch_count; sw++)
		for (struct route_link *link = sw->links; link <= sw->links + sw->port_count;
		     link++)
			if (link->far != NO_SWITCH && link->far >= gone)
				link->far = link->far == gone ? NO_SWITCH : link->far - 1;
	for (size_t i = fabric->target_count; i-- > 0;)
		if (fabric->targets[i].home == gone)
			fabric_remove_target(fabric, i);
		else
			fabric->targets[i].home -= fabric->targets[i].home > gone;
}

struct route_plan *fabric_two_levels(unsigned leaves, unsigned spines, unsigned cables,
				     unsigned hosts_per_leaf, uint8_t lmc)
{
	struct route_plan *fabric = fabric_new(
		leaves + spines, 3 * (leaves + spines) + (leaves * hosts_per_leaf << lmc));

	for (uint32_t leaf = 0; leaf < leaves; leaf++) {
		fabric_add_hosts(fabric, leaf, hosts_per_leaf, lmc);
		for (unsigned i = 0; i < spines * cables; i++)
			fabric_cable(fabric, leaf, leaves + (leaf + i / cables) % spines);
	}
	return fabric;
}

/* Here and above, neighbours are cabled in different orders, as they are in machine rooms. */
struct route_plan *fabric_three_levels(unsigned radix)
{
	unsigned half = radix / 2, leaves = radix * half, switches = 2 * leaves + half * half;
	struct route_plan *fabric = fabric_new(switches, 2 * switches + leaves * half + radix);

	for (uint32_t leaf = 0; leaf < leaves; leaf++) {
		uint32_t pod = leaf / half, spine = leaves + leaf, plane = (leaf + pod) % half;

		fabric_add_hosts(fabric, leaf, half, 0);
		for (unsigned i = 0; i < half; i++) {
			fabric_cable(fabric, leaf, leaves + pod * half + i);
			fabric_cable(fabric, spine, 2 * leaves + plane * half + (i + pod) % half);
		}
	}
	return fabric;
}

struct route_plan *fabric_dragonfly_plus(unsigned groups, unsigned size, unsigned hosts_per_leaf,
					 unsigned cables_per_pair)
{
	unsigned leaves = groups * size;
	struct route_plan *fabric = fabric_new(2 * leaves, leaves * (4 + hosts_per_leaf));
	g_autofree unsigned *cables = g_new0(unsigned, groups);

	g_assert(size > 0);
	for (unsigned i = 0; i < leaves; i++) {
		uint32_t first = i / size * 2 * size, leaf = first + i % size;

		fabric_add_hosts(fabric, leaf, hosts_per_leaf, 0);
		for (unsigned spine = 0; spine < size; spine++)
			fabric_cable(fabric, leaf, first + size + spine);
	}
	for (unsigned a = 0; a < groups; a++)
		for (unsigned b = a + 1; b < groups; b++)
			for (unsigned i = 0; i < cables_per_pair; i++)
				fabric_cable(fabric, (2 * a + 1) * size + cables[a]++ % size,
					     (2 * b + 1) * size + cables[b]++ % size);
	return fabric;
}

struct route_plan *fabric_ring(unsigned switches, unsigned hosts_each)
{
	struct route_plan *fabric = fabric_new(switches, switches * (hosts_each + 1));

	for (uint32_t at = 0; at < switches; at++) {
		fabric_add_hosts(fabric, at, hosts_each, 0);
		fabric_cable(fabric, at, (at + 1) % switches);
	}
	return fabric;
}

void fabric_cable_mesh(struct route_plan *fabric, enum mesh_shape shape, unsigned size, GRand *dice)
{
	g_autoptr(GArray) cables = g_array_new(false, false, sizeof(uint32_t[2]));

	for (uint32_t a = 0; a < fabric->switch_count; a++)
		for (uint32_t b = a + 1; b < fabric->switch_count; b++)
			if (mesh_has_cable(shape, size, a, b))
				g_array_append_vals(cables, (uint32_t[]){ a, b }, 1);
	while (cables->len) {
		unsigned i =
			dice ? (unsigned)g_rand_int_range(dice, 0, cables->len) : cables->len - 1;
		const uint32_t *ends = &g_array_index(cables, uint32_t, 2 * i);

		fabric_cable(fabric, ends[0], ends[1]);
		g_array_remove_index_fast(cables, i);
	}
}

struct route_plan *fabric_mesh_with_hosts(enum mesh_shape shape, unsigned size, unsigned hosts_each,
					  GRand *dice)
{
	unsigned switches = mesh_switches(shape, size);
	struct route_plan *fabric = fabric_new(switches, (hosts_each + 2) * switches);

	for (uint32_t at = 0; at < switches; at++)
		fabric_add_hosts(fabric, at, hosts_each, 0);
	fabric_cable_mesh(fabric, shape, size, dice);
	return fabric;
}

struct route_plan *fabric_mesh(enum mesh_shape shape, unsigned size, GRand *dice)
{
	return fabric_mesh_with_hosts(shape, size, 2, dice);
}

struct route_plan *fabric_random(GRand *dice, unsigned switches)
{
	struct route_plan *fabric = fabric_new(switches, 16 * switches + 16);

	for (uint32_t at = 0; at < switches; at++) {
		fabric_add_hosts(fabric, at, g_rand_int_range(dice, 0, 4),
				 g_rand_int_range(dice, 0, 2));
		if (at)
			fabric_cable(fabric, at, g_rand_int_range(dice, 0, at));
	}
	for (int extra = g_rand_int_range(dice, 0, 2 * switches); extra > 0; extra--) {
		uint32_t at = g_rand_int_range(dice, 0, switches);

		fabric_cable(fabric, at, g_rand_int_range(dice, 0, switches));
	}
	return fabric;
}

struct route_plan *fabric_any(GRand *dice)
{
	struct route_plan *fabric;
	unsigned size = g_rand_int_range(dice, 1, 24), shape = g_rand_int_range(dice, 0, 4);

	if (shape < 2)
		return fabric_random(dice, size);
	if (shape == 2)
		fabric = fabric_three_levels(size % 2 ? 4 : 6);
	else
		fabric = fabric_two_levels(2 + size / 2, 1 + size % 5, 1 + size % 2, 4, size % 3);
	for (int pulls = g_rand_int_range(dice, 0, 12); pulls > 0; pulls--)
		fabric_pull_any(fabric, dice);
	if (g_rand_boolean(dice))
		fabric_add_hosts(fabric, fabric->switch_count - 1, 1, 0);
	return fabric;
}

static size_t flood(const struct route_plan *fabric, uint32_t at, bool *seen)
{
	size_t count = 1;

	if (at == NO_SWITCH || seen[at])
		return 0;
	seen[at] = true;
	for (unsigned port = 1; port <= fabric->switches[at].port_count; port++)
		if (!fabric->switches[at].links[port].avoidance)
			count += flood(fabric, fabric->switches[at].links[port].far, seen);
	return count;
}

bool fabric_pull(struct route_plan *fabric, uint32_t at, uint8_t port)
{
	struct route_link link = fabric->switches[at].links[port];
	g_autofree bool *seen = g_new0(bool, fabric->switch_count);

	if (link.far == NO_SWITCH)
		return false;
	fabric->switches[at].links[port].far = NO_SWITCH;
	fabric->switches[link.far].links[link.far_port].far = NO_SWITCH;
	if (flood(fabric, 0, seen) == fabric->switch_count)
		return true;
	fabric_plug(fabric, at, port, link.far, link.far_port);
	return false;
}

bool fabric_pull_any(struct route_plan *fabric, GRand *dice)
{
	for (unsigned tries = 0; tries < 100; tries++) {
		uint32_t at = g_rand_int_range(dice, 0, fabric->switch_count);
		uint8_t port = g_rand_int_range(dice, 0, fabric->switches[at].port_count + 1);

		if (fabric_pull(fabric, at, port))
			return true;
	}
	return false;
}

bool fabric_avoid_any(struct route_plan *fabric, GRand *dice)
{
	uint32_t at = g_rand_int_range(dice, 0, fabric->switch_count);
	uint8_t port = g_rand_int_range(dice, 0, fabric->switches[at].port_count + 1);
	struct route_link link = fabric->switches[at].links[port];

	if (link.avoidance || link.far == at || !fabric_pull(fabric, at, port))
		return false;
	fabric_plug(fabric, at, port, link.far, link.far_port);
	fabric->switches[at].links[port].avoidance = true;
	fabric->switches[link.far].links[link.far_port].avoidance = true;
	return true;
}

void fabric_set_policy(struct route_plan *fabric, const char *engines, GArray *root_guids,
		       GArray *file_routes)
{
	g_auto(GStrv) names = g_strsplit(engines, ",", 0);
	g_autoptr(GArray) roots = root_guids;
	g_autoptr(GArray) routes = file_routes;

	g_clear_pointer(&fabric->policy, route_policy_free);
	fabric->policy = route_policy_new(&(struct config){
		.routing_engine = names, .root_guids = roots, .file_routes = routes });
}

uint8_t *fabric_tables(const struct route_plan *fabric)
{
	uint8_t *tables = g_malloc_n(fabric->switch_count, fabric->lid_count);

	for (size_t at = 0; at < fabric->switch_count; at++)
		memcpy(tables + at * fabric->lid_count, fabric->switches[at].lft,
		       fabric->lid_count);
	return tables;
}
