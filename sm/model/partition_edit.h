/* One request to change a run-time partition. Making it twice changes nothing more. */
#pragma once

#include "sm/model/all_partitions.h"

enum {
	RUN_TIME_PARTITIONS_MAX = 4096,
	RUN_TIME_MEMBERS_MAX = 65536, /* in all of them together */
	PARTITION_MEMBERS_MAX = 16384,
	PORT_PARTITIONS_MAX = 127, /* what a ConnectX holds beside the default key */
	EDIT_MEMBERS_MAX = 4096,
	EDIT_KEEP = -1,
};

enum edit_verb {
	EDIT_CREATE,  /* it then outlives its members */
	EDIT_ADD,     /* members, or changes how they belong */
	EDIT_REPLACE, /* all members */
	EDIT_REMOVE,  /* members */
	EDIT_DELETE,
	EDIT_VERB_COUNT,
};

struct partition_edit {
	enum edit_verb verb;
	uint16_t pkey;	  /* zero: the partition that has the name */
	bool may_create;  /* to add or replace: a partition that goes with its last member */
	const char *name; /* or NULL */
	int ipoib, mtu, rate, sl; /* IBA's codes, or EDIT_KEEP */
	const GArray *members;	  /* struct partition_member, or NULL. The last mention wins. */
};

#define PARTITION_EDIT(...)                                                                        \
	((struct partition_edit){ .ipoib = EDIT_KEEP,                                              \
				  .mtu = EDIT_KEEP,                                                \
				  .rate = EDIT_KEEP,                                               \
				  .sl = EDIT_KEEP,                                                 \
				  __VA_ARGS__ })

enum edit_outcome {
	EDIT_GRANTED,
	EDIT_INVALID,
	EDIT_ABSENT,
	EDIT_CONFLICT,	/* with the file, another partition, a limit or the other twin's release */
	EDIT_TRY_AGAIN, /* it may have been made, but is not promised to last */
	EDIT_OUTCOME_COUNT,
};

static inline bool edit_only_removes(const struct partition_edit *edit)
{
	return edit->verb == EDIT_REMOVE || edit->verb == EDIT_DELETE;
}

/* Makes all of it, or else none and sets *why, to be freed. Only a master may. */
enum edit_outcome partition_edit_apply(const struct config *config, struct state *state,
				       const struct partition_edit *edit, char **why);
