/* Which ports belong to which partitions, and the multicast groups that exist from the start. */
#pragma once

#include "sm/mad/attributes.h"
#include "sm/mad/registrations.h"

struct partitions;

enum membership {
	MEMBER_NONE = 0,
	MEMBER_LIMITED = 1,
	MEMBER_FULL = 2,
	MEMBER_BOTH = MEMBER_LIMITED | MEMBER_FULL,
};

/* One partition that has members, as a listing shows it. */
struct partition {
	char *name;    /* safe to show */
	uint16_t pkey; /* without the membership bit */
	uint8_t sl;
	bool has_ipoib;
	enum membership hosts, switches, routers, self; /* of ports that no rule names by GUID */
	unsigned named_ports;
};

/*
 * OpenSM orders keys by their low byte and then their high one, both in a blank table and when it
 * picks one for a path. Sites rely on both.
 */
static inline int pkey_rank(uint16_t pkey)
{
	return GUINT16_SWAP_LE_BE(pkey & PKEY_BASE_MASK);
}

struct partition_port {
	uint64_t guid;
	enum node_type node_type;
	bool is_self; /* either twin */
};

/*
 * Appends the port's keys to an array of uint16_t, each with its membership bit, in the order in
 * which a blank table takes them. Returns whether the first of them has indx0.
 */
bool partitions_keys_of(const struct partitions *partitions, const struct partition_port *port,
			GArray *keys);
/*
 * Whether slot 0 of a blank table stays empty unless the first key is 0xffff or has indx0.
 * That is OpenSM's layout with allow_both_pkeys, and mlx4 guests are mapped to keys by slot.
 */
bool partitions_reserve_slot0(const struct partitions *partitions);
/* Whether a partition has this key, the membership bit aside. */
bool partitions_use_key(const struct partitions *partitions, uint16_t pkey);
/* The permanent groups, with no MLID. Returns how many. */
size_t partitions_groups(const struct partitions *partitions,
			 const struct sa_member_record **groups);
/* The SL of paths in this partition: 0 if qos is off, or if there is no such partition. */
uint8_t partitions_sl(const struct partitions *partitions, uint16_t pkey);
/* Each struct partition, by rising key. */
const GPtrArray *partitions_list(const struct partitions *partitions);
const char *membership_name(enum membership membership);
