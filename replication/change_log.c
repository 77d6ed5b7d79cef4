#include "replication/change_log.h"

#include "replication/codec.h"

enum {
	/* With the change that crosses it, a batch still fits its buffer of 64 KiB. */
	BATCH_SIZE = 63 << 10,
	KEPT_FOR_CATCH_UP = 2 << 20,
	/* About the snapshot of a large subnet, which a standby further behind gets instead. */
	KEPT_FOR_FOLLOWER = 64 << 20,
	BATCH_OVERHEAD = 192,
};

void change_log_init(struct change_log *log, uint64_t index)
{
	*log = (struct change_log){ .by_after = guid_table_new(NULL), .last = index };
}

static void drop_oldest(struct change_log *log)
{
	struct log_batch *batch = g_queue_pop_head(&log->batches);

	log->size -= batch->changes->len + BATCH_OVERHEAD;
	g_hash_table_remove(log->by_after, &batch->after);
	g_byte_array_unref(batch->changes);
	g_free(batch);
}

void change_log_clear(struct change_log *log)
{
	while (log->batches.length)
		drop_oldest(log);
	g_hash_table_unref(log->by_after);
}

static struct log_batch *open_batch(struct change_log *log, uint64_t now_us)
{
	struct log_batch *batch = g_queue_peek_tail(&log->batches);

	if (batch && !batch->is_sealed && batch->changes->len < BATCH_SIZE)
		return batch;
	batch = g_new(struct log_batch, 1);
	*batch = (struct log_batch){ log->last, log->last, now_us, g_byte_array_new(), false };
	g_queue_push_tail(&log->batches, batch);
	g_hash_table_insert(log->by_after, &batch->after, batch);
	log->size += BATCH_OVERHEAD;
	return batch;
}

void change_log_append(struct change_log *log, const struct change *change, uint64_t now_us)
{
	struct log_batch *batch = open_batch(log, now_us);
	size_t before = batch->changes->len;

	codec_append(batch->changes, change);
	log->size += batch->changes->len - before;
	batch->last = ++log->last;
}

void change_log_seal(struct change_log *log)
{
	struct log_batch *batch = g_queue_peek_tail(&log->batches);

	if (batch)
		batch->is_sealed = true;
}

const struct log_batch *change_log_read(struct change_log *log, uint64_t after)
{
	struct log_batch *batch = g_hash_table_lookup(log->by_after, &after);

	if (batch)
		batch->is_sealed = true;
	return batch;
}

bool change_log_reaches(const struct change_log *log, uint64_t after)
{
	return after == log->last || g_hash_table_contains(log->by_after, &after);
}

uint64_t change_log_time_after(const struct change_log *log, uint64_t after)
{
	const struct log_batch *batch = g_hash_table_lookup(log->by_after, &after);

	return batch ? batch->begun_us : NEVER;
}

void change_log_trim(struct change_log *log, uint64_t needed_after)
{
	for (const struct log_batch *oldest; (oldest = g_queue_peek_head(&log->batches));) {
		if (log->size <=
		    (oldest->last > needed_after ? KEPT_FOR_FOLLOWER : KEPT_FOR_CATCH_UP))
			return;
		drop_oldest(log);
	}
}
