#include "sm/health/replacements.h"

#include "sm/base/log.h"
#include "sm/model/baseline.h"

LOG_EVENT(node_replaced, LEVEL_INFO, 60);

static char *text_of(const uint8_t *description)
{
	return g_strstrip(g_strndup((const char *)description, NODE_DESCRIPTION_SIZE));
}

GHashTable *planned_names_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void planned_names_add(GHashTable *names, const struct baseline_node_record *record)
{
	if (!record->planned)
		return;

	char *name = text_of(record->description);
	/* One that several have, such as the maker's, names none. */
	uint64_t guid = !*name || g_hash_table_contains(names, name) ? 0 : record->guid;

	g_hash_table_insert(names, name, g_memdup2(&guid, sizeof guid));
}

/* Returns them, as struct baseline_link_record. */
static GArray *remove_with_cables(struct state *state, const struct baseline_node_record *record)
{
	GArray *cables = g_array_new(FALSE, FALSE, sizeof(struct baseline_link_record));

	for (unsigned number = 1; number <= record->port_count; number++) {
		const struct baseline_link_record *link =
			baseline_link(state, (struct port_id){ record->guid, number });

		if (link) {
			g_array_append_val(cables, *link);
			state_remove_baseline_link(state, link);
		}
	}
	state_remove_baseline_node(state, record);
	return cables;
}

static void replace(struct subnet *subnet, uint64_t old_guid, const struct node *node)
{
	struct state *state = subnet_state(subnet);
	const struct baseline_node_record *old = baseline_node(state, old_guid);
	struct baseline_node_record record = baseline_node_of(node);
	const struct baseline_node_record *learnt = baseline_node(state, record.guid);

	if (!old || old->type != record.type || state_node(state, old_guid))
		return;
	log_emit(subnet_runtime(subnet), &node_replaced,
		 "%s (" GUID_FORMAT ") takes the place of %s (" GUID_FORMAT ") in the baseline",
		 node_name(subnet_config(subnet), node).text, record.guid,
		 described_name(subnet_config(subnet), old_guid, old->description).text, old_guid);
	record.planned = old->planned;
	record.port_count = MAX(record.port_count, old->port_count);
	if (learnt)
		g_array_unref(remove_with_cables(state, learnt));

	g_autoptr(GArray) cables = remove_with_cables(state, old);

	state_put_baseline_node(state, &record);
	for (unsigned i = 0; i < cables->len; i++) {
		const struct baseline_link_record *was =
			&g_array_index(cables, struct baseline_link_record, i);
		struct change change = {
			RECORD_BASELINE_LINK,
			.baseline_link = baseline_link_between(
				(struct port_id){ was->node_guid == old_guid ? record.guid
									     : was->node_guid,
						  was->number },
				(struct port_id){ was->far_guid == old_guid ? record.guid
									    : was->far_guid,
						  was->far_number })
		};

		change.baseline_link.planned = was->planned;
		change.baseline_link.missing_since_s = was->missing_since_s;
		CLEAR_PADDING(&change.baseline_link);
		/* A takeover in mid-change may have left a cable on a port of the new GUID. */
		if (state_apply(state, &change) < 0)
			continue;
	}
}

void replace_by_name(struct subnet *subnet, GHashTable *names, const struct node *node)
{
	const struct baseline_node_record *known =
		baseline_node(subnet_state(subnet), node->record.guid);

	if (known && known->planned)
		return;

	g_autofree char *description = text_of(node->record.description);
	const char *mapped = config_node_name(subnet_config(subnet), node->record.guid);
	const uint64_t *guid = mapped ? g_hash_table_lookup(names, mapped) : NULL;

	if (!guid)
		guid = g_hash_table_lookup(names, description);
	if (guid)
		replace(subnet, *guid, node);
}

/* The node that the baseline has at the other end from a port's neighbour, or zero. */
static uint64_t expected_at(const struct state *state, const struct port *port)
{
	const struct baseline_link_record *link =
		port->far ? baseline_link(state, port_id_of(port->far)) : NULL;

	return link ? baseline_far_end(link, port_id_of(port->far)).node_guid : 0;
}

/* A spare that is cabled while it is on may be learnt before its cables show whose place it takes.
 */
static bool may_be_spare(const struct state *state, const struct node *node)
{
	const struct baseline_node_record *known = baseline_node(state, node->record.guid);

	if (!known || known->planned || !node_is_switch(node))
		return !known;
	EACH_PORT(port, node) {
		const struct baseline_link_record *link = baseline_link(state, port_id_of(port));

		if (link && baseline_link_condition(state, link) != CABLE_PRESENT)
			return false;
	}
	return true;
}

void replace_by_cables(struct subnet *subnet, const struct node *node)
{
	const struct state *state = subnet_state(subnet);
	unsigned cables = 0, most = 0;
	uint64_t likeliest = 0;

	EACH_PORT(port, node) {
		uint64_t guid = expected_at(state, port);
		unsigned count = 0;

		cables += guid || (node_is_switch(node) && far_switch(port));
		if (!guid || guid == likeliest || guid == node->record.guid)
			continue;
		EACH_PORT(other, node)
			count += expected_at(state, other) == guid;
		if (count > most) {
			most = count;
			likeliest = guid;
		}
	}

	const struct baseline_node_record *old = baseline_node(state, likeliest);

	/* Another host on a planned host's port is what a plan is there to catch. */
	if (old && 2 * most > cables && (node_is_switch(node) || !old->planned) &&
	    may_be_spare(state, node))
		replace(subnet, likeliest, node);
}
