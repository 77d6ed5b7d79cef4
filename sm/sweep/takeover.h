/* A new master's first moves: claim the state, fence the old master, and move the hosts. */
#pragma once

#include "sm/sweep/sweep.h"

struct inheritance {
	bool is_current; /* the state holds all that was acknowledged, and the fabric as it is */
	bool is_planned; /* the old master has stepped down and is passing requests on */
	bool is_first;	 /* this process has known no master */
	bool is_heir;	 /* some master has been at work before us */
	uint64_t standby_guid;
};

struct takeover_moves *takeover_begin(struct subnet *subnet, struct discovery *discovery,
				      struct port_writer *port_writer, struct sweep *sweep,
				      const struct inheritance *inheritance);
void takeover_free(struct takeover_moves *moves);

/* Whether the state was complete enough to answer from at once. */
bool takeover_is_warm(const struct takeover_moves *moves);
/* The port tasks have gone idle, or a sweep has finished. */
void takeover_progress(struct takeover_moves *moves);
/* Whether every host has been moved, or at least tried. */
bool takeover_has_moved_hosts(const struct takeover_moves *moves);
/* Another master has just stopped. Audits once its last Sets must have landed. */
void takeover_expect_stray_sets(struct takeover_moves *moves);
/* Unless the old master is fenced or gone, it may by now be serving the hosts that it still has. */
void takeover_lease_ended(struct takeover_moves *moves);
