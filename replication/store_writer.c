#include "replication/store_writer.h"

#include "replication/iterator.h"
#include "sm/base/alarm.h"
#include "sm/base/timer.h"

#include <string.h>

ALARM(disk_trouble, ALARM_PAIR,
      "Free or repair the disk under state_dir. Until then, the loss of both twins would lose the "
      "LIDs of absent ports, and MLIDs and alias GUIDs.");

#define GATHER_US (200 * US_PER_MS)
#define IDLE_US US_PER_S
#define SLOW_US (5 * US_PER_S)
#define RETRY_US (2 * US_PER_S)

enum {
	/* While the disk is stuck. Past this the changes are dropped, and all is written anew. */
	MAX_WAITING_CHANGES = 1 << 17,
	CHUNK_SIZE = 31 << 10,
};

/* Changes wait cut to their size and in chunks: the growth of one array would be a long step. */
struct backlog {
	bool replaces_all;
	unsigned count;
	GQueue chunks; /* GByteArray */
};

struct write {
	struct job job;
	struct store_writer *writer; /* NULL once that is gone */
	struct disk disk;
	struct backlog backlog;
	bool is_flush; /* it began after the flush was asked for */
	char *failure;
	uint64_t urgent_serial;
	bool is_urgent;
};

struct store_writer {
	struct runtime *runtime;
	struct disk disk;
	struct state *state;
	struct change_sink observer;
	void (*written)(void *context);
	void *context;

	struct backlog waiting;
	struct iterator rewrite; /* fills `waiting` when that replaces all */
	struct write *write;
	uint64_t urgent_serial, urgent_tried; /* count the changes that are not gathered */
	bool is_urgent, is_flushed;
	bool has_failed; /* to write everything anew */
	struct timer next, slow;
};

static void backlog_clear(struct backlog *backlog)
{
	g_queue_clear_full(&backlog->chunks, (GDestroyNotify)g_byte_array_unref);
	*backlog = (struct backlog){ 0 };
}

static void keep(void *context, const struct change *change)
{
	struct backlog *backlog = &((struct store_writer *)context)->waiting;
	GByteArray *chunk = g_queue_peek_tail(&backlog->chunks);

	if (!chunk || chunk->len >= CHUNK_SIZE) {
		chunk = g_byte_array_sized_new(CHUNK_SIZE + sizeof *change);
		g_queue_push_tail(&backlog->chunks, chunk);
	}
	g_byte_array_append(chunk, (const uint8_t *)change, change_size(change->kind));
	backlog->count++;
}

static void start_over(struct store_writer *writer)
{
	backlog_clear(&writer->waiting);
	writer->waiting.replaces_all = true;
	writer->rewrite = (struct iterator){ 0 };
}

static bool has_work(const struct store_writer *writer)
{
	return writer->waiting.replaces_all || writer->waiting.count;
}

static uint64_t delay_us(const struct store_writer *writer)
{
	if (writer->is_urgent && !writer->is_flushed)
		return 0;
	if (writer->has_failed)
		return RETRY_US;
	if (!has_work(writer))
		return IDLE_US;
	return writer->is_urgent || writer->urgent_tried < writer->urgent_serial ? 0 : GATHER_US;
}

static void schedule(struct store_writer *writer)
{
	if (!writer->write)
		timer_start_within(&writer->next, delay_us(writer));
}

static void observe(void *context, const struct change *change)
{
	struct store_writer *writer = context;

	if (!record_is_durable(change->kind))
		return;
	if (writer->write && writer->waiting.count >= MAX_WAITING_CHANGES)
		start_over(writer);
	keep(writer, change);
	/* No host can give these again after the loss of both twins. */
	writer->urgent_serial += change->kind == RECORD_PARTITION ||
				 change->kind == RECORD_PARTITION_MEMBER ||
				 change->kind == RECORD_PORT_KEY ||
				 change->kind == RECORD_NEIGHBOR || change->kind == RECORD_DRAIN;
	schedule(writer);
}

static void unpack(const GByteArray *chunk, GArray *changes)
{
	for (size_t at = 0; at < chunk->len;) {
		struct change change = { 0 };

		memcpy(&change.kind, chunk->data + at, sizeof change.kind);
		memcpy(&change, chunk->data + at, change_size(change.kind));
		g_array_append_val(changes, change);
		at += change_size(change.kind);
	}
}

static void write_batch(struct job *job)
{
	struct write *write = (struct write *)job;
	const struct backlog *backlog = &write->backlog;
	g_autoptr(GArray) changes =
		g_array_sized_new(FALSE, FALSE, sizeof(struct change), backlog->count);

	for (const GList *link = backlog->chunks.head; link; link = link->next)
		unpack(link->data, changes);
	write->failure = write->disk.write(
		write->disk.context,
		&(struct disk_batch){ backlog->replaces_all, changes, write->is_urgent });
}

static void on_written(struct store_writer *writer, const struct write *write)
{
	const char *failure = write->failure;

	writer->write = NULL;
	writer->urgent_tried = write->urgent_serial;
	writer->has_failed = failure && write->backlog.replaces_all;
	writer->is_flushed = write->is_flush && (!failure || writer->has_failed);
	timer_stop(&writer->slow);
	if (failure) {
		alarm_raise(writer->runtime, &disk_trouble, "the state cannot be stored: %s",
			    failure);
		start_over(writer);
	} else {
		alarm_clear(writer->runtime, &disk_trouble);
	}
	schedule(writer);
	writer->written(writer->context);
}

static void finish_write(struct job *job)
{
	struct write *write = (struct write *)job;

	if (write->writer)
		on_written(write->writer, write);
	backlog_clear(&write->backlog);
	g_free(write->failure);
	g_free(write);
}

static void write_next(void *context)
{
	struct store_writer *writer = context;
	struct iterator *iterator = &writer->rewrite;

	while (!iterator_is_done(iterator) && !record_is_durable(iterator->kind))
		iterator_skip_kind(iterator);
	if (!iterator_is_done(iterator)) {
		iterator_step(iterator, writer->state, &(struct change_sink){ keep, writer });
		timer_start(&writer->next, 0);
		return;
	}
	writer->write = g_new(struct write, 1);
	*writer->write = (struct write){ { write_batch, finish_write },
					 writer,
					 writer->disk,
					 writer->waiting,
					 writer->is_urgent,
					 NULL,
					 writer->urgent_serial,
					 writer->urgent_tried < writer->urgent_serial };
	writer->waiting = (struct backlog){ 0 };
	timer_start(&writer->slow, SLOW_US);
	runtime_start_job(writer->runtime, &writer->write->job);
}

static void on_slow_write(void *context)
{
	struct store_writer *writer = context;

	alarm_raise(writer->runtime, &disk_trouble,
		    "the disk has been busy with one write for %d s", (int)(SLOW_US / US_PER_S));
}

struct store_writer *store_writer_new(struct runtime *runtime, const struct disk *disk,
				      struct state *state, void (*written)(void *context),
				      void *context)
{
	struct store_writer *writer = g_new(struct store_writer, 1);

	*writer = (struct store_writer){ runtime,
					 *disk,
					 state,
					 { observe, writer },
					 written,
					 context,
					 .rewrite = { RECORD_KIND_COUNT, 0 } };
	state_observe(state, &writer->observer);
	timer_init(&writer->next, runtime, write_next, writer);
	timer_init(&writer->slow, runtime, on_slow_write, writer);
	schedule(writer);
	return writer;
}

void store_writer_free(struct store_writer *writer)
{
	if (writer->write)
		writer->write->writer = NULL;
	timer_stop(&writer->next);
	timer_stop(&writer->slow);
	state_unobserve(writer->state, &writer->observer);
	backlog_clear(&writer->waiting);
	g_free(writer);
}

void store_writer_switch(struct store_writer *writer, struct state *state)
{
	state_unobserve(writer->state, &writer->observer);
	writer->state = state;
	state_observe(state, &writer->observer);
	start_over(writer);
	schedule(writer);
}

bool store_writer_flush(struct store_writer *writer)
{
	writer->is_urgent = true;
	schedule(writer);
	return writer->is_flushed && !writer->write && (writer->has_failed || !has_work(writer));
}

uint64_t store_writer_urgent_serial(const struct store_writer *writer)
{
	return writer->urgent_serial;
}

bool store_writer_has_tried(const struct store_writer *writer, uint64_t urgent_serial)
{
	return writer->urgent_tried >= urgent_serial || writer->has_failed;
}
