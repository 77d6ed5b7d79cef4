/* The daemons run the drill, so interrupting this only ends the watching. */
#include "ha/ctl/ctl.h"
#include "ha/drill/report.h"

#include <stdlib.h>

#define POLL_INTERVAL_US (20 * US_PER_MS)

static const struct {
	const char *subject, *label, *unit, *fault;
} checks[] = {
	{ "reachable", "Reachable", "ports", "silent" },
	{ "moved", "Moved", "ports", "not yet moved" },
	{ "reregistered", "Reregistration", "ports", "told to reregister" },
	{ "lids", "LIDs", "ports", "changed" },
	{ "routes", "Routes", "entries", "changed" },
	{ "multicast_routes", "Multicast", "entries", "pruned" },
	{ "pkeys", "P_Keys", "slots", "changed" },
	{ "groups", "Groups", "groups and members", "lost" },
	{ "alias_guids", "Alias GUIDs", "slots and records", "changed" },
	{ "services", "Services", "records", "lost" },
	{ "subscriptions", "Subscriptions", "records", "lost" },
};

static bool has_result(const json_t *report, const char *result)
{
	return !g_strcmp0(member_text(report, "verdict"), result);
}

static void print_checks(const json_t *report)
{
	const json_t *faults = json_object_get(report, "faults");
	long long unlisted = -(long long)json_array_size(faults);

	for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
		const json_t *tally =
			json_object_get(json_object_get(report, "checks"), checks[i].subject);
		long long withdrawn = member_number(tally, "withdrawn");
		g_autofree char *note =
			withdrawn ? g_strdup_printf("; %lld more at the hosts' own request",
						    withdrawn)
				  : NULL;

		unlisted += member_number(tally, "faults");
		print_row(checks[i].label, "%lld %s, of %lld %s%s", member_number(tally, "faults"),
			  checks[i].fault, member_number(tally, "checked"), checks[i].unit,
			  note ? note : "");
	}
	for (size_t i = 0; i < json_array_size(faults); i++)
		print_row(i ? "" : "Faults", "%s", json_string_value(json_array_get(faults, i)));
	if (unlisted > 0)
		print_row("", "and %lld more", unlisted);
}

static void print_report(const json_t *report)
{
	const json_t *reachable = json_object_get(json_object_get(report, "checks"), "reachable");

	if ((has_result(report, "PASS") || has_result(report, "FAIL")) &&
	    member_number(report, "queries")) {
		print_row("From", "%s", member_text_or(report, "from", "?"));
		print_row("To", "%s", member_text_or(report, "to", "?"));
		print_row("Longest gap", "%lld ms", member_number(report, "gap_ms"));
		print_row("Queries", "%lld failed, of %lld",
			  member_number(report, "failed_queries"),
			  member_number(report, "queries"));
	}
	if (member_number(report, "ready_after_ms"))
		print_row("Ready again", "after %lld ms", member_number(report, "ready_after_ms"));
	if (member_number(reachable, "checked"))
		print_checks(report);
	print_line("%s", member_text_or(report, "summary", "?"));
}

/* On standard error, which leaves the report alone on standard output. */
static void show_progress(const json_t *report, size_t *shown)
{
	const json_t *phases = json_object_get(report, "phases");

	for (; *shown < json_array_size(phases); ++*shown) {
		g_autofree char *phase = value_text(json_array_get(phases, *shown));

		fprintf(stderr, "... %s\n", phase);
	}
}

static const char *mode_of(const struct invocation *invocation)
{
	return invocation->flags & FLAG_MODE ? flag_value(invocation, FLAG_MODE) : "handover";
}

/* For a drill of which the daemon has none to give. Takes the reason. */
static json_t *own_report(const struct invocation *invocation, const char *result, char *reason)
{
	g_autofree char *summary =
		g_strdup_printf("%s (%s): %s", result, mode_of(invocation), reason);
	json_t *report = json_pack("{s:s, s:s, s:b, s:o, s:o}", "mode", mode_of(invocation),
				   "verdict", result, "passed", false, "reason", text_json(reason),
				   "summary", text_json(summary));

	g_free(reason);
	return report;
}

static json_t *run_once(const struct invocation *invocation)
{
	char *error = NULL;
	json_t *report = ctl_call(invocation->socket_path,
				  json_pack("{s:s, s:s, s:b}", "command", "drill", "mode",
					    mode_of(invocation), "dry_run",
					    invocation->flags & FLAG_DRY_RUN),
				  &error);
	g_autofree char *id = g_strdup(member_text(report, "id"));
	size_t phases_shown = 0;

	if (!report)
		return own_report(invocation, "REFUSED", error);
	for (show_progress(report, &phases_shown); has_result(report, "RUNNING");
	     show_progress(report, &phases_shown)) {
		g_usleep(POLL_INTERVAL_US);
		json_decref(report);
		report = ctl_ask(invocation->socket_path, ctl_request("drill_report"), &error);
		if (!report)
			return own_report(invocation, "FAIL", error);
		if (g_strcmp0(id, member_text(report, "id"))) {
			json_decref(report);
			return own_report(invocation, "REFUSED",
					  g_strdup("another drill has taken this one's place"));
		}
	}
	return report;
}

int run_drill(const struct invocation *invocation)
{
	bool as_json = invocation->flags & FLAG_JSON;

	if (drill_mode_named(mode_of(invocation)) == DRILL_MODES)
		return ctl_misused(g_strdup("--mode is handover, crash or hang"));

	json_auto_t *report = run_once(invocation);
	const json_t *last = report;

	if (!as_json)
		print_report(report);
	if (invocation->flags & FLAG_AND_BACK && has_result(report, "PASS")) {
		fflush(stdout);
		json_object_set_new(report, "back", run_once(invocation));
		last = json_object_get(report, "back");
		json_object_set_new(report, "passed", json_boolean(has_result(last, "PASS")));
		if (!as_json)
			print_report(last);
	}
	if (as_json)
		print_json(report);
	if (has_result(last, "PASS") || has_result(last, "READY"))
		return EXIT_SUCCESS;
	return has_result(report, "REFUSED") ? EXIT_REFUSED : EXIT_FAILURE;
}
