/* What a configuration would change in the ports of a fabric that has been surveyed. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/port_id.h"

/* The worst come first. */
enum port_change_kind {
	CHANGE_OF_PREFIX,
	CHANGE_OF_LMC,
	CHANGE_OF_LID, /* to make room for master_sm_lid */
	CHANGE_TO_NO_MEMBER,
	CHANGE_TO_FULL,
	CHANGE_TO_LIMITED,
	CHANGE_TO_MEMBER, /* from here on, a first start goes ahead */
	CHANGE_OF_SLOT_0,
	CHANGE_OF_M_KEY,
	CHANGE_OF_MTU,
	CHANGE_OF_VLS,
};

struct port_change {
	enum port_change_kind kind;
	uint64_t from, to; /* as PortInfo has them; of a partition, its P_Key twice; never a key */
	GArray *ports;	   /* struct port_id */
};

/* SELF stands for the two ports. The second may be zero. */
struct port_changes *port_changes_new(const struct config *config, const struct state *state,
				      uint64_t own_guid, uint64_t twin_guid);
void port_changes_free(struct port_changes *changes);

void port_changes_add(struct port_changes *changes, const struct node *node);
/* For a node of a dump, which gives no prefix, key, MTU or VLs. */
void port_changes_add_lmc(struct port_changes *changes, const struct node *node);

/* Each struct port_change, the worst first. */
GTree *port_changes_list(const struct port_changes *changes);
bool port_changes_need_force(const struct port_changes *changes);

/* It changes an address, or takes away or opens up a partition. */
static inline bool port_change_needs_force(const struct port_change *change)
{
	return change->kind < CHANGE_TO_MEMBER;
}

/* One word, and the option that decides it. */
const char *port_change_name(const struct port_change *change);
const char *port_change_option(const struct port_change *change);
/* A sentence that names the first few ports, to be freed. */
char *port_change_text(const struct port_change *change, const struct config *config,
		       const struct state *state);
