/*
 * A look at a switch goes: NodeInfo, to be sure that the route still leads to it; port 0, for its
 * capabilities; SwitchInfo, clearing PortStateChange; and only then the other ports.
 */
#include "sm/sweep/port_table.h"
#include "sm/sweep/survey_private.h"
#include "sm/sweep/switch_info.h"

enum {
	WINDOWS_ASKED_AHEAD = 32
};

void look_end(struct survey *survey, uint64_t guid)
{
	struct visit *visit = survey_visit(survey, guid);
	bool again = visit->again;

	visit->under_way = visit->again = false;
	if (again)
		survey_look_at(survey, (struct port_id){ guid, 0 });
}

static void read_ports(struct survey *survey, uint64_t guid)
{
	const struct node *node = state_node(survey->subnet->state, guid);
	unsigned count = node && node_is_switch(node) ? node->fact.info.port_count : 0;

	/* Each switch starts elsewhere, or all spines would probe the same leaf at once. */
	for (unsigned i = 0; i < count; i++) {
		const struct port *port = &node->ports[1 + (mix64(guid) + i) % count];

		if (!port->far || !survey_is_cursory(survey))
			survey_get_port_info(survey, port);
	}
	look_end(survey, guid);
}

/* To ask every switch at once would hold a request for each port, and miss the cache. */
void looks_go_on(struct survey *survey)
{
	while (survey->unread.length &&
	       survey->outstanding < WINDOWS_ASKED_AHEAD * survey->subnet->config->max_wire_smps)
		read_ports(survey, ((struct visit *)g_queue_pop_head(&survey->unread))->guid);
}

void look_begin(struct survey *survey, const struct node *node, bool is_identified)
{
	struct visit *visit = survey_visit(survey, node->fact.guid);
	struct smp_target target = { { node->fact.guid, 0 }, false };

	if (visit->under_way) {
		visit->again = true;
		return;
	}
	visit->begun = visit->under_way = true;
	visit->may_wait = is_identified;
	if (is_identified)
		survey_get_port_info(survey, node->ports);
	else
		survey_get(survey, target, SMP_NODE_INFO, 0);
	if (visit->is_new || visit->thorough)
		survey_get_description(survey, node->ports);
}

static void on_switch_info(void *context, uint64_t guid, int error)
{
	struct survey *survey = context;
	const struct node *node = state_node(survey->subnet->state, guid);

	if (error)
		survey_note_failure(survey, (struct smp_target){ { guid, 0 }, false }, error);
	else if (!survey_is_cursory(survey) && node->fact.switch_info.port_state_change)
		port_set_add(survey->failed, (struct port_id){ guid, 0 });
	if (error)
		look_end(survey, guid);
	else if (survey_visit(survey, guid)->may_wait)
		g_queue_push_tail(&survey->unread, survey_visit(survey, guid));
	else
		read_ports(survey, guid);
	survey_finish_one(survey);
}

void look_at_change_bit(struct survey *survey, const struct node *node)
{
	/* A configured switch that is new to us may be another master's, which needs the bit. */
	bool is_ours = !survey_visit(survey, node->fact.guid)->is_new || !node->ports->info.sm_lid;
	/* While a rival holds our Sets back, the way to it must still be kept track of. */
	bool may_write =
		!survey_is_cursory(survey) && gate_may_send(survey->subnet->gate, SEND_SET);

	survey->outstanding++;
	switch_info_update(
		survey->subnet, node->fact.guid,
		&(struct switch_info_edit){ .clear_port_state_change = may_write && is_ours,
					    .done = on_switch_info,
					    .context = survey });
}

static void on_change_bit(void *context, uint64_t guid, int error)
{
	struct survey *survey = context;
	const struct node *node = state_node(survey->subnet->state, guid);

	if (error)
		survey_note_failure(survey, (struct smp_target){ { guid, 0 }, false }, error);
	else if (node->fact.switch_info.port_state_change)
		survey_look_at(survey, (struct port_id){ guid, 0 });
	survey_finish_one(survey);
}

void survey_changes_at(struct survey *survey, const struct node *node)
{
	survey->outstanding++;
	switch_info_update(survey->subnet, node->fact.guid,
			   &(struct switch_info_edit){ .done = on_change_bit, .context = survey });
}

void survey_changes(struct survey *survey)
{
	const struct port *own = subnet_own_port(survey->subnet);

	/* With no switch there is no trap and no change bit. */
	if (!own || !far_switch(own))
		survey_look_at(survey, (struct port_id){ 0 });
	EACH_SWITCH(node, survey->subnet->state)
		survey_changes_at(survey, node);
}
