/* Looking for the dead link behind a lost SMP, without asking about any port too often. */
#include "sm/sweep/port_table.h"
#include "sm/sweep/survey_private.h"

#define SUSPICION_US US_PER_S

/* Returns whether it was not under suspicion already. */
static bool suspect(struct survey *survey, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (g_tree_lookup(survey->suspected, &id))
		return false;
	port_set_add(survey->suspected, id);
	timer_start_within(&survey->forgive, SUSPICION_US);
	return true;
}

static void suspect_link(struct survey *survey, const struct port *port)
{
	if (suspect(survey, port))
		survey_get_port_info(survey, port);
}

void survey_suspect(struct survey *survey, struct smp_target target, const struct dr_path *path)
{
	const struct port *port = state_port_by_id(survey->subnet->state, target.port);

	if (!port)
		return;
	survey_check_path(survey, path, suspect_link);

	const struct node *last = nearest_switch(port);

	/* A switch that has died cannot say so, but its neighbours can. */
	if (last && !target.beyond && suspect(survey, last->ports))
		EACH_PORT(own_end, last)
			if (far_switch(own_end))
				suspect_link(survey, own_end->far);
}
