#include "tests/sim/topology.h"

#include <assert.h>

enum {
	MTU_2048 = 4,
	MTU_4096 = 5,
	VLS_8 = 4,
	SPEED_HDR = 4,
	DEVICE_AGGREGATION_NODE = 0xcf09,
};

static struct model pick_model(struct world *world, const struct topology *topology)
{
	static const uint8_t speeds[] = { 0, 1, 2, 4, 8 };
	struct model model = { .mtu_cap = MTU_4096,
			       .vl_cap = VLS_8,
			       .speed_ext = SPEED_HDR,
			       .partition_cap = PORT_PKEYS_MAX,
			       .enforcement_cap = PKEY_BLOCK_SIZE,
			       .mft_cap = 1024,
			       .can_reregister = true,
			       .has_mft_top = true };

	if (!topology->mixed)
		return model;
	model.mtu_cap = random_between(world, MTU_2048, MTU_4096);
	model.vl_cap = random_between(world, 1, VLS_8);
	model.speed_ext = speeds[random_below(world, sizeof speeds)];
	model.partition_cap = 8 << random_below(world, 4);
	model.enforcement_cap = PKEY_BLOCK_SIZE * random_below(world, 2);
	model.has_enhanced_port0 = random_chance(world, 50);
	model.has_mft_top = random_chance(world, 70);
	model.mft_cap = model.has_mft_top ? 1024 : 64;
	return model;
}

static struct device *add_switch(struct fabric *fabric, const struct topology *topology,
				 unsigned port_count)
{
	struct model model = pick_model(fabric->world, topology);

	model.partition_cap = 8;
	return device_new(fabric, true, port_count + topology->has_aggregation_nodes, &model);
}

static struct sim_port *add_host(struct fabric *fabric, const struct topology *topology)
{
	struct world *world = fabric->world;
	struct model model = pick_model(world, topology);
	unsigned port_count = topology->mixed ? random_between(world, 1, 2) : 1;

	model.can_reregister = !random_chance(world, topology->without_reregister);
	if (model.can_reregister && random_chance(world, topology->without_spare_pkey))
		model.partition_cap = 2;

	struct device *device = device_new(fabric, false, port_count, &model);
	struct sim_port *port = &device->ports[random_between(world, 1, port_count)];

	port->is_exempt = model.partition_cap == 2;
	g_ptr_array_add(fabric->adapter_ports, port);
	return port;
}

/* Every other one can be told only by its NodeDescription. */
static void add_aggregation_node(struct device *inside, const struct topology *topology)
{
	struct model model = pick_model(inside->fabric->world, topology);
	struct device *device = device_new(inside->fabric, false, 1, &model);

	if (inside->index % 2)
		device->model.device_id = DEVICE_AGGREGATION_NODE;
	else
		g_strlcpy(device->name, "Aggregation Node", sizeof device->name);
	cable_connect(&device->ports[1], &inside->ports[inside->port_count]);
}

static struct sim_port *free_port(struct device *device)
{
	struct sim_port *port = &device->ports[1];

	while (port->far)
		port++;
	assert(port <= &device->ports[device->port_count]);
	return port;
}

static void add_isl(struct device *a, struct device *b)
{
	struct sim_port *port = free_port(a);

	cable_connect(port, free_port(b));
	g_ptr_array_add(a->fabric->isls, port);
}

static struct device *switch_at(const struct fabric *fabric, unsigned index)
{
	return fabric->switches->pdata[index];
}

static void add_switches(struct fabric *fabric, const struct topology *topology, unsigned count,
			 unsigned port_count)
{
	while (count--)
		add_switch(fabric, topology, port_count);
}

/* The leaves come first, then the spines, then the cores. */
static void build_tree(struct fabric *fabric, const struct topology *tree)
{
	unsigned first_spine = tree->pods * tree->leaves;
	unsigned first_core = first_spine + tree->pods * tree->spines;
	unsigned uplinks = tree->shape == SHAPE_THREE_LEVELS ? tree->spines : 0;

	add_switches(fabric, tree, first_spine, tree->spines + tree->hosts + 1);
	add_switches(fabric, tree, tree->pods * tree->spines, tree->leaves + uplinks);
	add_switches(fabric, tree, tree->spines * uplinks, tree->pods);
	for (unsigned i = 0; i < tree->pods * tree->spines; i++) {
		struct device *spine = switch_at(fabric, first_spine + i);
		unsigned pod = i / tree->spines, plane = i % tree->spines;

		for (unsigned leaf = 0; leaf < tree->leaves; leaf++)
			add_isl(switch_at(fabric, pod * tree->leaves + leaf), spine);
		for (unsigned core = 0; core < uplinks; core++)
			add_isl(spine, switch_at(fabric, first_core + plane * uplinks + core));
	}
}

static void build_dragonfly_plus(struct fabric *fabric, const struct topology *topology)
{
	unsigned first_spine = topology->pods * topology->leaves, spines = topology->spines;

	add_switches(fabric, topology, first_spine, spines + topology->hosts + 1);
	add_switches(fabric, topology, topology->pods * spines, topology->leaves + topology->pods);
	for (unsigned i = 0; i < first_spine * spines; i++)
		add_isl(switch_at(fabric, i / spines),
			switch_at(fabric, first_spine + i / spines / topology->leaves * spines +
						  i % spines));
	for (unsigned a = 0; a < topology->pods; a++)
		for (unsigned b = a + 1; b < topology->pods; b++)
			for (unsigned i = 0; i < 2; i++)
				add_isl(switch_at(fabric,
						  first_spine + a * spines + (b + i) % spines),
					switch_at(fabric,
						  first_spine + b * spines + (a + i) % spines));
}

static void build_irregular(struct fabric *fabric, const struct topology *topology)
{
	struct world *world = fabric->world;
	unsigned count = topology->leaves;

	assert(count > 1);
	add_switches(fabric, topology, count, count + topology->spines + topology->hosts);
	for (unsigned i = 1; i < count; i++)
		add_isl(switch_at(fabric, i), switch_at(fabric, random_below(world, i)));
	for (unsigned i = 0; i < topology->spines; i++) {
		unsigned from = random_below(world, count);
		unsigned to = (from + random_between(world, 1, count - 1)) % count;

		add_isl(switch_at(fabric, from), switch_at(fabric, to));
	}
}

static void build_regular(struct fabric *fabric, const struct topology *topology)
{
	unsigned size = topology->leaves, count = mesh_switches(topology->mesh, size);

	add_switches(fabric, topology, count, 2 * size + topology->hosts + 1);
	for (unsigned a = 0; a < count; a++)
		for (unsigned b = a + 1; b < count; b++)
			if (mesh_has_cable(topology->mesh, size, a, b))
				add_isl(switch_at(fabric, a), switch_at(fabric, b));
}

static struct topology with_defaults(struct topology topology)
{
	bool is_single = topology.shape == SHAPE_ONE_SWITCH;

	if (topology.shape != SHAPE_THREE_LEVELS && topology.shape != SHAPE_DRAGONFLY_PLUS)
		topology.pods = 1;
	if (is_single)
		topology.leaves = 1;
	topology.pods = topology.pods ? topology.pods : 2;
	topology.leaves = topology.leaves ? topology.leaves : 4;
	topology.spines = topology.spines ? topology.spines : 2;
	topology.hosts = topology.hosts ? topology.hosts : is_single ? 6 : 3;
	return topology;
}

void topology_build(struct fabric *fabric, const struct topology *topology)
{
	struct topology sized = with_defaults(*topology);

	if (sized.shape == SHAPE_BACK_TO_BACK) {
		struct sim_port *first = add_host(fabric, &sized);

		cable_connect(first, add_host(fabric, &sized));
		sized.leaves = 0;
	} else if (sized.shape == SHAPE_ONE_SWITCH) {
		add_switch(fabric, &sized, sized.hosts + 1);
	} else if (sized.shape == SHAPE_IRREGULAR) {
		build_irregular(fabric, &sized);
	} else if (sized.shape == SHAPE_REGULAR) {
		build_regular(fabric, &sized);
		sized.leaves = fabric->switches->len;
	} else if (sized.shape == SHAPE_DRAGONFLY_PLUS) {
		build_dragonfly_plus(fabric, &sized);
	} else {
		build_tree(fabric, &sized);
	}
	for (unsigned i = 0; i < sized.pods * sized.leaves * sized.hosts; i++)
		cable_connect(add_host(fabric, &sized),
			      free_port(switch_at(fabric, i / sized.hosts)));
	if (sized.has_aggregation_nodes)
		EACH_ITEM(struct device, device, fabric->switches)
			add_aggregation_node(device, &sized);
	EACH_ITEM(struct device, device, fabric->devices)
		device_set_power(device, true);
}
