#include "sm/discovery/dump.h"
#include "sm/model/slow_links.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/seeds.h"

#include <string.h>

#define LEAF 0xa0
#define SPINE 0xb0

static const char sample[] =
	"#\n"
	"# Topology file: generated on Mon Jan  5 10:00:00 2026\n"
	"#\n"
	"# Initiated from node 0000000000000010 port 0000000000000012\n"
	"\n"
	"vendid=0x2c9\n"
	"devid=0xd2f2\n"
	"sysimgguid=0xa9\n"
	"switchguid=0xa0(a1)\n"
	"Switch\t5 \"S-00000000000000a0\"\t\t# \"leaf\" enhanced port 0 lid 7 lmc 0\n" /* 10 */
	"[1]\t\"H-0000000000000010\"[2](12) \t\t# \"node1 HCA-1\" lid 4 4xNDR\n"
	"[3]\t\"S-00000000000000b0\"[1]\t\t# \"spine\" lid 8 2xHDR\n"
	"[5]\t\"H-0000000000000020\"[1](20) \t\t# \"reducer\" lid 9 4xNDR\n"
	"\n"
	"vendid=0x2c9\n"
	"devid=0xd2f0\n"
	"switchguid=0xb0(b0)\n"
	"Switch\t4 \"S-00000000000000b0\"\t\t# \"spine\" base port 0 lid 8 lmc 0\n"
	"[1]\t\"S-00000000000000a0\"[3]\t\t# \"leaf\" lid 7 2xHDR\n"
	"[2]\t\"R-0000000000000030\"[1](31) \t\t# \"gateway\" lid 65535 4xEDR\n" /* 20 */
	"\n"
	"vendid=0x2c9\n"
	"devid=0xcf09\n"
	"caguid=0x20\n"
	"Ca\t1 \"H-0000000000000020\"\t\t# \"reducer\"\n"
	"[1](20) \t\"S-00000000000000a0\"[5]\t\t# lid 9 lmc 0 \"leaf\" lid 7 4xNDR\n"
	"\n"
	"vendid=0x2c9\n"
	"devid=0x1021\n"
	"caguid=0x10\n" /* 30 */
	"Ca\t2 \"H-0000000000000010\"\t\t# \"node1 HCA-1\"\n"
	"[2](12) \t\"S-00000000000000a0\"[1]\t\t# lid 4 lmc 1 \"leaf\" lid 7 4xNDR\n"
	"\n"
	"vendid=0x8f1\n"
	"devid=0x1\n"
	"rtguid=0x30\n"
	"Rt\t1 \"R-0000000000000030\"\t\t# \"gateway\"\n"
	"[1](31) \t\"S-00000000000000b0\"[2]\t\t# lid 65535 lmc 0 \"spine\" lid 8 4xEDR\n";

struct reading {
	struct state *state;
	const struct port *origin;
	GPtrArray *findings;
};

typedef struct reading Reading;

static void reading_clear(struct reading *reading)
{
	g_clear_pointer(&reading->state, state_free);
	g_ptr_array_unref(reading->findings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static struct reading read_text(const char *text)
{
	g_autofree char *copy = g_strdup(text);
	struct reading reading = { .findings = findings_new() };
	struct source source = { .path = "dump", .rest = copy, .findings = reading.findings };

	reading.state = dump_read(&source, &reading.origin);
	assert_true(!reading.state != !findings_first_error(reading.findings));
	return reading;
}

static struct reading read_seed(const char *text)
{
	seed_save("dump", text, strlen(text));
	return read_text(text);
}

/* The sample, with each text of a pair replaced by the other. */
#define READ_EDITED(...) read_edited((const char *[]){ __VA_ARGS__, NULL })

static struct reading read_edited(const char *const *pairs)
{
	g_autoptr(GString) text = g_string_new(sample);

	for (; *pairs; pairs += 2)
		assert_true(g_string_replace(text, pairs[0], pairs[1], 0));
	return read_seed(text->str);
}

static void assert_like_sample(struct reading reading)
{
	g_auto(Reading) plain = read_text(sample);

	assert_non_null(reading.state);
	assert_int_equal(tree_size(reading.state->nodes), tree_size(plain.state->nodes));
	assert_int_equal(reading.origin->guid, plain.origin->guid);
	EACH_NODE(node, plain.state) {
		const struct node *other = state_node(reading.state, node->record.guid);

		assert_memory_equal(&node->record, &other->record, sizeof node->record);
		EACH_PORT(port, node) {
			const struct port *same = &other->ports[port->number];

			assert_int_equal(port->guid, same->guid);
			assert_int_equal(port->mbps, same->mbps);
			assert_int_equal(management_port(port)->info.lid,
					 management_port(same)->info.lid);
			assert_true(!port->far == !same->far);
		}
	}
	reading_clear(&reading);
}

static void assert_says(struct reading reading, enum severity severity, const char *text)
{
	assert_int_equal(reading.findings->len, 1);

	const struct finding *finding = reading.findings->pdata[0];

	if (finding->severity != severity || !strstr(finding->text, text))
		fail_msg("expected \"%s\", not \"%s\"", text, finding->text);
	reading_clear(&reading);
}

static void assert_refused(struct reading reading, const char *text)
{
	assert_null(reading.origin);
	assert_says(reading, SEVERITY_ERROR, text);
}

TEST(a_dump_becomes_nodes_ports_and_links)
{
	g_auto(Reading) reading = read_seed(sample);
	const struct node *leaf = state_node(reading.state, LEAF);
	const struct port *host = leaf->ports[1].far;

	assert_int_equal(reading.findings->len, 0);
	assert_int_equal(tree_size(reading.state->nodes), 5);
	assert_int_equal(tree_size(reading.state->endports), 0);
	assert_string_equal((const char *)leaf->record.description, "leaf");
	assert_int_equal(leaf->record.info.system_guid, 0xa9);
	assert_int_equal(leaf->record.info.device_id, 0xd2f2);
	assert_int_equal(leaf->ports->guid, 0xa1);
	assert_int_equal(leaf->ports->info.lid, 7);
	assert_false(is_base_port0(leaf->ports));
	assert_true(is_base_port0(state_port(reading.state, SPINE, 0)));
	assert_int_equal(state_node(reading.state, SPINE)->record.info.system_guid, 0);
	assert_int_equal(leaf->ports[2].info.state, PORT_DOWN);
	assert_ptr_equal(leaf->ports[3].far, state_port(reading.state, SPINE, 1));
	assert_true(link_is_sound(&leaf->ports[3]));
	assert_true(node_is_aggregation_node(leaf->ports[5].far->node));
	assert_ptr_equal(host, reading.origin);
	assert_int_equal(host->number, 2);
	assert_int_equal(host->info.lid, 4);
	assert_int_equal(host->info.lmc, 1);
	assert_int_equal(host->node->ports[1].info.state, 0);
	assert_int_equal(state_port_by_guid(reading.state, 0x31)->node->record.info.type,
			 NODE_ROUTER);
}

TEST(every_width_and_speed_is_known)
{
	static const struct {
		const char *rate;
		uint32_t gbps;
	} rates[] = { { "4xSDR", 10 },	 { "8xDDR", 40 },  { "12xQDR", 120 },
		      { "4xFDR10", 40 }, { "4xFDR", 56 },  { "1xEDR", 25 },
		      { "2xHDR", 100 },	 { "4xNDR", 400 }, { "4xXDR", 800 } };

	for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
		g_auto(Reading) reading = READ_EDITED("4xNDR", rates[i].rate);

		assert_int_equal(reading.origin->mbps, rates[i].gbps * 1000);
		assert_int_equal(reading.origin->far->mbps, rates[i].gbps * 1000);
		assert_int_not_equal(link_shortfall(&(struct config){ 0 }, reading.origin).kind,
				     SHORT_OF_ITS_ENDS);
	}
	assert_says(READ_EDITED("4xNDR", "4x???"), SEVERITY_WARNING, "dump:11: the width or speed");
	assert_says(READ_EDITED("2xHDR", "??HDR"), SEVERITY_WARNING, "dump:12: the width or speed");
}

TEST(dumps_as_sites_save_them_read_alike)
{
	assert_like_sample(READ_EDITED("\n", " \r\n", "\t", "  "));
	assert_like_sample(READ_EDITED("#\n# Top", "\xef\xbb\xbf#\n# Top"));
	assert_like_sample(READ_EDITED("#\n# Top", "Switch 2 is \"down\" today\nCall 4711\n"
						   "[root@head ~]# ibnetdiscover &\n[1] 4711\n"
						   "[0][1] -> new \"leaf\"\n#\n# Top"));
	assert_like_sample(READ_EDITED("8 4xEDR\n", "8 4xEDR\n[1]+ Done\n[root@head ~]# "));
	assert_like_sample(READ_EDITED("8 4xEDR\n", "8 4xEDR"));
	assert_like_sample(READ_EDITED("[3]\t\"S", "ibwarn: [7] mad_rpc: failed\n[3]\t\"S"));
	assert_says(READ_EDITED("#\n# Top", "ibwarn: [7] a\nibwarn: [7] b\n# Top"),
		    SEVERITY_WARNING, "dump:1: ibnetdiscover met a fault");
}

TEST(a_grouped_dump_reads_alike)
{
	assert_like_sample(READ_EDITED("0012\n", "0012\n\nChassis 1 (guid 0xa9)\n\n# Spine Nodes\n",
				       "=0xa9", "=0xa9\t\t# Chassis 1", "(a1)",
				       "(a1)\t# ISR9288 Spine 1 Chip 1", "[3]", "[3][ext 13]",
				       "vendid=0x8f1", "Non-Chassis Nodes\nvendid=0x8f1"));
}

TEST(a_full_dump_gives_the_vls)
{
	g_auto(Reading) reading = READ_EDITED("lid 4 4xNDR", "lid 4 4xNDR s=4 w=2 v=3");

	assert_int_equal(reading.origin->far->info.vl_cap, 3);
	assert_int_equal(reading.origin->info.vl_cap, 4);
	assert_int_equal(reading.origin->info.operational_vls, 3);
	assert_int_equal(reading.origin->far->mbps, 400000);
}

TEST(a_description_is_only_text)
{
	static const char *const names[] = {
		"", "a \"b\" # c", "\" base port 0 lid 9 lmc 3 1xSDR", "\xff\x1b[1m",
		"a name from a node name map, which may be longer than any NodeDescription"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_auto(Reading) reading = READ_EDITED("leaf", names[i]);
		const struct node *leaf = reading.origin->far->node;

		assert_memory_equal(leaf->record.description, names[i],
				    MIN(strlen(names[i]) + 1, NODE_DESCRIPTION_SIZE));
		assert_int_equal(leaf->ports->info.lid, 7);
		assert_int_equal(reading.origin->info.lid, 4);
		assert_int_equal(reading.origin->mbps, 400000);
	}
}

TEST(an_old_dump_has_no_port_guids_quotes_or_rates)
{
	struct reading reading =
		read_seed("switchguid=0xa0\n"
			  "Switch 8 \"S-00000000000000a0\" # old one port 0 lid 3\n"
			  "[1] \"H-0000000000000010\"[2]\n"
			  "hcaguid=0x10\n"
			  "Hca 2 \"H-0000000000000010\" # old host\n"
			  "[2] \"S-00000000000000a0\"[1] # lid 5 lmc 0\n");
	const struct port *host = state_port_by_guid(reading.state, 0x12);

	assert_null(reading.origin);
	assert_int_equal(host->info.lid, 5);
	assert_string_equal((const char *)host->node->record.description, "old host");
	assert_string_equal((const char *)host->far->node->record.description, "old one");
	assert_int_equal(management_port(host->far)->info.lid, 3);
	assert_says(reading, SEVERITY_WARNING, "dump:6: GUIDs are lacking");
}

TEST(a_net_file_and_adapters_back_to_back_are_read)
{
	struct reading net = read_seed("Hca 1 \"a\" # the first\n[1] \"b\"[2] w=4\n\n"
				       "Hca 2 \"b\"\n[2] \"a\"[1]\n");
	g_auto(Reading) pair = read_seed(
		"Ca 1 \"H-0000000000000010\" # \"a\"\n"
		"[1](11) \t\"H-0000000000000020\"[1] (21) \t\t# lid 1 lmc 0 \"b\" lid 2 4xEDR\n"
		"Ca 1 \"H-0000000000000020\" # \"b\"\n"
		"[1](21) \t\"H-0000000000000010\"[1] (11) \t\t# lid 2 lmc 0 \"a\" lid 1 4xEDR\n");

	assert_int_equal(state_port_by_guid(pair.state, 0x11)->far->info.lid, 2);
	assert_string_equal(
		(const char *)state_port_by_guid(net.state, 0x202)->far->node->record.description,
		"a");
	assert_says(net, SEVERITY_WARNING, "dump:1: GUIDs are lacking");
}

TEST(a_loopback_plug_is_left_out)
{
	assert_says(READ_EDITED("[3]\t\"S", "[2] \"S-00000000000000a0\"[2]\n[3]\t\"S"),
		    SEVERITY_WARNING, "dump:12: the port is looped back");
}

TEST(a_dump_that_is_cut_anywhere_is_refused)
{
	for (size_t length = 0; length < strlen(sample) - 1; length++) {
		g_autofree char *text = g_strndup(sample, length);
		g_auto(Reading) reading = read_text(text);
		const char *error = findings_first_error(reading.findings);

		assert_non_null(error);
		if (!strstr(error, "cut short") && !strstr(error, "no nodes"))
			fail_msg("at %zu: %s", length, error);
	}
}

TEST(a_bad_dump_gets_its_line_and_the_cause)
{
	g_autofree char *twice = g_strconcat(sample, sample, NULL);

	assert_refused(read_seed(twice), "dump:48: 'S-00000000000000a0' is also on line 10");
	assert_refused(READ_EDITED("a0\"[3]", "a0\"[4]"),
		       "dump:12: the cable leads to port 1 of 'S-00000000000000b0', but line 19");
	assert_refused(READ_EDITED("b0\"[1]", "b0\"[9]"), "dump:12: the cable leads to port 9");
	assert_refused(READ_EDITED("b0\"[1]", "b0\"[257]"), "dump:12: a cable cannot end at");
	assert_refused(READ_EDITED("[2](12) \t\t", "[2](13) \t\t"), "dump:11: the far port has");
	assert_refused(READ_EDITED("caguid=0x10", "caguid=0x20"),
		       "dump:31: node GUID 0x0000000000000020 is also that of the node on line 25");
	assert_refused(READ_EDITED("(31)", "(12)"),
		       "dump:38: port GUID 0x0000000000000012 is also that of the port on line 32");
	assert_refused(READ_EDITED("[3]\t\"S", "[1]\t\"S"), "dump:12: port 1 of");
	assert_refused(READ_EDITED("[3]\t\"S", "[6]\t\"S"), "has no port 6: line 10 gives it 5");
	assert_refused(READ_EDITED("Switch\t4", "Switch\t255"), "dump:18: a node must have");
	assert_refused(READ_EDITED("Switch\t4", "Swatch\t4"), "dump:19: a port with no Switch");
	assert_refused(READ_EDITED("lid 4 lmc 1", "lid 65536 lmc 1"), "dump:32: a LID must");
	assert_refused(READ_EDITED("lmc 1", "lmc 8"), "dump:32: an LMC must");
	assert_refused(READ_EDITED("0xd2f2", "0xd2f22"), "dump:7: 'devid=0xd2f22'");
	assert_refused(READ_EDITED("=0x10\n", "=0x1g\n"), "dump:30: 'caguid=0x1g'");
	assert_refused(read_seed("Ca\t: 0x10 ports 1 \"a\"\n"), "the output of ibnodes");
	assert_refused(read_seed("hello\n"), "dump: holds no nodes");
	assert_refused(read_seed("CA: a:\n 0x11 1 1[  ] ==( 4X 25 Gbps Active/ LinkUp)==> 2 1\n"),
		       "dump:2: this looks like the output of iblinkinfo");
}

TEST(ports_have_a_limit)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i <= DUMP_MAX_PORTS / 255; i++)
		g_string_append_printf(text, "Switch 254 \"%u\"\n", i);
	assert_refused(read_text(text->str), "over the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dump_becomes_nodes_ports_and_links),
		cmocka_unit_test(every_width_and_speed_is_known),
		cmocka_unit_test(dumps_as_sites_save_them_read_alike),
		cmocka_unit_test(a_grouped_dump_reads_alike),
		cmocka_unit_test(a_full_dump_gives_the_vls),
		cmocka_unit_test(a_description_is_only_text),
		cmocka_unit_test(an_old_dump_has_no_port_guids_quotes_or_rates),
		cmocka_unit_test(a_net_file_and_adapters_back_to_back_are_read),
		cmocka_unit_test(a_loopback_plug_is_left_out),
		cmocka_unit_test(a_dump_that_is_cut_anywhere_is_refused),
		cmocka_unit_test(a_bad_dump_gets_its_line_and_the_cause),
		cmocka_unit_test(ports_have_a_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
