/* Gets from the SA, sent over the fabric as any host would send them. */
#pragma once

#include "ha/drill/scene.h"
#include "sm/base/timer.h"
#include "sm/mad/records.h"

/* Recent kernels hold back an SA agent's requests beyond sixteen. */
#define SA_CLIENT_PENDING_MAX 15
#define SA_UNANSWERED (-1)

struct sa_question {
	enum sa_attribute attribute;
	uint64_t components;
	uint8_t record[SA_DATA_SIZE];
};

struct sa_client {
	struct scene *scene;
	unsigned timeout_ms;
	/* Once for each question, with the SA's status or SA_UNANSWERED. */
	void (*answered)(void *context, uint64_t ticket, int status);
	void *context;

	GQueue pending; /* oldest first */
	struct timer deadline;
};

/* Fill in the first four members first. */
void sa_client_open(struct sa_client *client);
void sa_client_close(struct sa_client *client);

void sa_client_ask(struct sa_client *client, uint16_t sm_lid, const struct sa_question *question,
		   uint64_t ticket);
/* A response, or our own request come back. Returns whether it was this client's. */
bool sa_client_receive(struct sa_client *client, const struct mad_header *header, bool timed_out);
