#include "ha/daemon/listings/link_ranking.h"

#include "ha/daemon/commands/request.h"
#include "ha/daemon/json_values.h"
#include "sm/model/port_id.h"

enum {
	DEFAULT_LIMIT = 100
};

struct entry {
	struct port_id id;
	uint64_t figures[];
};

struct link_ranking {
	struct cursor cursor;
	const struct link_figures *figures;
	void *context;
	struct port_id only; /* with a GUID of zero, every link */
	uint64_t limit;
	bool is_page;

	enum {
		PREPARING,
		MEASURING,
		LISTING
	} phase;
	uint64_t next_guid;
	GSequence *entries;
};

static int compare_entries(const void *a, const void *b, void *context)
{
	const struct link_ranking *ranking = context;
	const struct entry *left = a, *right = b;
	int order = ranking->figures->compare(left->figures, right->figures);

	if (order)
		return order;
	if (left->id.node_guid != right->id.node_guid)
		return left->id.node_guid < right->id.node_guid ? -1 : 1;
	return left->id.number - right->id.number;
}

static uint64_t count_entries(const struct link_ranking *ranking)
{
	return g_sequence_get_length(ranking->entries);
}

static void add_entry(struct link_ranking *ranking, const struct daemon *daemon,
		      const struct port *port)
{
	struct entry *entry = g_malloc0(sizeof *entry + ranking->figures->size);

	entry->id = port_id_of(port);
	ranking->figures->measure(ranking->context, daemon, port, entry->figures);
	g_sequence_insert_sorted(ranking->entries, entry, compare_entries, ranking);
	if (!ranking->is_page && count_entries(ranking) > ranking->limit)
		g_sequence_remove(g_sequence_iter_prev(g_sequence_get_end_iter(ranking->entries)));
}

static void measure_selected(struct link_ranking *ranking, const struct daemon *daemon)
{
	const struct node *node = state_node(twin_state(daemon->twin), ranking->only.node_guid);

	if (!node)
		return;
	EACH_PORT(port, node) {
		if (!port->far || (ranking->only.number && port->number != ranking->only.number))
			continue;
		add_entry(ranking, daemon, port);
		if (ranking->only.number ? port->far != port : port->far->node != node)
			add_entry(ranking, daemon, port->far);
	}
}

/* Returns whether there is more to measure. */
static bool measure_next_node(struct link_ranking *ranking, const struct daemon *daemon)
{
	const struct node *node =
		guid_tree_ceiling(twin_state(daemon->twin)->nodes, ranking->next_guid);

	if (!node)
		return false;
	EACH_PORT(port, node)
		if (port->far)
			add_entry(ranking, daemon, port);
	ranking->next_guid = node->record.guid + 1;
	return ranking->next_guid &&
	       !(ranking->is_page && count_entries(ranking) >= ranking->limit);
}

static bool list_next_entry(struct link_ranking *ranking, const struct daemon *daemon,
			    GString *text)
{
	GSequenceIter *first = g_sequence_get_begin_iter(ranking->entries);

	if (g_sequence_iter_is_end(first))
		return false;

	const struct entry *entry = g_sequence_get(first);
	const struct port *port = state_port_by_id(twin_state(daemon->twin), entry->id);

	if (port && port->far) {
		json_t *row = direction_json(daemon->config, port);

		ranking->figures->describe(entry->figures, port, row);
		json_append_row(text, row);
	}
	g_sequence_remove(first);
	return true;
}

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct link_ranking *ranking = (struct link_ranking *)cursor;

	if (ranking->phase == LISTING)
		return list_next_entry(ranking, daemon, text);
	if (ranking->phase == PREPARING) {
		if (!ranking->figures->prepare ||
		    !ranking->figures->prepare(ranking->context, daemon))
			ranking->phase = MEASURING;
	} else if (ranking->only.node_guid) {
		measure_selected(ranking, daemon);
		ranking->phase = LISTING;
	} else if (!measure_next_node(ranking, daemon)) {
		ranking->phase = LISTING;
	}
	return true;
}

static void free_ranking(struct cursor *cursor)
{
	struct link_ranking *ranking = (struct link_ranking *)cursor;

	if (ranking->figures->free_context)
		ranking->figures->free_context(ranking->context);
	g_sequence_free(ranking->entries);
	g_free(ranking);
}

struct cursor *link_ranking_new(const struct link_figures *figures, void *context,
				const struct link_selection *selection)
{
	struct link_ranking *ranking = g_new(struct link_ranking, 1);

	*ranking = (struct link_ranking){
		.cursor = { next, free_ranking },
		.figures = figures,
		.context = context,
		.only = selection->port ? port_id_of(selection->port) : (struct port_id){ 0 },
		.limit = selection->limit ? selection->limit : UINT64_MAX,
		.is_page = selection->is_page,
		.next_guid = selection->first_guid,
		.entries = g_sequence_new(g_free),
	};
	return &ranking->cursor;
}

bool link_selection_read(const struct daemon *daemon, struct control_client *client,
			 const json_t *request, struct link_selection *selection)
{
	*selection = (struct link_selection){ .limit = DEFAULT_LIMIT,
					      .is_page = json_object_get(request, "first") };
	return request_port(daemon, client, request, "node", &selection->port) &&
	       request_number(client, request, "limit", &selection->limit) &&
	       request_number(client, request, "first", &selection->first_guid);
}
