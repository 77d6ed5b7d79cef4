/* A Nagios plugin: one line, performance data after the bar, and the verdict in the exit status. */
#include "ha/ctl/ctl.h"
#include "sm/base/text.h"

enum verdict {
	CHECK_OK,
	CHECK_WARNING,	/* there is a standby, but hosts would notice its takeover */
	CHECK_CRITICAL, /* there is no standby, or no master */
};

static enum verdict judge(const json_t *status)
{
	if (member_is_true(status, "ready"))
		return CHECK_OK;
	return member_is_true(status, "peer_heard") && member_text(status, "master_guid")
		       ? CHECK_WARNING
		       : CHECK_CRITICAL;
}

static void print_verdict(enum verdict verdict, const char *summary)
{
	static const char *const names[] = { "OK", "WARNING", "CRITICAL" };
	g_autofree char *text = text_printable(summary);

	printf("TWINSM %s - %s", names[verdict], g_strdelimit(text, "|", '/'));
}

int run_check(const struct invocation *invocation)
{
	g_autofree char *error = NULL;
	json_auto_t *status =
		ctl_ask(invocation->socket_path, "status", CTL_ANSWER_TIMEOUT_S, &error);

	if (!status) {
		print_verdict(CHECK_CRITICAL, error);
		printf("\n");
		return CHECK_CRITICAL;
	}

	const json_t *alarms = json_object_get(status, "alarms");
	const json_t *fabric = json_object_get(status, "fabric");
	g_autoptr(GString) summary = g_string_new(
		member_text_or(status, "not_ready", "the standby could take over now"));

	for (size_t i = 0; i < json_array_size(alarms); i++)
		g_string_append_printf(summary, "%s %s", i ? "," : "; alarms:",
				       member_text_or(json_array_get(alarms, i), "name", "?"));
	print_verdict(judge(status), summary->str);
	printf(" | lag=%lld alarms=%zu switches=%lld adapters=%lld groups=%lld "
	       "longest_step=%lldus\n",
	       member_number(status, "lag_changes"), json_array_size(alarms),
	       member_number(fabric, "switches"), member_number(fabric, "adapters"),
	       member_number(fabric, "groups"), member_number(status, "longest_step_us"));
	return judge(status);
}
