/* The subnet administrator. It exists only on a master, once there is a subnet to ask about. */
#pragma once

#include "sm/base/barrier.h"
#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/mad/notice.h"
#include "sm/model/state.h"

struct sa_events {
	void *context;
	/* The port holds values that the SA has since changed. */
	void (*reregister)(void *context, const struct endport *endport);
};

/* All borrowed, and all outlive the SA. Our own port is the state's master_guid. */
struct sa_setup {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	struct commit_barrier *barrier;
	const GArray *managers; /* struct sm_info: every SM known, ourselves included */
	struct sa_events events;
};

struct sa *sa_new(const struct sa_setup *setup);
/* Whatever has not been answered is dropped. */
void sa_free(struct sa *sa);

/* Brings the groups into line with the configuration, after a reload. */
void sa_config_changed(struct sa *sa);

/* Any MAD of the SA's class, of any length: a request, a ReportResp, or a timeout. */
void sa_receive(struct sa *sa, const struct mad_packet *packet);

/* Tells subscribers that a port has come into service or left it: trap 64 or 65. */
void sa_announce_port(struct sa *sa, enum trap_number trap, const struct endport *endport);
/* Passes a device's trap on to its subscribers. */
void sa_forward_trap(struct sa *sa, const struct notice *notice, const struct endport *issuer);

/* Whether every request received has been answered. */
bool sa_is_idle(const struct sa *sa);
/* Drops the requests that are not yet answered: after a stall, another master may have them. */
void sa_discard_unanswered(struct sa *sa);
