#include "sm/sweep/adoption.h"

#include "sm/model/registry.h"

static void adopt_endpoint(struct state *state, struct survey *survey,
			   const struct endpoint_fact *theirs)
{
	const struct endpoint *ours = state_endpoint(state, theirs->guid);
	struct change reservation = { FACT_ENDPOINT, .endpoint = { .guid = theirs->guid,
								   .lid = theirs->lid,
								   .lmc = theirs->lmc,
								   .owes_reregister = true } };

	if (!ours) {
		/* A LID that we have given to another port is refused. */
		if (state_apply(state, &reservation) < 0)
			return;
	} else if (theirs->owes_reregister) {
		registry_owe_reregister(state, ours);
	}

	const struct port *port = state_port_by_guid(state, theirs->guid);

	if (port)
		survey_look_at(survey, port_id_of(port));
}

void adopt_change(struct state *state, struct survey *survey, const struct change *change)
{
	const struct group_fact *group = &change->group;

	if (change->removed)
		return;
	if (change->kind == FACT_ENDPOINT)
		adopt_endpoint(state, survey, &change->endpoint);
	else if (change->kind == FACT_GROUP && !state_group(state, group->mlid) &&
		 state_apply(state, change) < 0)
		return; /* we have the same group under another MLID */
}
