#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/plan/report.h"
#include "sm/model/names.h"
#include "sm/model/port_qos.h"
#include "sm/plan/cabling.h"

static json_t *port_json(const struct dry_run *run, struct port_id id)
{
	const struct port *port = state_port_by_id(run->setup.state, id);

	return json_pack("{s:o, s:s}", "guid", guid_json(management_port(port)->guid), "name",
			 port_name(run->setup.config, port).text);
}

static json_t *port_changes_json(const struct dry_run *run)
{
	json_t *changes = json_array();

	EACH_VALUE(const struct port_change, change, port_changes_list(run->port_changes)) {
		g_autofree char *text =
			port_change_text(change, run->setup.config, run->setup.state);
		json_t *ports = json_array();

		for (unsigned i = 0; i < change->ports->len; i++)
			json_array_append_new(
				ports,
				port_json(run, g_array_index(change->ports, struct port_id, i)));
		json_array_append_new(changes, json_pack("{s:s, s:b, s:s?, s:s, s:o}", "kind",
							 port_change_name(change), "needs_force",
							 port_change_needs_force(change), "option",
							 port_change_option(change), "text", text,
							 "ports", ports));
	}
	return changes;
}

static json_t *lid_changes_json(const struct dry_run *run)
{
	json_t *changes = json_array();

	for (unsigned i = 0; i < run->lid_changes->len; i++) {
		const struct lid_change *change =
			&g_array_index(run->lid_changes, struct lid_change, i);
		json_t *row = port_json(run, change->port);

		json_object_update_new(
			row, json_pack("{s:i, s:i}", "from", change->from, "to", change->to));
		json_array_append_new(changes, row);
	}
	return changes;
}

static json_t *cabling_json(const struct dry_run *run)
{
	g_autoptr(GArray) oddities =
		cabling_oddities(run->setup.config, run->setup.state, run->plan->tiers);
	json_t *rows = json_array();

	for (unsigned i = 0; i < oddities->len; i++) {
		const struct oddity *oddity = &g_array_index(oddities, struct oddity, i);
		g_autofree char *text = oddity_text(run->setup.config, oddity);

		json_array_append_new(rows,
				      json_pack("{s:s, s:s}", "kind",
						oddity_kind_name(oddity->kind), "text", text));
	}
	return rows;
}

static void add_text(json_t *array, const char *text)
{
	if (text)
		json_array_append_new(array, json_string(text));
}

/* What a master would raise an alarm about. */
static json_t *alarms_json(const struct dry_run *run)
{
	json_t *alarms = json_array();

	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++)
		add_text(alarms, alarm_text(run->setup.runtime, LINKER_SET_AT(alarms, i)));
	add_text(alarms, run->plan->flaw);
	add_text(alarms, run->plan->fallback);
	add_text(alarms, run->plan->unlisted_roots);
	add_text(alarms, run->plan->imbalance);
	return alarms;
}

static json_t *number_if(bool is_known, uint64_t number)
{
	return is_known ? json_integer((json_int_t)number) : json_null();
}

static json_t *routes_json(const struct dry_run *run, bool knows_changes)
{
	return json_pack("{s:o, s:I, s:f, s:s?, s:o}", "routes_changed",
			 number_if(knows_changes, run->routes_changed), "heaviest_link",
			 (json_int_t)run->plan->heaviest_link, "routing_ms",
			 (double)run->routing_us / US_PER_MS, "routing_flaw", run->plan->flaw,
			 "alarms", alarms_json(run));
}

static bool changes_slot_0(const struct dry_run *run)
{
	EACH_VALUE(const struct port_change, change, port_changes_list(run->port_changes))
		if (change->kind == CHANGE_OF_SLOT_0)
			return true;
	return false;
}

static json_t *untrusted_master_json(const struct dry_run_setup *setup)
{
	return text_or_null(
		setup->untrusted_master
			? guid_name(setup->config, setup->state, setup->untrusted_master).text
			: NULL);
}

static const char *verdict_of(const struct dry_run *run, unsigned unread)
{
	if (port_changes_need_force(run->port_changes) || run->setup.untrusted_master)
		return run->setup.config->force_first_start || run->setup.source == SOURCE_MASTER
			       ? "disruptive"
			       : "refused";
	if (run->lid_changes->len || run->plan->flaw || run->changed_groups || changes_slot_0(run))
		return "disruptive";
	return unread ? "incomplete" : "safe";
}

json_t *plan_json(const struct dry_run *run, unsigned unread)
{
	const struct dry_run_setup *setup = &run->setup;
	const struct route_plan *plan = run->plan;
	static const char *const sources[] = { "fabric", "dump", "reload" };
	json_t *report = json_pack(
		"{s:s, s:s, s:i, s:i, s:i, s:i, s:s, s:i, s:i, s:i, s:i, s:b, s:b, s:o, s:s?}",
		"verdict", verdict_of(run, unread), "source", sources[setup->source], "switches",
		g_tree_nnodes(setup->state->switches), "hosts",
		plan->switch_count ? (int)plan->hosts : state_count_hosts(setup->state),
		"unread_nodes", unread, "tiers", plan->tiers, "engine", plan->engine, "lid_changes",
		run->lid_changes->len, "new_lids", run->new_lids, "new_master_sm_lid",
		setup->config->master_sm_lid == setup->state->subnet.sm_lid
			? 0
			: setup->config->master_sm_lid,
		"reregisters", run->reregisters, "writes_vl_tables",
		setup->config->qos &&
			qos_tables_hash(setup->config) != setup->state->subnet.qos_hash,
		"keeps_routes", plan->adopt || !plan->rebalance, "heaviest_link_now",
		number_if(run->has_live_routes, run->live_heaviest_link), "routing_flaw_now",
		run->live_flaw);

	json_object_update_new(report, json_pack("{s:s?, s:s?}", "routing_method", plan->method,
						 "one_vl_because",
						 plan->depends_on_vls ? plan->vl_shortage : NULL));
	json_object_update_new(report, json_pack("{s:i, s:i, s:o}", "groups", run->groups,
						 "changed_groups", run->changed_groups,
						 "untrusted_master", untrusted_master_json(setup)));
	json_object_update_new(report, routes_json(run, setup->source != SOURCE_DUMP));
	json_object_update_new(
		report, json_pack("{s:o, s:o, s:o, s:o}", "port_changes", port_changes_json(run),
				  "changed_lids", lid_changes_json(run), "cabling",
				  cabling_json(run), "warnings", warnings_json(setup->config)));
	return report;
}

void plan_json_add_failure(json_t *report, const struct dry_run *run, json_t *unplugged)
{
	json_object_set_new(
		report, "without",
		json_pack("{s:o, s:I, s:O, s:O}", "parts", unplugged, "hosts_cut_off",
			  member_number(report, "hosts") - run->plan->hosts, "heaviest_link_before",
			  json_object_get(report, "heaviest_link"), "routes_changed_before",
			  json_object_get(report, "routes_changed")));
	json_object_update_new(report, routes_json(run, true));
}
