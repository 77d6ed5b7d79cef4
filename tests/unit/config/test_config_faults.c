/* Faults that OpenSM runs with: which only warn, and which still refuse. */
#include <errno.h>
#include <string.h>

#include "sm/config/options.h"
#include "tests/unit/config/memory_files.h"

#define QOS "qos TRUE\n"
#define EIGHT_VLS "0,1,2,3,4,5,6,7"

TEST(a_value_whose_meaning_is_plain_runs_with_a_warning)
{
	static const char *const cases[][3] = {
		{ "max_op_vls 1\nmax_op_vls 8", "max_op_vls", "5" },
		{ QOS "qos_max_vls 16", "qos_max_vls", "0" },
		{ QOS "qos_ca_high_limit 256", "qos_ca_high_limit", "-1" },
		{ QOS "qos_high_limit -2", "qos_high_limit", "-1" },
		{ QOS "qos_vlarb_low 1:4 15:0;2:8", "qos_vlarb_low", "1:4,0:0,2:8" },
		{ QOS "qos_sl2vl " EIGHT_VLS " " EIGHT_VLS ",9", "qos_sl2vl",
		  EIGHT_VLS "," EIGHT_VLS },
		{ "qos_sl2vl 0,99", "qos_sl2vl", UNSET },
		{ "packet_life_time 0xff", "packet_life_time", "0x1f" },
		{ "m_key_protection_level 4", "m_key_protection_level", "2" },
		{ "transaction_timeout 0", "transaction_timeout", "200" },
		{ "transaction_retries 1000", "transaction_retries", "100" },
		{ "sweep_interval 30s", "sweep_interval", "10" },
		{ "guid 0x5, 0x6", "guid", "0x0000000000000005" },
		{ "routing_engine", "routing_engine", UNSET },
		{ "routing_engine updn\nroot_guid_file", "root_guid_file", UNSET },
		{ "lmc 9\nlmc 2", "lmc", "2" },
		{ "; lmc 1\n// lmc 2\n-----\n[main]", "lmc", "0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(AutoConfig) config = load_valid(cases[i][0], NULL, NULL);
		g_autofree char *value = option_value(option_find(cases[i][1]), config);

		assert_string_equal(value, cases[i][2]);
		assert_finding(config, SEVERITY_WARNING, "conf:");
	}
}

TEST(a_value_that_matters_and_is_in_doubt_is_refused)
{
	static const char *const cases[] = {
		"lmc 2\nlmc 9",	       "subnet_prefix fe80::",	  "sm_priority 16",
		"max_op_vls eight",    "partition_config_file",	  "part_enforce all",
		"guid 0x5,port2",      QOS "qos_sl2vl 0,,1",	  QOS "qos_vlarb_low 0:256",
		"- subnet_prefix 0x1", QOS "qos_vlarb_low 0:4,1", "allow_both_pkeys maybe",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i], NULL, NULL, "conf:");
}

TEST(a_fault_on_which_nothing_depends_is_a_warning)
{
	static const char *const cases[][4] = {
		{ "routing_engine ar_updn", "root_guid_file", "top", "1: 'top' is not a GUID" },
		{ "routing_engine updn", "root_guid_file", "0x0\n0x1", "1: skipped" },
		{ "routing_engine file", "lfts_file", "ibwarn: late\nUnicast guid 0x2\n0x1 1",
		  "1: skipped" },
		{ "", "node_name_map_name", "<guid> \"x\"", "1: skipped" },
		{ "", "node_name_map_name", "0x1 \"x\" y", "taken as 'x'" },
		{ "lmc 2", "guid2lid_file", "0x1 6 9", "1: skipped: with lmc 2" },
		{ "master_sm_lid 6", "guid2lid_file", "0x1 6 6", "1: skipped: master_sm_lid" },
		{ "", "partition_config_file", "a=1, sl=16 : ALL;", "sl must be" },
		{ "", "partition_config_file", "a=1, ipoib=1 : ALL;", "needs no value" },
		{ "", "partition_config_file", "a=1 : ALL=partial;", "taken as limited" },
		{ "", "partition_config_file", "a=1 : ALL=FULL;", "OpenSM takes it for limited" },
		{ "", "partition_config_file", "a=1 : mgid=fe80::1;", "is not made" },
		{ QOS, "qos_policy_file",
		  "qos-levels\nqos-level\nname: default\nsl: 1\nend-qos-level\n"
		  "qos-level\nname: default\nsl: 2\nend-qos-level\nend-qos-levels",
		  "7: the name 'default' is taken" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(AutoConfig) config = load_valid(cases[i][0], cases[i][1], cases[i][2]);

		assert_finding(config, SEVERITY_WARNING, cases[i][3]);
	}
	assert_refused("routing_engine file", "lfts_file", "Unicast guid 0x2\nnicast guid 0x3",
		       "policy:2:");
	assert_refused(QOS, "partition_config_file", "a=1, sl=16 : ALL;", "from 0 to 15");
}

TEST(an_unreadable_file_on_which_nothing_depends_is_a_warning)
{
	g_autoptr(AutoConfig) config = load_files((struct memory_file[]){
		{ .path = "conf", .text = "root_guid_file f\nnode_name_map_name f" },
		{ "f", "", 0, EACCES },
		{ 0 } });

	assert_null(findings_first_error(config->findings));
	assert_finding(config, SEVERITY_WARNING, "f: cannot be read");
}

TEST(a_vendors_option_is_a_loss_only_when_it_asks_for_something)
{
	g_autoptr(AutoConfig) stock = load_valid(
		"lids_per_rtr 0\nmax_op_vls_ca 0\nmax_neighbor_mtu 0\nrouting_flags 0x1\n"
		"tenants_policy_enabled FALSE\nsa_check_sgid_spoofing FALSE\nnvl_hbf_seed 1\n"
		"port_mtu_change_action reset\nconsolidate_ipv4_mask 0xFFFFFFFF",
		NULL, NULL);
	g_autoptr(AutoConfig) used =
		load_valid("tenants_policy_enabled TRUE\nsa_check_sgid_spoofing TRUE\n"
			   "sa_rate_threshold 9\nmax_op_vls_ca 1\nvs_key_enable 2",
			   NULL, NULL);

	assert_int_equal(findings_count(stock->findings, SEVERITY_IGNORED), stock->findings->len);
	assert_int_equal(findings_count(used->findings, SEVERITY_UNSUPPORTED), 5);
}

TEST(a_name_is_suggested_only_when_it_is_close)
{
	g_autoptr(AutoConfig) slips =
		load_valid("subnet_prefx 1\ninclde x\nlcm 1\nqso 1", NULL, NULL);
	g_autoptr(AutoConfig) far = load_valid("max_colours 1", NULL, NULL);

	assert_finding(slips, SEVERITY_WARNING, "nearest name is subnet_prefix");
	assert_finding(slips, SEVERITY_WARNING, "nearest name is include");
	assert_finding(slips, SEVERITY_WARNING, "nearest name is lmc");
	assert_string_equal(((struct finding *)far->findings->pdata[0])->cause,
			    "unknown option 'max_colours' has no effect");
}

TEST(a_flood_of_harmless_lines_cannot_hide_a_loss_in_silence)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i < MAX_FINDINGS; i++)
		g_string_append(text, "log_flags 1\n");

	g_autoptr(AutoConfig) config =
		load_valid(g_string_append(text, "virt_enabled 2")->str, NULL, NULL);

	assert_finding(config, SEVERITY_WARNING, "too many verdicts");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_value_whose_meaning_is_plain_runs_with_a_warning),
		cmocka_unit_test(a_value_that_matters_and_is_in_doubt_is_refused),
		cmocka_unit_test(a_fault_on_which_nothing_depends_is_a_warning),
		cmocka_unit_test(an_unreadable_file_on_which_nothing_depends_is_a_warning),
		cmocka_unit_test(a_vendors_option_is_a_loss_only_when_it_asks_for_something),
		cmocka_unit_test(a_name_is_suggested_only_when_it_is_close),
		cmocka_unit_test(a_flood_of_harmless_lines_cannot_hide_a_loss_in_silence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
