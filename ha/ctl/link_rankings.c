/* Listings with a row for each direction of a link, of which only the top is wanted as a rule. */
#include "ha/ctl/ctl.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	TABLE_ROWS = 20,
	JSON_ROWS = 5000,
	PAGE_ROWS = 200,
};

#define DIRECTION                                                                                  \
	{ "FROM", "from" }, { "PORT", "from_port" }, { "TO", "to" },                               \
	{                                                                                          \
		"PORT", "to_port"                                                                  \
	}

/* Returns the first `count` rows, or NULL as ctl_call does. A count of zero is all. */
typedef json_t *fetch_rows(const struct invocation *invocation, size_t count, char **error);

static json_t *request_for(const struct invocation *invocation, const char *command, size_t count)
{
	json_t *request =
		json_pack("{s:s, s:o}", "command", command, "limit", json_sprintf("%zu", count));

	if (invocation->operands[0])
		json_object_set_new(request, "node", text_json(invocation->operands[0]));
	return request;
}

static int run_link_hosts(const struct invocation *invocation)
{
	if (!invocation->operands[0] || invocation->flags & FLAG_LIMIT)
		return ctl_misused(g_strdup_printf(
			"usage: twinsmctl %s NODE[:PORT] --hosts [--json]", invocation->command));

	char *error = NULL;
	json_auto_t *rows =
		ctl_call(invocation->socket_path, request_for(invocation, "link_hosts", 0), &error);

	if (!rows)
		return ctl_fail(error);
	print_rows(invocation,
		   COLUMNS(DIRECTION, { "ROLE", "role" }, { "HOST", "host" }, { "LID", "lid" },
			   { "ROUTES", "routes" }),
		   rows);
	return EXIT_SUCCESS;
}

static int run_ranking(const struct invocation *invocation, fetch_rows *fetch,
		       const struct column *columns)
{
	const char *given_limit = flag_value(invocation, FLAG_LIMIT);
	uint64_t limit = invocation->flags & FLAG_JSON ? JSON_ROWS : TABLE_ROWS;
	bool wants_all = invocation->flags & FLAG_ALL || (invocation->operands[0] && !given_limit);
	char *error = NULL;

	if (invocation->flags & FLAG_HOSTS)
		return run_link_hosts(invocation);
	if (given_limit &&
	    (wants_all || !g_ascii_string_to_unsigned(given_limit, 10, 1, INT_MAX, &limit, NULL)))
		return ctl_misused(
			g_strdup("--limit takes a number from 1, and does not go with --all"));

	/* One row more tells whether there are more. */
	json_auto_t *rows = fetch(invocation, wants_all ? 0 : limit + 1, &error);

	if (!rows)
		return ctl_fail(error);

	bool is_cut = !wants_all && !json_array_remove(rows, limit);

	print_rows(invocation, columns, rows);
	/* A script may read both streams as one. */
	if (invocation->flags & FLAG_JSON && !isatty(STDERR_FILENO))
		return EXIT_SUCCESS;
	if (is_cut && !given_limit && !fflush(stdout))
		fprintf(stderr, "These are the first %" PRIu64 " rows. --all lists the rest too.\n",
			limit);
	return EXIT_SUCCESS;
}

static int compare_traffic(const void *a, const void *b)
{
	const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
	long long lead = member_number(left, "wait_per_s") - member_number(right, "wait_per_s");

	if (!lead)
		lead = member_number(left, "bytes_per_s") - member_number(right, "bytes_per_s");
	return (lead < 0) - (lead > 0);
}

static void release_row(void *row)
{
	json_decref(row);
}

static void keep_top(GPtrArray *rows, size_t count)
{
	g_ptr_array_sort(rows, compare_traffic);
	if (count && rows->len > count)
		g_ptr_array_set_size(rows, (int)count);
}

/* Pages go by GUID, not by rank, so that no row is missed or repeated while the rates change. */
static json_t *fetch_traffic_pages(const struct invocation *invocation, size_t count, char **error)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(release_row);
	uint64_t first = 0;

	do {
		json_t *request = request_for(invocation, "traffic", PAGE_ROWS);
		uint64_t last = 0;

		json_object_set_new(request, "first", json_sprintf(GUID_FORMAT, first));

		json_auto_t *page = ctl_ask(invocation->socket_path, request, error);

		if (!page)
			return NULL;
		for (size_t i = 0; i < json_array_size(page); i++) {
			json_t *row = json_array_get(page, i);
			uint64_t guid =
				g_ascii_strtoull(member_text_or(row, "from_guid", ""), NULL, 0);

			last = MAX(last, guid);
			g_ptr_array_add(rows, json_incref(row));
		}
		if (count && rows->len > 2 * count)
			keep_top(rows, count);
		first = json_array_size(page) && last >= first ? last + 1 : 0;
	} while (first);

	json_t *result = json_array();

	keep_top(rows, count);
	EACH_ITEM(json_t, row, rows)
		json_array_append(result, row);
	return result;
}

static json_t *fetch_traffic(const struct invocation *invocation, size_t count, char **error)
{
	if (!invocation->operands[0] && (!count || count > PAGE_ROWS))
		return fetch_traffic_pages(invocation, count, error);
	return ctl_call(invocation->socket_path, request_for(invocation, "traffic", count), error);
}

int run_traffic(const struct invocation *invocation)
{
	return run_ranking(invocation, fetch_traffic,
			   COLUMNS(DIRECTION, { "WAIT/S", "wait_per_s" }, { "GB/S", "sent_gbps" },
				   { "USED %", "used_percent" }, { "PACKETS/S", "packets_per_s" },
				   { "NOTE", "note" }));
}

static json_t *fetch_routes(const struct invocation *invocation, size_t count, char **error)
{
	return ctl_call(invocation->socket_path, request_for(invocation, "routes", count), error);
}

int run_routes(const struct invocation *invocation)
{
	return run_ranking(invocation, fetch_routes,
			   COLUMNS(DIRECTION, { "ROUTES", "routes" },
				   { "DESTINATIONS", "destinations" }, { "GB/S", "gbps" }));
}
