/* The fabric as routing sees it: switches, the channels that may carry routes, and LIDs. */
#pragma once

#include "sm/plan/routing/indices.h"
#include "sm/plan/routing/plan.h"

#define NO_CHANNEL UINT32_MAX
#define FAR_AWAY UINT32_MAX
#define NO_SLOT UINT8_MAX
#define UNLISTED UINT16_MAX
#define PORT_VALUES (UINT8_MAX + 1)

/* One direction of a cable. */
struct channel {
	uint32_t to;
	uint32_t back; /* the other direction */
	uint8_t port;
	uint8_t slot;	   /* its index among the channels that leave its switch */
	bool down;	   /* a route that has taken a down channel may take no other kind */
	uint8_t shortfall; /* see struct route_link */
};

struct vertex {
	uint8_t *lft;
	/*
	 * NULL unless the switch is unwritable. While routes are worked out, each entry of its lft
	 * is either the one held or, where that does not arrive, LFT_NO_ROUTE.
	 */
	uint8_t *held;
	uint32_t first, end; /* the channels that leave it, in port order */
	uint32_t hosts;
	uint32_t level; /* 0 at the top */
};

/* One LID. */
struct destination {
	uint32_t home; /* the switch that delivers it */
	uint16_t lid;
	uint8_t port;
	uint8_t offset; /* from the base LID */
	bool is_host;	/* not a switch or an aggregation node */
	uint8_t weight; /* the hosts that it stands for: one or none, but see mesh/sample.h */
	uint16_t place; /* among the ports that guid_routing_order_file lists, or UNLISTED */
};

/* The lowest is routed first: hosts, in the site's order. */
static inline uint32_t destination_precedence(const struct destination *to)
{
	return (uint32_t)!to->is_host << 16 | to->place;
}

/* What the levels stand for. */
enum shape {
	SHAPE_TREE,	      /* tiers, each with several switches to share the load */
	SHAPE_DRAGONFLY_PLUS, /* the same, but no top switch is above all the leaves */
	SHAPE_ROOTED,	      /* the distance from the one root that the site chose */
	SHAPE_MESH,	      /* the distance from a root that any other switch could replace */
};

struct graph {
	uint32_t size, channel_count, destination_count, lid_count;
	uint32_t hosts, max_degree;
	struct vertex *vertices; /* indexed as the plan's switches are */
	struct channel *channels;
	uint8_t (*slots)[PORT_VALUES];	  /* by switch and port, or NO_SLOT */
	struct destination *destinations; /* in LID order, which is kindest to the cache */
	uint64_t *load; /* by channel: the pairs of hosts whose route crosses it */
	/* Of the LIDs that the load is reckoned to: 0, except while further ones are routed. */
	uint8_t offset;
	enum shape shape;
	bool has_slow_link;
	uint32_t *unwritable, unwritable_count;
	run_both_fn *run_both;
	const atomic_bool *is_abandoned; /* the plan's */
	struct turns *turns;		 /* of mesh/turns.h. If it is set, no channel is down */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_VERTEX(at, graph) for (uint32_t at = 0, at##_end = (graph)->size; at < at##_end; at++)
#define EACH_CHANNEL(out, graph, at)                                                               \
	for (uint32_t out = (graph)->vertices[at].first, out##_end = (graph)->vertices[at].end;    \
	     out < out##_end; out++)
#define EACH_UNWRITABLE(at, graph)                                                                 \
	for (uint32_t at##_i = 0, at;                                                              \
	     at##_i < (graph)->unwritable_count && (at = (graph)->unwritable[at##_i], true);       \
	     at##_i++)
#define EACH_DESTINATION(to, graph)                                                                \
	for (const struct destination *to = (graph)->destinations;                                 \
	     to < (graph)->destinations + (graph)->destination_count; to++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct graph *graph_new(const struct route_plan *plan);
void graph_free(struct graph *graph);

/* The same switches, with a load of their own and tables of `lid_count` undefined entries. */
struct graph *graph_view_new(const struct graph *graph, uint32_t lid_count);
void graph_view_free(struct graph *view);

/* Gives each switch that is FAR_AWAY one more than its nearest neighbour, outward from the rest. */
void graph_spread(const struct graph *graph, uint32_t *distance);

/* Sets each switch's distance from one. */
void graph_measure(const struct graph *graph, uint32_t root, uint32_t *distance);

/* Joins, in disjoint sets, each switch of a level to those below it. */
void graph_join_under(const struct graph *graph, uint32_t *sets, uint32_t level);

/* Whether two switches have channels to the same switches, by the same ports. */
bool graph_are_cabled_alike(const struct graph *graph, uint32_t a, uint32_t b);
/* All switches, to be freed, in an order that brings together those that are cabled alike. */
uint32_t *graph_sort_by_cabling(const struct graph *graph);

/* Two if the tables are large enough for a second core to be of use, or else one. */
static inline uint32_t graph_count_halves(const struct graph *graph)
{
	return (uint64_t)graph->size * graph->lid_count > 4 << 20 ? 2 : 1;
}

/* On two cores if there are two, or else `first` first. */
void graph_run_both(const struct graph *graph, void (*work)(void *part), void *first, void *second);
/* Works on as many as graph_count_halves gives. */
void graph_run_halves(const struct graph *graph, void (*work)(void *half), void *first,
		      void *second);

static inline bool graph_has_tiers(const struct graph *graph)
{
	return graph->shape == SHAPE_TREE || graph->shape == SHAPE_DRAGONFLY_PLUS;
}

/* The lowest level. */
uint32_t graph_bottom(const struct graph *graph);

static inline uint32_t graph_far(const struct graph *graph, uint32_t channel)
{
	return graph->channels[channel].to;
}

static inline uint32_t graph_near(const struct graph *graph, uint32_t channel)
{
	return graph_far(graph, graph->channels[channel].back);
}

static inline uint32_t graph_degree(const struct graph *graph, uint32_t at)
{
	return graph->vertices[at].end - graph->vertices[at].first;
}

static inline bool graph_is_above(const struct graph *graph, uint32_t upper, uint32_t lower)
{
	return graph->vertices[upper].level < graph->vertices[lower].level;
}

static inline uint32_t graph_channel_at(const struct graph *graph, uint32_t at, uint8_t port)
{
	uint8_t slot = graph->slots[at][port];

	return slot == NO_SLOT ? NO_CHANNEL : graph->vertices[at].first + slot;
}

/*
 * Lists a switch's channels to those at one distance, and returns how many. It has no branch, since
 * which ones they are cannot be predicted.
 */
static inline uint32_t graph_list_ways(const struct graph *graph, uint32_t at, const uint32_t *hops,
				       uint32_t distance, uint32_t *ways)
{
	const struct channel *channels = graph->channels;
	uint32_t count = 0;

	EACH_CHANNEL(out, graph, at) {
		ways[count] = out;
		count += hops[channels[out].to] == distance ? 1 : 0;
	}
	return count;
}

/* `out` leaves the switch that `in` enters. */
static inline struct turn graph_turn(const struct graph *graph, uint32_t in, uint32_t out)
{
	const struct channel *channels = graph->channels;

	return (struct turn){ channels[in].to, channels[channels[in].back].port,
			      channels[out].port };
}

/* The channel by which a switch sends a LID, or NO_CHANNEL. */
static inline uint32_t graph_route(const struct graph *graph, uint32_t at, uint16_t lid)
{
	return graph_channel_at(graph, at, graph->vertices[at].lft[lid]);
}

/* Whether the switch that a channel leaves can be made to send a LID into it, or does. */
static inline bool graph_may_send(const struct graph *graph, uint32_t at, uint32_t out,
				  uint16_t lid)
{
	const uint8_t *held = graph->vertices[at].held;

	return !held || held[lid] == graph->channels[out].port;
}

/* What a load on a channel comes to on one of full rate. */
static inline uint64_t graph_strain(const struct graph *graph, uint32_t channel, uint64_t load)
{
	return graph->has_slow_link
		       ? load * FULL_RATE / (FULL_RATE - graph->channels[channel].shortfall)
		       : load;
}

/* How many times the routes to a LID count in the load. */
static inline uint8_t graph_weight(const struct graph *graph, const struct destination *to)
{
	return to->offset == graph->offset ? to->weight : 0;
}

/*
 * The LIDs of a port part at the sender's switch, as far as it has `ways` for them. Further on they
 * have parted, and most entries for the earlier ones carry nothing.
 */
static inline bool graph_repeats_way(const struct graph *graph, uint32_t at, uint32_t out,
				     uint16_t lid, uint32_t ways)
{
	for (unsigned back = 1; back <= graph->offset && graph->offset < ways; back++)
		if (graph_route(graph, at, lid - back) == out)
			return graph->vertices[at].hosts;
	return false;
}
