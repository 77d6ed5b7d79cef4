#include "tests/sim/disk.h"

#include "replication/codec.h"

#include <assert.h>

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return g_bytes_compare(a, b);
}

static void free_key(void *key)
{
	g_bytes_unref(key);
}

void disk_init(struct sim_disk *disk)
{
	*disk = (struct sim_disk){ .records = g_tree_new_full(compare_keys, NULL, free_key, g_free),
				   .latency_us = MS(2) };
}

void disk_free(struct sim_disk *disk)
{
	disk_settle(disk, false);
	g_tree_unref(disk->records);
}

char *disk_stage(struct sim_disk *disk, const struct disk_batch *batch)
{
	assert(!disk->staged.changes); /* one batch at a time */
	if (!batch->replaces_all && !batch->changes->len)
		return NULL;
	if (disk->is_failing) {
		disk->failures++;
		return g_strdup("the disk is full");
	}
	disk->staged = (struct disk_batch){ batch->replaces_all, g_array_copy(batch->changes),
					    batch->is_urgent };
	return NULL;
}

static void store(struct sim_disk *disk, const struct change *change)
{
	uint8_t kind = change->kind;
	GByteArray *bytes = g_byte_array_append(g_byte_array_new(), &kind, 1);

	assert(record_is_durable(change->kind));
	codec_append_key(bytes, change);

	g_autoptr(GBytes) key = g_byte_array_free_to_bytes(bytes);

	if (change->removed)
		g_tree_remove(disk->records, key);
	else
		g_tree_insert(disk->records, g_bytes_ref(key), g_memdup2(change, sizeof *change));
}

void disk_erase(struct sim_disk *disk)
{
	tree_clear(disk->records);
}

void disk_settle(struct sim_disk *disk, bool commit)
{
	g_autoptr(GArray) changes = g_steal_pointer(&disk->staged.changes);

	if (!changes || !commit)
		return;
	disk->commits++;
	if (disk->staged.replaces_all)
		disk_erase(disk);
	for (unsigned i = 0; i < changes->len; i++)
		store(disk, &g_array_index(changes, struct change, i));
}

struct state *disk_load(const struct sim_disk *disk, const struct world *world)
{
	struct state *state = state_new();

	EACH_VALUE(const struct change, change, disk->records) {
		int result = state_apply(state, change);

		if (result < 0)
			world_fail(world, "a stored %s does not apply: %s",
				   codec_kind_name(change->kind), g_strerror(-result));
	}
	return state;
}
