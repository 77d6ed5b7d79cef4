/* One search for a master: a read-only discovery, then SMInfo from every SM that it found. */
#pragma once

#include "ha/ha.h"

enum search_result {
	SEARCH_GOING_ON,
	SEARCH_FOUND_MASTER,
	SEARCH_FOUND_NONE, /* and no better SM that is still to be waited for */
	/* While ha_needs_guard, one of these is the only end. */
	SEARCH_PASSED_GUARD,
	SEARCH_REFUSED,
};

struct search *search_new(const struct ha *ha);
void search_free(struct search *search);
bool search_receive(struct search *search, const struct smp *smp, bool timed_out);

enum search_result search_step(struct search *search, uint64_t *master_guid);
/* As guard_refusal. */
char *search_refusal(const struct search *search);
struct reply_cache *search_take_replies(struct search *search);
/* Since discovery ended. */
uint64_t search_polling_us(const struct search *search);
/* Whether it has found a switch that the replica has too. */
bool search_shares_a_switch(const struct search *search);
