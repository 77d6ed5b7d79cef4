#include "tests/io/store_fixture.h"

const struct change sample[SAMPLE_SIZE] = {
	{ RECORD_MEMBER, .member = { MLID_FIRST, PORT, PORT, .join_state = 1 } },
	{ RECORD_GROUP,
	  .group = { MLID_FIRST, .attribute.mgid = { 0xff12401bffff0000, 0xffffffff } } },
	{ RECORD_SUBSCRIPTION, .subscription = { PORT, .sl = 2, .gid_guid = PORT } },
	{ RECORD_SERVICE, .service = { PORT, .id = 99, .gid_guid = PORT, .pkey = 0xffff } },
	{ RECORD_ALIAS, .alias = { PORT, .index = 3, .alias = 0xa11a5 } },
	{ RECORD_PKEY, .pkey = { .guid = PORT, .slots = { { 0xffff, 0x8001 } } } },
	{ RECORD_ENDPORT, .endport = { PORT, .lid = 7 } },
	{ RECORD_SUBNET, .subnet = { .term = 5, .m_key = 0x1234 } },
};

struct store_fixture disk;

void close_store(void)
{
	g_clear_pointer(&disk.store, store_free);
	g_clear_pointer(&disk.state, state_free);
	g_clear_pointer(&disk.error, g_free);
}

void reopen(void)
{
	close_store();
	disk.store = store_open(disk.world->runtime, disk.dir, &disk.state, &disk.error);
}

bool write_changes(bool replaces_all, const struct change *changes, size_t count)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof *changes);
	struct disk ops = store_disk(disk.store);

	g_array_append_vals(array, changes, count);
	g_free(disk.error);
	disk.error =
		ops.write(ops.context, &(struct disk_batch){ replaces_all, array, disk.is_urgent });
	return !disk.error;
}

bool is_intact(void)
{
	return write_changes(false, NULL, 0);
}

bool write_sample(void)
{
	return write_changes(true, sample, SAMPLE_SIZE);
}

bool write_term(uint32_t term, unsigned ports)
{
	g_autofree struct change *changes = g_new0(struct change, ports + 1);

	changes[0] = (struct change){ RECORD_SUBNET, .subnet.term = term };
	for (unsigned i = 1; i <= ports; i++)
		changes[i] =
			(struct change){ RECORD_ENDPORT, .endport = { i, i, .generation = term } };
	return write_changes(false, changes, ports + 1);
}

void assert_holds_sample(void)
{
	const struct endport *endport = state_lid_holder(disk.state, 7);

	assert_int_equal(disk.state->serial, SAMPLE_SIZE);
	assert_int_equal(disk.state->subnet.m_key, 0x1234);
	assert_int_equal(endport->record.guid, PORT);
	assert_int_equal(endport_pkey(endport, 1), 0x8001);
	assert_int_equal(state_alias(disk.state, 0xa11a5)->index, 3);
	assert_int_equal(tree_size(endport->services), 1);
	assert_int_equal(tree_size(endport->subscriptions), 1);
	assert_non_null(group_find_member(state_group(disk.state, MLID_FIRST), PORT));
}

GBytes *contents(const char *file)
{
	char *bytes = NULL;
	size_t size = 0;

	assert_true(g_file_get_contents(file, &bytes, &size, NULL));
	return g_bytes_new_take(bytes, size);
}

void put_contents(GBytes *bytes, size_t size)
{
	assert_true(
		g_file_set_contents(disk.path, g_bytes_get_data(bytes, NULL), (ssize_t)size, NULL));
}

int set_up(G_GNUC_UNUSED void **fixture)
{
	disk.world = world_new();
	disk.path = world_path(disk.world, STORE_FILE);
	disk.log_path = g_strconcat(disk.path, "-wal", NULL);
	disk.index_path = g_strconcat(disk.path, "-shm", NULL);
	disk.dir = state_dir_new(disk.world->folder);
	assert_null(state_dir_hold(disk.dir));
	return 0;
}

int tear_down(G_GNUC_UNUSED void **fixture)
{
	close_store();
	state_dir_free(disk.dir);
	g_free(disk.path);
	g_free(disk.log_path);
	g_free(disk.index_path);
	world_free(disk.world);
	return 0;
}
