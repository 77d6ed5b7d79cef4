/* Commands that have the daemon do one thing, and say how it went. */
#include "ha/ctl/ctl.h"

#include <stdlib.h>

int run_handover(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *result = ctl_call(invocation->socket_path, ctl_request("handover"), &error);

	if (!result)
		return ctl_fail(error);
	print_line("%s is master, and the hosts have moved.",
		   member_text_or(result, "master", "?"));
	return EXIT_SUCCESS;
}

int run_sweep(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *result = ctl_call(invocation->socket_path,
				       json_pack("{s:s, s:b}", "command", "sweep", "reroute",
						 invocation->flags & FLAG_REROUTE),
				       &error);

	if (!result)
		return ctl_fail(error);
	print_line("A sweep has begun. `twinsmctl events` shows what it finds.");
	return EXIT_SUCCESS;
}

int run_quarantine(const struct invocation *invocation)
{
	if (!invocation->operands[0])
		return run_listing(invocation);
	if (!g_str_equal(invocation->operands[0], "clear") || invocation->flags)
		return ctl_misused(g_strdup("usage: twinsmctl quarantine clear [SWITCH:PORT]"));

	const char *port = invocation->operands[1];
	char *error = NULL;
	json_auto_t *result = ctl_call(invocation->socket_path,
				       json_pack("{s:s, s:o*}", "command", "quarantine_clear",
						 "port", port ? text_json(port) : NULL),
				       &error);
	long long count = member_number(result, "cleared");

	if (!result)
		return ctl_fail(error);
	print_line("Took %lld %s out of quarantine.", COUNTED(count, "link", "links"));
	return EXIT_SUCCESS;
}
