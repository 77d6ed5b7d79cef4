/*
 * The engine behind Get, GetTable and GetMulti. A record type offers candidates a few at a time;
 * the engine matches them against the component mask, and replies. A query that is not over after
 * a few steps goes on in slices, so its place is kept as GUIDs and MLIDs, never as pointers.
 */
#pragma once

#include "sm/sa/request.h"

/* The keys that a query has yet to visit: port GUIDs, or MLIDs. */
struct key_range {
	uint64_t next, last;
	bool over;
};

#define RANGE_ALL ((struct key_range){ 0, UINT64_MAX, false })
#define RANGE_NONE ((struct key_range){ .over = true })
#define RANGE_ONLY(key) ((struct key_range){ key, key, false })

static inline void range_advance(struct key_range *range, uint64_t key)
{
	range->over = key >= range->last;
	range->next = key + 1;
}

struct query {
	struct request request;
	/* Both begin as RANGE_ALL. The engine walks the outer for types that have offer_port. */
	struct key_range outer, inner;
	/* Nothing was found, for a reason that will pass: silence makes the client retry. */
	bool ask_again;

	/* The engine's own. */
	uint64_t requester_guid, queued_us;
	bool matches_all;
	uint8_t compared_bits[SA_DATA_SIZE];
	GByteArray *message;
	unsigned found, work;
};

/* Returns whether the record matched. */
bool query_offer(struct query *query, const void *record);
/* Counts work that offered nothing, in units of about one record. */
static inline void query_spend(struct query *query, unsigned work)
{
	query->work += work;
}

/* The range of one port, or an empty one for NULL. */
struct key_range range_of_port(const struct endport *endport);
/* Moves on by one port. Returns it if it is present and the requester may see it. */
const struct endport *query_next_port(struct query *query, struct key_range *range);
/* Visits the ports that go by an endport's LID and have been read: on a switch, all of them. */
void query_each_port_of(struct query *query, const struct endport *endport,
			void (*visit)(struct query *query, uint16_t lid, const struct port *port));
/* A `prepare` for records that begin with a LID. That may be any of the port's LIDs. */
enum sa_status query_narrow_by_lid(struct query *query);
#define COMPONENT_LID COMPONENT(0)

static inline uint16_t query_lid_of(const struct query *query, const struct endport *endport)
{
	return state_lid_of(query->request.sa->state, endport);
}

struct queries *queries_new(struct sa *sa);
void queries_free(struct queries *queries);
void queries_serve(struct queries *queries, const struct request *request);
bool queries_are_none(const struct queries *queries);
void queries_discard(struct queries *queries);
