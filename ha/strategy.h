/* The two ways of making hosts reach a new master. docs/failures.md compares them. */
#pragma once

#include "sm/sm.h"

/* One takeover's use of a strategy. */
struct move {
	struct sm *sm;
	uint64_t predecessor; /* its port's GUID */
	bool is_planned;
	unsigned host_ops; /* enum port_op: what every port is to get, if anything */
	/* The heads' ports and the fence have been asked for, and the hosts may follow. */
	void (*begun)(void *context);
	void *context;
};

struct strategy {
	/* Whether hosts that knew one twin's SM LID reach the other by it. */
	bool shares_sm_lid;
	void (*begin)(struct move *move);
	/* Whether this port's switch shows the master beyond it that it has been replaced. */
	bool (*switch_is_fenced)(const struct port *facing, uint16_t sm_lid);
};

const struct strategy *strategy_of(const struct config *config);
void move_request(const struct move *move, const struct port *port, unsigned ops);
