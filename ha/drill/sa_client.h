/* Gets from the SA, sent over the fabric as any host would send them. */
#pragma once

#include "ha/drill/env.h"
#include "sm/mad/records.h"

/* Recent kernels hold back an SA agent's requests beyond sixteen. */
#define SA_CLIENT_OUTSTANDING_MAX 15
#define SA_UNANSWERED (-1)

struct sa_get {
	struct mad_request mad;
	uint16_t sm_lid;
	enum sa_attribute attribute;
	uint64_t components;
	uint8_t record[SA_DATA_SIZE];
	/* Called once, with the SA's status or SA_UNANSWERED. */
	void (*done)(const struct sa_get *get, int status);
	void *context;
	unsigned index; /* the caller's */
};

void sa_client_init(struct drill_env *env);
/* Copies the request. */
void sa_client_send(struct drill_env *env, const struct sa_get *get);
/* A response, or a kernel timeout. Returns whether it was the drill's. */
bool sa_client_receive(struct drill_env *env, const struct mad_header *header, bool timed_out);
