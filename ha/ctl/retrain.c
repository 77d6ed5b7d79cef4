/* Asks for a few links at a time until none is left, so an interrupt ends the work. */
#include "ha/ctl/ctl.h"

#include <stdlib.h>

static void print_each(const char *verb, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		print_line("%s %s", verb, json_string_value(json_array_get(texts, i)));
	fflush(stdout);
}

int run_retrain(const struct invocation *invocation)
{
	const char *port = invocation->operands[0];
	size_t total = 0, held = 0;

	for (bool has_more = true; has_more;) {
		char *error = NULL;
		json_auto_t *result = ctl_call(invocation->socket_path,
					       json_pack("{s:s, s:o*, s:b}", "command", "retrain",
							 "port", port ? text_json(port) : NULL,
							 "force", invocation->flags & FLAG_FORCE),
					       &error);
		const json_t *links = json_object_get(result, "retrained");

		if (!result)
			return ctl_fail(error);
		print_each("Retrained", links);
		print_each("Left", json_object_get(result, "held"));
		total += json_array_size(links);
		held = json_array_size(json_object_get(result, "held"));
		has_more = json_array_size(links) && !member_is_true(result, "was_own");
	}
	print_line("Retrained %lld %s, and left %zu.", COUNTED(total, "link", "links"), held);
	return held ? EXIT_REFUSED : EXIT_SUCCESS;
}
