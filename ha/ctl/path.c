#include "ha/ctl/ctl.h"

#include <stdlib.h>

static void print_end(const char *label, const json_t *end)
{
	const json_t *pkeys = json_object_get(end, "pkeys");
	g_autoptr(GString) keys = g_string_new(json_array_size(pkeys) ? "" : " none");

	for (size_t i = 0; i < json_array_size(pkeys); i++)
		g_string_append_printf(keys, " %s", json_string_value(json_array_get(pkeys, i)));
	print_row(label, "%s (%s), LID %lld, P_Keys%s", member_text_or(end, "name", "?"),
		  member_text_or(end, "guid", "?"), member_number(end, "lid"), keys->str);
}

static void print_route(const char *label, const json_t *hops)
{
	for (size_t i = 0; i < json_array_size(hops); i++) {
		const json_t *hop = json_array_get(hops, i);
		g_autofree char *gbps = value_text(json_object_get(hop, "gbps"));

		print_row(i ? "" : label, "%s -> %s (%s Gb/s, MTU %lld)",
			  member_text_or(hop, "from", "?"), member_text_or(hop, "to", "?"), gbps,
			  member_number(hop, "mtu"));
	}
}

static void print_path(const json_t *result)
{
	const json_t *from = json_object_get(result, "from"), *to = json_object_get(result, "to");
	const json_t *path = json_object_get(result, "path");
	g_autofree char *gbps = value_text(json_object_get(path, "gbps"));

	if (member_is_true(result, "reachable"))
		print_line("%s can reach %s: P_Key %s (%s), SL %lld, MTU %lld, %s Gb/s",
			   head_name(from), head_name(to), member_text_or(path, "pkey", "?"),
			   member_text_or(path, "partition", "unnamed"), member_number(path, "sl"),
			   member_number(path, "mtu"), gbps);
	else
		print_line("%s CANNOT reach %s: %s", head_name(from), head_name(to),
			   member_text_or(result, "obstacle", "?"));
	print_end("From", from);
	print_end("To", to);
	print_route("Route", json_object_get(result, "route"));
	print_route("Route back", json_object_get(result, "return_route"));
}

int run_path(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *result = ctl_ask(invocation->socket_path,
				      json_pack("{s:s, s:o, s:o}", "command", "path", "from",
						text_json(invocation->operands[0]), "to",
						text_json(invocation->operands[1])),
				      &error);

	if (!result)
		return ctl_fail(error);
	if (invocation->flags & FLAG_JSON)
		print_json(result);
	else
		print_path(result);
	return member_is_true(result, "reachable") ? EXIT_SUCCESS : EXIT_FAILURE;
}
