/* What follows in the registries when ports come, go and restart. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/mad/notice.h"
#include "sm/sweep/topology_log.h"

struct lifecycle {
	struct subnet *subnet;
	struct topology_log *topology_log;
	void (*announce)(void *context, enum trap_number trap, const struct endport *endport);
	void *context;
	bool is_quiet; /* the whole subnet is coming up, which is not worth a line for each port */
};

/*
 * Each does one slice of a walk that starts with *cursor zero, and returns whether it has ended.
 * The first removes the nodes and ports that cannot be reached; the second, what they had
 * registered.
 */
bool lifecycle_remove_unreachable(const struct lifecycle *lifecycle, uint64_t *cursor);
bool lifecycle_drop_absent(const struct lifecycle *lifecycle, uint64_t *cursor);

/* A port that is found not to be Active has restarted, even if it was not seen down. */
bool lifecycle_handle_reset(const struct lifecycle *lifecycle, const struct port *port);
void lifecycle_admit_if_active(const struct lifecycle *lifecycle, const struct port *port);
