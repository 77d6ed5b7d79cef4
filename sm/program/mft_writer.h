/* Gathers the changes to many groups into MFT blocks, and writes those that differ. */
#pragma once

#include "sm/fabric/subnet.h"

struct mft_writer_events {
	void *context;
	/* A switch may not hold this block as it should. */
	void (*failed)(void *context, uint64_t switch_guid, unsigned block);
	/* A switch has confirmed a block. A late one does so after `flushed`. */
	void (*written)(void *context);
	/* Every switch has answered, failed or is late. */
	void (*flushed)(void *context);
};

struct mft_writer *mft_writer_new(struct subnet *subnet, const struct mft_writer_events *events);
void mft_writer_free(struct mft_writer *writer);

/*
 * Between flushes, and the MLIDs of one block together. The others in a block that is unknown
 * start out empty.
 */
void mft_writer_want(struct mft_writer *writer, const struct node *node, uint16_t mlid,
		     const uint16_t *masks);
/* The blocks that have been added since the last flush. */
unsigned mft_writer_pending(const struct mft_writer *writer);
/* `flushed` may come before this returns. */
void mft_writer_flush(struct mft_writer *writer, enum smp_priority priority);

/* To be freed: the blocks (struct mft_record) that were sent and not answered, so may be held. */
GArray *mft_writer_unconfirmed(const struct mft_writer *writer);

/* Once a switch has failed its blocks fail untried, so that it delays no other, until this. */
void mft_writer_retry_failed(struct mft_writer *writer);
/* The switch takes Sets again, so what it failed or refused while it was sick tells nothing. */
void mft_writer_retry_switch(struct mft_writer *writer, uint64_t guid);

/* At every position. */
bool mft_block_is_known(const struct node *node, unsigned block);
