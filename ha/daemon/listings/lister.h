/* Makes listings in slices of a millisecond, each in turn, so that none delays the twin. */
#pragma once

#include "ha/daemon/listings/listing.h"

struct listing_order {
	list_rows *list;
	uint64_t first_owner, last_owner;
	/* Takes the JSON text. That is NULL if the daemon stops first. */
	void (*done)(void *context, GString *text);
	void *context;
};

struct lister *lister_new(struct daemon *daemon);
void lister_free(struct lister *lister);

/* Never calls back before it returns. */
void lister_start(struct lister *lister, const struct listing_order *order);
