/*
 * The subnet and its registries. Anyone may read them through the const views here; the only way
 * to change them is state_apply. A view is good until the record behind it is removed, so whatever
 * outlives a step of the main loop remembers a GUID or an MLID, not a pointer.
 */
#pragma once

#include "sm/config/partitions.h"
#include "sm/model/records.h"

/* Summed over a link's ends, a cable outweighs both switches. */
enum {
	DRAINED_SWITCH = 1,
	DRAINED_CABLE = 4,
};

struct port {
	struct node *node;
	struct port *far;
	uint8_t number;
	uint8_t agent;	 /* see struct port_record */
	uint8_t drained; /* DRAINED_ bits, for the drains recorded at this end */
	/* What its link carries, worked out from `info`, so that tracing a path reads little. */
	uint8_t mtu;   /* zero until the port has been read */
	uint32_t mbps; /* zero then too, and at a speed that we do not know */
	uint64_t guid;
	struct port_info info;
	struct endport *endport;		    /* on an end port that has been given a LID */
	const struct quarantine_record *quarantine; /* read it through link_quarantine */
	struct link_rate *rate; /* where slow_links.c has counted its link, or NULL */
};

struct node {
	struct node_record record;
	unsigned slot; /* dense and local to this process: an index for scratch arrays */
	struct tables *tables;
	struct port ports[]; /* 0 to port_count; an adapter leaves 0 unused */
};

struct endport {
	struct endport_record record;
	struct port *port;   /* NULL while it is absent */
	uint16_t first_pkey; /* slot 0 of `pkeys`, which answers most P_Key checks */
	GQueue members;	     /* struct member_record, which its group owns */
	/* Each holds records of its kind, and is NULL until there has been one. */
	GPtrArray *pkeys, *aliases;	 /* few, and oldest first */
	GTree *services, *subscriptions; /* as many as a client likes, by key */
};

/* What each struct member_record of the state is part of. */
struct group_member {
	struct member_record record;
	struct endport *endport;
	GList link; /* in its `members` */
};

static inline struct endport *member_endport(const struct member_record *member)
{
	return ((const struct group_member *)member)->endport;
}

struct group {
	struct group_record record;
	GTree *members;	       /* struct member_record by gid_guid */
	unsigned full_members; /* members whose JoinState keeps the group alive */
};

struct run_time_partition {
	uint64_t key; /* its P_Key, for the tree */
	struct partition_record record;
	struct partition view;
};

struct state {
	struct subnet_record subnet;
	uint64_t serial;	      /* counts the changes applied */
	uint64_t switch_links_serial; /* the last of them that touched a link between switches */
	uint64_t drains_serial;	      /* and the last that began or ended a drain */

	GTree *nodes, *switches, *endports; /* by GUID */
	GPtrArray *node_slots;		    /* with gaps */
	GPtrArray *groups;		    /* by MLID, from MLID_FIRST, with gaps */
	GTree *port_keys, *neighbors;
	GTree *sick_ports; /* those whose `agent` is not AGENT_ANSWERING, by node GUID and number */
	GTree *without_spare_slot;   /* the endports of present hosts that have none, by GUID */
	GTree *quarantines, *drains; /* by node GUID and port */
	GTree *config_chunks;

	/* Read these with those of the file, through all_partitions.h. */
	struct {
		GTree *partitions; /* by P_Key */
		GPtrArray *by_key; /* with gaps */
		GHashTable *by_port;
		size_t member_count;
	} run_time;

	/* Read these through baseline.h. */
	struct {
		GTree *nodes, *links;
		GHashTable *links_by_end;
		unsigned planned_nodes;
	} baseline;

	/* Indexes behind the lookups below. */
	GHashTable *nodes_by_guid, *ports_by_guid, *endports_by_guid, *aliases_by_guid;
	GHashTable *groups_by_mgid;
	GHashTable *likes; /* see slow_links.c */
	GPtrArray *endports_by_lid;
	GArray *free_node_slots;
	GSList *observers;
};

struct state *state_new(void);
void state_free(struct state *state);

/*
 * Returns 1 if the state changed, and 0 if it was so already. A change that cannot apply changes
 * nothing: -ENOENT if its parent is missing, -EINVAL if a value is out of range, and -EBUSY for
 * removing an endport, a group or a partition that still has records under it.
 */
MUST_CHECK int state_apply(struct state *state, const struct change *change);

/* For the master's own changes, which always apply. Returns whether the state changed. */
bool state_change(struct state *state, const struct change *change);

/* Records are compared as bytes, so stray padding would pass for a change, and spoil replays. */
#if __has_builtin(__builtin_clear_padding)
#define CLEAR_PADDING(record) __builtin_clear_padding(record)
#else
#define CLEAR_PADDING(record)
#endif

#define RECORD_SHORTHANDS(NAME, name, source)                                                      \
	static inline bool state_put_##name(struct state *state,                                   \
					    const struct name##_record *record)                    \
	{                                                                                          \
		struct change change = { RECORD_##NAME, false, .name = *record };                  \
                                                                                                   \
		CLEAR_PADDING(&change.name);                                                       \
		return state_change(state, &change);                                               \
	}                                                                                          \
	static inline bool state_remove_##name(struct state *state,                                \
					       const struct name##_record *record)                 \
	{                                                                                          \
		return state_change(state,                                                         \
				    &(struct change){ RECORD_##NAME, true, .name = *record });     \
	}

/* state_put_member(), state_remove_member() and so on. The record may be the state's own. */
RECORD_KINDS(RECORD_SHORTHANDS)

struct change_sink {
	void (*take)(void *context, const struct change *change);
	void *context;
};

/* An observer is told of each change after it has applied. It must not change the state itself. */
void state_observe(struct state *state, struct change_sink *observer);
void state_unobserve(struct state *state, struct change_sink *observer);

/*
 * Lists the records of one kind that belong to the first owner at or after *owner, and stores that
 * owner. Owners are node GUIDs, port GUIDs or MLIDs, so an iteration can pause while the state
 * changes. Returns false when there is none.
 */
bool state_list(const struct state *state, enum record_kind kind, uint64_t *owner,
		const struct change_sink *sink);

/* M_Keys */

const struct port_key_record *state_port_key(const struct state *state, uint64_t guid);
const struct neighbor_record *state_neighbor(const struct state *state, uint64_t guid,
					     unsigned number);
/* For a new state that is only read into: it shares what the lender knows of them, uncopied. */
void state_borrow_keys(struct state *state, const struct state *lender);

/* Topology */

#define EACH_NODE(item, state) EACH_VALUE(const struct node, item, (state)->nodes)
#define EACH_SWITCH(item, state) EACH_VALUE(const struct node, item, (state)->switches)
/* The ports that can have a cable. NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_PORT(item, of_node)                                                                   \
	for (const struct port *item = &(of_node)->ports[1];                                       \
	     item <= &(of_node)->ports[(of_node)->record.info.port_count]; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

const struct node *state_node(const struct state *state, uint64_t guid);
const struct port *state_port(const struct state *state, uint64_t node_guid, unsigned number);
/* An end port that is present, by its own GUID. */
const struct port *state_port_by_guid(const struct state *state, uint64_t guid);

static inline bool node_is_switch(const struct node *node)
{
	return node->record.info.type == NODE_SWITCH;
}

/* The adapter inside a Quantum switch, which reduces data for SHARP. It is no host. */
bool node_is_aggregation_node(const struct node *node);

static inline bool node_is_host(const struct node *node)
{
	return !node_is_switch(node) && !node_is_aggregation_node(node);
}

int state_count_hosts(const struct state *state);

/* The port that holds the LID and the capabilities: port 0 of a switch, or the port itself. */
static inline const struct port *management_port(const struct port *port)
{
	return node_is_switch(port->node) ? port->node->ports : port;
}

/* One of a switch's ports other than port 0. */
static inline bool port_is_external(const struct port *port)
{
	return port != management_port(port);
}

static inline bool agent_takes_sets(enum agent_state agent)
{
	return agent == AGENT_ANSWERING || agent == AGENT_SLOW;
}

#define EACH_SICK_PORT(item, state) EACH_VALUE(const struct port, item, (state)->sick_ports)

/* One word. */
const char *agent_state_name(enum agent_state agent);

/* For an adapter, whose ports have an agent each: whether all of them do. */
bool node_takes_sets(const struct node *node);

/* It has a LID, but no link, state or VLs of its own. */
static inline bool is_base_port0(const struct port *port)
{
	return !port->number && !port->node->record.switch_info.enhanced_port0;
}

/* The switch at the other end of the cable, if that is what is there. */
static inline const struct node *far_switch(const struct port *port)
{
	return port->far && node_is_switch(port->far->node) ? port->far->node : NULL;
}

/* To list each cable once: from its switch, or else from its lower end. */
static inline bool port_is_first_end(const struct port *port)
{
	const struct port *far = port->far;

	if (node_is_switch(port->node) != node_is_switch(far->node))
		return node_is_switch(port->node);
	return port->node == far->node ? port->number <= far->number
				       : port->node->record.guid < far->node->record.guid;
}

/* The switch that a port is on, or else the one that it is cabled to. */
static inline const struct node *nearest_switch(const struct port *port)
{
	return node_is_switch(port->node) ? port->node : far_switch(port);
}

/* Those no longer in force too. */
#define EACH_QUARANTINE(item, state)                                                               \
	EACH_VALUE(const struct quarantine_record, item, (state)->quarantines)

const struct quarantine_record *state_quarantine(const struct state *state, uint64_t node_guid,
						 unsigned number);
/* The quarantine that is in force at either end of this port's cable, or NULL. */
const struct quarantine_record *link_quarantine(const struct port *port);
bool link_is_lossy(const struct port *port);
/* One word. */
const char *quarantine_reason_name(unsigned reason);

#define EACH_DRAIN(item, state) EACH_VALUE(const struct drain_record, item, (state)->drains)

/* In these three the node may be absent, and port 0 stands for a whole switch. */
const struct drain_record *state_drain(const struct state *state, uint64_t node_guid,
				       unsigned number);
/* The same, but either end of a cable will do. */
const struct drain_record *state_drain_at(const struct state *state, uint64_t node_guid,
					  unsigned number);
/* Whether the switch is drained, or the cable at this port. Ask of both ends of a cable. */
bool state_is_drained(const struct state *state, uint64_t node_guid, unsigned number);

/* The cable is drained, or a switch at either end of it. */
static inline bool link_is_drained(const struct port *port)
{
	return port->drained || (port->far && port->far->drained);
}

/* A link between switches, neither drained nor in quarantine, whatever state its ports are in. */
static inline bool link_may_carry_routes(const struct port *port)
{
	return node_is_switch(port->node) && far_switch(port) && !link_quarantine(port) &&
	       !link_is_drained(port);
}

/* Whether a link between switches is fit to be chosen for routes, unicast or multicast. */
static inline bool link_is_sound(const struct port *port)
{
	return port->far && port->info.state == PORT_ACTIVE &&
	       port->far->info.state == PORT_ACTIVE && !link_quarantine(port) &&
	       !link_is_drained(port);
}

/* Switch tables. A block that has been neither read nor written is NULL. */

enum {
	MFT_BLOCKS = DIV_ROUND_UP(MLID_LAST - MLID_FIRST + 1, MFT_BLOCK_SIZE),
};

const uint8_t *node_lft_block(const struct node *node, unsigned block);
/* The egress port, 0 for the switch itself, or LFT_NO_ROUTE. */
uint8_t node_route(const struct node *node, unsigned lid);

/* The same, but an entry above LinearFDBTop is not in force. */
static inline uint8_t node_installed_route(const struct node *node, unsigned lid)
{
	return lid <= node->record.switch_info.lft_top ? node_route(node, lid) : LFT_NO_ROUTE;
}

const struct mft_block *node_mft_block(const struct node *node, unsigned block, unsigned position);
/* No block at or past these is known. */
unsigned node_lft_blocks(const struct node *node);
unsigned node_mft_blocks(const struct node *node);
const struct last_hop_vl_record *port_last_hop_vl(const struct port *port);
/* If it is false, no port of the switch has such a record. */
bool node_may_have_last_hop_vl(const struct node *node);
/* Removes the blocks from these on: the switch may hold anything there. */
void state_forget_tables(struct state *state, const struct node *node, unsigned first_lft_block,
			 unsigned first_mft_block);

/* The highest that its LFT has room for, as far as is known. */
static inline unsigned node_last_lid(const struct node *node)
{
	unsigned capacity = node->record.switch_info.lft_cap;

	return capacity ? MIN(capacity - 1, LID_UNICAST_MAX) : LID_UNICAST_MAX;
}

static inline unsigned node_mft_positions(const struct node *node)
{
	return node->record.info.port_count / MFT_PORTS_PER_POSITION + 1;
}

/* Endports and their registrations */

#define EACH_ENDPORT(item, state) EACH_VALUE(const struct endport, item, (state)->endports)

/* No master has given out a LID in it: the store was empty, and no twin has sent us more. */
static inline bool state_is_blank(const struct state *state)
{
	return !g_tree_nnodes(state->endports);
}

/* By the port's own GUID, present or not. */
const struct endport *state_endport(const struct state *state, uint64_t guid);
/* For whom a LID is reserved, present or not. */
const struct endport *state_lid_holder(const struct state *state, unsigned lid);
/* The present port that answers to a LID, or to its own GUID or an alias. */
const struct endport *state_endport_by_lid(const struct state *state, unsigned lid);
const struct endport *state_endport_by_gid(const struct state *state, uint64_t gid_guid);
/* The base LID that a port answers to: its own, except for a master with master_sm_lid. */
uint16_t state_lid_of(const struct state *state, const struct endport *endport);

const struct alias_record *state_alias(const struct state *state, uint64_t alias);
const struct alias_record *endport_alias(const struct endport *endport, unsigned index);
/* Whether two struct service_record have the same key. A GEqualFunc. */
gboolean same_service(const void *a, const void *b);
const struct service_record *endport_service(const struct endport *endport,
					     const struct service_record *key);
/* One that differs from `info` only in Subscribe and RespTimeValue, if at all. */
const struct subscription_record *endport_subscription(const struct endport *endport,
						       const struct inform_info *info);
bool endport_subscribes_to(const struct endport *endport, uint16_t trap_number);
/* NULL if no slot of that block has ever been used. */
const struct pkey_record *endport_pkey_block(const struct endport *endport, unsigned block);
/* The key in a slot, or zero. */
uint16_t endport_pkey(const struct endport *endport, unsigned index);
/* The slot that holds a partition's key, a full member's for choice, or -1. */
int endport_pkey_index(const struct endport *endport, uint16_t pkey);

/* A P_Key event may use an empty slot, but not the first or last: drivers treat those specially. */
static inline bool pkey_slot_may_be_spare(const struct port *port, unsigned index)
{
	return index && index + 1 < port->node->record.info.partition_cap;
}

/* Partitions made at run time */

#define EACH_RUN_TIME_PARTITION(item, state)                                                       \
	EACH_VALUE(const struct run_time_partition, item, (state)->run_time.partitions)

const struct run_time_partition *state_partition(const struct state *state, uint16_t pkey);
/* A port's struct run_time_grant, or NULL. */
const GArray *state_grants_of(const struct state *state, uint64_t guid);
/* It is safe to show, and to put in a partitions.conf. */
bool partition_name_is_valid(const char *name);

/* Multicast */

/* Retired groups too. NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_GROUP(item, state)                                                                    \
	for (const struct group *item = state_group_from(state, MLID_FIRST); item;                 \
	     item = state_group_from(state, item->record.mlid + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

const struct group *state_group(const struct state *state, unsigned mlid);
const struct group *state_group_from(const struct state *state, unsigned mlid);
/* How many MLIDs there are up to the highest that a group has. */
unsigned state_mlids_in_use(const struct state *state);
/* Never a retired group. */
const struct group *state_group_by_mgid(const struct state *state, struct gid mgid);
const struct member_record *group_find_member(const struct group *group, uint64_t gid_guid);
