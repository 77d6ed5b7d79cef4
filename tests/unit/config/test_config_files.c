/* The smaller file formats, and what every format must put up with. */
#include <string.h>

#include "tests/unit/config/memory_files.h"

#define OPTIONS "qos TRUE\nrouting_engine file,updn"

static const char opensm_dump[] =
	"Unicast lids [0-3] of switch Lid 2 guid 0x0000000000200000 ('leaf #1'):\n"
	"0x0001 010 # Channel Adapter portguid 0x0000000000100001: 'n1'\n"
	"0x0002 000 # Switch portguid 0x0000000000200000: 'leaf #1'\n"
	"0x0003 008\n"
	"3 lids dumped\n";

static const char dump_fts_output[] =
	"Unicast lids [0x0-0x4] of switch DR path slid 0; dlid 0; 0,1 guid 0x200000 (leaf):\n"
	"  Lid  Out   Destination\n"
	"       Port     Info \n"
	"0x0001 010 : (Channel Adapter portguid 0x0000000000100001: 'n1')\n"
	"0x0002 000 : (Switch portguid 0x0000000000200000: 'leaf')\n"
	"0x0003 008 : (unknown node and type)\n"
	"0x0004 255 : (illegal port)\n"
	"3 valid lids dumped \n";

static const struct {
	const char *option, *text;
} samples[] = {
	{ "partition_config_file",
	  "Default=0x7fff, ipoib, mtu=5 : ALL=limited;\nb=2, indx0, defmember=full :\n"
	  " mgid=ff12::1, sl=1\n 0x11, # one\n 0x12=both ;\n" },
	{ "qos_policy_file",
	  "port-groups\nport-group\nname: a\nport-guid: 1-5, 9\nport-name: n/P1\npartition: "
	  "Default\n"
	  "end-port-group\nend-port-groups\nqos-levels\nqos-level\nname: b\nsl: 2\npkey: 3\n"
	  "end-qos-level\nend-qos-levels\nqos-match-rules\nqos-match-rule\nsource: a\n"
	  "qos-level-name: b\nend-qos-match-rule\nend-qos-match-rules\n"
	  "qos-ulps\ndefault : 1\nsdp, port-num 5-6 : 2\nend-qos-ulps\n" },
	{ "root_guid_file", "0x200000\n0x200001 spine\n" },
	{ "guid_routing_order_file", "0x200001\n0x200000 head\n" },
	{ "lfts_file", opensm_dump },
	{ "node_name_map_name", "0x1 \"a b\"\n" },
	{ "guid2lid_file", "0x1 0x0002 0x0003\n\n" },
};

TEST(both_dump_formats_give_the_same_routes)
{
	g_autoptr(AutoConfig) config = load_valid(OPTIONS, "lfts_file", opensm_dump);
	const struct file_route *routes = (struct file_route *)config->file_routes->data;

	assert_int_equal(config->file_routes->len, 3);
	assert_int_equal(routes[0].switch_guid, 0x200000);
	assert_int_equal(routes[0].target_guid, 0x100001);
	assert_int_equal(routes[0].port, 10);
	assert_int_equal(routes[2].lid, 3);
	assert_int_equal(routes[2].target_guid, 0);
	assert_true(mean_the_same(OPTIONS, "lfts_file", opensm_dump, dump_fts_output));
	assert_false(mean_the_same(OPTIONS, "lfts_file", opensm_dump, "Unicast guid 0x2\n0x1 1"));
	assert_refused(OPTIONS, "lfts_file", "0x0001 001", "policy:1: expected 'Unicast");
	assert_refused(OPTIONS, "lfts_file", "Unicast guid 0x2\n0x0001 256", "policy:2:");
}

TEST(roots_are_a_set_of_guids)
{
	g_autoptr(AutoConfig) config = load_valid("", "root_guid_file", "0x2 spine\n0x1\n0x2");

	assert_int_equal(config->root_guids->len, 2);
	assert_int_equal(g_array_index(config->root_guids, uint64_t, 1), 1);
	assert_true(mean_the_same("", "root_guid_file", "0x1\n0x2", "2\n1\n1"));
	assert_false(mean_the_same("", "root_guid_file", "0x1\n0x2", "0x3"));
	assert_refused(OPTIONS, "root_guid_file", "0x1\nspine", "policy:2: 'spine' is not a GUID");

	g_autoptr(AutoConfig) octal = load_valid("", "root_guid_file", "0002010300001234");

	assert_finding(octal, SEVERITY_WARNING, "policy:1: 0002010300001234 is read as octal");
}

TEST(the_routing_order_is_a_list_of_guids)
{
	const char *option = "guid_routing_order_file";
	g_autoptr(AutoConfig) config = load_valid("", option, "0x2\nnode7\n0x1\n0x2");

	assert_int_equal(config->routing_order->len, 2);
	assert_finding(config, SEVERITY_WARNING, "'node7' is not a GUID");
	assert_false(mean_the_same("", option, "0x1\n0x2", "0x2\n0x1"));
}

TEST(a_line_of_ports_is_taken_whole_or_not_at_all)
{
	const char *option = "port_search_ordering_file", *dor = "routing_engine dor";
	g_autoptr(AutoConfig) config =
		load_valid(dor, option, "0x1 5 3 # X, then Y\r\n0x2 1 1\n0x3 2 255\n0x1 7");
	const struct port_order *ports = (struct port_order *)config->port_orders->data;

	assert_int_equal(config->port_orders->len, 2);
	assert_true(ports[1].switch_guid == 1 && ports[1].port == 3 && ports[1].place == 1);
	assert_finding(config, SEVERITY_WARNING, "policy:2: skipped: '1' is not a port");
	assert_finding(config, SEVERITY_WARNING, "policy:3: skipped: '255' is not a port");
	assert_true(mean_the_same(dor, option, "0x1 5 3\n0x2 1", "\n0X2\t1\r\n0x1 5  3 "));
	assert_false(mean_the_same(dor, option, "0x1 5 3", "0x1 3 5"));
}

TEST(node_names_stay_text)
{
	g_autoptr(AutoConfig) config =
		load_valid("", "node_name_map_name",
			   "0x1 \"rack #4\" # c\n0x2\tbare\n0x3 \"\033\"\n0x1 \"again\"");

	assert_string_equal(config_node_name(config, 1), "rack #4");
	assert_string_equal(config_node_name(config, 2), "bare");
	assert_string_equal(config_node_name(config, 3), "\\u{1b}");
	assert_null(config_node_name(config, 4));
	assert_finding(config, SEVERITY_WARNING, "policy:4:");
}

TEST(guid2lid_skips_clashes_and_prints_as_opensm_does)
{
	g_autoptr(AutoConfig) config =
		load_valid("", "guid2lid_file",
			   "0xb 0x0004 0x0007\n\n0xc 7 7\n0xb 9 9\n0xd 0xc000 0xc000\n0xa 1 1");
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < config->imported_lids->len; i++)
		guid2lid_print(&g_array_index(config->imported_lids, struct lid_range, i), text);
	assert_string_equal(text->str, "0x000000000000000a 0x0001 0x0001\n\n"
				       "0x000000000000000b 0x0004 0x0007\n\n");
	assert_finding(config, SEVERITY_WARNING, "policy:3: skipped");
	assert_finding(config, SEVERITY_WARNING, "policy:5: skipped");
}

static void assert_loads_alike(const char *option, const char *clean, const char *saved)
{
	g_autoptr(AutoConfig) config = load_valid(OPTIONS, option, saved);

	assert_true(mean_the_same(OPTIONS, option, clean, saved));
	assert_finding(config, SEVERITY_HONOURED, "policy: the whole file");
}

TEST(files_mean_the_same_however_an_editor_saves_them)
{
	static const char *const changes[][2] = {
		{ "\n", "\r\n" },   { "\n", "\r" },	   { " ", "\t" },
		{ "\n", " \t \n" }, { "\n", "\n\n# x\n" }, { "\n", "\n\xef\xbb\xbf" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		for (size_t change = 0; change < G_N_ELEMENTS(changes); change++) {
			g_autoptr(GString) saved = g_string_new(samples[i].text);

			g_string_replace(saved, changes[change][0], changes[change][1], 0);
			assert_loads_alike(samples[i].option, samples[i].text, saved->str);
			g_string_prepend(saved, "\xef\xbb\xbf");
			assert_loads_alike(samples[i].option, samples[i].text,
					   g_strchomp(saved->str));
		}
	}
}

static char *damage(GRand *random, const char *clean)
{
	static const char bytes[] = "\n\n ,,::;==-#\"/0x9f\xff\033";
	GString *text = g_string_new(clean);

	for (int edits = g_rand_int_range(random, 1, 4); edits && text->len; edits--) {
		int at = g_rand_int_range(random, 0, (int)text->len);
		int cut = g_rand_int_range(random, 0, 12);

		if (g_rand_boolean(random))
			g_string_insert_c(text, at,
					  bytes[g_rand_int_range(random, 0, sizeof(bytes) - 1)]);
		else
			g_string_erase(text, at, MIN(cut, (int)text->len - at));
	}
	return g_string_free(text, FALSE);
}

TEST(a_damaged_file_loads_or_is_refused_with_its_line)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	unsigned refused = 0;

	for (unsigned round = 0; round < 3000; round++) {
		size_t i = round % G_N_ELEMENTS(samples);
		g_autofree char *text = damage(random, samples[i].text);
		g_autoptr(AutoConfig) config = load_policy(OPTIONS, samples[i].option, text);
		const char *error = findings_first_error(config->findings);

		if (error) {
			assert_true(g_str_has_prefix(error, "policy:"));
			assert_true(g_ascii_isdigit(error[strlen("policy:")]));
			assert_true(g_utf8_validate(error, -1, NULL));
			refused++;
		}
	}
	assert_in_range(refused, 1, 2999);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_dump_formats_give_the_same_routes),
		cmocka_unit_test(roots_are_a_set_of_guids),
		cmocka_unit_test(node_names_stay_text),
		cmocka_unit_test(guid2lid_skips_clashes_and_prints_as_opensm_does),
		cmocka_unit_test(files_mean_the_same_however_an_editor_saves_them),
		cmocka_unit_test(a_damaged_file_loads_or_is_refused_with_its_line),
		cmocka_unit_test(the_routing_order_is_a_list_of_guids),
		cmocka_unit_test(a_line_of_ports_is_taken_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
