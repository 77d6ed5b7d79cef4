#include "tests/unit/config/memory_files.h"

#define OPTION "qos_policy_file"
#define ON "qos TRUE"
#define LEVELS                                                                                     \
	"qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\n"                             \
	"qos-level\nname: Fast\nsl: 1\nend-qos-level\nend-qos-levels\n"
#define RULE(fields)                                                                               \
	"qos-match-rules\nqos-match-rule\n" fields                                                 \
	"\nqos-level-name: fast\nend-qos-match-rule\nend-qos-match-rules\n"
#define GROUP(fields)                                                                              \
	"port-groups\nport-group\nname: The group\nuse: a: b\n" fields                             \
	"\nend-port-group\nend-port-groups\n"
#define ULPS(rules) "qos-ulps\ndefault : 0\n" rules "\nend-qos-ulps\n"

static const struct qos_query query = {
	.source = { { 0x10, NODE_CA, true, NULL }, "head HCA-1", 1 },
	.destination = { { 0x20, NODE_SWITCH, false, NULL }, "leaf", 0 },
	.service_id = 0x1060cbc,
	.has_service_id = true,
	.pkey = 0x8005,
	.has_pkey = true,
	.qos_class = 9,
};

static const char *split(const char *options, unsigned data_vls, struct qos_sl_to_vl maps[2])
{
	g_autoptr(AutoConfig) config = load_valid(options, NULL, NULL);
	struct qos_options tables = qos_port_tables(config, QOS_SWITCH_EXTERNAL, data_vls);
	const char *shortage = qos_split_vls(config, &tables, QOS_ARBITRATION_ENTRIES, &maps[1]);

	maps[0] = tables.sl2vl;
	return shortage;
}

TEST(each_vl_in_use_gets_a_spare_one_for_last_hops)
{
	struct qos_sl_to_vl maps[2];

	assert_null(split("qos TRUE", 8, maps));
	assert_memory_equal(maps[0].vls, "\0\1\2\3\0\1", 6);
	assert_memory_equal(maps[1].vls, "\4\5\6\7\4\5", 6);
	assert_null(split("qos TRUE\nqos_sl2vl 0,2,15\nqos_vlarb_low 2:8,3:8,5:8", 8, maps));
	assert_memory_equal(maps[0].vls, "\0\2\17\0", 4);
	assert_memory_equal(maps[1].vls, "\3\5\17\3", 4);
	assert_non_null(split("qos TRUE\nqos_sl2vl 0,2\nqos_swe_vlarb_low 2:8,3:8", 8, maps));
	assert_non_null(split("qos TRUE\nqos_vlarb_high 7:8", 8, maps));
	assert_non_null(split("qos TRUE\nqos_max_vls 1", 8, maps));
	assert_non_null(split("qos FALSE", 8, maps));
}

TEST(tables_fall_back_from_the_port_type_to_all_ports_to_the_defaults)
{
	g_autoptr(AutoConfig) config =
		load_valid(ON "\nqos_sl2vl 0, 1,15,6,\nqos_high_limit 9\nqos_swe_high_limit 0\n"
			      "qos_swe_vlarb_high 5:200,1:40\nqos_rtr_max_vls 2",
			   NULL, NULL);
	struct qos_options host = qos_port_tables(config, QOS_HOST, 8);
	struct qos_options narrow = qos_port_tables(config, QOS_SWITCH_EXTERNAL, 4);

	assert_memory_equal(host.sl2vl.vls, ((uint8_t[QOS_SLS]){ 0, 1, 15, 6 }), QOS_SLS);
	assert_memory_equal(narrow.sl2vl.vls, ((uint8_t[QOS_SLS]){ 0, 1, 15, 2 }), QOS_SLS);
	assert_int_equal(qos_port_tables(config, QOS_ROUTER, 8).sl2vl.vls[3], 0);
	assert_int_equal(host.high_limit, 9);
	assert_int_equal(narrow.high_limit, 0);
	assert_int_equal(host.vlarb_high.entries[0].weight, 4);
	assert_memory_equal(narrow.vlarb_high.entries, ((uint8_t[]){ 1, 200, 1, 40, 0, 0 }), 6);
}

TEST(with_qos_off_nothing_that_was_set_counts)
{
	g_autoptr(AutoConfig) config = load_valid("qos_sl2vl 3,3", OPTION, "not even read");
	struct qos_options tables = qos_port_tables(config, QOS_HOST, 15);

	assert_memory_equal(tables.sl2vl.vls,
			    ((uint8_t[]){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7 }),
			    QOS_SLS);
	assert_memory_equal(tables.vlarb_low.entries, ((uint8_t[]){ 0, 0, 1, 4, 2, 4 }), 6);
	assert_null(qos_level_for(config, &query));
	assert_finding(config, SEVERITY_IGNORED, "policy: not read, since qos is off");
}

TEST(each_criterion_matches_what_it_should_and_nothing_else)
{
	static const struct {
		const char *policy;
		int sl;
	} cases[] = {
		{ LEVELS RULE("service-id: 1, 0x1060000-0x106ffff"), 1 },
		{ LEVELS RULE("service-id: 0x1060cbd-0xffffffffffffffff, 0-0x1060cbb"), 0 },
		{ LEVELS RULE("pkey: 0x7ff0-0x8005"), 1 },
		{ LEVELS RULE("pkey: 5\nservice-id: 1"), 0 },
		{ LEVELS RULE("qos-class: 9"), 0 }, /* the query's mask lacks it */
		{ RULE("source: the group") GROUP("port-guid: 0x8-0x10") LEVELS, 1 },
		{ RULE("destination: The group") GROUP("port-guid: 0x10") LEVELS, 0 },
		{ RULE("source: The group") GROUP("port-guid: 0x8, # a\r\n  0x9,\n0x10") LEVELS,
		  1 },
		{ ULPS("any, source-port-guid 0x9,\n0x10 : 2"), 2 },
		{ RULE("source: The group") GROUP("port-name: x/P2, head HCA-1/P1") LEVELS, 1 },
		{ RULE("source: The group") GROUP("port-name: head HCA-1/P2") LEVELS, 0 },
		{ RULE("source: The group") GROUP("node-type: router, SELF") LEVELS, 1 },
		{ RULE("destination: The group") GROUP("node-type: CA, SELF") LEVELS, 0 },
		{ RULE("source: The group") GROUP("partition: storage") LEVELS, 1 },
		{ RULE("destination: The group") GROUP("pkey: 5") LEVELS, 0 },
		{ ULPS("sdp : 1\nrds : 2\niser : 3\nany, pkey 5 : 4"), 3 },
		{ ULPS("iser, port-num 900 : 1\nrds, port-num 3000-3300, 1 : 2"), 2 },
		{ ULPS("ipoib : 1\nipoib, pkey 0x5 : 2"), 2 },
		{ ULPS("srp, target-port-guid 0x10 : 1\nany, source-port-guid 0x10 : 2"), 2 },
		{ ULPS("any, source-target-port-guid 0x20 : 1"), 1 },
		{ ULPS("any, service-id 7 : 1"), 0 },
		{ ULPS("iser : 3") LEVELS RULE("pkey: 5"), 1 },
		{ "qos-setup\nanything\nend-qos-setup\n" LEVELS, 0 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(AutoConfig) config =
			load_valid(ON, "partition_config_file", "storage=5:0x10");

		assert_null(config_set_file(config, OPTION, cases[i].policy));
		if (qos_level_for(config, &query)->sl != cases[i].sl)
			fail_msg("wrong SL from:\n%s", cases[i].policy);
	}
}

TEST(a_level_carries_its_limits)
{
	g_autoptr(AutoConfig) config =
		load_valid(ON, OPTION,
			   "qos-levels\nqos-level\nname: default\nmtu-limit: 4\nrate-limit: 7\n"
			   "packet-life: 12\npkey: 0x8002\nend-qos-level\nend-qos-levels");
	const struct qos_level *level = qos_level_for(config, &query);

	assert_true(level->sl == QOS_UNSET);
	assert_finding(config, SEVERITY_WARNING, "policy:8: this qos-level has no sl");
	assert_int_equal(level->mtu_limit, 4);
	assert_int_equal(level->rate_limit, 7);
	assert_int_equal(level->packet_life, 12);
	assert_true(qos_level_allows_pkey(level, 2));
	assert_false(qos_level_allows_pkey(level, 0xffff));
}

TEST(broken_options_and_policies_are_refused)
{
	static const char *const cases[][2] = {
		{ "qos-level", "policy:1: expected port-groups" },
		{ "qos-ulps\nsdp : 1\nend-qos-ulps", "needs a qos-level named DEFAULT" },
		{ "qos-ulps\ndefault : 0", "end-qos-ulps is missing" },
		{ ULPS("sdp : 16"), "policy:3: an SL must be a number from 0 to 15" },
		{ ULPS("srp : 1"), "policy:3: a rule must be for" },
		{ RULE("source: nobody") LEVELS, "policy:3: no port-group is named 'nobody'" },
		{ RULE("") ULPS(""), "no qos-level is named 'fast'" },
		{ RULE("colour: red"), "not 'colour'" },
		{ GROUP("port-name: head"), "description/P1" },
		{ GROUP("port-guid: 1-"), "must be a number" },
		{ "qos-levels\nqos-level\nmtu-limit: 2048", "4 (2048)" },
		{ "qos-levels\nqos-level\nend-qos-level", "has no name" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(ON, OPTION, cases[i][0], cases[i][1]);
	assert_refused(ON "\nqos_sl2vl 0,16", NULL, NULL, "up to 16 VLs");
	assert_refused(ON "\nqos_vlarb_low 0:256", NULL, NULL, "VL:WEIGHT");
	assert_refused(ON "\nqos_vlarb_low 0", NULL, NULL, "VL:WEIGHT");
}

TEST(the_twins_compare_meaning)
{
	assert_true(mean_the_same(ON, OPTION, ULPS("ipoib : 1"), LEVELS RULE("pkey: 0xffff")));
	assert_true(
		mean_the_same(ON, OPTION, ULPS("any, pkey 1-3 : 1"), ULPS("any, pkey 3,1,2 : 1")));
	assert_false(mean_the_same(ON, OPTION, ULPS("sdp : 1"), ULPS("sdp : 2")));
	assert_false(mean_the_same(ON, OPTION, ULPS("any, source-port-guid 1 : 1"),
				   ULPS("any, target-port-guid 1 : 1")));
}

TEST(a_last_hop_vl_has_the_priority_of_the_vl_that_it_stands_for)
{
	struct qos_sl_to_vl maps[2];

	assert_null(split("qos TRUE\nqos_sl2vl 0,1\nqos_vlarb_high 0:8,5:8", 8, maps));
	assert_memory_equal(maps[1].vls, "\5\2", 2);
	assert_non_null(split("qos TRUE\nqos_sl2vl 0,1\nqos_vlarb_high 1:8", 8, maps));
	assert_non_null(split("qos TRUE\nqos_sl2vl 0,1\nqos_vlarb_high 2:8,3:8\n"
			      "qos_vlarb_low 0:8,1:8",
			      8, maps));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_fall_back_from_the_port_type_to_all_ports_to_the_defaults),
		cmocka_unit_test(with_qos_off_nothing_that_was_set_counts),
		cmocka_unit_test(each_criterion_matches_what_it_should_and_nothing_else),
		cmocka_unit_test(a_level_carries_its_limits),
		cmocka_unit_test(broken_options_and_policies_are_refused),
		cmocka_unit_test(the_twins_compare_meaning),
		cmocka_unit_test(each_vl_in_use_gets_a_spare_one_for_last_hops),
		cmocka_unit_test(a_last_hop_vl_has_the_priority_of_the_vl_that_it_stands_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
