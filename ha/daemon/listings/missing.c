#include "ha/daemon/listings/listing.h"
#include "sm/base/text.h"
#include "sm/model/baseline.h"

/* A host that was missed this much before its switch did not go with it. */
#define TOGETHER_S 2
#define LAST_DATE_S UINT64_C(253402300799) /* the end of the year 9999 */

static json_t *row_json(const char *type, struct name name, uint64_t guid, uint64_t since_s,
			bool planned, bool drained, const char *detail)
{
	return json_pack("{s:s, s:s, s:o, s:o, s:b, s:b, s:s?}", "type", type, "name", name.text,
			 "guid", guid_json(guid), "since",
			 time_json((int64_t)(MIN(since_s, LAST_DATE_S) * US_PER_S)), "planned",
			 planned, "drained", drained, "detail", detail && *detail ? detail : NULL);
}

static const struct baseline_node_record *missing_node(const struct state *state, uint64_t guid)
{
	const struct baseline_node_record *node = baseline_node(state, guid);

	return node && node->missing_since_s && !state_node(state, guid) ? node : NULL;
}

static bool went_with(const struct baseline_node_record *host,
		      const struct baseline_node_record *sw)
{
	return host && sw && host->type != NODE_SWITCH && sw->type == NODE_SWITCH &&
	       host->missing_since_s + TOGETHER_S >= sw->missing_since_s;
}

/* So that the status page can draw a switch where it was. */
static void add_neighbours(const struct state *state, const struct baseline_node_record *node,
			   json_t *row)
{
	json_t *switches = json_array();
	int hosts = 0;

	for (unsigned number = 1; number <= node->port_count; number++) {
		struct port_id end = { node->guid, number };
		const struct baseline_link_record *link = baseline_link(state, end);

		if (link && baseline_link_joins_switches(state, link))
			json_array_append_new(switches,
					      guid_json(baseline_far_end(link, end).node_guid));
		else
			hosts += link != NULL;
	}
	json_object_update_new(
		row, json_pack("{s:i, s:o}", "hosts", hosts, "neighbour_guids", switches));
}

static json_t *node_json(const struct config *config, const struct state *state,
			 const struct baseline_node_record *node)
{
	bool is_switch = node->type == NODE_SWITCH, with_switch = false;
	g_autoptr(GString) others = g_string_new(NULL);
	unsigned count = 0;

	for (unsigned number = 1; number <= node->port_count; number++) {
		struct port_id end = { node->guid, number };
		const struct baseline_link_record *link = baseline_link(state, end);
		struct port_id far = link ? baseline_far_end(link, end) : (struct port_id){ 0 };
		const struct baseline_node_record *other = missing_node(state, far.node_guid);

		with_switch |= went_with(node, other);
		if ((is_switch ? went_with(other, node) : link != NULL) &&
		    text_list_next(others, &count))
			g_string_append(others, baseline_port_name(config, state, far).text);
	}
	text_list_end(others, count);
	if (count)
		g_string_prepend(others, is_switch ? "with " : "was at ");

	json_t *row = row_json(is_switch ? "switch" : "host",
			       described_name(config, node->guid, node->description), node->guid,
			       node->missing_since_s, node->planned,
			       state_is_drained(state, node->guid, 0), others->str);

	json_object_set_new(row, "with_switch", json_boolean(with_switch));
	if (is_switch)
		add_neighbours(state, node, row);
	return row;
}

/* A host that is plugged in elsewhere lacks no cable, and an absent node stands for its own. */
static void add_cable(const struct config *config, const struct state *state,
		      const struct baseline_link_record *link, json_t *rows)
{
	enum cable_condition condition = baseline_link_condition(state, link);

	if (condition == CABLE_PRESENT || !state_node(state, link->node_guid) ||
	    !state_node(state, link->far_guid) ||
	    (condition == CABLE_MOVED && !baseline_link_joins_switches(state, link)))
		return;

	g_autofree char *move =
		condition == CABLE_MOVED ? baseline_move_text(config, state, link) : NULL;
	json_t *row =
		row_json("cable", baseline_link_name(config, state, link), 0, link->missing_since_s,
			 link->planned, baseline_link_is_drained(state, link), move);

	json_object_update_new(row, json_pack("{s:o, s:i, s:o, s:i}", "from_guid",
					      guid_json(link->node_guid), "from_port", link->number,
					      "to_guid", guid_json(link->far_guid), "to_port",
					      link->far_number));
	json_array_append_new(rows, row);
}

bool list_missing(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct state *state = twin_state(daemon->twin);
	const struct baseline_node_record *node = guid_tree_ceiling(state->baseline.nodes, *owner);

	if (!node)
		return false;
	*owner = node->guid;
	if (missing_node(state, node->guid))
		json_array_append_new(rows, node_json(daemon->config, state, node));
	for (unsigned number = 1; number <= node->port_count; number++) {
		const struct baseline_link_record *link =
			baseline_link(state, (struct port_id){ node->guid, number });

		if (link && link->missing_since_s && link->node_guid == node->guid &&
		    link->number == number)
			add_cable(daemon->config, state, link, rows);
	}
	return true;
}
