/* Makes listings in slices of a millisecond, each in turn, so that none delays the twin. */
#pragma once

#include "ha/daemon/listings/cursor.h"
#include "ha/daemon/listings/listing.h"

struct listing_request {
	list_rows *list;
	uint64_t first_owner, last_owner;
	/* Takes the JSON text. That is NULL if the daemon stops first. */
	void (*done)(void *context, GString *text);
	void *context;
};

struct listing_queue *listing_queue_new(struct daemon *daemon);
void listing_queue_free(struct listing_queue *queue);

/* Never calls back before it returns. */
void listing_queue_add(struct listing_queue *queue, const struct listing_request *request);
/* The same. It takes the cursor, and the text that the cursor goes on with. */
void listing_queue_add_cursor(struct listing_queue *queue, struct cursor *cursor, GString *text,
			      void (*done)(void *context, GString *text), void *context);
