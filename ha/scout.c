#include "ha/scout.h"

#include "sm/sweep/survey.h"

struct scout {
	struct subnet subnet;
	struct survey *survey;
	bool has_finished;
	void (*finished)(void *context);
	void *context;
};

static void on_idle(void *context)
{
	struct scout *scout = context;

	scout->has_finished = survey_has_own_link(scout->survey);
	scout->finished(scout->context);
}

struct scout *scout_new(struct runtime *runtime, const struct config *config, uint64_t own_guid,
			const struct state *known, void (*finished)(void *context), void *context)
{
	struct scout *scout = g_new(struct scout, 1);

	*scout = (struct scout){ { .runtime = runtime,
				   .config = config,
				   .state = state_new(),
				   .own_guid = own_guid },
				 .finished = finished,
				 .context = context };
	state_put_subnet(scout->subnet.state,
			 &(struct subnet_fact){ .m_key = known->subnet.m_key,
						.previous_m_key = known->subnet.previous_m_key });
	subnet_open(&scout->subnet);
	scout->survey = survey_new(&scout->subnet, on_idle, scout);
	survey_everything(scout->survey);
	return scout;
}

void scout_free(struct scout *scout)
{
	survey_free(scout->survey);
	subnet_close(&scout->subnet);
	state_free(scout->subnet.state);
	g_free(scout);
}

bool scout_receive(struct scout *scout, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(scout->subnet.window, smp, timed_out);
}

const struct subnet *scout_topology(const struct scout *scout)
{
	return scout->has_finished ? &scout->subnet : NULL;
}

bool scout_shares_a_switch(const struct scout *scout, const struct state *state)
{
	EACH_SWITCH(node, scout->subnet.state)
		if (state_node(state, node->fact.guid))
			return true;
	return false;
}
