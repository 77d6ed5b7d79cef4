#include <errno.h>
#include <string.h>

#include "sm/config/foreign.h"
#include "sm/config/options.h"
#include "sm/config/print.h"
#include "sm/config/shared.h"
#include "tests/unit/config/memory_files.h"

#define PAIR "ha_listen 127.0.0.1:1\nha_peer 127.0.0.1:2\nha_key_file key\n"

static void assert_severity(const char *options, enum severity severity, const char *text)
{
	g_autoptr(AutoConfig) config = load_valid(options, NULL, NULL);

	assert_finding(config, severity, text);
}

TEST(defaults_that_clients_see_are_those_of_opensm)
{
	g_autoptr(AutoConfig) config = config_new();

	assert_int_equal(config->subnet_prefix, 0xfe80000000000000);
	assert_int_equal(config->sm_key, 1);
	assert_int_equal(config->sa_key, 1);
	assert_int_equal(config->part_enforce, ENFORCE_BOTH);
	assert_int_equal(config->leaf_head_of_queue_lifetime, 0x10);
	assert_null(config->log_file);
	assert_null(config->routing_engine);
	assert_int_equal(config->findings->len, 0);
}

TEST(values_of_every_type_are_read)
{
	g_autoptr(AutoConfig) config =
		load_valid(PAIR "SM_Priority\t0xe # why\nguid 0x2c90300001234\nha_preempt TRUE\n"
				"ha_reregister Always\nlog_file \"/a b#c\"\nhttp_listen [::1]:80\n"
				"routing_engine FTree, minhop\nmax_wire_smps 0\nsm_sl 010\n"
				"no_partition_enforcement TRUE\npart_enforce in",
			   NULL, NULL);

	assert_int_equal(config->sm_priority, 14);
	assert_int_equal(config->guid, 0x2c90300001234);
	assert_true(config->ha_preempt);
	assert_int_equal(config->ha_reregister, REREGISTER_ALWAYS);
	assert_string_equal(config->log_file, "/a b#c");
	assert_string_equal(config->http_listen, "[::1]:80");
	assert_true(g_strv_equal((const char **)config->routing_engine,
				 (const char *[]){ "ftree", "minhop", NULL }));
	assert_int_equal(config->max_wire_smps, 120);
	assert_int_equal(config->sm_sl, 8);
	assert_int_equal(config->part_enforce, ENFORCE_OFF);
}

TEST(a_bad_value_names_its_line_and_the_valid_values)
{
	static const char *const cases[][2] = {
		{ "\r\n#\r\nlmc 9", "conf:3: lmc must be a number from 0 to 7, not '9'" },
		{ "lmc -1", "from 0 to 7" },
		{ "lmc 1 2", "from 0 to 7" },
		{ "lmc", "from 0 to 7" },
		{ "ha_dead_after_ms 49", "from 50 to 60000" },
		{ "guid 0x10000000000000000", "64-bit" },
		{ "qos maybe", "TRUE or FALSE" },
		{ "part_enforce all", "off, in, out or both" },
		{ "ha_listen head1", "HOST:PORT" },
		{ "ha_listen head1:65536", "HOST:PORT" },
		{ "state_dir (null)", "a path" },
		{ "routing_engine ,", "auto, ftree" },
		{ "master_sm_lid 0xc000", "to 49151" },
		{ "0x1234", "conf:1: a line must be" },
		{ "ha_peer a:1\nha_key_file k", "conf:1: ha_peer needs ha_listen" },
		{ "ha_listen a:2\nha_peer a:1", "conf:2: ha_peer needs ha_key_file" },
		{ PAIR "ha_peer 127.0.0.1:1", "equals ha_listen" },
		{ "sm_sl 3\nqos TRUE\nqos_sl2vl 0,1,1,15", "conf:1: sm_sl is an SL that sl2vl" },
		{ "qos TRUE\nqos_swe_sl2vl 15,1", "sm_sl is an SL that sl2vl" },
		{ PAIR "once TRUE", "conf:4: once cannot" },
		{ "master_sm_lid 6\nlmc 2", "conf:1: master_sm_lid must be a multiple" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i][0], NULL, NULL, cases[i][1]);
}

TEST(every_line_gets_a_severity)
{
	assert_severity("lmc 2", SEVERITY_HONOURED, "conf:1: lmc 2");
	assert_severity("qos_max_vls 2", SEVERITY_IGNORED, "qos is off");
	assert_severity("force_link_speed_ext2 0x7", SEVERITY_IGNORED, "force_link_speed_ext2");
	assert_severity("force_link_speed_ext2 1", SEVERITY_UNSUPPORTED, "left as they are");
	assert_severity("virt_enabled 2", SEVERITY_UNSUPPORTED, "SR-IOV");
	assert_severity("cn_guid_file (null)", SEVERITY_IGNORED, "cn_guid_file");
	assert_severity("cn_guid_file /cn", SEVERITY_UNSUPPORTED, "not read");
	assert_severity("routing_engine ar_updn", SEVERITY_UNSUPPORTED, "auto runs instead");
	assert_severity("routing_engine ar_updn,ftree", SEVERITY_UNSUPPORTED, "ftree runs instead");
	assert_severity("routing_engine file", SEVERITY_WARNING, "lfts_file is unset");
	assert_severity("priority 3", SEVERITY_WARNING, "nearest name is sm_priority");
	assert_severity("lmc 1\nlmc 2", SEVERITY_WARNING, "conf:2: lmc is also set on line 1");
	assert_severity("qos true", SEVERITY_WARNING, "OpenSM takes 'true' for FALSE");
	assert_severity("lmc=1", SEVERITY_WARNING, "'='");
	assert_severity("ha_listen a:1", SEVERITY_WARNING, "single SM");
	assert_severity("daemon TRUE", SEVERITY_WARNING, "the log is lost");
}

TEST(losses_come_first_and_then_the_order_of_lines)
{
	static const unsigned lines[] = { 3, 4, 2 };
	g_autoptr(AutoConfig) config =
		load_valid("lmc 1\ncolour 1\nvirt_enabled 2\nsharp_enabled 2", NULL, NULL);

	for (unsigned i = 0; i < G_N_ELEMENTS(lines); i++)
		assert_int_equal(((struct finding *)config->findings->pdata[i])->line, lines[i]);
}

TEST(a_policy_file_that_was_emptied_is_a_warning)
{
	g_autoptr(AutoConfig) config = load_valid("", "partition_config_file", "# gone\r\n\n");

	assert_finding(config, SEVERITY_WARNING,
		       "it holds no rule, so every port is a full member");
}

TEST(no_option_is_both_honoured_and_foreign)
{
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		g_auto(GStrv) patterns = g_strsplit(row->names, " ", -1);

		for (char **pattern = patterns; *pattern; pattern++)
			for (const struct config_option *own = config_options; own->name; own++)
				assert_false(g_pattern_match_simple(*pattern, own->name));
	}
}

TEST(findings_hold_no_key_and_no_control_character)
{
	g_autoptr(AutoConfig) config =
		load_policy("m_key 0x5ec7e7\nm_key 0x5ec7e8\nsm_key 5ec7e7z\nsa_key=0x5ec7e7\n"
			    "mkey=0x5ec7e7\ncc_key 0x5ec7e7\n0x5ec7e7\nlmc \033[2J",
			    NULL, NULL);

	EACH_ITEM(const struct finding, finding, config->findings) {
		assert_null(strstr(finding->text, "5ec7e"));
		assert_null(strchr(finding->text, '\033'));
	}
	assert_finding(config, SEVERITY_ERROR, "conf:3: sm_key must be");
}

TEST(an_error_after_a_flood_of_warnings_still_refuses)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i < 2 * MAX_FINDINGS; i++)
		g_string_append(text, "x 1\n");
	g_string_append(text, "lmc 9\nsm_sl 16\n");

	g_autoptr(AutoConfig) config = load_policy(text->str, NULL, NULL);

	assert_int_equal(config->findings->len, MAX_FINDINGS + 1);
	assert_finding(config, SEVERITY_ERROR, "lmc");
}

static void assert_file_severity(struct memory_file file, enum severity severity, const char *text)
{
	g_autoptr(AutoConfig) config = load_files((struct memory_file[]){
		{ .path = "conf", .text = "partition_config_file p\nguid2lid_file g" },
		file,
		{ 0 } });

	assert_finding(config, severity, text);
}

TEST(a_file_that_cannot_be_read_is_not_taken_for_a_missing_one)
{
	g_autofree char *huge = g_strnfill(CONFIG_MAX_MIB * MIB + 1, '\n');

	assert_file_severity((struct memory_file){ 0 }, SEVERITY_WARNING, "p: no such file");
	assert_file_severity((struct memory_file){ "p", "", 0, EACCES }, SEVERITY_ERROR,
			     "p: cannot be read");
	assert_file_severity((struct memory_file){ "p", "\0D\0e", 4, 0 }, SEVERITY_ERROR, "UTF-16");
	assert_file_severity((struct memory_file){ "g", "", 0, EACCES }, SEVERITY_WARNING,
			     "g: cannot be read");
	assert_refused(huge, NULL, NULL, "limit of 1 MiB");
}

TEST(the_fingerprint_names_what_the_twins_must_share)
{
	g_autoptr(AutoConfig) a = load_valid(PAIR "sm_priority 1\nguid 1\nm_key 16", NULL, NULL);
	g_autoptr(AutoConfig) b =
		load_valid("state_dir /b\npartition_config_file /b/p\nm_key 0x10\nsm_key 2\nlmc 1",
			   NULL, NULL);
	g_autofree char *names = differences(a, b);

	assert_string_equal(names, "sm_key lmc");
}

static void check_released_hash(void *count, const char *option, uint64_t hash)
{
	static const struct {
		const char *option;
		uint64_t hash;
	} released[] = { { "sm_key", 0xcc165aefa152a070 },
			 { "partition_config_file", 0x4e2c88a662e5bb16 } };

	for (size_t i = 0; i < G_N_ELEMENTS(released); i++) {
		if (strcmp(option, released[i].option) == 0) {
			assert_int_equal(hash, released[i].hash);
			++*(unsigned *)count;
		}
	}
}

/* Twins of neighbouring releases compare these. */
TEST(hashes_do_not_change_between_releases)
{
	g_autoptr(AutoConfig) config = config_new();
	unsigned count = 0;

	config_fingerprint(config, check_released_hash, &count);
	assert_int_equal(count, 2);
}

TEST(a_reload_swaps_contents_unless_it_needs_a_restart)
{
	g_autoptr(AutoConfig) running = config_new();
	g_autoptr(AutoConfig) moved = load_valid("state_dir /elsewhere", NULL, NULL);
	g_autoptr(AutoConfig) wanted =
		load_valid("sweep_interval 3", "partition_config_file", "a=5 : ALL;");

	assert_string_equal(config_first_change(running, moved, OPTION_RESTART), "state_dir");
	assert_null(config_first_change(running, wanted, OPTION_RESTART));
	config_swap(running, wanted);
	assert_int_equal(running->sweep_interval, 3);
	assert_non_null(partitions_find(running->partitions, 5));
	assert_null(partitions_find(wanted->partitions, 5));
}

TEST(a_printed_configuration_loads_as_itself)
{
	g_autoptr(AutoConfig) config =
		load_valid(PAIR "m_key 7\nlog_file \"a#b\"\nrouting_engine updn,minhop\nqos TRUE\n"
				"qos_ca_vlarb_low 1:8,0:0,2:9\nqos_sl2vl 1,2\nqos_high_limit 0",
			   NULL, NULL);
	g_autofree char *text = config_print(config);
	g_autoptr(AutoConfig) again = load_valid(text, NULL, NULL);
	g_autofree char *text_again = config_print(again);

	assert_string_equal(text, text_again);
	assert_string_equal(again->log_file, "a#b");
	assert_int_equal(again->m_key, 7);
	assert_int_equal(again->qos_by_type[QOS_HOST].vlarb_low.entries[2].weight, 9);
	EACH_ITEM(const struct finding, finding, again->findings)
		assert_true(finding->severity < SEVERITY_WARNING);
}

TEST(a_path_with_quotes_of_its_own_is_printed_whole)
{
	g_autoptr(AutoConfig) config = load_valid("log_file a\"b#c\"d", NULL, NULL);
	g_autofree char *text = config_print(config);
	g_autoptr(AutoConfig) again = load_valid(text, NULL, NULL);

	assert_string_equal(again->log_file, "a\"b#c\"d");
}

TEST(stray_characters_do_not_become_part_of_a_path)
{
	static const char *const cases[][2] = {
		{ "\nstate_dir: /x", "conf:2: a space or a tab must follow state_dir, not ':'" },
		{ "state_dir/x", "not '/'" },
		{ "state_dir\xc2\xa0/x", "must follow state_dir, not U+00A0" },
		{ "state_dir : /x", "conf:1: the value of state_dir starts with ':'" },
		{ "state_dir == /x", "starts with '='" },
		{ "state_dir \xc2\xa0/x", "starts with U+00A0" },
		{ "state_dir \xe2\x80\x9c/x\xe2\x80\x9d", "starts with U+201C" },
		{ "state_dir \"/x", "starts with '\"'" },
		{ "state_dir /x\xa0", "ends with U+00A0" },
		{ "state_dir /x\xe2\x80\x8b # pasted", "ends with U+200B" },
		{ "state_dir /x;", "ends with ';'" },
	};
	g_autoptr(AutoConfig) config =
		load_valid("state_dir /a b/voil\xc3\xa0\nx.y: 1", NULL, NULL);

	assert_string_equal(config->state_dir, "/a b/voil\xc3\xa0");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i][0], NULL, NULL, cases[i][1]);
}

TEST(a_key_out_of_place_is_refused_and_not_shown)
{
	static const char *const lines[] = {
		"m_key0xdeadbeef1234",
		"M_Key1234",
		"mkey0xdeadbeef1234=",
		"deadbeef1234",
		"cc_key0xdeadbeef1234",
		"log_file /tmp/x.logm_key 0xdeadbeef1234",
		"log_file /tmp/x.logsa_key=1234",
		"log_file /tmp/x.logm_key0xdeadbeef1234",
		"log_file /tmp/x.logcc_key deadbeef1234",
		"lmc 1sm_key\t0xdeadbeef1234",
		"routing_engine ftreem_key \"0xdeadbeef1234\"",
		"log_flags 3m_key 0xdeadbeef1234",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_autoptr(AutoConfig) config = load_policy(lines[i], NULL, NULL);

		assert_finding(config, SEVERITY_ERROR, "conf:1: ");
		EACH_ITEM(const struct finding, finding, config->findings)
			assert_null(strstr(finding->text, "1234"));
	}
	config_free(load_valid("log_file /etc/m_key.d/x\nstate_dir /sm_key2/m_key dir/0x1\n"
			       "ha_key_file /sa_key-20240101\nsm_key 1\ncc_key 0x1\n"
			       "m_key_lease_period 60\nm_key_lookup TRUE\nm_key_new 1 # m_key 2",
			       NULL, NULL));
}

static int read_priority(G_GNUC_UNUSED void *context, const char *path,
			 G_GNUC_UNUSED size_t max_bytes, GString *text)
{
	if (strcmp(path, "conf") != 0)
		return ENOENT;
	g_string_append(text, "sm_priority 1");
	return 0;
}

TEST(a_line_without_effect_is_ignored)
{
	g_autoptr(AutoConfig) idle = load_valid("routing_engine minhop", "root_guid_file", "0x1");
	g_autoptr(AutoConfig) used = load_valid("routing_engine ftree", "root_guid_file", "0x1");
	g_autoptr(AutoConfig) flagged = config_load(&(struct config_request){
		.path = "conf",
		.read = read_priority,
		.overrides = &(struct config_override){ "-p", "sm_priority", "3" },
		.override_count = 1 });

	assert_finding(idle, SEVERITY_IGNORED, "conf:2: root_guid_file: routing_engine lacks");
	assert_finding(idle, SEVERITY_IGNORED, "policy: not used");
	assert_finding(used, SEVERITY_HONOURED, "policy: the whole file");
	assert_int_equal(idle->root_guid_file.meaning, used->root_guid_file.meaning);
	assert_severity("lfts_file x", SEVERITY_IGNORED, "conf:1: lfts_file: routing_engine lacks");
	assert_severity("lmc 1\nlmc 1", SEVERITY_IGNORED, "conf:1: lmc: line 2 wins");
	assert_finding(flagged, SEVERITY_IGNORED, "conf:1: sm_priority: -p wins");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_that_clients_see_are_those_of_opensm),
		cmocka_unit_test(values_of_every_type_are_read),
		cmocka_unit_test(a_bad_value_names_its_line_and_the_valid_values),
		cmocka_unit_test(every_line_gets_a_severity),
		cmocka_unit_test(losses_come_first_and_then_the_order_of_lines),
		cmocka_unit_test(a_policy_file_that_was_emptied_is_a_warning),
		cmocka_unit_test(no_option_is_both_honoured_and_foreign),
		cmocka_unit_test(findings_hold_no_key_and_no_control_character),
		cmocka_unit_test(an_error_after_a_flood_of_warnings_still_refuses),
		cmocka_unit_test(a_file_that_cannot_be_read_is_not_taken_for_a_missing_one),
		cmocka_unit_test(the_fingerprint_names_what_the_twins_must_share),
		cmocka_unit_test(hashes_do_not_change_between_releases),
		cmocka_unit_test(a_reload_swaps_contents_unless_it_needs_a_restart),
		cmocka_unit_test(a_printed_configuration_loads_as_itself),
		cmocka_unit_test(a_path_with_quotes_of_its_own_is_printed_whole),
		cmocka_unit_test(stray_characters_do_not_become_part_of_a_path),
		cmocka_unit_test(a_key_out_of_place_is_refused_and_not_shown),
		cmocka_unit_test(a_line_without_effect_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
