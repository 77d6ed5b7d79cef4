/* How the parser of partitions.conf fills a struct partitions. */
#pragma once

#include "sm/config/partitions.h"

/* What a keyword such as ALL_CAS stands for. The first three are values of enum node_type. */
enum port_class {
	PORT_CLASS_HOSTS = NODE_CA,
	PORT_CLASS_SWITCHES = NODE_SWITCH,
	PORT_CLASS_ROUTERS = NODE_ROUTER,
	PORT_CLASS_SELF,
	PORT_CLASS_END,
};

/* One mention of a port, or of a kind of port, in a partition. The last mention wins. */
struct grant {
	uint16_t pkey;
	enum membership membership;
	uint32_t indx0_rule; /* the rule's number among those with indx0, or zero */
	uint32_t order;	     /* set when it is added */
};

struct partitions *partitions_new(bool allow_both_pkeys);
/* For partitions_rules. */
void partitions_keep_line(struct partitions *partitions, const char *line);
/* The key must be new. */
struct partition *partitions_add(struct partitions *partitions, const char *name, uint16_t pkey);
void partitions_grant_all(struct partitions *partitions, enum port_class port_class,
			  struct grant grant);
void partitions_grant_port(struct partitions *partitions, uint64_t guid, struct grant grant);
/* The first group with an MGID stays. Returns false if there are more than MLIDs. */
MUST_CHECK bool partitions_add_group(struct partitions *partitions,
				     const struct sa_member_record *group);
/* Makes it ready for lookups, and returns a hash of what it means. */
uint64_t partitions_finish(struct partitions *partitions);
