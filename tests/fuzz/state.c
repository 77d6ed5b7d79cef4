/*
 * Stored state: a Changes message, of which the disk holds what a state accepts. Whatever that is,
 * a twin that starts from it brings the subnet up.
 */
#include "replication/codec.h"
#include "tests/fuzz/pair.h"
#include "tests/unit/seeds.h"

struct reader {
	struct state *state;
	struct disk_batch batch;
};

static void keep(void *context, const struct change *change)
{
	struct reader *reader = context;

	if (record_is_durable(change->kind) && !change->removed &&
	    state_apply(reader->state, change) >= 0)
		g_array_append_vals(reader->batch.changes, change, 1);
}

static void fill_disk(struct sim_disk *disk, const uint8_t *data, size_t size)
{
	struct reader reader = { state_new(),
				 { .replaces_all = true,
				   .changes = g_array_new(FALSE, FALSE, sizeof(struct change)) } };
	bool is_decoded = codec_decode(data, size, &(struct change_sink){ keep, &reader }) >= 0;

	count_outcome(is_decoded && reader.batch.changes->len);
	if (is_decoded) {
		g_free(disk_stage(disk, &reader.batch));
		disk_settle(disk, true);
	}
	g_array_unref(reader.batch.changes);
	state_free(reader.state);
}

static void save_as_seed(const struct sim_disk *disk)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	EACH_VALUE(const struct change, change, disk->records)
		codec_append(bytes, change);
	seed_save("state", bytes->data, bytes->len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sim *sim = pair_new(SCENE_ALL);
	struct head *head = sim->heads;

	fill_disk(&head->disk, data, size);
	head_start(head);
	for (unsigned waited_ms = 0; !head_log_count(head, "SUBNET UP"); waited_ms += 100) {
		g_assert_cmpuint(waited_ms, <, 60000);
		sim_run(sim, MS(100));
	}
	sim_run(sim, MS(1500));
	save_as_seed(&head->disk);
	pair_free(sim);
	return 0;
}
