/* Which ports belong to which partitions, and the multicast groups that exist from the start. */
#pragma once

#include "sm/mad/attributes.h"
#include "sm/mad/registrations.h"

struct partitions;

struct partition_port {
	uint64_t guid;
	enum node_type node_type;
	bool is_self; /* either twin */
};

/*
 * Appends the port's keys to an array of uint16_t, each with its membership bit, in the order in
 * which a blank table takes them. Returns whether the first of them insists on slot 0.
 */
bool partitions_keys_of(const struct partitions *partitions, const struct partition_port *port,
			GArray *keys);
/* Whether a partition has this key, the membership bit aside. */
bool partitions_use_key(const struct partitions *partitions, uint16_t pkey);
/* The permanent groups, with no MLID. Returns how many. */
size_t partitions_groups(const struct partitions *partitions, const struct member_record **groups);
