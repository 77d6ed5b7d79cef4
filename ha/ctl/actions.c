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

int run_drain(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *result = ctl_call(invocation->socket_path,
				       json_pack("{s:s, s:o}", "command", invocation->command,
						 "port", text_json(invocation->operands[0])),
				       &error);
	const char *name = member_text_or(result, "name", "?");

	if (!result)
		return ctl_fail(error);
	if (invocation->flags & FLAG_JSON)
		print_json(result);
	else if (member_is_true(result, "absent"))
		print_line("%s is %s, and is down or absent.", name,
			   member_is_true(result, "drained") ? "drained" : "undrained");
	else if (member_is_true(result, "drained"))
		print_line("%s is drained, and can be unplugged.", name);
	else
		print_line("%s is undrained, and the routes are being balanced anew.", name);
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
