/* The daemon's listings as tables. With --json a row has more members than a table has room for. */
#include "ha/ctl/ctl.h"
#include "sm/config/guid2lid.h"
#include "sm/config/m_key_files.h"

#include <stdlib.h>

static const struct table {
	const char *listing;
	const char *sorted_by; /* NULL: as the daemon lists them */
	const struct column *columns;
} tables[] = {
	/* clang-format off */
	{ "agents", "name",
	  COLUMNS({ "NAME", "name" }, { "TYPE", "type" }, { "PORT", "port" }, { "GUID", "guid" },
		  { "ATTACHED TO", "attached_to" }, { "STATE", "state" }) },
	{ "alarms", "name",
	  COLUMNS({ "ALARM", "name" }, { "SCOPE", "scope" }, { "RAISED", "raised" },
		  { "WHAT TO DO", "advice" }) },
	{ "cabling", "from",
	  COLUMNS({ "FROM", "from" }, { "PORT", "from_port" }, { "TO", "to" }, { "PORT", "to_port" },
		  { "WHAT IS WRONG", "text" }) },
	{ "drains", "switch",
	  COLUMNS({ "SWITCH", "switch" }, { "PORT", "port" }, { "GUID", "guid" }, { "TO", "to" },
		  { "PORT", "to_port" }, { "STATE", "state" }, { "USED BY", "used_by" }) },
	{ "errors", "name",
	  COLUMNS({ "NAME", "name" }, { "PORT", "port" }, { "ATTACHED TO", "attached_to" },
		  { "COUNTER", "counter" }, { "TOTAL", "total" }, { "PER MINUTE", "per_minute" },
		  { "POSSIBLE CAUSES", "possible_causes" }) },
	{ "groups", NULL,
	  COLUMNS({ "MLID", "mlid" }, { "MGID", "mgid" }, { "P_KEY", "pkey" }, { "SL", "sl" },
		  { "MTU", "mtu" }, { "GB/S", "gbps" }, { "MEMBERS", "members" },
		  { "PERMANENT", "permanent" }) },
	{ "links", "from",
	  COLUMNS({ "FROM", "from" }, { "PORT", "from_port" }, { "TO", "to" }, { "PORT", "to_port" },
		  { "STATE", "state" }, { "LANES", "lanes" }, { "GB/S", "gbps" }, { "MTU", "mtu" },
		  { "TROUBLE", "trouble" }) },
	{ "nodes", "name",
	  COLUMNS({ "NAME", "name" }, { "TYPE", "type" }, { "PORT", "port" }, { "LID", "lid" },
		  { "GUID", "guid" }, { "ATTACHED TO", "attached_to" }) },
	{ "quarantine", "from",
	  COLUMNS({ "FROM", "from" }, { "PORT", "from_port" }, { "TO", "to" }, { "PORT", "to_port" },
		  { "WHY", "reason" }, { "PROBATION LEFT (S)", "probation_left_s" }) },
	/* clang-format on */
};

int run_listing(const struct invocation *invocation)
{
	const char *listing = invocation->flags & FLAG_BAD ? "bad_links" : invocation->command;
	char *error = NULL;
	json_auto_t *unsorted = ctl_call(invocation->socket_path, ctl_request(listing), &error);
	const struct table *table = tables;

	if (!unsorted)
		return ctl_fail(error);
	while (!g_str_equal(table->listing, invocation->command))
		table++;

	json_auto_t *rows = rows_sorted(unsorted, table->sorted_by);

	print_rows(invocation, table->columns, rows);
	if (!(invocation->flags & FLAG_JSON) &&
	    json_is_false(json_object_get(json_array_get(rows, 0), "avoided")))
		print_line("twinsm only observes here, so the routes still use these links.");
	return EXIT_SUCCESS;
}

int run_missing(const struct invocation *invocation)
{
	static const char *const types[] = { "switch", "cable", "host" };
	char *error = NULL;
	json_auto_t *unsorted = ctl_call(invocation->socket_path, ctl_request("missing"), &error);
	json_auto_t *all = rows_sorted(unsorted, "name"), *rows = json_array();

	if (!unsorted)
		return ctl_fail(error);
	for (size_t type = 0; type < G_N_ELEMENTS(types); type++)
		for (size_t i = 0; i < json_array_size(all); i++) {
			json_t *row = json_array_get(all, i);

			if (!g_strcmp0(member_text(row, "type"), types[type]) &&
			    (invocation->flags || !member_is_true(row, "with_switch")))
				json_array_append(rows, row);
		}
	print_rows(invocation,
		   COLUMNS({ "TYPE", "type" }, { "NAME", "name" }, { "GUID", "guid" },
			   { "SINCE", "since" }, { "DRAINED", "drained" }, { "DETAIL", "detail" }),
		   rows);
	return EXIT_SUCCESS;
}

int run_guid2lid(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *rows = ctl_call(invocation->socket_path, ctl_request("lids"), &error);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!rows)
		return ctl_fail(error);
	/* An empty file would let OpenSM renumber the fabric. */
	if (!json_array_size(rows))
		return ctl_fail(g_strdup("this twin knows no LIDs yet"));
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const struct lid_range range = {
			g_ascii_strtoull(member_text_or(row, "guid", ""), NULL, 0),
			member_number(row, "first"), member_number(row, "last")
		};

		guid2lid_print(&range, text);
	}
	fputs(text->str, stdout);
	return EXIT_SUCCESS;
}

static struct cable_end cable_end_of(const json_t *row, const char *guid, const char *number)
{
	return (struct cable_end){ g_ascii_strtoull(member_text_or(row, guid, ""), NULL, 0),
				   member_number(row, number) };
}

int run_neighbors(const struct invocation *invocation)
{
	char *error = NULL;
	json_auto_t *rows = ctl_call(invocation->socket_path, ctl_request("neighbors"), &error);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!rows)
		return ctl_fail(error);
	if (!json_array_size(rows))
		return ctl_fail(g_strdup("this twin knows no cables yet"));
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		neighbors_print(cable_end_of(row, "guid", "port"),
				cable_end_of(row, "far_guid", "far_port"), text);
	}
	fputs(text->str, stdout);
	return EXIT_SUCCESS;
}
