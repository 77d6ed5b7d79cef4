/* One registration, cut down to what finds it again: at the SA, or in a replica. */
#pragma once

#include "ha/drill/sa_client.h"

struct registration {
	enum record_kind kind;
	uint64_t guid;	   /* the port that holds it; zero for a group */
	uint64_t gid_guid; /* that GUID, or an alias */
	struct gid mgid;   /* groups and members */
	uint64_t number;   /* the MLID, an alias's index, a service's id, or a trap number */
};

/* Returns false for a record that need not survive the drill. */
bool registration_from_change(struct drill_env *env, const struct change *change,
			      struct registration *registration);
void registration_encode_get(const struct drill_env *env, const struct registration *registration,
			     struct sa_get *get);
bool registration_is_replicated(const struct drill_env *env,
				const struct registration *registration);
/* Enters the outcome in the report. */
void registration_report(struct drill_env *env, const struct registration *registration,
			 bool has_survived);
