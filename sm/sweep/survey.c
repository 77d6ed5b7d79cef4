#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sweep/port_table.h"
#include "sm/sweep/survey_private.h"
#include "sm/sweep/table_audit.h"

#include <errno.h>
#include <string.h>

LOG_EVENT(no_answer, LEVEL_WARNING, 6);

static const struct smp_target own_node;

struct visit *survey_visit(struct survey *survey, uint64_t guid)
{
	struct visit *visit = g_hash_table_lookup(survey->visits, &guid);

	if (!visit) {
		visit = g_new(struct visit, 1);
		*visit = (struct visit){ .guid = guid, .thorough = survey->is_everything };
		g_hash_table_insert(survey->visits, &visit->guid, visit);
	}
	return visit;
}

/* They lie behind one that did not answer. */
static void note_unvisited(struct survey *survey)
{
	EACH_SWITCH(node, survey->subnet->state)
		if (!survey_visit(survey, node->fact.guid)->begun)
			port_set_add(survey->failed, port_id_of(node->ports));
}

void survey_finish_one(struct survey *survey)
{
	looks_go_on(survey);
	if (--survey->outstanding || probe_settle_disputes(survey))
		return;
	if (survey->is_everything && g_tree_nnodes(survey->failed))
		note_unvisited(survey);
	g_hash_table_remove_all(survey->visits);
	survey->is_everything = survey->has_asked_all = false;
	survey->hearings = 0;
	if (!g_tree_nnodes(survey->failed))
		survey->retry_us = 0;
	else if (!timer_is_running(&survey->retry))
		timer_start(&survey->retry, backoff_next_us(&survey->retry_us));
	survey->idle(survey->context);
}

void survey_note_failure(struct survey *survey, struct smp_target target, int error)
{
	struct subnet *subnet = survey->subnet;
	const struct port *port = state_port_by_id(subnet->state, target.port);

	/* What has no route is about to be removed, unless a link to it comes back first. */
	port_set_add(survey->failed, target.port);
	if (error != -EHOSTUNREACH && port && !survey_is_cursory(survey) && !survey->retry_us)
		log_emit(subnet->runtime, &no_answer, "%s%s cannot be read; trying again",
			 target.beyond ? "the node beyond " : "",
			 port_name(subnet->config, port).text);
}

void survey_get_port_info(struct survey *survey, const struct port *port)
{
	survey_get(survey, (struct smp_target){ port_id_of(port), false }, SMP_PORT_INFO,
		   port_info_modifier(port));
}

void survey_get_description(struct survey *survey, const struct port *port)
{
	if (!survey_is_cursory(survey))
		survey_get(survey, (struct smp_target){ port_id_of(port), false },
			   SMP_NODE_DESCRIPTION, 0);
}

void survey_enter(struct survey *survey, const struct port *port)
{
	if (!node_is_switch(port->node)) {
		bool is_own = port->guid == survey->subnet->own_guid;

		/* Our own port has been read already, unless its link has flapped since. */
		if (is_own && port->info.state <= port->far->info.state)
			return;
		survey_get_port_info(survey, port);
		survey_get_description(survey, port);
	} else if (!survey_visit(survey, port->node->fact.guid)->begun) {
		look_begin(survey, port->node, true);
	}
}

static void doubt_link(struct survey *survey, const struct port *port)
{
	struct visit *visit = survey_visit(survey, port->node->fact.guid);

	visit->verified[port->number / 64] &= ~(UINT64_C(1) << port->number % 64);
}

void survey_check_port(struct survey *survey, const struct port *port)
{
	survey_visit(survey, port->node->fact.guid)->thorough = true;
	doubt_link(survey, port);
	survey_get_port_info(survey, port);
}

static void on_own_node_info(struct survey *survey, const struct node_info *info)
{
	const struct port *port = probe_admit(survey, info);

	if (!port) {
		survey_note_failure(survey, own_node, -EPROTO);
	} else if (node_is_switch(port->node)) {
		survey->has_own_link = true;
		dr_routes_forget(survey->subnet->routes);
		look_begin(survey, port->node, true);
	} else {
		survey_check_port(survey, port);
		survey_get_description(survey, port);
	}
}

void survey_check_path(struct survey *survey, const struct dr_path *path,
		       void (*check)(struct survey *survey, const struct port *port))
{
	const struct port *egress[SMP_MAX_HOPS];
	unsigned count = dr_routes_trace(survey->subnet->routes, path, egress);

	for (unsigned i = 0; i < count; i++)
		check(survey, egress[i]);
}

/* Returns an error if the look cannot go on. */
static int on_node_info(struct survey *survey, const struct port *port,
			const struct smp_result *result)
{
	struct node_info info;

	wire_decode(&node_info_layout, result->data, &info);
	if (!port) {
		on_own_node_info(survey, &info);
	} else if (info.node_guid == port->node->fact.guid) {
		survey_get_port_info(survey, port);
	} else {
		survey_check_path(survey, &result->route->path, survey_check_port);
		return -EPROTO;
	}
	return 0;
}

/* What was read before a restart is void, however recently that was. */
static void note_restart(struct survey *survey, const struct port *port,
			 const struct port_info *now)
{
	if (now->state < port->info.state)
		doubt_link(survey, port);
	/* Its whole switch may have restarted since port 0 was read. */
	if (now->state == PORT_INIT && port->info.state > PORT_INIT && !port->guid)
		look_begin(survey, port->node, true);
	/* If no trap told of this fall, it may have had company: enough to split the fabric. */
	if (now->state == PORT_INIT && port->info.state == PORT_ACTIVE && !port->guid &&
	    far_switch(port) && !survey->is_everything && !survey->has_asked_all) {
		survey->has_asked_all = true;
		survey_changes(survey);
	}
	/* A sweep that is under way may give it a LID again before the next one looks. */
	if (!port->number && port->info.lid && !now->lid)
		table_audit_forget(survey->subnet->state, port->node);
}

void survey_add_finding(struct survey *survey, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (!survey->is_everything)
		g_array_append_val(survey->findings.ports, id);
}

static void on_port_info(struct survey *survey, const struct port *port, const uint8_t *data)
{
	bool is_own = port->guid == survey->subnet->own_guid && port->number;
	struct port_info info;

	wire_decode(&port_info_layout, data, &info);
	if (is_own) {
		/* With our own link gone we know nothing new about the rest: leave it as it was. */
		survey->has_own_link = info.state > PORT_DOWN;
		if (!survey->has_own_link) {
			port_set_add(survey->failed, port_id_of(port));
			return;
		}
	}
	note_restart(survey, port, &info);
	subnet_record_port(survey->subnet, port, &info);
	survey_add_finding(survey, port);
	if (!port->number)
		look_at_change_bit(survey, port->node);
	else if (is_own || node_is_switch(port->node))
		probe_port(survey, port);
}

static void on_description(struct survey *survey, const struct node *node, const uint8_t *data)
{
	struct node_fact fact = node->fact;

	memcpy(fact.description, data, sizeof fact.description);
	state_put_node(survey->subnet->state, &fact);
}

static int dispatch(struct survey *survey, const struct smp_result *result)
{
	const struct port *port = state_port_by_id(survey->subnet->state, result->target.port);

	if (result->error)
		return result->error;
	if (!port && result->target.port.node_guid)
		return -EHOSTUNREACH;
	if (result->target.beyond)
		probe_answered(survey, result);
	else if (result->attribute == SMP_NODE_INFO)
		return on_node_info(survey, port, result);
	else if (port && result->attribute == SMP_PORT_INFO)
		on_port_info(survey, port, result->data);
	else if (port)
		on_description(survey, port->node, result->data);
	return 0;
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct survey *survey = context;
	struct port_id id = result->target.port;
	int error = dispatch(survey, result);

	if (error) {
		survey_note_failure(survey, result->target, error);
		if (id.node_guid && !id.number && result->attribute != SMP_NODE_DESCRIPTION)
			look_end(survey, id.node_guid);
	}
	survey_finish_one(survey);
}

void survey_get(struct survey *survey, struct smp_target target, uint16_t attribute,
		uint32_t modifier)
{
	const struct port *near =
		target.beyond ? state_port_by_id(survey->subnet->state, target.port) : NULL;

	survey->outstanding++;
	smp_send(survey->subnet->window,
		 &(struct smp_request){ .target = target,
					.attribute = attribute,
					.modifier = modifier,
					.beyond_guid =
						near && near->far ? near->far->node->fact.guid : 0,
					.done = on_reply,
					.context = survey });
}

void survey_look_at(struct survey *survey, struct port_id id)
{
	const struct port *port = state_port_by_id(survey->subnet->state, id);

	if (!id.node_guid || (port && port->guid == survey->subnet->own_guid)) {
		survey_get(survey, own_node, SMP_NODE_INFO, 0);
	} else if (port && !port->number) {
		struct visit *visit = survey_visit(survey, id.node_guid);

		memset(visit->verified, 0, sizeof visit->verified);
		look_begin(survey, port->node, false);
	} else if (port && (node_is_switch(port->node) || port->far)) {
		survey_check_port(survey, node_is_switch(port->node) ? port : port->far);
	}
}

static void restart_visit(G_GNUC_UNUSED void *guid, void *value, G_GNUC_UNUSED void *context)
{
	struct visit *visit = value;

	visit->begun = false;
	visit->thorough = true;
	memset(visit->verified, 0, sizeof visit->verified);
}

void survey_everything(struct survey *survey)
{
	survey->is_everything = survey->findings.everything = true;
	g_hash_table_foreach(survey->visits, restart_visit, NULL);
	survey_look_at(survey, own_node.port);
}

static void forgive(void *context)
{
	g_tree_remove_all(((struct survey *)context)->suspected);
}

static void retry(void *context)
{
	struct survey *survey = context;
	g_autoptr(GTree) failed = survey->failed;

	survey->failed = port_set_new();
	EACH_VALUE(const struct port_id, id, failed) {
		/* The look that failed may have been owed to every host on that switch. */
		survey_visit(survey, id->node_guid)->thorough = true;
		survey_look_at(survey, *id);
	}
}

struct survey *survey_new(struct subnet *subnet, void (*idle)(void *context), void *context)
{
	struct survey *survey = g_new0(struct survey, 1);

	survey->subnet = subnet;
	survey->idle = idle;
	survey->context = context;
	survey->visits = guid_table_new(g_free);
	survey->suspected = port_set_new();
	survey->failed = port_set_new();
	survey->disputed = port_set_new();
	survey_take_findings(survey);
	timer_init(&survey->retry, subnet->runtime, retry, survey);
	timer_init(&survey->forgive, subnet->runtime, forgive, survey);
	return survey;
}

void survey_free(struct survey *survey)
{
	timer_stop(&survey->retry);
	timer_stop(&survey->forgive);
	g_array_unref(survey->findings.ports);
	g_tree_unref(survey->disputed);
	g_tree_unref(survey->failed);
	g_tree_unref(survey->suspected);
	g_queue_clear(&survey->unread);
	g_hash_table_unref(survey->visits);
	g_free(survey);
}

bool survey_is_idle(const struct survey *survey)
{
	return !survey->outstanding;
}

bool survey_has_own_link(const struct survey *survey)
{
	return survey->has_own_link;
}

struct survey_findings survey_take_findings(struct survey *survey)
{
	struct survey_findings findings = survey->findings;

	survey->findings = (struct survey_findings){ .ports = g_array_new(FALSE, FALSE,
									  sizeof(struct port_id)) };
	return findings;
}
