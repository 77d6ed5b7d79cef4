/* One registration, cut down to what finds it again: at the SA, or in a replica. */
#pragma once

#include "ha/drill/sa_client.h"

struct claim {
	enum record_kind kind;
	uint64_t guid;	   /* the port that holds it; zero for a group */
	uint64_t gid_guid; /* that GUID, or an alias */
	struct gid mgid;   /* groups and members */
	uint64_t number;   /* the MLID, an alias's index, a service's id, or a trap number */
};

/* Returns false for a record that need not survive the drill. */
bool claim_make(struct scene *scene, const struct change *change, struct claim *claim);
void claim_question(const struct scene *scene, const struct claim *claim, struct sa_get *get);
bool claim_is_replicated(const struct scene *scene, const struct claim *claim);
/* Enters the outcome in the report. */
void claim_judge(struct scene *scene, const struct claim *claim, bool has_survived);
