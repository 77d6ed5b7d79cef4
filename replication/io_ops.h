/* What replication asks of the world: a link to the peer, and a disk. */
#pragma once

#include "sm/model/state.h"

/* A longer frame is never sent, and closes the link if it is received. */
#define PEER_FRAME_MAX (4U << 20)

/*
 * One authenticated, ordered stream of frames at a time. Whoever implements it keeps trying to
 * establish one. Neither function calls back into the core.
 */
struct peer_link {
	void *context;
	/* The frame is borrowed. */
	void (*send)(void *context, const uint8_t *frame, size_t size);
	/* Gives up the present stream. Nothing more is heard of it, not even that it closed. */
	void (*drop)(void *context);
};

/* Changes to durable records, in order, to be stored all or not at all. */
struct disk_batch {
	bool replaces_all;
	GArray *changes; /* struct change */
	bool is_urgent;	 /* somebody waits, so a long check may be left to a later batch */
};

struct disk {
	void *context;
	/*
	 * Runs on a worker, one batch at a time. Returns NULL, or what went wrong, to be freed. It
	 * fails too if the disk has lost earlier batches, which an empty batch serves to ask.
	 */
	char *(*write)(void *context, const struct disk_batch *batch);
};
