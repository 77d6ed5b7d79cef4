/* Run-time partitions beside the file's: what an edit may do, and what then is in force. */
#include "sm/mad/rates.h"
#include "sm/model/partition_edit.h"
#include "tests/unit/cmocka_all.h"

#include <string.h>

#define FILE_RULES                                                                                 \
	"Default=0x7fff, ipoib : ALL=limited; keyless : 2=full; store=0x10, indx0 : 1=full"

struct site {
	struct config *config;
	struct state *state;
	char *why;
};

static struct config *config_with(const char *rules)
{
	struct config *config = config_new();

	assert_null(config_set(config, "qos", "TRUE"));
	assert_null(config_set_file(config, "partition_config_file", rules));
	return config;
}

static int set_up(void **context)
{
	struct site *site = g_new0(struct site, 1);

	site->config = config_with(FILE_RULES);
	site->state = state_new();
	*context = site;
	return 0;
}

static int tear_down(void **context)
{
	g_autofree struct site *site = *context;

	state_free(site->state);
	config_free(site->config);
	g_free(site->why);
	return 0;
}

/* The members are `count` GUIDs from `first`. A refusal must leave the state alone. */
static enum edit_outcome give(struct site *site, struct partition_edit edit,
			      struct partition_member first, unsigned count)
{
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof first);
	uint64_t serial = site->state->serial;

	for (; members->len < count; first.guid++)
		g_array_append_val(members, first);
	edit.members = members;
	g_clear_pointer(&site->why, g_free);

	enum edit_outcome outcome =
		partition_edit_apply(site->config, site->state, &edit, &site->why);

	assert_true(!outcome == !site->why);
	if (!outcome) {
		serial = site->state->serial;
		assert_false(partition_edit_apply(site->config, site->state, &edit, &site->why) &&
			     edit.pkey);
	}
	assert_int_equal(site->state->serial, serial);
	return outcome;
}

#define FULL(guid) ((struct partition_member){ guid, MEMBER_FULL, false })
#define EDIT(what, key) PARTITION_EDIT(.verb = (what), .pkey = (key), .may_create = true)

static char *keys_of(const struct config *config, const struct state *state, uint64_t guid)
{
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	struct partition_port who = { guid, NODE_CA, false,
				      state ? state_grants_of(state, guid) : NULL };
	bool has_indx0 = partitions_keys_of(config->partitions, &who, keys);
	GString *text = g_string_new(NULL);

	if (has_indx0)
		g_string_printf(text, "%x first: ", g_array_index(keys, uint16_t, 0));
	for (unsigned key = 0; key <= UINT16_MAX; key++)
		for (unsigned i = 0; i < keys->len; i++)
			if (g_array_index(keys, uint16_t, i) == key)
				g_string_append_printf(text, "%x ", key);
	return g_strchomp(g_string_free(text, FALSE));
}

static void assert_keys(const struct site *site, uint64_t guid, const char *wanted)
{
	g_autofree char *keys = keys_of(site->config, site->state, guid);

	assert_string_equal(keys, wanted);
}

static void the_files_partitions_cannot_be_altered(void **context)
{
	struct site *site = *context;

	for (enum edit_verb verb = 0; verb < EDIT_VERB_COUNT; verb++) {
		assert_int_equal(give(site, EDIT(verb, 0x10), FULL(1), 1), EDIT_CONFLICT);
		assert_int_equal(give(site, EDIT(verb, PKEY_DEFAULT), FULL(1), 1), EDIT_CONFLICT);
	}
	assert_int_equal(give(site, PARTITION_EDIT(.pkey = 0x20, .name = "store"), FULL(1), 1),
			 EDIT_CONFLICT);
}

static void a_file_that_takes_the_key_is_named_and_wins(void **context)
{
	struct site *site = *context;

	assert_false(give(site, EDIT(EDIT_ADD, 0x20), FULL(3), 1));
	assert_null(partition_keys_taken(site->config, site->state));
	assert_null(config_set_file(site->config, "partition_config_file", "late=0x20 : 4=full;"));

	g_autofree char *taken = partition_keys_taken(site->config, site->state);
	g_autoptr(GArray) groups = partition_groups(site->config, site->state);

	assert_non_null(strstr(taken, "late the P_Key 0x0020"));
	assert_keys(site, 3, "7fff");
	assert_int_equal(groups->len, 0);
	assert_false(give(site, PARTITION_EDIT(.verb = EDIT_DELETE, .name = "api_pkey_0x20"),
			  FULL(0), 0));
	assert_null(partition_keys_taken(site->config, site->state));
}

static void only_a_created_partition_outlives_its_members(void **context)
{
	struct site *site = *context;

	assert_false(give(site, EDIT(EDIT_CREATE, 0x20), FULL(3), 2));
	assert_false(give(site, EDIT(EDIT_ADD, 0x21), FULL(3), 2));
	assert_false(give(site, EDIT(EDIT_REPLACE, 0x21), FULL(4), 2));
	assert_keys(site, 3, "7fff 8020");
	assert_keys(site, 5, "7fff 8021");
	assert_false(give(site, EDIT(EDIT_REMOVE, 0x20), FULL(1), 9));
	assert_false(give(site, EDIT(EDIT_REMOVE, 0x21), FULL(1), 9));
	assert_non_null(state_partition(site->state, 0x20));
	assert_null(state_partition(site->state, 0x21));
	assert_int_equal(give(site, PARTITION_EDIT(.verb = EDIT_ADD, .pkey = 0x21), FULL(1), 1),
			 EDIT_ABSENT);
}

static void bad_values_are_refused(void **context)
{
	static const char *const names[] = { "", "1st", "a b", "a;b", "a=1", "\033" };
	struct site *site = *context;
	struct partition_edit edits[] = { EDIT(EDIT_ADD, 0), EDIT(EDIT_ADD, 0x8020),
					  EDIT(EDIT_ADD, 0x20), EDIT(EDIT_ADD, 0x20),
					  EDIT(EDIT_ADD, 0x20) };

	edits[2].mtu = 6;
	edits[3].rate = 0;
	edits[4].sl = 16;
	for (size_t i = 0; i < G_N_ELEMENTS(edits); i++)
		assert_int_equal(give(site, edits[i], FULL(1), 1), EDIT_INVALID);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		assert_int_equal(
			give(site, PARTITION_EDIT(.pkey = 0x20, .name = names[i]), FULL(1), 1),
			EDIT_INVALID);
	assert_int_equal(give(site, EDIT(EDIT_ADD, 0x20), FULL(0), 1), EDIT_INVALID);
	assert_int_equal(give(site, EDIT(EDIT_ADD, 0x20), FULL(1), EDIT_MEMBERS_MAX + 1),
			 EDIT_INVALID);
}

static void assert_refused_for(struct site *site, uint16_t pkey, uint64_t guid, const char *reason)
{
	assert_int_equal(give(site, EDIT(EDIT_ADD, pkey), FULL(guid), 1), EDIT_CONFLICT);
	assert_non_null(strstr(site->why, reason));
}

static void each_limit_holds(void **context)
{
	struct site *site = *context;
	uint16_t pkey = 0x100;

	for (unsigned i = 0; i < PORT_PARTITIONS_MAX; i++)
		assert_false(give(site, EDIT(EDIT_ADD, pkey + i), FULL(1), 1));
	assert_refused_for(site, 0x20, 1, "is in 127");
	for (unsigned i = 0; i < PORT_PARTITIONS_MAX; i++)
		assert_false(give(site, EDIT(EDIT_DELETE, pkey + i), FULL(0), 0));
	for (unsigned count = 0; count < RUN_TIME_MEMBERS_MAX; count += EDIT_MEMBERS_MAX)
		assert_false(give(site, EDIT(EDIT_ADD, pkey + count / PARTITION_MEMBERS_MAX),
				  FULL(count + 1), EDIT_MEMBERS_MAX));
	assert_refused_for(site, pkey, UINT32_MAX, "at most 16384");
	assert_refused_for(site, 0x20, UINT32_MAX, "at most 65536");
	for (; tree_size(site->state->run_time.partitions) < RUN_TIME_PARTITIONS_MAX; pkey++)
		assert_false(give(site, EDIT(EDIT_CREATE, pkey), FULL(0), 0));
	assert_refused_for(site, 0x20, 1, "4096 run-time partitions");
}

static void a_full_table_or_no_mlid_is_a_refusal(void **context)
{
	struct site *site = *context;
	struct node_record node = {
		0x50, .info = { .type = NODE_SWITCH, .port_count = 1, .partition_cap = 2 },
		.switch_info.mft_cap = 1
	};

	state_put_node(site->state, &node);
	state_put_port(site->state, &(struct port_record){ 0x50, 0, .guid = 0x50 });
	assert_false(give(site, EDIT(EDIT_ADD, 0x20), FULL(0x50), 1));
	assert_refused_for(site, 0x21, 0x50, "is full");
	for (unsigned mlid = MLID_FIRST; mlid <= MLID_LAST; mlid++)
		state_put_group(site->state,
				&(struct group_record){ mlid, .attribute.mgid = { 1, mlid } });
	assert_refused_for(site, 0x21, 1, "no MLID");
}

static void an_export_loads_to_the_same(void **context)
{
	struct site *site = *context;
	struct partition_edit fast = EDIT(EDIT_CREATE, 0x22);

	fast.mtu = MTU_4096;
	fast.rate = 16;
	fast.sl = 3;
	assert_false(give(site, EDIT(EDIT_ADD, 0x20),
			  (struct partition_member){ 1, MEMBER_FULL, true }, 3));
	assert_false(give(site, EDIT(EDIT_ADD, 0x21),
			  (struct partition_member){ 3, MEMBER_LIMITED, true }, 2));
	assert_false(give(site, fast, FULL(2), 4));
	assert_keys(site, 1, "8020 first: 7fff 8010 8020");
	assert_keys(site, 3, "21 first: 21 7fff 8020 8022");

	g_autoptr(GString) text = partition_export(site->config, site->state);
	struct site loaded = { config_with(text->str), .state = state_new() };
	g_autoptr(GArray) ours = partition_groups(site->config, site->state);
	g_autoptr(GArray) theirs = partition_groups(loaded.config, loaded.state);

	for (uint64_t guid = 1; guid <= 6; guid++) {
		g_autofree char *keys = keys_of(site->config, site->state, guid);

		assert_keys(&loaded, guid, keys);
	}
	assert_int_equal(ours->len, 4);
	assert_int_equal(theirs->len, 4);
	for (unsigned i = 0; i < ours->len; i++) {
		uint8_t a[64], b[64];

		wire_encode(&sa_member_record_layout,
			    &g_array_index(ours, struct sa_member_record, i), a);
		wire_encode(&sa_member_record_layout,
			    &g_array_index(theirs, struct sa_member_record, i), b);
		assert_memory_equal(a, b, sa_member_record_layout.wire_size);
	}
	assert_int_equal(partition_sl(site->config, site->state, 0x8022), 3);
	assert_int_equal(partition_sl(loaded.config, loaded.state, 0x8022), 3);
	assert_null(config_set(site->config, "qos", "FALSE"));
	assert_int_equal(partition_sl(site->config, site->state, 0x8022), 0);
	config_free(loaded.config);
	state_free(loaded.state);
}

#define ON_SITE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_SITE(the_files_partitions_cannot_be_altered),
		ON_SITE(a_file_that_takes_the_key_is_named_and_wins),
		ON_SITE(only_a_created_partition_outlives_its_members),
		ON_SITE(bad_values_are_refused),
		ON_SITE(each_limit_holds),
		ON_SITE(a_full_table_or_no_mlid_is_a_refusal),
		ON_SITE(an_export_loads_to_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
