#include "ha/daemon/status_report.h"

#include "ha/daemon/drill_rpc.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/peer_status.h"
#include "ha/observer.h"
#include "ha/pkey_events.h"
#include "replication/io/peer_connector.h"
#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sm.h"

static json_int_t ms_since(uint64_t then_us)
{
	return (json_int_t)((event_loop_now_us() - then_us) / US_PER_MS);
}

static json_t *head_json(const struct daemon *daemon, const struct head_status *head)
{
	if (!head->guid)
		return json_null();

	const struct port *port = state_port_by_guid(twin_state(daemon->twin), head->guid);

	return json_pack("{s:o, s:o, s:s, s:i, s:b}", "guid", guid_json(head->guid), "name",
			 port ? json_string(port_name(daemon->config, port).text) : json_null(),
			 "role", sm_state_name(head->role), "priority", head->priority, "port_up",
			 head->port_up);
}

static json_t *takeover_json(const struct takeover *takeover)
{
	static const char *const explanations[] = {
		[TAKEOVER_ELECTION] = "there was no master",
		[TAKEOVER_CRASH] = "the master's process died",
		[TAKEOVER_SILENCE] = "the master hung or lost power",
		[TAKEOVER_CONSENT] = "the master had to step down",
		[TAKEOVER_HANDOVER] = "it was planned",
		[TAKEOVER_SPLIT] = "the fabric was split",
		[TAKEOVER_FOREIGN] = "another subnet manager gave way",
	};

	if (takeover->cause == TAKEOVER_NONE)
		return json_null();

	json_int_t age_ms = ms_since(takeover->at_us);

	return json_pack(
		"{s:s, s:s?, s:b, s:I, s:I}", "cause", takeover_cause_name(takeover->cause), "why",
		takeover->cause < G_N_ELEMENTS(explanations) ? explanations[takeover->cause] : NULL,
		"quiet", takeover->quiet, "age_ms", age_ms, "time_s",
		(json_int_t)((g_get_real_time() / 1000 - age_ms) / 1000));
}

static json_t *sweeps_json(const struct sm *sm)
{
	if (!sm)
		return json_null();

	struct sweep_stats stats = sm_sweep_stats(sm);

	return json_pack("{s:I, s:I, s:s?, s:s?, s:s?}", "finished", (json_int_t)stats.finished,
			 "last_duration_us", (json_int_t)stats.last_duration_us, "routing_engine",
			 stats.routing.engine, "routing_method", stats.routing.method,
			 "one_vl_because", stats.routing.vl_shortage);
}

static json_t *round_json(uint64_t finished, uint64_t duration_us)
{
	return finished ? json_integer((json_int_t)duration_us) : json_null();
}

static json_t *observer_json(const struct daemon *daemon)
{
	const struct observer *observer = twin_observer(daemon->twin);

	if (!observer)
		return json_null();

	struct fabric_poll_stats stats = fabric_poll_stats(observer_poll(observer));
	const struct sm_info *master = observer_master(observer);
	struct head_status head = { 0 };

	if (master)
		head = (struct head_status){ master->guid, master->priority, SM_MASTER, true };
	return json_pack("{s:b, s:o, s:b, s:o, s:o}", "has_read_fabric", stats.has_read_all,
			 "master", head_json(daemon, &head), "sees_master", master != NULL,
			 "port_round_us", round_json(stats.port_rounds, stats.port_round_us),
			 "table_round_us", round_json(stats.table_rounds, stats.table_round_us));
}

static json_t *fabric_json(const struct state *state)
{
	int switches = g_tree_nnodes(state->switches), groups = 0, members = 0, quarantined = 0;
	int agents[AGENT_REFUSING + 1] = { 0 };

	EACH_GROUP(group, state) {
		groups += !group->record.retired;
		members += g_tree_nnodes(group->members);
	}
	EACH_QUARANTINE(record, state)
		quarantined += record->in_force;
	EACH_SICK_PORT(port, state)
		agents[port->agent]++;
	return json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:i}", "switches",
			 switches, "adapters", g_tree_nnodes(state->nodes) - switches,
			 "known_ports", g_tree_nnodes(state->endports), "groups", groups, "members",
			 members, "quarantined_links", quarantined, "sm_lid", state->subnet.sm_lid,
			 "mute_agents", agents[AGENT_MUTE], "refusing_agents",
			 agents[AGENT_REFUSING], "slow_agents", agents[AGENT_SLOW], "drains",
			 g_tree_nnodes(state->drains));
}

static json_t *pkey_event_json(const struct state *state)
{
	return json_pack("{s:s, s:i}", "result", pkey_event_name(pkey_event_of_heads(state)),
			 "untried_adapters", pkey_events_count_untried(state));
}

json_t *pair_key_json(const struct daemon *daemon)
{
	if (!daemon->connector)
		return json_null();

	const struct key_stage *stage = peer_connector_key_stage(daemon->connector);

	return json_pack("{s:s, s:s, s:b}", "stage", stage->name, "text", stage->text, "half_done",
			 stage->is_half_done);
}

static json_t *alarms_json(const struct runtime *runtime, enum alarm_scope scope)
{
	json_t *raised = json_array();

	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++) {
		const struct alarm *alarm = LINKER_SET_AT(alarms, i);
		const char *text = alarm_text(runtime, alarm);

		if (text && alarm->scope == scope)
			json_array_append_new(
				raised, json_pack("{s:s, s:s, s:s, s:s, s:I}", "name", alarm->name,
						  "scope", alarm_scope_text(alarm), "text", text,
						  "advice", alarm->advice, "age_ms",
						  ms_since(alarm_since_us(runtime, alarm))));
	}
	return raised;
}

static void set_number(json_t *object, const char *name, uint64_t value)
{
	json_object_set_new(object, name, json_integer((json_int_t)value));
}

static json_t *counters_json(const struct runtime *runtime)
{
	json_t *values = json_object();

	for (size_t i = 0; i < LINKER_SET_SIZE(counters); i++)
		set_number(values, LINKER_SET_AT(counters, i)->name, runtime->counters[i]);
	for (size_t i = 0; i < LINKER_SET_SIZE(log_events); i++)
		set_number(values, LINKER_SET_AT(log_events, i)->name,
			   log_count(runtime, LINKER_SET_AT(log_events, i)));
	return values;
}

static json_t *drill_summary_json(const json_t *drill)
{
	if (!json_is_object(drill))
		return json_null();

	json_int_t time_s = member_number(drill, "time_s");

	return json_pack(
		"{s:s?, s:s?, s:b, s:I, s:I, s:I}", "summary", member_text(drill, "summary"),
		"mode", member_text(drill, "mode"), "passed", member_is_true(drill, "passed"),
		"gap_ms", member_number(drill, "gap_ms"), "time_s", time_s, "age_ms",
		MAX(g_get_real_time() / G_USEC_PER_SEC - CLAMP(time_s, 0, UINT32_MAX), 0) * 1000);
}

static json_t *traffic_json(const struct traffic *traffic)
{
	if (!traffic)
		return json_null();

	struct traffic_stats stats = traffic_stats(traffic);

	return json_pack("{s:I, s:I, s:i, s:i, s:i}", "rounds", (json_int_t)stats.rounds,
			 "round_us", (json_int_t)stats.round_us, "ports", stats.ports,
			 "waiting_ports", stats.waiting_ports, "ports_with_full_counter",
			 stats.ports_with_full_counter);
}

json_t *own_report(const struct daemon *daemon)
{
	struct twin_status status = daemon_status(daemon);

	return json_pack("{s:b, s:o, s:o, s:o, s:o}", "is_master", status.self.role == SM_MASTER,
			 "last_takeover", takeover_json(&status.last_takeover), "sweeps",
			 sweeps_json(twin_sm(daemon->twin)), "pair_alarms",
			 alarms_json(daemon->runtime, ALARM_PAIR), "fabric_alarms",
			 alarms_json(daemon->runtime, ALARM_FABRIC));
}

/* Borrowed. Our own, unless the other twin is master and we are not. */
static const json_t *masters_report(const struct daemon *daemon, const json_t *own)
{
	const json_t *other = peer_status_latest(daemon->peer_status);

	return member_is_true(other, "is_master") && !member_is_true(own, "is_master") ? other
										       : own;
}

json_t *alarm_among(const json_t *alarms, const char *name)
{
	for (size_t i = 0; i < json_array_size(alarms); i++)
		if (!g_strcmp0(name, member_text(json_array_get(alarms, i), "name")))
			return json_array_get(alarms, i);
	return NULL;
}

json_t *standing_alarms(const struct daemon *daemon)
{
	json_auto_t *own = own_report(daemon);
	const json_t *others =
		json_object_get(peer_status_latest(daemon->peer_status), "pair_alarms");
	json_t *alarms = json_incref(json_object_get(own, "pair_alarms"));

	for (size_t i = 0; i < json_array_size(others); i++) {
		json_auto_t *alarm = json_deep_copy(json_array_get(others, i));

		json_object_set_new(
			alarm, "text",
			json_sprintf("the other twin says: %s", member_text_or(alarm, "text", "")));
		if (!alarm_among(alarms, member_text(alarm, "name")))
			json_array_append(alarms, alarm);
	}
	json_array_extend(alarms, json_object_get(masters_report(daemon, own), "fabric_alarms"));
	return alarms;
}

static void add_masters_part(json_t *report, const struct daemon *daemon)
{
	static const char *const members[] = { "last_takeover", "sweeps" };
	json_auto_t *own = own_report(daemon);

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		json_object_set(report, members[i],
				json_object_get(masters_report(daemon, own), members[i]));
}

json_t *status_report(const struct daemon *daemon)
{
	struct twin_status status = daemon_status(daemon);
	struct loop_figures loop = event_loop_figures(daemon->loop);
	json_t *report = json_object();

	json_object_set_new(report, "version", json_string(TWINSM_VERSION));
	set_number(report, "started_at_s", daemon->started_at_s);
	json_object_set_new(report, "ready", json_boolean(!status.not_ready));
	json_object_set_new(report, "not_ready", text_or_null(status.not_ready));
	json_object_set_new(report, "observer", observer_json(daemon));
	json_object_set_new(report, "self", head_json(daemon, &status.self));
	json_object_set_new(report, "peer", head_json(daemon, &status.peer));
	json_object_set_new(report, "paired", json_boolean(status.is_paired));
	json_object_set_new(report, "peer_heard", json_boolean(status.peer_is_heard));
	json_object_set_new(report, "master_guid", guid_json(status.master_guid));
	json_object_set_new(report, "second_master", guid_json(status.second_master));
	json_object_set_new(report, "master_unreachable",
			    json_boolean(status.master_is_unreachable));
	json_object_set_new(report, "sa_unanswered", json_boolean(status.sa_is_unanswered));
	set_number(report, "lag_changes", status.lag_changes);
	json_object_set_new(report, "hosts_moved", json_boolean(status.hosts_moved));
	json_object_set_new(report, "pkey_event", pkey_event_json(twin_state(daemon->twin)));
	json_object_set_new(report, "config_difference", text_or_null(status.config_difference));
	json_object_set_new(report, "pair_key", pair_key_json(daemon));
	set_number(report, "config_version", status.config_version);
	json_object_set_new(report, "files_difference", text_or_null(status.files_difference));
	json_object_set_new(report, "config_warnings", warnings_json(daemon->config));
	json_object_set_new(
		report, "config_losses",
		json_integer(findings_count(daemon->config->findings, SEVERITY_UNSUPPORTED)));
	json_object_set_new(report, "perfmgr", json_boolean(daemon->config->perfmgr));
	json_object_set_new(report, "drill_running",
			    json_boolean(drill_rpc_is_busy(daemon->drill_rpc)));
	json_object_set_new(report, "last_drill",
			    drill_summary_json(drill_rpc_last_result(daemon->drill_rpc)));
	json_object_set_new(report, "fabric", fabric_json(twin_state(daemon->twin)));
	add_masters_part(report, daemon);
	json_object_set_new(report, "traffic", traffic_json(daemon_traffic(daemon)));
	json_object_set_new(report, "alarms", standing_alarms(daemon));
	set_number(report, "longest_step_us", loop.longest_step_us);
	set_number(report, "longest_recent_step_us", loop.longest_recent_step_us);
	json_object_set_new(report, "counters", counters_json(daemon->runtime));
	return report;
}
