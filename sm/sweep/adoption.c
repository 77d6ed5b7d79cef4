#include "sm/sweep/adoption.h"

#include "sm/model/registry.h"

static void adopt_endport(struct state *state, struct discovery *discovery,
			  const struct endport_record *theirs)
{
	const struct endport *ours = state_endport(state, theirs->guid);
	struct change reservation = { RECORD_ENDPORT, .endport = { .guid = theirs->guid,
								   .lid = theirs->lid,
								   .lmc = theirs->lmc,
								   .needs_reregister = true } };

	if (!ours) {
		/* A LID that we have given to another port is refused. */
		if (state_apply(state, &reservation) < 0)
			return;
	} else if (theirs->needs_reregister) {
		registry_owe_reregister(state, ours);
	}

	const struct port *port = state_port_by_guid(state, theirs->guid);

	if (port)
		discovery_rescan(discovery, port_id_of(port));
}

void adopt_change(struct state *state, struct discovery *discovery, const struct change *change)
{
	const struct group_record *group = &change->group;

	if (change->removed)
		return;
	if (change->kind == RECORD_ENDPORT)
		adopt_endport(state, discovery, &change->endport);
	else if (change->kind == RECORD_GROUP && !state_group(state, group->mlid) &&
		 state_apply(state, change) < 0)
		return; /* we have the same group under another MLID */
}
