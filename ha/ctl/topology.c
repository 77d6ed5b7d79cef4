/* Which hosts are near each other, for a scheduler. */
#include "ha/ctl/ctl.h"
#include "ha/ctl/hierarchy.h"

#include <stdlib.h>

static char *join(const json_t *names)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(names); i++)
		g_string_append_printf(text, "%s%s", i ? "," : "",
				       json_string_value(json_array_get(names, i)));
	return g_string_free(text, FALSE);
}

static void print_groups(json_t *rows, bool for_slurm)
{
	static const struct column columns[] = {
		{ "GROUP", "name" }, { "OF", "of" }, { "MEMBERS", "members" }, { NULL, NULL }
	};

	if (for_slurm)
		print_line("# topology.conf, from twinsmctl topology --slurm");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);
		const json_t *nodes = json_object_get(row, "nodes");
		g_autofree char *members = join(nodes ? nodes : json_object_get(row, "switches"));

		if (for_slurm)
			print_line("SwitchName=%s %s=%s", member_text(row, "name"),
				   nodes ? "Nodes" : "Switches", members);
		else
			json_object_update_new(row, json_pack("{s:s, s:s}", "of",
							      nodes ? "hosts" : "groups", "members",
							      members));
	}
	if (!for_slurm)
		print_table(columns, rows);
}

int run_topology(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *switches = ctl_call(invocation->socket_path, ctl_request("switches"), &error);
	json_auto_t *nodes =
		switches ? ctl_call(invocation->socket_path, ctl_request("nodes"), &error) : NULL;
	const char *names = flag_value(invocation, FLAG_ADAPTER);
	g_auto(GStrv) adapters = names ? g_strsplit(names, ",", 0) : NULL;
	unsigned unnamed;

	if (!nodes)
		return ctl_fail(error);

	json_auto_t *rows = hierarchy_of(switches, nodes, adapters, &unnamed);

	if (unnamed)
		fprintf(stderr,
			"twinsmctl: left out %lld %s whose description is not \"HOST ADAPTER\"; "
			"run rdma-ndd there, or use node_name_map_name\n",
			COUNTED(unnamed, "port", "ports"));
	/* Slurm would take an empty file for a cluster with no network. */
	if (!json_array_size(rows))
		return ctl_fail(g_strdup(adapters ? "no host on a switch has such an adapter"
						  : "no host on a switch is known"));
	if (invocation->flags & FLAG_JSON)
		print_json(rows);
	else
		print_groups(rows, invocation->flags & FLAG_SLURM);
	return EXIT_SUCCESS;
}
