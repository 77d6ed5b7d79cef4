#include "sm/model/slow_links.h"

#include "sm/config/hash.h"
#include "sm/model/forced_link.h"
#include "sm/model/kinds.h"

struct like {
	uint64_t key;
	unsigned count;
	GSList *rates; /* struct link_rate */
};

struct link_rate {
	struct like *like;
	unsigned lanes, mbps, count;
};

static void free_like(void *item)
{
	g_slist_free_full(((struct like *)item)->rates, g_free);
	g_free(item);
}

GHashTable *like_table_new(void)
{
	return guid_table_new(free_like);
}

static uint64_t model_of(const struct node *node)
{
	const struct node_info *info = &node->record.info;

	return mix64((uint64_t)info->type << 48 | (uint64_t)info->vendor_id << 16 |
		     info->device_id);
}

/*
 * An older device is slower with good reason, so only links between the same models are alike. One
 * model of adapter is sold at several speeds, and a switch's port may be split, so for a host what
 * those support must match too. A dump does not tell that: it gives a port one width only.
 */
static uint64_t like_of(const struct port *first)
{
	uint64_t key = model_of(first->node) + model_of(first->far->node);
	struct link_modes host = port_modes(&first->far->info, &first->far->info);

	if (far_switch(first) || !(host.widths & (host.widths - 1)))
		return key;
	return hash_add(key, (uint64_t)first->info.width_supported << 32 |
				     (uint32_t)host.widths << 24 | host.speeds << 16 |
				     host.extended << 8 | host.extended2);
}

void uncount_link_rate(struct state *state, struct port *port)
{
	struct link_rate *rate = g_steal_pointer(&port->rate);

	if (!rate)
		return;

	struct like *like = rate->like;

	port->far->rate = NULL;
	if (!--rate->count) {
		like->rates = g_slist_remove(like->rates, rate);
		g_free(rate);
	}
	if (!--like->count)
		g_hash_table_remove(state->likes, &like->key);
}

static struct link_rate *rate_among(struct like *like, unsigned lanes, unsigned mbps)
{
	for (const GSList *at = like->rates; at; at = at->next) {
		struct link_rate *rate = at->data;

		if (rate->lanes == lanes && rate->mbps == mbps)
			return rate;
	}

	struct link_rate *rate = g_new(struct link_rate, 1);

	*rate = (struct link_rate){ like, lanes, mbps, 0 };
	like->rates = g_slist_prepend(like->rates, rate);
	return rate;
}

static const struct port *first_end(const struct port *port)
{
	return port_is_first_end(port) ? port : port->far;
}

void recount_link_rate(struct state *state, struct port *port)
{
	uncount_link_rate(state, port);
	if (!port->far)
		return;

	const struct port *first = first_end(port);

	if (!first->mbps || first->info.state < PORT_INIT ||
	    node_is_aggregation_node(first->far->node))
		return;

	uint64_t key = like_of(first);
	struct like *like = g_hash_table_lookup(state->likes, &key);

	if (!like) {
		like = g_new0(struct like, 1);
		like->key = key;
		g_hash_table_insert(state->likes, &like->key, like);
	}
	port->rate = port->far->rate = rate_among(like, link_lanes(&first->info), first->mbps);
	port->rate->count++;
	like->count++;
}

bool link_has_faster_like(const struct port *port)
{
	for (const GSList *at = port->rate ? port->rate->like->rates : NULL; at; at = at->next)
		if (((const struct link_rate *)at->data)->mbps > port->rate->mbps)
			return true;
	return false;
}

/* NULL if a large minority differs, such as a rack on split cables: that is by design. */
static const struct link_rate *usual_rate(const struct like *like)
{
	for (const GSList *at = like->rates; at; at = at->next)
		if (4 * ((const struct link_rate *)at->data)->count >= 3 * like->count)
			return at->data;
	return NULL;
}

static struct shortfall best_of(const struct port *port, struct link_modes modes)
{
	struct port_info best = link_at_best(modes);

	return (struct shortfall){ SHORT_OF_ITS_ENDS, link_lanes(&best),
				   link_mbps(&best, &management_port(port)->info) };
}

struct shortfall link_shortfall(const struct config *config, const struct port *port)
{
	const struct link_rate *own = port->rate;

	if (!own || port->info.state < PORT_INIT || port->far->info.state < PORT_INIT)
		return (struct shortfall){ 0 };

	struct shortfall allowed = best_of(port, link_allowed(config, port));
	const struct link_rate *usual = usual_rate(own->like);

	if (own->mbps < allowed.mbps)
		return allowed;
	if (!usual || own->mbps >= usual->mbps ||
	    allowed.mbps < best_of(port, link_supported(port)).mbps)
		return (struct shortfall){ 0 };
	return (struct shortfall){ SHORT_OF_ITS_LIKE, usual->lanes, usual->mbps };
}

char *link_shortfall_text(const struct config *config, const struct port *port)
{
	struct shortfall shortfall = link_shortfall(config, port);

	if (!shortfall.kind)
		return NULL;
	return g_strdup_printf("%ux at %g Gb/s, where %s %ux at %g Gb/s", port->rate->lanes,
			       port->rate->mbps / 1000.0,
			       shortfall.kind == SHORT_OF_ITS_ENDS ? "both ends can do"
								   : "most of its like run",
			       shortfall.lanes, shortfall.mbps / 1000.0);
}
