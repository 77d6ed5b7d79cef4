/*
 * All replicated state is a set of records, each a plain value with a key. A change puts one record
 * or removes it. Kinds are listed parents first: a record is refused while its parent is missing.
 *
 * Each struct has a message of the same shape in proto/state.proto.
 */
#pragma once

#include "sm/base/port_mask.h"
#include "sm/mad/attributes.h"
#include "sm/mad/registrations.h"

/* There is one, and it is never removed. */
struct subnet_record {
	uint64_t term; /* counts takeovers: the replica with the higher term is the newer */
	uint64_t master_guid, standby_guid;
	uint16_t sm_lid;      /* the master's: its own LID, or master_sm_lid */
	bool hosts_moved;     /* every port has this sm_lid as its MasterSMLID */
	bool needs_rebalance; /* a link between switches has appeared since they were routed */
	uint64_t m_key, previous_m_key;
	uint64_t qos_hash;	 /* of the VL tables that every port past Init holds */
	uint64_t revision;	 /* orders the replicas of one term */
	bool has_stopgap_routes; /* a plan was one, and a switch has been unwritable ever since */
};

/* Key: guid. Removing a node removes its ports, links and tables. */
struct node_record {
	uint64_t guid;
	struct node_info info; /* with port_guid and local_port zero: those belong to a port */
	uint8_t description[NODE_DESCRIPTION_SIZE]; /* raw: show it through node_name() */
	struct switch_info switch_info;
	uint8_t level;	     /* of a switch, as last routed: 0 at the top of the tree */
	uint16_t rank;	     /* and its index in the up/down order, which rules out credit loops */
	uint8_t parent_port; /* towards rank 0, where multicast must keep to one spanning tree */
};

/* How a subnet management agent has been treating our SMPs. */
enum agent_state {
	AGENT_ANSWERING,
	AGENT_SLOW,
	AGENT_SUSPECT, /* from its first timeout until it answers (a Set, for a Set) or is judged */
	AGENT_MUTE,
	AGENT_REFUSING, /* it answers Gets, but drops Sets or refuses those of a mandatory table */
};

/* Key: node_guid, number. */
struct port_record {
	uint64_t node_guid;
	uint8_t number;
	uint64_t guid; /* zero on a switch's external ports, and on adapter ports not yet seen */
	struct port_info info; /* as last read */
	/*
	 * enum agent_state: of an end port's own agent, or, on a switch's external port with no
	 * known far end, of the unidentified node beyond.
	 */
	uint8_t agent;
};

/* Key: node_guid, number. It sets both ends, and removes any other link of either. */
struct link_record {
	uint64_t node_guid;
	uint8_t number;
	uint64_t far_guid;
	uint8_t far_number;
};

/* Key: node_guid, block. What the switch is known to hold. */
struct lft_record {
	uint64_t node_guid;
	uint16_t block;
	uint8_t ports[LFT_BLOCK_SIZE];
};

/* Key: node_guid, block, position. What the switch is known to hold. */
struct mft_record {
	uint64_t node_guid;
	uint16_t block;
	uint8_t position;
	struct mft_block entries;
};

/* Whether a head's adapter raised an event when its P_Key table was changed. The worst is last. */
enum pkey_event {
	PKEY_EVENT_UNTRIED,
	PKEY_EVENT_SEEN,
	PKEY_EVENT_NOT_SEEN,
};

/* Key: guid. A port that has been given a LID, whether it is present or not. */
struct endport_record {
	uint64_t guid;
	uint16_t lid; /* zero while it waits for another */
	uint8_t lmc;
	bool in_service;       /* Active and routed, and subscribers have been told */
	bool needs_reregister; /* it may hold registrations that we do not */
	/* Rises when the port is told to reregister. Older registrations expire unless renewed. */
	uint32_t generation;
	uint32_t pending_guid_blocks; /* a bit for each GUIDInfo block still to be written */
	uint8_t pkey_event;	      /* enum pkey_event */
};

/* Key: guid, block. The slots that the port's keys have been given. */
struct pkey_record {
	uint64_t guid;
	uint16_t block;
	struct pkey_block slots;
	/* Of each empty slot: the key that it last held, and how often slots were freed since. */
	struct pkey_block former;
	uint8_t ages[PKEY_BLOCK_SIZE];
};

/* Key: guid, index. */
struct alias_record {
	uint64_t guid;
	uint8_t index; /* in the port's GUID table; 0 is the port's own GUID */
	uint64_t alias;
	uint32_t generation;
};

/* Key: guid, id, gid_guid, pkey. */
struct service_record {
	uint64_t guid; /* the port that offers it */
	uint64_t id, gid_guid;
	uint16_t pkey;
	struct sa_service_record attribute;
	uint32_t generation;
};

/* Key: guid, info. */
struct subscription_record {
	uint64_t guid;
	struct inform_info info; /* with qpn set to where Reports go */
	uint8_t sl;
	uint16_t pkey;
	bool needs_grh;
	uint64_t gid_guid; /* the subscriber's own GUID or an alias */
	uint32_t generation;
};

/* Key: mlid. */
struct group_record {
	uint16_t mlid;
	struct sa_member_record attribute; /* with port_gid, join_state and proxy_join zero */
	bool permanent;			   /* from the configuration: it outlives its members */
	bool retired; /* deleted; the MLID is held until no switch forwards it */
};

/* Key: mlid, gid_guid. */
struct member_record {
	uint16_t mlid;
	uint64_t gid_guid; /* the port's own GUID or an alias */
	uint64_t guid;	   /* the port */
	uint8_t join_state;
	uint64_t proxy_guid; /* the port that joined on its behalf, if one did */
	uint32_t generation;
};

/* Peers know the numbers. */
enum quarantine_reason {
	QUARANTINE_LOSSY,    /* probes that cross it are lost */
	QUARANTINE_FLAPPING, /* it keeps going down */
	QUARANTINE_ERRORS,   /* its error counters rise, or its ports send traps 129 to 131 */
};

/* Key: node_guid, number, which is either end of the link. It outlives the link and the node. */
struct quarantine_record {
	uint64_t node_guid;
	uint8_t number;
	uint8_t reason;
	uint8_t relapses;
	bool in_force; /* otherwise the link is back in use, and only its record is kept */
};

enum {
	CONFIG_CHUNK_SIZE = 192,
	CONFIG_VERSION_MAX_SIZE = 96 << 20, /* every shared file at its limit */
};

/*
 * Key: version, index. A chunk of one version of the configuration that the twins share. Chunks are
 * put first to last and removed last to first, so a version is whole while it has its last.
 */
struct config_record {
	uint32_t version, index;
	uint32_t size; /* of the whole version */
	uint64_t
		digest; /* of that too, since each part of a split fabric counts its own versions */
	uint64_t rolled_back; /* the digest of files that are not to be applied again unasked */
	uint8_t bytes[CONFIG_CHUNK_SIZE];
};

enum {
	PARTITION_NAME_SIZE = 64
};

/* Key: pkey. One that was made at run time. */
struct partition_record {
	uint16_t pkey; /* without the membership bit */
	char name[PARTITION_NAME_SIZE];
	bool ipoib;
	uint8_t mtu, rate, sl;
	bool permanent; /* it outlives its members */
};

/* Key: pkey, guid. No port need have the GUID. */
struct partition_member_record {
	uint16_t pkey;
	uint64_t guid;
	bool is_full, index0;
};

/* Key: guid. An end port, present or not, that holds or is to hold an M_Key of its own. */
struct port_key_record {
	uint64_t guid;
	uint64_t held;	/* as it last showed */
	uint64_t given; /* what Sets give it */
	bool is_switch;
	uint64_t unconfirmed; /* an earlier `given`, which it may have taken since it was read */
};

/* Key: guid, number. Where a cable last led, by the GUIDs of end ports. It outlives the link. */
struct neighbor_record {
	uint64_t guid;
	uint8_t number;
	uint64_t far_guid; /* zero: to a host that has since been found elsewhere */
	uint8_t far_number;
};

/* Key: node_guid, number. Port 0 stands for the whole switch. It outlives the link and the node. */
struct drain_record {
	uint64_t node_guid;
	uint8_t number;
	/* As they were when it was drained, to know it by while it is absent. */
	uint8_t description[NODE_DESCRIPTION_SIZE];
	uint64_t far_guid;
	uint8_t far_number;
};

/* Key: guid. A node that should be there. */
struct baseline_node_record {
	uint64_t guid;
	uint8_t type, port_count;
	uint8_t description[NODE_DESCRIPTION_SIZE];
	bool planned;		  /* from a cabling plan, and not learnt */
	uint64_t missing_since_s; /* Unix time, by the master that missed it; or zero */
};

/* Key: node_guid, number. A cable that should be there. No port is an end of two. */
struct baseline_link_record {
	uint64_t node_guid;
	uint8_t number;
	uint64_t far_guid;
	uint8_t far_number;
	bool planned;
	uint64_t missing_since_s;
};

/* Peers know the numbers. */
enum last_hop_vl_status {
	LAST_HOP_VL_PENDING,
	LAST_HOP_VL_WRITTEN,
	LAST_HOP_VL_REFUSED,
};

/* Key: node_guid, number. What a switch's SL-to-VL tables for this output port are to hold. */
struct last_hop_vl_record {
	uint64_t node_guid;
	uint8_t number;
	struct port_mask inputs; /* from which packets go on in the last-hop VL */
	uint8_t status;
};

/*
 * The only list of kinds. New ones go last: peers know the numbers. A row has the NAME, the member
 * of struct change, and who is the source of such records:
 *   FABRIC  the devices, so they are read again and not stored;
 *   SM      the subnet manager;
 *   CLIENT  the port that the member `guid` names, which makes them again when it reregisters.
 */
#define RECORD_KINDS(X)                                                                            \
	X(SUBNET, subnet, SM)                                                                      \
	X(NODE, node, FABRIC)                                                                      \
	X(PORT, port, FABRIC)                                                                      \
	X(LINK, link, FABRIC)                                                                      \
	X(LFT, lft, FABRIC)                                                                        \
	X(MFT, mft, FABRIC)                                                                        \
	X(ENDPORT, endport, SM)                                                                    \
	X(PKEY, pkey, SM)                                                                          \
	X(ALIAS, alias, CLIENT)                                                                    \
	X(SERVICE, service, CLIENT)                                                                \
	X(SUBSCRIPTION, subscription, CLIENT)                                                      \
	X(GROUP, group, SM)                                                                        \
	X(MEMBER, member, CLIENT)                                                                  \
	X(QUARANTINE, quarantine, SM)                                                              \
	X(CONFIG, config, SM)                                                                      \
	X(PARTITION, partition, SM)                                                                \
	X(PARTITION_MEMBER, partition_member, SM)                                                  \
	X(PORT_KEY, port_key, SM)                                                                  \
	X(NEIGHBOR, neighbor, SM)                                                                  \
	X(DRAIN, drain, SM)                                                                        \
	X(BASELINE_NODE, baseline_node, SM)                                                        \
	X(BASELINE_LINK, baseline_link, SM)                                                        \
	X(LAST_HOP_VL, last_hop_vl, FABRIC)

#define RECORD_ENUMERATOR(NAME, name, source) RECORD_##NAME,
#define RECORD_MEMBER_OF_CHANGE(NAME, name, source) struct name##_record name;
#define RECORD_SIZE(NAME, name, source) sizeof(struct name##_record),
#define RECORD_SOURCE(NAME, name, source) SOURCE_##source,
#define RECORD_REGISTRANT(NAME, name, source) REGISTRANT_OF_##source(name),
#define REGISTRANT_OF_FABRIC(name) NULL
#define REGISTRANT_OF_SM(name) NULL
#define REGISTRANT_OF_CLIENT(name) (&change->name.guid)

enum record_source {
	SOURCE_FABRIC,
	SOURCE_SM,
	SOURCE_CLIENT,
};

enum record_kind {
	RECORD_KINDS(RECORD_ENUMERATOR) RECORD_KIND_COUNT
};

struct change {
	enum record_kind kind;
	bool removed; /* only the record's key matters then */
	union {
		RECORD_KINDS(RECORD_MEMBER_OF_CHANGE)
	};
};

/* The record, whichever kind it is. */
static inline void *change_record(const struct change *change)
{
	return (char *)change + offsetof(struct change, subnet);
}

/* How many bytes of a change are in use. */
static inline size_t change_size(enum record_kind kind)
{
	static const size_t record_sizes[] = { RECORD_KINDS(RECORD_SIZE) };

	return offsetof(struct change, subnet) + record_sizes[kind];
}

static inline bool record_is_durable(enum record_kind kind)
{
	static const enum record_source sources[] = { RECORD_KINDS(RECORD_SOURCE) };

	return sources[kind] != SOURCE_FABRIC;
}

/*
 * A standby whose release lacks the kind is current all the same. It compares its own files, and
 * the keys of ports that are present come with neighbors, which are not optional. No host depends
 * on the baseline. It makes routes that need no last-hop VL.
 */
static inline bool record_is_optional(enum record_kind kind)
{
	return kind == RECORD_CONFIG || kind == RECORD_PORT_KEY || kind == RECORD_BASELINE_NODE ||
	       kind == RECORD_BASELINE_LINK || kind == RECORD_LAST_HOP_VL;
}

/* The GUID of the port whose registration this is, or zero if it is none. */
static inline uint64_t change_registrant(const struct change *change)
{
	const uint64_t *guids[] = { RECORD_KINDS(RECORD_REGISTRANT) };

	return guids[change->kind] ? *guids[change->kind] : 0;
}
