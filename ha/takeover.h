/* A new master's first work: claim the state, fence the old master, and move the hosts. */
#pragma once

#include "ha/authority.h"

struct takeover_params {
	bool is_current; /* the state holds all that was acknowledged, and the fabric as it is */
	bool is_planned; /* the old master has stepped down and is passing requests on */
	bool is_first;	 /* this process has known no master */
	uint64_t lease_ends_us; /* when the old master may go on without us; zero if it cannot */
};

struct takeover_task *takeover_begin(const struct ha *ha, struct sm *sm,
				     struct authority *authority,
				     const struct takeover_params *params);
void takeover_free(struct takeover_task *task);

/* See sm_events.progressed. */
void takeover_progress(struct takeover_task *task);
/* Checks that the fence holds before the old master's promise ends. */
void takeover_step(struct takeover_task *task);
/* There may be another master, which the hosts that have not moved may be using. */
void takeover_note_other_master(struct takeover_task *task);
/* A request from this LID has reached the standby. */
void takeover_note_unmoved(struct takeover_task *task, uint16_t lid);

/* Whether the state was complete enough to answer from at once. */
bool takeover_is_warm(const struct takeover_task *task);
bool takeover_reregisters_all(const struct takeover_task *task);
/* How many hosts are to get a P_Key event, and have no slot for it. */
unsigned takeover_lacks_spare_slots(const struct takeover_task *task);
/* Whether every host has been moved, or at least tried. */
bool takeover_has_moved_hosts(const struct takeover_task *task);
/* The old master's port has its link, and has yet to take the fence. */
bool takeover_awaits_fence(const struct takeover_task *task);
/* The old master may have served hosts after its lease, which therefore reregister. */
bool takeover_has_missed_fence(const struct takeover_task *task);
/* Whether the port rightly still names the old master. */
bool takeover_is_still_to_move(const struct takeover_task *task, const struct port *port);
/* Whether that is the MasterSMLID that hosts are being moved from. */
bool takeover_replaces_sm_lid(const struct takeover_task *task, uint16_t lid);
