#include "ha/ctl/ctl.h"
#include "ha/pkey_events.h"
#include "ha/twin.h"
#include "sm/plan/method_text.h"

#include <stdlib.h>
#include <unistd.h>

/* More would push the alarms off the screen. --json has them all. */
#define WARNINGS_SHOWN 5
#define CLEAR_SCREEN "\033[H\033[J"

static char *age_text(const json_t *event)
{
	long long seconds = member_number(event, "age_ms") / 1000;

	if (seconds < 120)
		return g_strdup_printf("%lld s", seconds);
	if (seconds < 2 * 3600)
		return g_strdup_printf("%lld min", seconds / 60);
	if (seconds < 2 * 86400)
		return g_strdup_printf("%lld h", seconds / 3600);
	return g_strdup_printf("%lld days", seconds / 86400);
}

static void print_head(const char *label, const json_t *head, bool is_heard)
{
	const char *name = member_text(head, "name");

	print_row(label, "%s%s%s%s: %s%s, priority %lld%s", name ? name : "", name ? " (" : "",
		  member_text_or(head, "guid", "?"), name ? ")" : "",
		  is_heard ? "" : "NOT HEARD, last ", member_text_or(head, "role", "?"),
		  member_number(head, "priority"),
		  member_is_true(head, "port_up") ? "" : ", PORT DOWN");
}

static void print_heads(const json_t *status)
{
	const json_t *self = json_object_get(status, "self");
	const json_t *peer = json_object_get(status, "peer");
	const char *master = member_text(status, "master_guid");

	print_head("This twin", self, true);
	if (json_is_object(peer))
		print_head("Other twin", peer, member_is_true(status, "peer_heard"));
	else
		print_row("Other twin", "%s",
			  member_is_true(status, "paired") ? "never heard"
							   : "none: ha_peer is unset");
	if (!master)
		print_row("Master", "none");
	else if (g_strcmp0(master, member_text(self, "guid")) &&
		 g_strcmp0(master, member_text(peer, "guid")))
		print_row("Master", "another subnet manager, %s", master);
}

static void print_readiness(const json_t *status)
{
	const json_t *takeover = json_object_get(status, "last_takeover");
	const char *difference = member_text(status, "config_difference");
	const char *key = member_text(json_object_get(status, "pair_key"), "text");
	g_autofree char *age = age_text(takeover);

	if (member_is_true(status, "ready"))
		print_row("Failover", "ready: " TWIN_READY_TEXT);
	else
		print_row("Failover", "NOT READY: %s", member_text_or(status, "not_ready", "?"));
	if (member_is_true(status, "peer_heard")) {
		print_row("Replication", "a lag of %lld %s",
			  COUNTED(member_number(status, "lag_changes"), "change", "changes"));
		print_row("Configuration", "%s%s", difference ? "DIFFERS in " : "the same on both",
			  difference ? difference : "");
	}
	if (member_text(status, "files_difference"))
		print_row("Files", "not in force: version %lld is. A reload would change %s",
			  member_number(status, "config_version"),
			  member_text(status, "files_difference"));
	if (key)
		print_row("Pair key", "%s", key);
	if (json_is_object(takeover))
		print_row("Last takeover", "%s ago, %s (%s: %s)%s", age,
			  member_is_true(takeover, "quiet") ? "quiet" : "with reregistration",
			  member_text_or(takeover, "cause", "?"),
			  member_text_or(takeover, "why", "?"),
			  member_is_true(status, "hosts_moved") ? "" : "; hosts are still moving");
}

static void print_pkey_event(const json_t *status)
{
	const json_t *event = json_object_get(status, "pkey_event");
	const char *result = member_text(event, "result");

	if (!result || !member_is_true(status, "paired"))
		return;
	if (g_str_equal(result, pkey_event_name(PKEY_EVENT_UNTRIED))) {
		print_row("P_Key event", "%s: no standby has been tried through a verbs device",
			  result);
		return;
	}
	print_row("P_Key event", "%s on a head's adapter", result);
	if (member_number(event, "untried_adapters"))
		print_row("", "%lld %s of another kind than was tried",
			  COUNTED(member_number(event, "untried_adapters"), "adapter is",
				  "adapters are"));
}

static void print_troubles(const json_t *status)
{
	const json_t *warnings = json_object_get(status, "config_warnings");
	const json_t *alarms = json_object_get(status, "alarms");
	size_t warning_count = json_array_size(warnings);
	size_t losses = member_number(status, "config_losses"); /* they lead the list */
	size_t shown = MIN(warning_count, losses + WARNINGS_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const char *label = i < losses ? "Unsupported" : "Warnings";

		print_row(i && i != losses ? "" : label, "%s",
			  json_string_value(json_array_get(warnings, i)));
	}
	if (warning_count > shown)
		print_row("", "and %zu more", warning_count - shown);
	if (!json_array_size(alarms))
		print_row("Alarms", "none");
	for (size_t i = 0; i < json_array_size(alarms); i++) {
		const json_t *alarm = json_array_get(alarms, i);
		g_autofree char *age = age_text(alarm);

		print_row(i ? "" : "Alarms", "%s, for %s: %s", member_text_or(alarm, "name", "?"),
			  age, member_text_or(alarm, "text", ""));
		print_row("", "  %s", member_text_or(alarm, "advice", ""));
	}
}

static void print_drill(const json_t *status)
{
	const json_t *drill = json_object_get(status, "last_drill");
	g_autofree char *age = age_text(drill);

	if (member_is_true(status, "drill_running"))
		print_row("Last drill", "running now");
	else if (json_is_object(drill))
		print_row("Last drill", "%s ago: %s", age, member_text_or(drill, "summary", "?"));
	else if (member_is_true(status, "paired"))
		print_row("Last drill", "never; try `twinsmctl drill`");
}

static void print_fabric(const json_t *status)
{
	const json_t *fabric = json_object_get(status, "fabric");
	const json_t *sweeps = json_object_get(status, "sweeps");
	const char *engine = member_text(sweeps, "routing_engine");
	const char *method = member_text(sweeps, "routing_method");
	g_autofree char *how =
		method ? routing_method_text(method, member_text(sweeps, "one_vl_because")) : NULL;

	print_row("Fabric", "%lld %s, %lld %s, %lld %s with %lld %s",
		  COUNTED(member_number(fabric, "switches"), "switch", "switches"),
		  COUNTED(member_number(fabric, "adapters"), "adapter", "adapters"),
		  COUNTED(member_number(fabric, "groups"), "multicast group", "multicast groups"),
		  COUNTED(member_number(fabric, "members"), "member", "members"));
	if (engine)
		print_row("Routing", "%s%s%s", engine, how ? ", by " : "", how ? how : "");
	if (member_number(fabric, "drains"))
		print_row("Drained", "%lld %s; see `twinsmctl drains`",
			  COUNTED(member_number(fabric, "drains"), "switch or cable",
				  "switches or cables"));
	if (member_number(fabric, "quarantined_links"))
		print_row("Quarantine", "%lld %s; see `twinsmctl quarantine`",
			  COUNTED(member_number(fabric, "quarantined_links"), "link", "links"));
}

static void print_observer(const json_t *status, const json_t *observer)
{
	const json_t *fabric = json_object_get(status, "fabric");
	const json_t *master = json_object_get(observer, "master");

	print_row("Mode", "ONLY OBSERVES: it writes nothing, and will never become master");
	print_head("This port", json_object_get(status, "self"), true);
	if (json_is_object(master))
		print_head("Master", master, true);
	else
		print_row("Master", "NONE is seen");
	print_row("Fabric", "%lld %s, %lld %s%s",
		  COUNTED(member_number(fabric, "switches"), "switch", "switches"),
		  COUNTED(member_number(fabric, "adapters"), "adapter", "adapters"),
		  member_is_true(observer, "has_read_fabric") ? "" : "; it is still being read");
	if (member_number(observer, "table_round_us"))
		print_row("Last round", "ports in %.1f s, and tables in %.1f s",
			  (double)member_number(observer, "port_round_us") / US_PER_S,
			  (double)member_number(observer, "table_round_us") / US_PER_S);
	if (member_number(fabric, "quarantined_links"))
		print_row("Quarantine",
			  "as master it would avoid %lld %s; see `twinsmctl quarantine`",
			  COUNTED(member_number(fabric, "quarantined_links"), "link", "links"));
}

static void print_status(const json_t *status)
{
	const json_t *observer = json_object_get(status, "observer");

	if (json_is_object(observer)) {
		print_observer(status, observer);
		print_troubles(status);
		return;
	}
	print_heads(status);
	print_readiness(status);
	print_pkey_event(status);
	print_drill(status);
	print_fabric(status);
	print_troubles(status);
}

/* It outlives the daemon, since a restart is when people watch. JSON is one line each time. */
static int watch(const struct invocation *invocation)
{
	do {
		g_autofree char *error = NULL;
		json_auto_t *status =
			ctl_ask(invocation->socket_path, ctl_request("status"), &error);
		g_autoptr(GDateTime) now = g_date_time_new_now_local();
		g_autofree char *time = g_date_time_format(now, "%F %T");

		if (invocation->flags & FLAG_JSON) {
			if (!status)
				status = json_pack("{s:o}", "error", text_json(error));
			json_dumpf(status, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
			printf("\n");
		} else {
			printf("%s%s\n", isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", time);
			if (status)
				print_status(status);
			else
				print_line("%s", error);
		}
	} while (!fflush(stdout) && !sleep(1));
	return EXIT_FAILURE;
}

int run_status(const struct invocation *invocation)
{
	if (invocation->flags & FLAG_WATCH)
		return watch(invocation);

	char *error = NULL;
	json_auto_t *status = ctl_ask(invocation->socket_path, ctl_request("status"), &error);

	if (!status)
		return ctl_fail(error);
	if (invocation->flags & FLAG_JSON)
		print_json(status);
	else
		print_status(status);
	return EXIT_SUCCESS;
}
