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

#define IPOIB_QKEY 0x0b1b

/* A port that a partition names by GUID. */
struct partition_member {
	uint64_t guid;
	enum membership membership;
	bool index0;
};

/* For arrays of those. Sorting is by GUID, and stable. The other two need it done. */
void members_sort(GArray *members);
/* Where the GUID is, or would go. */
unsigned members_position(const GArray *members, uint64_t guid);
struct partition_member *members_find(const GArray *members, uint64_t guid);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_MEMBER(item, members)                                                                 \
	for (const struct partition_member *item = (members)->len ? (const void *)(members)->data  \
								  : NULL;                          \
	     item && item < (const struct partition_member *)(members)->data + (members)->len;     \
	     item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* One partition, as a listing shows it. Those of the file all have members. */
struct partition {
	char *name;    /* safe to show */
	uint16_t pkey; /* without the membership bit */
	uint8_t sl;
	uint8_t mtu, rate; /* IBA's codes: of the broadcast group */
	bool has_ipoib, is_run_time;
	enum membership hosts, switches, routers, self; /* of ports that no rule names by GUID */
	GArray *members;				/* struct partition_member, by GUID */
};

/*
 * OpenSM orders keys by their low byte and then their high one, both in a blank table and when it
 * picks one for a path. Sites rely on both.
 */
static inline int pkey_rank(uint16_t pkey)
{
	return GUINT16_SWAP_LE_BE(pkey & PKEY_BASE_MASK);
}

/* A port's place in a partition that was made at run time. */
struct run_time_grant {
	uint16_t key; /* with its membership bit */
	bool index0;
};

struct partition_port {
	uint64_t guid;
	enum node_type node_type;
	bool is_self;		       /* either twin */
	const GArray *run_time_grants; /* or NULL */
};

/*
 * Appends the port's keys to an array of uint16_t, each with its membership bit, in the order in
 * which a blank table takes them: the file's, then those of run-time partitions. Returns whether
 * the first of them has indx0.
 */
bool partitions_keys_of(const struct partitions *partitions, const struct partition_port *port,
			GArray *keys);
/*
 * Whether slot 0 of a blank table stays empty unless the first key is 0xffff or has indx0.
 * That is OpenSM's layout with allow_both_pkeys, and mlx4 guests are mapped to keys by slot.
 */
bool partitions_reserve_slot0(const struct partitions *partitions);

/* The rest is of the file alone. sm/model/all_partitions.h adds those made at run time. */

/* The membership bit is ignored. */
struct partition *partitions_find(const struct partitions *partitions, uint16_t pkey);
/* The one with the lowest key from this on, or NULL. */
const struct partition *partitions_from(const struct partitions *partitions, unsigned pkey);
/* Text that loads to the same, and that more rules may follow. */
const char *partitions_rules(const struct partitions *partitions);
/* The permanent groups, with no MLID. Returns how many. */
size_t partitions_groups(const struct partitions *partitions,
			 const struct sa_member_record **groups);
/* Each struct partition, by rising key. */
const GPtrArray *partitions_list(const struct partitions *partitions);
const char *membership_name(enum membership membership);
