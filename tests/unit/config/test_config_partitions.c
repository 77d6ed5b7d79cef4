#include "tests/unit/config/memory_files.h"

#define OPTION "partition_config_file"
#define BOTH_KEYS "allow_both_pkeys TRUE"
#define HOST(number) ((struct partition_port){ number, NODE_CA, false, NULL })
#define HEAD(number) ((struct partition_port){ number, NODE_CA, true, NULL })
#define SWITCH(number) ((struct partition_port){ number, NODE_SWITCH, false, NULL })

/* A leading ! marks a key that insists on slot 0. */
static void assert_keys(const struct config *config, struct partition_port port, const char *wanted)
{
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	g_autoptr(GString) text =
		g_string_new(partitions_keys_of(config->partitions, &port, keys) ? "!" : "");

	for (size_t i = 0; i < keys->len; i++)
		g_string_append_printf(text, "%s%04x", i ? " " : "",
				       g_array_index(keys, uint16_t, i));
	assert_string_equal(text->str, wanted);
}

/* Each as MGID, P_Key, Q_Key, MTU, rate and SL. */
static void assert_groups(const struct config *config, const char *wanted)
{
	const struct sa_member_record *group;
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t left = partitions_groups(config->partitions, &group); left; left--, group++)
		g_string_append_printf(text, "%" PRIx64 ":%" PRIx64 " %x %x %u %u %u\n",
				       group->mgid.prefix, group->mgid.guid, group->pkey,
				       group->qkey, group->mtu, group->rate, group->sl);
	assert_string_equal(text->str, wanted);
}

TEST(a_missing_or_empty_file_gives_one_full_partition_with_ipoib)
{
	static const char *const files[] = { NULL, "", "\xef\xbb\xbf# a=1 : ALL;\r\n\r\n" };

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(AutoConfig) config = load_valid("", OPTION, files[i]);

		assert_keys(config, HOST(1), "ffff");
		assert_groups(config, "ff12401bffff0000:ffffffff ffff b1b 4 3 0\n");
	}
}

TEST(any_rule_makes_the_default_partition_limited_but_for_the_heads)
{
	g_autoptr(AutoConfig) config = load_valid("", OPTION, "a=2 : 0x1=full");
	g_autoptr(AutoConfig) strict =
		load_valid("", OPTION, "Default=0x7fff : ALL, SELF=limited;");

	assert_keys(config, HOST(1), "7fff 8002");
	assert_keys(config, SWITCH(2), "7fff");
	assert_keys(config, HEAD(3), "ffff");
	assert_groups(config, "");
	assert_keys(strict, HEAD(3), "ffff");
}

TEST(keywords_flags_and_lists_combine_and_the_last_mention_wins)
{
	g_autoptr(AutoConfig) config =
		load_valid("", OPTION,
			   "fabric=0x8003, defmember=full : ALL_SWITCHES, SELF;\n"
			   "jobs = 20 : 0x1=full, ALL_CAS,\n"
			   "   2 = full  # decimal\n"
			   "   0X3=limi; jobs : 0x4=both; 0x100 : 1 ;\n"
			   "unused=9, ipoib : NONE;");
	const struct partition *jobs = partitions_list(config->partitions)->pdata[1];

	assert_keys(config, HOST(1), "7fff 0100 0014");
	assert_keys(config, HOST(2), "7fff 8014");
	assert_keys(config, HOST(4), "7fff 8014");
	assert_keys(config, HEAD(5), "ffff 8003 0014");
	assert_keys(config, SWITCH(6), "7fff 8003");
	assert_groups(config, "");
	assert_non_null(partitions_find(config->partitions, 0x8014));
	assert_null(partitions_find(config->partitions, 9));
	assert_string_equal(jobs->name, "jobs");
	assert_int_equal(jobs->hosts, MEMBER_LIMITED);
	assert_int_equal(jobs->switches, MEMBER_NONE);
	assert_int_equal(jobs->members->len, 4);
}

TEST(a_partition_with_no_key_gets_the_next_free_one)
{
	g_autoptr(AutoConfig) config = load_valid("", OPTION, "a=1:1; b:2; c:3; b:4;\nd=3:5;");

	assert_keys(config, HOST(4), "7fff 0002");
	assert_keys(config, HOST(3), "7fff 0003");
	assert_finding(config, SEVERITY_WARNING, "policy:2: this joins 'c'");
}

TEST(indx0_and_both_lay_out_slots_as_opensm_does)
{
	const char *file = "a=5,indx0 : 1=full, 2; b=6,indx0 : 2; c=4 : 1, 3=both;";
	g_autoptr(AutoConfig) plain = load_valid("", OPTION, file);
	g_autoptr(AutoConfig) both = load_valid(BOTH_KEYS, OPTION, file);

	assert_keys(plain, HOST(1), "!8005 0004 7fff");
	assert_keys(plain, HOST(2), "!0006 0005 7fff");
	assert_keys(plain, HOST(3), "7fff 8004");
	assert_keys(both, HOST(3), "0004 8004 7fff");
	assert_keys(both, HEAD(3), "ffff 0004 8004");
	assert_false(partitions_reserve_slot0(plain->partitions));
	assert_true(partitions_reserve_slot0(both->partitions));
}

TEST(groups_inherit_their_rule_and_ip_groups_must_match_it)
{
	g_autoptr(AutoConfig) config =
		load_valid("qos TRUE", OPTION,
			   "a=5, ipoib, mtu=5, rate=16, sl=2 :\n"
			   " mgid=ff12:401b::ffff:ffff\n"
			   " mgid=ff12:601b::2\n"
			   " mgid=ff12:401b::3, rate=3\n"
			   " mgid=ff12:401b:8006::4\n"
			   " mgid=ff12::9, scope=5, scope=8, Q_Key=7, mtu=1, sl=3\n"
			   " ALL;");

	assert_groups(config, "ff12401b80050000:ffffffff 8005 b1b 5 16 2\n"
			      "ff12601b80050000:2 8005 b1b 5 16 2\n"
			      "ff15000000000000:9 8005 7 1 16 3\n"
			      "ff18000000000000:9 8005 7 1 16 3\n");
	assert_finding(config, SEVERITY_WARNING, "policy:4: IP group ff12:401b::3 is not made");
	assert_finding(config, SEVERITY_WARNING, "its P_Key");
	assert_int_equal(partitions_find(config->partitions, 0x8005)->sl, 2);
}

TEST(a_partition_has_sl_0_while_qos_is_off)
{
	g_autoptr(AutoConfig) config = load_valid("", OPTION, "a=5, ipoib, sl=2 : ALL;");

	assert_groups(config, "ff12401b80050000:ffffffff 8005 b1b 4 3 0\n");
	assert_int_equal(partitions_find(config->partitions, 5)->sl, 0);
	assert_finding(config, SEVERITY_WARNING, "qos is off");
}

TEST(a_broken_file_is_refused_with_the_line_and_the_valid_values)
{
	static const char *const cases[][2] = {
		{ "a=1 :\n 0x1,\n node7;", "policy:3: a member must be a port GUID" },
		{ "a=1 : a;", "not 'a'" },
		{ "a=1 : 0;", "not '0'" },
		{ "a=1 : =full;", "a member must be" },
		{ "a=1 : 0x1 0x2;", "a member must be" },
		{ "a=1 : ALL=ful1;", "full, limited or both" },
		{ "a=1 : ALL=;", "full, limited or both" },
		{ "a=1, mtu=2048 : ALL;", "4 (2048) or 5 (4096)" },
		{ "a=1, rate=56 : ALL;", "12 (56)" },
		{ "a=1, ipoib=no : ALL;", "takes no value" },
		{ "a=1, defmembr=full : ALL;", "'defmembr' is not a flag" },
		{ "a=0x10000 : ALL;", "a P_Key must be" },
		{ "a=1 : mgid=ff12:1;", "not a multicast GID" },
		{ "a=1 ALL;", "policy:1: a rule must start" },
		{ "a=1 : ALL\nb=2 : ALL;", "policy:2: a rule starts here" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused("", OPTION, cases[i][0], cases[i][1]);
}

TEST(there_may_be_as_many_groups_as_mlids)
{
	g_autoptr(GString) file = g_string_new("a=1 : ALL\n");

	for (unsigned i = 0; i < 16383; i++)
		g_string_append_printf(file, "mgid=ff12::%x\n", i);
	config_free(load_valid("", OPTION, g_string_append(file, "mgid=ff12::0\n")->str));
	assert_refused("", OPTION, g_string_append(file, "mgid=ff12::ffff")->str, "16383");
}

TEST(the_twins_compare_meaning)
{
	assert_true(
		mean_the_same("", OPTION, NULL, "default=0xffff,ipoib,mtu=4:ALL=full,SELF=full"));
	assert_true(mean_the_same("", OPTION, "a=1:1,2=full; b=2:3;", "x=2:0x3; y=1:2=full,1,1;"));
	assert_true(mean_the_same("", OPTION, "a=1:ALL;", "a=1:7=full,ALL,8; b=2,ipoib:;"));
	assert_false(mean_the_same("", OPTION, "a=1:1;", "a=1:1=full;"));
	assert_false(mean_the_same("", OPTION, "a=1:1;b=2:2;", "a=1:2;b=2:1;"));
	assert_false(mean_the_same("", OPTION, "a=1:1;", "a=1,indx0:1;"));
	assert_false(mean_the_same("", OPTION, "a=1:ALL,1=full;", "a=1:1=full,ALL;"));
	assert_false(mean_the_same("", OPTION, "a=1,ipoib:1;", "a=1,ipoib,mtu=5:1;"));
}

enum {
	MODEL_PORTS = 4,
	MODEL_KEYS = 3
};

static const struct partition_port model_ports[MODEL_PORTS] = { { 1, NODE_CA, true, NULL },
								{ 2, NODE_CA, false, NULL },
								{ 3, NODE_SWITCH, false, NULL },
								{ 4, NODE_ROUTER, false, NULL } };

/* Writes random rules, and applies each to a plain table as it goes. */
static char *random_file(GRand *random, enum membership table[MODEL_PORTS][MODEL_KEYS])
{
	static const struct {
		const char *word;
		unsigned ports;
	} members[] = { { "ALL", 15 },	      { "ALL_CAS", 3 }, { "ALL_SWITCHES", 4 },
			{ "ALL_ROUTERS", 8 }, { "SELF", 1 },	{ "1", 1 },
			{ "2", 2 },	      { "3", 4 },	{ "4", 8 } };
	GString *file = g_string_new(NULL);

	for (int rules = g_rand_int_range(random, 1, 12); rules; rules--) {
		int key = g_rand_int_range(random, 0, MODEL_KEYS);
		int member = g_rand_int_range(random, 0, G_N_ELEMENTS(members));
		enum membership membership =
			g_rand_int_range(random, MEMBER_LIMITED, MEMBER_BOTH + 1);

		g_string_append_printf(file, "%d : %s=%s;", key + 1, members[member].word,
				       membership_name(membership));
		for (size_t port = 0; port < MODEL_PORTS; port++)
			if (members[member].ports >> port & 1)
				table[port][key] = membership;
	}
	return g_string_free(file, FALSE);
}

TEST(random_files_give_what_applying_each_rule_in_turn_gives)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned round = 0; round < 300; round++) {
		enum membership table[MODEL_PORTS][MODEL_KEYS] = { 0 };
		g_autofree char *file = random_file(random, table);
		g_autoptr(AutoConfig) config = load_valid(BOTH_KEYS, OPTION, file);

		for (size_t port = 0; port < MODEL_PORTS; port++) {
			g_autoptr(GString) keys = g_string_new(port ? "" : "ffff ");

			for (unsigned key = 0; key < MODEL_KEYS; key++) {
				if (table[port][key] & MEMBER_LIMITED)
					g_string_append_printf(keys, "000%u ", key + 1);
				if (table[port][key] & MEMBER_FULL)
					g_string_append_printf(keys, "800%u ", key + 1);
			}
			assert_keys(config, model_ports[port],
				    g_strchomp(g_string_append(keys, port ? "7fff" : "")->str));
		}
	}
}

TEST(likely_slips_load_as_in_opensm_with_a_warning)
{
	static const char *const cases[][2] = {
		{ "\nDefault 0x7fff, ipoib : ALL=full;", "policy:2: 'Default 0x7fff' has no '='" },
		{ "Default0x7fff : ALL;", "a new partition with P_Key 0x0001" },
		{ "a=0x8000 : ALL;", "policy:1: '0x8000' is no P_Key, so the rule gets 0x0001" },
		{ "a=7 : ALL; a=0 : 1;", "'0' is no P_Key, so the rule gets 0x0007" },
		{ "a=1 :\n0002010300001234;", "policy:2: 0002010300001234 is read as octal" },
		{ "a=1 : 1070210300001234;", "is read as decimal" },
		{ "a=1, ipoib, mtu=5 : 1;\na=1, ipoib : 2;", "policy:2: mtu differs" },
		{ "a=1, ipoib : 1;\na=1 : 2;\na=1, rate=7 : 3;", "policy:3: rate differs" },
		{ "a=1, sl=2 : 1;\na=1 : 2;",
		  "policy:2: this rule changes the SL of the partition's paths from 2 to 0" },
	};
	g_autoptr(AutoConfig) without_qos = load_valid("", OPTION, "a=1 : ALL\nmgid=ff12::1,sl=3;");
	g_autoptr(AutoConfig) clean = load_valid(
		"qos TRUE", OPTION,
		"Default=0x7fff, ipoib, mtu=5, sl=1 : ALL; Default, sl=1 : 0x0002010300001234;\n"
		"my jobs=2 : 1; my jobs : 2; b : mgid=ff12::1, sl=3;");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(AutoConfig) config = load_valid("qos TRUE", OPTION, cases[i][0]);

		assert_finding(config, SEVERITY_WARNING, cases[i][1]);
	}
	assert_finding(without_qos, SEVERITY_WARNING, "policy:2: ff12::1 keeps SL 3");
	assert_groups(without_qos, "ff12000000000000:1 8001 0 4 3 3\n");
	assert_finding(clean, SEVERITY_HONOURED, "the whole file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_missing_or_empty_file_gives_one_full_partition_with_ipoib),
		cmocka_unit_test(any_rule_makes_the_default_partition_limited_but_for_the_heads),
		cmocka_unit_test(keywords_flags_and_lists_combine_and_the_last_mention_wins),
		cmocka_unit_test(a_partition_with_no_key_gets_the_next_free_one),
		cmocka_unit_test(indx0_and_both_lay_out_slots_as_opensm_does),
		cmocka_unit_test(groups_inherit_their_rule_and_ip_groups_must_match_it),
		cmocka_unit_test(a_partition_has_sl_0_while_qos_is_off),
		cmocka_unit_test(a_broken_file_is_refused_with_the_line_and_the_valid_values),
		cmocka_unit_test(there_may_be_as_many_groups_as_mlids),
		cmocka_unit_test(the_twins_compare_meaning),
		cmocka_unit_test(random_files_give_what_applying_each_rule_in_turn_gives),
		cmocka_unit_test(likely_slips_load_as_in_opensm_with_a_warning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
