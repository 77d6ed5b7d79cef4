/* PathRecord: what it shares with MultiPathRecord. */
#pragma once

#include "sm/sa/path.h"
#include "sm/sa/query.h"

enum {
	MAX_LID_PAIRS = 256, /* tried between two ports: all of them up to an LMC of 4 */
};

/* One end of the paths asked for. */
struct path_end {
	const struct endport *port;
	uint64_t gid_guid;
	uint16_t first_lid, lid_count;
};

struct path_end path_whole_port(const struct query *query, const struct endport *port);
enum sa_status path_check_constraints(const struct request *request);
unsigned paths_wanted(const struct request *request);
void paths_offer(struct query *query, const struct path_end *from, const struct path_end *to,
		 unsigned wanted);
