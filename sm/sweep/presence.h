/* What follows in the registries when ports come, go and restart. */
#pragma once

#include "sm/mad/notice.h"
#include "sm/sweep/subnet.h"

struct presence {
	struct subnet *subnet;
	void (*announce)(void *context, enum trap_number trap, const struct endpoint *endpoint);
	void *context;
	bool is_quiet; /* the whole subnet is coming up, which is not worth a line for each port */
};

/*
 * Each does one slice of a walk that starts with *cursor zero, and returns whether it has ended.
 * The first removes the nodes and ports that cannot be reached; the second, what they had
 * registered.
 */
bool presence_remove_unreachable(const struct presence *presence, uint64_t *cursor);
bool presence_drop_absent(const struct presence *presence, uint64_t *cursor);

/* A port that is found not to be Active has restarted, even if it was not seen down. */
bool presence_reset_if_blank(const struct presence *presence, const struct port *port);
void presence_admit_if_active(const struct presence *presence, const struct port *port);
