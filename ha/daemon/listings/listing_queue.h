/* Makes listings in slices of a millisecond, each in turn, so that none delays the twin. */
#pragma once

#include "ha/daemon/listings/cursor.h"

/* Takes the text. That is NULL if the daemon stops first. */
typedef void listing_done(void *context, GString *text);

struct listing_queue *listing_queue_new(struct daemon *daemon);
void listing_queue_free(struct listing_queue *queue);

/* Takes the cursor, and makes a JSON array of its rows. It never calls back before it returns. */
void listing_queue_add(struct listing_queue *queue, struct cursor *cursor, listing_done *done,
		       void *context);
/* The same for any other text, which it takes, and which the cursor goes on with. */
void listing_queue_add_text(struct listing_queue *queue, struct cursor *cursor, GString *text,
			    listing_done *done, void *context);
