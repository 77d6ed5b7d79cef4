#include "replication/journal.h"

#include "replication/codec.h"
#include "replication/walk.h"
#include "sm/base/alarm.h"
#include "sm/base/timer.h"

#include <string.h>

ALARM(disk_trouble, ALARM_PAIR,
      "Free or repair the disk under state_dir. Until then, the loss of both twins would lose the "
      "LIDs of absent ports, and MLIDs and alias GUIDs.");

#define GATHER_US (200 * US_PER_MS)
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
	struct journal *journal; /* NULL once that is gone */
	struct disk disk;
	struct backlog backlog;
	char *failure;
};

struct journal {
	struct runtime *runtime;
	struct disk disk;
	struct state *state;
	struct change_sink observer;

	struct backlog waiting;
	struct walk rewrite; /* fills `waiting` when that replaces all */
	struct write *write;
	bool is_urgent, has_failed;
	struct timer next, slow;
};

static void backlog_clear(struct backlog *backlog)
{
	g_queue_clear_full(&backlog->chunks, (GDestroyNotify)g_byte_array_unref);
	*backlog = (struct backlog){ 0 };
}

static void keep(void *context, const struct change *change)
{
	struct backlog *backlog = &((struct journal *)context)->waiting;
	GByteArray *chunk = g_queue_peek_tail(&backlog->chunks);

	if (!chunk || chunk->len >= CHUNK_SIZE) {
		chunk = g_byte_array_sized_new(CHUNK_SIZE + sizeof *change);
		g_queue_push_tail(&backlog->chunks, chunk);
	}
	g_byte_array_append(chunk, (const uint8_t *)change, change_size(change->kind));
	backlog->count++;
}

static void start_over(struct journal *journal)
{
	backlog_clear(&journal->waiting);
	journal->waiting.replaces_all = true;
	journal->rewrite = (struct walk){ 0 };
}

static bool has_work(const struct journal *journal)
{
	return journal->waiting.replaces_all || journal->waiting.count;
}

static void schedule(struct journal *journal)
{
	uint64_t delay_us = journal->is_urgent ? 0 : GATHER_US;

	if (has_work(journal) && !journal->write && !timer_is_running(&journal->next))
		timer_start(&journal->next, journal->has_failed ? RETRY_US : delay_us);
}

static void observe(void *context, const struct change *change)
{
	struct journal *journal = context;

	if (!codec_is_durable(change->kind))
		return;
	if (journal->write && journal->waiting.count >= MAX_WAITING_CHANGES)
		start_over(journal);
	keep(journal, change);
	schedule(journal);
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
	write->failure = write->disk.write(write->disk.context,
					   &(struct disk_batch){ backlog->replaces_all, changes });
}

static void conclude(struct journal *journal, const char *failure)
{
	journal->write = NULL;
	journal->has_failed = failure;
	timer_stop(&journal->slow);
	if (failure) {
		alarm_raise(journal->runtime, &disk_trouble, "the state cannot be stored: %s",
			    failure);
		start_over(journal);
	} else {
		alarm_clear(journal->runtime, &disk_trouble);
	}
	schedule(journal);
}

static void finish_write(struct job *job)
{
	struct write *write = (struct write *)job;

	if (write->journal)
		conclude(write->journal, write->failure);
	backlog_clear(&write->backlog);
	g_free(write->failure);
	g_free(write);
}

static void proceed(void *context)
{
	struct journal *journal = context;
	struct walk *walk = &journal->rewrite;

	while (!walk_is_over(walk) && !codec_is_durable(walk->kind))
		walk_skip_kind(walk);
	if (!walk_is_over(walk)) {
		walk_step(walk, journal->state, &(struct change_sink){ keep, journal });
		timer_start(&journal->next, 0);
		return;
	}
	journal->write = g_new(struct write, 1);
	*journal->write = (struct write){
		{ write_batch, finish_write }, journal, journal->disk, journal->waiting, NULL
	};
	journal->waiting = (struct backlog){ 0 };
	timer_start(&journal->slow, SLOW_US);
	runtime_start_job(journal->runtime, &journal->write->job);
}

static void complain(void *context)
{
	struct journal *journal = context;

	alarm_raise(journal->runtime, &disk_trouble,
		    "the disk has been busy with one write for %d s", (int)(SLOW_US / US_PER_S));
}

struct journal *journal_new(struct runtime *runtime, const struct disk *disk, struct state *state)
{
	struct journal *journal = g_new(struct journal, 1);

	*journal = (struct journal){
		runtime, *disk, state, { observe, journal }, .rewrite = { FACT_KIND_COUNT, 0 }
	};
	state_observe(state, &journal->observer);
	timer_init(&journal->next, runtime, proceed, journal);
	timer_init(&journal->slow, runtime, complain, journal);
	return journal;
}

void journal_free(struct journal *journal)
{
	if (journal->write)
		journal->write->journal = NULL;
	timer_stop(&journal->next);
	timer_stop(&journal->slow);
	state_unobserve(journal->state, &journal->observer);
	backlog_clear(&journal->waiting);
	g_free(journal);
}

void journal_switch(struct journal *journal, struct state *state)
{
	state_unobserve(journal->state, &journal->observer);
	journal->state = state;
	state_observe(state, &journal->observer);
	start_over(journal);
	schedule(journal);
}

bool journal_flush(struct journal *journal)
{
	journal->is_urgent = true;
	if (journal->has_failed)
		return !journal->write;
	if (timer_is_running(&journal->next))
		timer_start(&journal->next, 0);
	return !journal->write && !has_work(journal);
}
