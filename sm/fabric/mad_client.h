/*
 * Outstanding requests of any management class: their TIDs, deadlines and retries. The owner builds
 * each attempt, since the route, LID or key may have changed since the last, and limits how many
 * are outstanding. Nothing here allocates.
 */
#pragma once

#include "sm/base/timer.h"
#include "sm/mad/mad.h"
#include "sm/model/state.h"

/* The first member of the owner's struct. The owner sets the first three, and zeroes the rest. */
struct mad_request {
	unsigned timeout_ms, retries;
	/* A retry keeps the TID, so that a late response to an earlier attempt counts. */
	bool keeps_tid;

	unsigned timeouts;	  /* so far */
	struct mad_header header; /* of the last attempt */
	uint64_t sent_us, deadline_us;
	GList link;
};

/* The request is no longer outstanding. If `may_retry`, it may be sent again, now or later. */
typedef void mad_timeout_handler(void *context, struct mad_request *request, bool may_retry);

/* Embedded in its owner. */
struct mad_client {
	struct runtime *runtime;
	mad_timeout_handler *timed_out;
	void *context;
	GQueue outstanding; /* struct mad_request, in the order sent; the owner may read it */
	struct timer deadline;
};

void mad_client_init(struct mad_client *client, struct runtime *runtime,
		     mad_timeout_handler *timed_out, void *context);
/* Forgets every outstanding request, and passes it to g_free. The client can be used again. */
void mad_client_clear(struct mad_client *client);

/* Sends one attempt. `bytes` is a whole MAD, whose TID is filled in. */
void mad_client_send(struct mad_client *client, struct mad_request *request,
		     const struct mad_address *address, uint8_t bytes[MAD_SIZE]);
/* For an attempt that may not be sent: it times out as if it had been lost. */
void mad_client_skip(struct mad_client *client, struct mad_request *request,
		     uint8_t bytes[MAD_SIZE]);

/*
 * The request that a response or a kernel timeout belongs to, or NULL. It stays outstanding until
 * it is passed to one of the next two.
 */
struct mad_request *mad_client_match(const struct mad_client *client,
				     const struct mad_header *header);
/* It has been answered, or is no longer wanted. */
void mad_client_remove(struct mad_client *client, struct mad_request *request);
/* The kernel has returned it unanswered. */
void mad_client_returned(struct mad_client *client, struct mad_request *request);

/* QP 1 at a LID, in a partition as our own port holds it. `own` may be NULL. */
struct mad_address gsi_address(const struct endport *own, uint16_t lid, uint8_t sl, uint16_t pkey);
