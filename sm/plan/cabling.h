/* What is odd in a topology, and so may be a slip in the cabling or a fault. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/* The gravest first. Those from ODD_LEVEL_CABLE to ODD_HIGH_HOST are looked for only in a tree. */
enum oddity_kind {
	ODD_CUT_OFF,	    /* a switch that is not joined to the largest set of them */
	ODD_SHARED_LID,	    /* `other` has LID `value` too */
	ODD_SELF_CABLE,	    /* to port `value` of the same switch */
	ODD_LEVEL_CABLE,    /* between switches of one level */
	ODD_SKIPPING_CABLE, /* between levels that are not adjacent */
	ODD_FEW_UPLINKS,    /* `value`, where most switches of its level and size have `usual` */
	ODD_UPLINK_SPREAD,  /* as many, but `value` to one switch, where most have `usual` */
	ODD_UPLINK_ENDS,    /* as many, but to other switches than its neighbours' */
	ODD_HIGH_HOST,	    /* on a switch above the level that has the most hosts */
	ODD_DEGRADED_LINK,  /* SHORT_OF_ITS_ENDS */
	ODD_SLOW_LINK,	    /* SHORT_OF_ITS_LIKE */
	ODD_SHARED_DESCRIPTION, /* `value` hosts have this one, and `other` is the second */
};

/* Its ports are views of the state. Port 0 stands for a switch, and the first end for a cable. */
struct oddity {
	enum oddity_kind kind;
	const struct port *port, *other;
	unsigned value, usual;
	unsigned others; /* the rest of its pod, if ODD_FEW_UPLINKS stands for them all */
};

/*
 * An array of struct oddity, by kind and then by GUID, in time linear in the ports. With `is_tree`,
 * the switches must have their levels from routing.
 */
GArray *cabling_oddities(const struct config *config, const struct state *state, bool is_tree);
/* One printable line. Free it. */
char *oddity_text(const struct config *config, const struct oddity *oddity);
/* Such as "self_cable". */
const char *oddity_kind_name(enum oddity_kind kind);
