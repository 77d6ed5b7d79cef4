#include "sm/plan/cabling.h"
#include "tests/unit/config/memory_files.h"

#include <string.h>

/* Three pods of four leaves and two spines, under four cores. A leaf has two cables to a spine. */
#define LEAF(pod, index) (0x100 + 0x10 * (pod) + (index))
#define SPINE(pod, index) (0x200 + 0x10 * (pod) + (index))
#define CORE(index) (0x300 + (index))
#define HOST(leaf) (0x1000 + (leaf))

enum {
	PORTS = 12,
	HOST_PORT = 5,
	SPARE = 11,
	WIDTH_1X = 1,
	WIDTH_4X = 2,
};

static struct state *state;

static void put_port(uint64_t guid, unsigned number, struct port_info info)
{
	state_put_port(state, &(struct port_record){ guid, number, .info = info });
}

static struct port_info qdr(uint8_t width)
{
	return (struct port_info){ .state = PORT_ACTIVE, .width_active = width, .speed_active = 4 };
}

static void put_node(uint64_t guid, enum node_type type, uint8_t level, const char *name)
{
	struct node_record record = { guid, .level = level };

	record.info.type = type;
	record.info.port_count = type == NODE_SWITCH ? PORTS : 1;
	g_snprintf((char *)record.description, sizeof record.description, "n%" PRIx64, guid);
	if (name)
		g_strlcpy((char *)record.description, name, sizeof record.description);
	state_put_node(state, &record);
}

static void cable(uint64_t guid, unsigned number, uint64_t far, unsigned far_number)
{
	state_put_link(state, &(struct link_record){ guid, number, far, far_number });
	put_port(guid, number, qdr(WIDTH_4X));
	put_port(far, far_number, qdr(WIDTH_4X));
}

static void pull(uint64_t guid, unsigned number)
{
	state_remove_link(state, &(struct link_record){ .node_guid = guid, .number = number });
}

static void add_leaf(unsigned pod, unsigned index)
{
	uint64_t leaf = LEAF(pod, index);

	put_node(leaf, NODE_SWITCH, 2, NULL);
	put_node(HOST(leaf), NODE_CA, 0, NULL);
	cable(leaf, HOST_PORT, HOST(leaf), 1);
	for (unsigned up = 0; up < 4; up++)
		cable(leaf, 1 + up, SPINE(pod, up / 2), 1 + 2 * index + up % 2);
}

static int build_tree(__attribute__((unused)) void **fixture)
{
	state = state_new();
	for (unsigned core = 0; core < 4; core++)
		put_node(CORE(core), NODE_SWITCH, 0, NULL);
	for (unsigned pod = 0; pod < 3; pod++) {
		for (unsigned core = 0; core < 4; core++) {
			put_node(SPINE(pod, core / 2), NODE_SWITCH, 1, NULL);
			cable(SPINE(pod, core / 2), 9 + core % 2, CORE(core), 1 + pod);
		}
		for (unsigned index = 0; index < 4; index++)
			add_leaf(pod, index);
	}
	return 0;
}

static int free_tree(__attribute__((unused)) void **fixture)
{
	state_free(state);
	return 0;
}

static void assert_odd(bool is_tree, const char *expected)
{
	g_autoptr(AutoConfig) config = load_valid("", NULL, NULL);
	g_autoptr(GArray) oddities = cabling_oddities(config, state, is_tree);
	g_autoptr(GString) all = g_string_new(NULL);

	for (unsigned i = 0; i < oddities->len; i++) {
		const struct oddity *oddity = &g_array_index(oddities, struct oddity, i);
		g_autofree char *text = oddity_text(config, oddity);

		g_string_append_printf(all, "%s: %s\n", oddity_kind_name(oddity->kind), text);
	}
	assert_string_equal(all->str, expected);
}

TEST(a_sound_tree_has_nothing_odd_even_with_a_pod_of_one_leaf)
{
	assert_odd(true, "");
	for (unsigned index = 1; index < 4; index++)
		state_remove_node(state, &(struct node_record){ .guid = LEAF(2, index) });
	assert_odd(true, "");
	state_free(state);
	state = state_new();
	assert_odd(true, "");
}

TEST(levels_count_only_in_a_tree)
{
	cable(LEAF(0, 0), SPARE, LEAF(0, 1), SPARE);
	cable(LEAF(1, 0), SPARE, CORE(0), SPARE);
	cable(CORE(1), SPARE, CORE(1), PORTS);
	put_node(1, NODE_CA, 0, "head");
	cable(CORE(2), SPARE, 1, 1);
	put_node(2, NODE_CA, 0, "Aggregation Node");
	cable(CORE(2), PORTS, 2, 1);
	assert_odd(true,
		   "self_cable: n301 port 11 is cabled to its own port 12\n"
		   "level_cable: n100 port 11 to n101 port 11 joins two switches of one level\n"
		   "skipping_cable: n110 port 11 to n300 port 11 skips a level\n"
		   "high_host: n302 port 11 to head puts a host above the leaves\n");
	assert_odd(false, "self_cable: n301 port 11 is cabled to its own port 12\n");
}

TEST(uplinks_are_compared_with_those_of_the_level)
{
	pull(LEAF(0, 0), 1);
	cable(LEAF(1, 0), 1, SPINE(1, 1), SPARE);
	cable(LEAF(2, 0), 1, SPINE(0, 0), SPARE);
	assert_odd(true, "few_uplinks: n100 has 3 uplinks, where most of its level have 4\n"
			 "uplink_spread: n110 has 3 uplinks to one switch, where most of its level "
			 "have no more than 2\n"
			 "uplink_ends: n120 has its uplinks to other switches than its neighbours "
			 "do\n");
	assert_odd(false, "");
}

TEST(a_pod_that_has_lost_a_spine_is_reported_once)
{
	/* One more sound leaf keeps those in the majority. */
	add_leaf(2, 5);
	pull(LEAF(0, 0), 1);
	pull(LEAF(0, 1), 1);
	state_remove_node(state, &(struct node_record){ .guid = SPINE(1, 0) });
	assert_odd(true, "few_uplinks: n100 has 3 uplinks, where most of its level have 4\n"
			 "few_uplinks: n101 has 3 uplinks, where most of its level have 4\n"
			 "few_uplinks: n110 and the other 3 of its pod each have 2 of the usual 4 "
			 "uplinks: a switch above them may be down\n");
}

TEST(a_switch_that_is_cut_off_is_reported_once)
{
	for (unsigned up = 1; up <= 4; up++)
		pull(LEAF(0, 0), up);
	assert_odd(true, "cut_off: n100 is cut off from the other switches\n");
	put_node(LEAF(0, 0), NODE_SWITCH, 0, NULL);
	assert_odd(true, "cut_off: n100 is cut off from the other switches\n");
}

TEST(a_slow_link_is_odd_among_the_same_models_unless_many_are_so)
{
	struct node_record older = state_node(state, HOST(LEAF(0, 0)))->record;

	put_port(LEAF(0, 0), HOST_PORT, qdr(WIDTH_1X));
	assert_odd(false, "slow_link: n100 port 5 to n1100 runs 1x at 10 Gb/s, where most of its "
			  "like run 4x at 40 Gb/s\n");
	older.info.device_id = 1;
	state_put_node(state, &older);
	assert_odd(false, "");
	for (unsigned index = 0; index < 4; index++)
		put_port(LEAF(1, index), HOST_PORT, qdr(WIDTH_1X));
	assert_odd(false, "");
}

TEST(a_link_below_what_its_ends_can_do_is_reported_once)
{
	struct port_info info = qdr(WIDTH_1X);

	info.width_supported = info.width_enabled = WIDTH_1X | WIDTH_4X;
	info.speed_supported = info.speed_enabled = 7;
	put_port(LEAF(0, 0), HOST_PORT, info);
	put_port(HOST(LEAF(0, 0)), 1, info);
	assert_odd(true, "degraded_link: n100 port 5 to n1100 runs 1x at 10 Gb/s, where both ends "
			 "can do 4x at 40 Gb/s\n");
}

TEST(a_lid_may_be_held_twice_through_an_lmc)
{
	put_port(CORE(0), 0, (struct port_info){ .lid = 6 });
	put_port(CORE(1), 0, (struct port_info){ .lid = 7 });
	put_port(HOST(LEAF(0, 0)), 1, (struct port_info){ .lid = 4, .lmc = 2 });
	put_port(HOST(LEAF(0, 1)), 1, (struct port_info){ .lid = UINT16_MAX });
	put_port(HOST(LEAF(0, 2)), 1, (struct port_info){ .lid = UINT16_MAX });
	assert_odd(true, "shared_lid: n300 and n1100 both have LID 6\n");
}

TEST(hosts_that_share_a_description_are_one_oddity_unless_it_is_the_makers)
{
	for (unsigned index = 0; index < 3; index++) {
		put_node(HOST(LEAF(0, index)), NODE_CA, 0, "localhost");
		put_node(HOST(LEAF(1, index)), NODE_CA, 0, "ConnectX7 Mellanox Technologies");
		put_node(LEAF(0, index), NODE_SWITCH, 2, "leaf");
	}
	assert_odd(true, "shared_description: 3 adapters have the description of localhost, such "
			 "as 0x0000000000001100 and 0x0000000000001101\n");
}

#define ON_TREE(test) cmocka_unit_test_setup_teardown(test, build_tree, free_tree)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_TREE(a_sound_tree_has_nothing_odd_even_with_a_pod_of_one_leaf),
		ON_TREE(levels_count_only_in_a_tree),
		ON_TREE(uplinks_are_compared_with_those_of_the_level),
		ON_TREE(a_pod_that_has_lost_a_spine_is_reported_once),
		ON_TREE(a_switch_that_is_cut_off_is_reported_once),
		ON_TREE(a_slow_link_is_odd_among_the_same_models_unless_many_are_so),
		ON_TREE(a_link_below_what_its_ends_can_do_is_reported_once),
		ON_TREE(a_lid_may_be_held_twice_through_an_lmc),
		ON_TREE(hosts_that_share_a_description_are_one_oddity_unless_it_is_the_makers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
