/* The other subnet managers on the fabric, our twin among them, and what they say in SMInfo. */
#pragma once

#include "sm/fabric/subnet.h"

enum {
	MAX_MANAGERS = 64,
	FAILURES_FOR_SILENCE = 6,
};

struct manager {
	uint64_t guid;
	struct sm_info info; /* as last answered */
	uint64_t listed_us, asked_us;
	uint64_t answered_us; /* zero if it never has */
	uint64_t master_us;   /* when the last question that it answered as master was asked */
	uint64_t denied_us;   /* the same, for an answer of another state or of an error */
	unsigned failures;    /* questions lost since the last answer */
	unsigned outstanding;

	/* Disjoint as far as the fabric allows, so that one dead spine does not silence it. */
	struct smp_route routes[2];
	unsigned route_count;
	bool routes_are_suspect;
};

#define EACH_MANAGER(item, roll) EACH_VALUE(const struct manager, item, roll_managers(roll))

struct roll *roll_new(struct runtime *runtime, const struct config *config, uint64_t own_guid,
		      void (*changed)(void *context), void *context);
void roll_free(struct roll *roll);
bool roll_receive(struct roll *roll, const struct smp *smp, bool timed_out);

/* Lists the ports of a topology that have IsSM, and the twin's, and no others. Asks the new. */
void roll_call(struct roll *roll, const struct subnet *subnet, uint64_t twin_guid);
/* Lists one port, and looks for routes to it if it needs them. */
void roll_add(struct roll *roll, const struct state *state, uint64_t guid);
/* Forgets all but this one. */
void roll_keep_only(struct roll *roll, uint64_t guid);

/* Asks for its SMInfo, unless it was asked within this long. */
void roll_ask(struct roll *roll, uint64_t guid, uint64_t interval_us);
/* Sends it a Set(SMInfo). Whether that took effect shows in its later answers. */
void roll_control(struct roll *roll, uint64_t guid, enum sm_control control,
		  const struct sm_info *sender);

GTree *roll_managers(const struct roll *roll);
const struct manager *roll_find(const struct roll *roll, uint64_t guid);
/* It has answered, or has had its chance. */
bool roll_has_verdict(const struct roll *roll, const struct manager *manager);
/* Its last answer, or SM_NOT_ACTIVE if it has since fallen silent. */
enum sm_state manager_state(const struct manager *manager);

/* IBA 14.4.1: the higher priority, then the lower GUID. */
static inline bool outranks(unsigned priority, uint64_t guid, unsigned other_priority,
			    uint64_t other_guid)
{
	return priority != other_priority ? priority > other_priority : guid < other_guid;
}
