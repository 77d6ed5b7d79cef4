/* What the lines of a dump say, before they are checked against one another. */
#pragma once

#include "sm/config/source.h"
#include "sm/model/records.h"

/* The texts point into the source. A number that the dump does not give is zero. */
struct dump_port {
	unsigned line;
	uint8_t number, far_number;
	const char *far_id;
	uint64_t guid, far_guid;
	uint16_t lid;
	uint8_t lmc, vl_cap;
	const char *rate; /* such as "4xNDR", or NULL */
};

struct dump_node {
	unsigned line;
	const char *id; /* by which cables name it */
	struct node_record record;
	struct dump_port *ports; /* 0 to port_count; one that is not listed has no line */
};

struct dump {
	GPtrArray *nodes; /* in the order of the file */
	GHashTable *nodes_by_id;
	uint64_t origin_guid;
	unsigned last_line;
};

/* Either way the dump must be cleared. */
MUST_CHECK bool dump_parse(struct source *source, struct dump *dump);
void dump_clear(struct dump *dump);
