/* A Nagios plugin: one line, performance data after the bar, and the result in the exit status. */
#include "ha/ctl/ctl.h"
#include "ha/twin.h"

#include <errno.h>

enum check_result {
	CHECK_OK,
	CHECK_WARNING,	/* there is a standby, but hosts would notice; or we observe a master */
	CHECK_CRITICAL, /* no standby could take over, the master is of no use, or no answer */
	CHECK_UNKNOWN,	/* we may not ask */
};

static const char *const result_names[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };

static bool has_standby(const json_t *status)
{
	const json_t *self = json_object_get(status, "self"),
		     *peer = json_object_get(status, "peer");

	return member_is_true(status, "peer_heard") && member_text(status, "master_guid") &&
	       member_is_true(self, "port_up") && member_is_true(peer, "port_up") &&
	       (g_strcmp0(member_text(self, "role"), "master") ||
		g_strcmp0(member_text(peer, "role"), "master"));
}

static enum check_result result_of(const json_t *status, bool counts_every_alarm)
{
	if (member_is_true(status, "ready"))
		return counts_every_alarm && json_array_size(json_object_get(status, "alarms"))
			       ? CHECK_WARNING
			       : CHECK_OK;
	/* Never OK, which scripts take for leave to stop the master. */
	if (member_is_true(json_object_get(status, "observer"), "sees_master"))
		return CHECK_WARNING;
	if (member_text(status, "second_master") || member_is_true(status, "master_unreachable") ||
	    member_is_true(status, "sa_unanswered"))
		return CHECK_CRITICAL;
	return has_standby(status) ? CHECK_WARNING : CHECK_CRITICAL;
}

static char *summarise(const json_t *status)
{
	const json_t *alarms = json_object_get(status, "alarms");
	GString *summary = g_string_new(member_text_or(status, "not_ready", TWIN_READY_TEXT));

	for (size_t i = 0; i < json_array_size(alarms); i++) {
		const json_t *alarm = json_array_get(alarms, i);

		g_string_append_printf(summary, "%s %s",
				       i ? "," : "; alarms:", member_text_or(alarm, "name", "?"));
		/* Those about the pair mostly repeat why it is not ready. */
		if (!g_strcmp0(member_text(alarm, "scope"), "fabric") &&
		    g_strcmp0(member_text(alarm, "text"), member_text(status, "not_ready")))
			g_string_append_printf(summary, " (%s)", member_text_or(alarm, "text", ""));
	}
	return g_string_free(summary, FALSE);
}

int run_check(const struct invocation *invocation)
{
	g_autofree char *error = NULL;
	json_auto_t *status = ctl_ask(invocation->socket_path, ctl_request("status"), &error);

	if (!status) {
		enum check_result result = errno == EACCES ? CHECK_UNKNOWN : CHECK_CRITICAL;

		print_line("TWINSM %s - %s", result_names[result], g_strdelimit(error, "|", '/'));
		return result;
	}

	const json_t *fabric = json_object_get(status, "fabric");
	enum check_result result = result_of(status, invocation->flags & FLAG_ALL);
	g_autofree char *summary = summarise(status);

	print_line("TWINSM %s - %s | lag=%lld alarms=%zu switches=%lld adapters=%lld groups=%lld "
		   "longest_step=%lldus",
		   result_names[result], g_strdelimit(summary, "|", '/'),
		   member_number(status, "lag_changes"),
		   json_array_size(json_object_get(status, "alarms")),
		   member_number(fabric, "switches"), member_number(fabric, "adapters"),
		   member_number(fabric, "groups"),
		   member_number(status, "longest_recent_step_us"));
	return result;
}
