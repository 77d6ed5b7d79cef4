/*
 * What this twin is: IBA's four SM states (14.4.1), the two steps of a handover, and the end. Only
 * role_step changes it. It does nothing itself, and returns what the caller must carry out.
 */
#pragma once

#include "ha/twin.h"

enum role_state {
	ROLE_DISCOVERING, /* it knows of no master */
	ROLE_STANDBY,
	ROLE_NOT_ACTIVE, /* a foreign master has sent DISABLE */
	ROLE_MASTER,
	ROLE_DRAINING, /* still master, but it holds new requests and sends no Set */
	ROLE_YIELDED,  /* it has sent HANDOVER to the peer, which is not master yet */
	ROLE_STOPPED,
};

/* What has followed our last term as master. */
enum last_term {
	LAST_TERM_SUPERSEDED, /* another master, or we have had none */
	LAST_TERM_LATEST,     /* no master that we know of, so our log is the latest */
	LAST_TERM_FENCED,     /* a master that has fenced us, and that we have yet to find */
};

struct role {
	enum role_state state;
	uint64_t since_us;
	uint64_t master_guid;	   /* whom we stand by for, or zero */
	uint64_t last_master_guid; /* the same, but never cleared */
	enum takeover_cause cause; /* why we look for a master, or became one */
	enum last_term last_term;
	uint32_t terms_ended;
	bool has_passed_guard; /* see ha_needs_guard */
	bool is_stopping;
};

enum role_event_type {
	EVENT_NONE,
	EVENT_MASTER_FOUND, /* guid */
	EVENT_MASTER_LOST,  /* cause */
	EVENT_SUPERSEDED,   /* the peer knows of a master since our last term */
	EVENT_DISABLED,
	EVENT_ELECTED,	   /* cause; and guid, if that SM has sent HANDOVER */
	EVENT_FENCED,	   /* why */
	EVENT_DEPOSED,	   /* why: another master may have taken over */
	EVENT_RESIGNED,	   /* why: we cannot go on, and none has */
	EVENT_OUTRANKED,   /* guid, why */
	EVENT_READDRESSED, /* why: the configuration gives the SM or the hosts other addresses */
	EVENT_HANDOVER_BEGUN,
	EVENT_DRAINED, /* guid, why */
	EVENT_HANDOVER_FAILED,
	EVENT_GUARD_PASSED,
	EVENT_STOP_REQUESTED,
	EVENT_STOPPED,
};

struct role_event {
	enum role_event_type type;
	uint64_t guid;
	enum takeover_cause cause;
	const char *why; /* a literal that completes "we are master no longer, because ..." */
};

#define NO_EVENT ((struct role_event){ .type = EVENT_NONE })

/* To be carried out in this order. */
enum role_action {
	DO_SEND_HANDOVER = 1 << 0,
	DO_END_TERM = 1 << 1,
	DO_RESTART_SEARCH = 1 << 2,
	DO_STAND_BY = 1 << 3,
	DO_BEGIN_TERM = 1 << 4,
	DO_DRAIN = 1 << 5,
};

/* Returns a set of enum role_action. An event that does not fit the state changes nothing. */
unsigned role_step(struct role *role, const struct role_event *event, uint64_t now_us);

/* As SMInfo shows it. */
enum sm_state role_sm_state(const struct role *role);

static inline bool role_is_master(const struct role *role)
{
	return role->state == ROLE_MASTER || role->state == ROLE_DRAINING;
}

static inline bool role_is_handing_over(const struct role *role)
{
	return role->state == ROLE_DRAINING || role->state == ROLE_YIELDED;
}
