/* Tells subscribers of events, a window of Reports at a time, and repeats those not answered. */
#pragma once

#include "sm/sa/request.h"

enum {
	INFORM_ANY = 0xffff, /* as a LID, a type or a trap number */
	INFORM_ANY_PRODUCER = 0xffffff,
};

/* These carry keys. They go only to subscriptions that name them, which takes the SA key. */
static inline bool trap_is_secret(unsigned trap)
{
	return trap >= TRAP_BAD_M_KEY && trap <= TRAP_BAD_SWITCH_P_KEY;
}

struct reports *reports_new(struct sa *sa);
void reports_free(struct reports *reports);

/* Trap 66 or 67. Safe to call from an observer of the state. */
void reports_announce_group(struct reports *reports, enum trap_number trap,
			    const struct sa_member_record *group);
/* A subscription has been made or removed. */
void reports_note_subscription(struct reports *reports, const struct subscription_record *changed);
/* A ReportResp. */
void reports_acknowledge(struct reports *reports, const struct mad_header *header,
			 uint16_t from_lid);
