#include "sm/plan/retrain_order.h"

#include "sm/model/link_lag.h"
#include "sm/model/names.h"
#include "sm/plan/spare_links.h"

/* In the order in which they are retrained. */
enum kind {
	/* One at a time: two that are each spare may be the only up/down way between two leaves. */
	KIND_SPARE,
	KIND_HOST,
	KIND_STANDBY, /* the pair is without a standby meanwhile, so nothing else is put at risk */
	KIND_FORCED,
	KIND_LAST_WAY = KIND_FORCED,
	KIND_OWN,
	KIND_NEVER,
	KIND_FUTILE = KIND_NEVER,
	KIND_SICK,
};

static const char *const reasons[] = {
	[KIND_LAST_WAY] = "there is no other sound way to a switch; --force cuts it off briefly",
	[KIND_OWN] = "it is the master's own; hand over and retrain there, or use --force",
	[KIND_FUTILE] = "retraining it has failed before; name its port to try again",
	[KIND_SICK] = "one end takes no Sets, so it would stay down",
};

static bool ends_at(const struct port *port, uint64_t guid)
{
	return guid && (port->guid == guid || port->far->guid == guid);
}

static bool is_named(const struct port *port, struct port_id only)
{
	return port->node->record.guid == only.node_guid &&
	       (!only.number || port->number == only.number);
}

static enum kind kind_of(const struct retrain_input *input, const struct spare_links *spare,
			 const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (!agent_takes_sets(management_port(port)->agent) ||
	    !agent_takes_sets(management_port(port->far)->agent))
		return KIND_SICK;
	if (!input->scope.only.number && g_tree_lookup(input->futile, &id))
		return KIND_FUTILE;
	if (ends_at(port, input->own->guid))
		return KIND_OWN;
	if (ends_at(port, input->state->subnet.standby_guid))
		return KIND_STANDBY;
	if (!node_is_switch(port->node) || !far_switch(port))
		return KIND_HOST;
	return link_is_spare(spare, port) ? KIND_SPARE : KIND_LAST_WAY;
}

/* An adapter with two ports keeps one. */
static bool may_join(const GPtrArray *links, const struct port *port)
{
	const struct node *host = port->far->node;

	EACH_ITEM(const struct port, chosen, links)
		if (chosen->far->node == host)
			return false;
	return links->len < RETRAIN_HOSTS_AT_ONCE;
}

static bool is_in_scope(const struct port *port, struct port_id only)
{
	return !only.node_guid || is_named(port, only) || is_named(port->far, only);
}

struct retrain_choice retrain_choose(const struct retrain_input *input)
{
	struct retrain_choice choice = { g_ptr_array_new(),
					 g_ptr_array_new_with_free_func(g_free) };
	g_autoptr(GPtrArray) lagging = lagging_links(input->config, input->state);
	struct spare_links *spare = spare_links_new(input->state, nearest_switch(input->own));
	enum kind limit = input->scope.force ? KIND_NEVER : KIND_FORCED, best = limit;

	EACH_ITEM(const struct port, port, lagging) {
		if (!is_in_scope(port, input->scope.only))
			continue;

		enum kind kind = kind_of(input, spare, port);

		if (kind < best) {
			best = kind;
			g_ptr_array_set_size(choice.links, 0);
			g_ptr_array_add(choice.links, (void *)port);
		} else if (kind == best && kind == KIND_HOST && may_join(choice.links, port)) {
			g_ptr_array_add(choice.links, (void *)port);
		}
	}
	EACH_ITEM(const struct port, port, lagging)
		if (!choice.links->len && is_in_scope(port, input->scope.only))
			g_ptr_array_add(choice.held,
					g_strdup_printf("%s: %s",
							cable_name(input->config, port).text,
							reasons[kind_of(input, spare, port)]));
	spare_links_free(spare);
	return choice;
}

void retrain_choice_clear(struct retrain_choice *choice)
{
	g_ptr_array_unref(choice->links);
	g_ptr_array_unref(choice->held);
}
