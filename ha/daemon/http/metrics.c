/* No label holds text from the fabric or a user, so none needs escaping. */
#include "ha/daemon/http/metrics.h"

#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/twin.h"
#include "sm/base/counter.h"
#include "sm/base/log.h"

/* A member of the status, or of an object in it. While that is missing, so is the gauge. */
static const struct gauge {
	const char *name, *object, *member;
	double scale;
	const char *help;
} gauges[] = {
	/* clang-format off */
	{ "ready", NULL, "ready", 1, "1 if the standby could take over quietly now." },
	{ "paired", NULL, "paired", 1, "1 if ha_peer is set." },
	{ "peer_heard", NULL, "peer_heard", 1, "1 while the other twin is heard." },
	{ "port_up", "self", "port_up", 1, "1 while this twin's InfiniBand port is up." },
	{ "hosts_moved", NULL, "hosts_moved", 1, "1 once every port knows where the master is." },
	{ "replication_lag_changes", NULL, "lag_changes", 1,
	  "Changes that the standby has yet to acknowledge." },
	{ "observer_port_round_seconds", "observer", "port_round_us", 1e-6,
	  "How long an observer last took to read every port." },
	{ "observer_table_round_seconds", "observer", "table_round_us", 1e-6,
	  "How long an observer last took to read every table." },
	{ "switches", "fabric", "switches", 1, "Switches in the subnet." },
	{ "adapters", "fabric", "adapters", 1, "Adapters and routers in the subnet." },
	{ "groups", "fabric", "groups", 1, "Multicast groups." },
	{ "group_members", "fabric", "members", 1, "Memberships of multicast groups." },
	{ "quarantined_links", "fabric", "quarantined_links", 1, 
	  "Links that routes are kept off, or would be if an observer were master." },
	{ "drains", "fabric", "drains", 1, "Switches and cables that are drained." },
	{ "mute_agents", "fabric", "mute_agents", 1, "Agents that answer no SMP." },
	{ "refusing_agents", "fabric", "refusing_agents", 1, "Agents that answer Gets and take no Set." },
	{ "slow_agents", "fabric", "slow_agents", 1, "Agents that answer far later than the others." },
	{ "last_takeover_timestamp_seconds", "last_takeover", "time_s", 1,
	  "When the master took over." },
	{ "last_takeover_quiet", "last_takeover", "quiet", 1,
	  "1 if no port was told to reregister then." },
	{ "last_drill_timestamp_seconds", "last_drill", "time_s", 1, "When the last drill began." },
	{ "last_drill_passed", "last_drill", "passed", 1, "1 if the last drill passed." },
	{ "last_drill_gap_seconds", "last_drill", "gap_ms", 1e-3,
	  "The longest wait for the SA in the last drill." },
	{ "last_sweep_duration_seconds", "sweeps", "last_duration_us", 1e-6,
	  "How long the last sweep took." },
	{ "traffic_round_seconds", "traffic", "round_us", 1e-6,
	  "How long the last round of traffic counters took." },
	{ "traffic_ports", "traffic", "ports", 1, "Ports read in the last round of traffic counters." },
	{ "traffic_waiting_ports", "traffic", "waiting_ports", 1,
	  "Ports whose PortXmitWait had risen in the last round." },
	{ "traffic_full_ports", "traffic", "ports_with_full_counter", 1,
	  "Ports whose PortXmitData or PortXmitWait was full in the last round." },
	{ "longest_step_seconds", NULL, "longest_step_us", 1e-6,
	  "The longest turn of the main loop since the start." },
	{ "longest_recent_step_seconds", NULL, "longest_recent_step_us", 1e-6,
	  "The longest turn of the main loop in the last minute or two." },
	{ "start_time_seconds", NULL, "started_at_s", 1, "When the daemon started." },
	/* clang-format on */
};

static void introduce(GString *text, const char *name, const char *type, const char *help)
{
	g_string_append_printf(text, "# HELP twinsm_%s %s\n# TYPE twinsm_%s %s\n", name, help, name,
			       type);
}

static void add_gauge(GString *text, const char *name, const char *help, double value)
{
	introduce(text, name, "gauge", help);
	g_string_append_printf(text, "twinsm_%s %.15g\n", name, value);
}

static void add_status(GString *text, const json_t *status)
{
	for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++) {
		const struct gauge *gauge = &gauges[i];
		const json_t *value = json_object_get(
			gauge->object ? json_object_get(status, gauge->object) : status,
			gauge->member);

		if (json_is_boolean(value))
			add_gauge(text, gauge->name, gauge->help, json_is_true(value));
		else if (json_is_number(value))
			add_gauge(text, gauge->name, gauge->help,
				  json_number_value(value) * gauge->scale);
	}
	add_gauge(text, "observer", "1 with observe_only.",
		  json_is_object(json_object_get(status, "observer")));
	add_gauge(text, "observer_sees_master",
		  "1 on an observer while another SM answers as master.",
		  member_is_true(json_object_get(status, "observer"), "sees_master"));
	add_gauge(text, "config_match", "0 if the twins are known to be configured differently.",
		  !json_is_string(json_object_get(status, "config_difference")));
}

static void add_role(GString *text, const json_t *status)
{
	const char *role = member_text(json_object_get(status, "self"), "role");

	add_gauge(text, "master", "1 while this twin is master.",
		  g_str_equal(role, sm_state_name(SM_MASTER)));
	introduce(text, "role", "gauge", "1 for this twin's present role.");
	for (enum sm_state state = SM_NOT_ACTIVE; state <= SM_MASTER; state++)
		g_string_append_printf(text, "twinsm_role{role=\"%s\"} %d\n", sm_state_name(state),
				       g_str_equal(role, sm_state_name(state)));
}

static void add_alarms(GString *text, const struct runtime *runtime)
{
	introduce(text, "alarm", "gauge", "1 while the alarm is raised.");
	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++) {
		const struct alarm *alarm = LINKER_SET_AT(alarms, i);

		g_string_append_printf(text, "twinsm_alarm{name=\"%s\",scope=\"%s\"} %d\n",
				       alarm->name, alarm_scope_text(alarm),
				       alarm_text(runtime, alarm) != NULL);
	}
}

static void add_counters(GString *text, const struct runtime *runtime)
{
	for (size_t i = 0; i < LINKER_SET_SIZE(counters); i++) {
		g_autofree char *name =
			g_strconcat(LINKER_SET_AT(counters, i)->name, "_total", NULL);

		introduce(text, name, "counter", LINKER_SET_AT(counters, i)->help);
		g_string_append_printf(text, "twinsm_%s %" PRIu64 "\n", name, runtime->counters[i]);
	}
	introduce(text, "log_events_total", "counter", "Log events, those folded included.");
	for (size_t i = 0; i < LINKER_SET_SIZE(log_events); i++) {
		const struct log_event *event = LINKER_SET_AT(log_events, i);

		g_string_append_printf(
			text, "twinsm_log_events_total{event=\"%s\",level=\"%s\"} %" PRIu64 "\n",
			event->name, log_level_name(event->level), log_count(runtime, event));
	}
}

GString *metrics_text(const struct runtime *runtime, const json_t *status)
{
	GString *text = g_string_new(NULL);

	introduce(text, "build_info", "gauge", "The release that is running.");
	g_string_append(text, "twinsm_build_info{version=\"" TWINSM_VERSION "\"} 1\n");
	add_role(text, status);
	add_status(text, status);
	add_alarms(text, runtime);
	add_counters(text, runtime);
	return text;
}
