#include "sm/plan/routing/levels.h"

/* Bounds the search for a centre, which costs a walk of the fabric for each switch tried. */
#define MAX_CENTRES_TRIED 256
#define SENDERS_SAMPLED 16

static void set_levels(struct graph *graph, const uint32_t *levels)
{
	EACH_VERTEX(at, graph)
		graph->vertices[at].level = levels[at] == FAR_AWAY ? 0 : levels[at];
}

/* Turns heights into levels, and returns the greatest height. */
static uint32_t invert(const struct graph *graph, uint32_t *height)
{
	uint32_t top = 0;

	EACH_VERTEX(at, graph)
		if (height[at] != FAR_AWAY)
			top = MAX(top, height[at]);
	EACH_VERTEX(at, graph)
		if (height[at] != FAR_AWAY)
			height[at] = top - height[at];
	return top;
}

static bool touches_height(const struct graph *graph, const uint32_t *height, uint32_t at,
			   uint32_t wanted)
{
	EACH_CHANNEL(out, graph, at)
		if (height[graph_far(graph, out)] == wanted)
			return true;
	return false;
}

/* How many hosts share a switch with the median host. */
static uint32_t median_hosts(const struct graph *graph)
{
	uint32_t on_switches_with[PORT_VALUES] = { 0 }, hosts = 0;

	EACH_VERTEX(at, graph)
		on_switches_with[MIN(graph->vertices[at].hosts, UINT8_MAX)] +=
			graph->vertices[at].hosts;
	for (uint32_t sum = 0; 2 * sum < graph->hosts;)
		sum += on_switches_with[++hosts];
	return hosts;
}

static uint32_t most_hosts(const struct graph *graph)
{
	uint32_t most = 0;

	EACH_VERTEX(at, graph)
		most = MAX(most, graph->vertices[at].hosts);
	return most;
}

/*
 * A switch with few hosts may as well be a spine. Those with `guess` hosts are taken for leaves
 * first, then the fuller, then the emptier. Returns the first.
 */
static uint32_t mark_sure_leaves(const struct graph *graph, uint32_t *height, uint32_t guess)
{
	g_autofree uint32_t *likeliest = indices_new(graph->size);
	g_autofree uint32_t *doubt = g_new(uint32_t, graph->size);
	uint32_t leaves = 0, usual = 0;

	EACH_VERTEX(at, graph) {
		uint32_t hosts = graph->vertices[at].hosts;

		doubt[at] = hosts >= guess ? hosts - guess : UINT32_MAX - hosts;
	}
	sort_by_key(likeliest, graph->size, doubt);
	EACH_VERTEX(i, graph) {
		uint32_t at = likeliest[i], hosts = graph->vertices[at].hosts;

		if (2 * hosts <= usual)
			break;
		if (touches_height(graph, height, at, 0))
			continue;
		height[at] = 0;
		/* One switch may hold most of the hosts that are on. */
		if (++leaves == 2)
			usual = MIN(hosts, guess);
	}
	return likeliest[0];
}

/*
 * While a cluster is being switched on, the hosts may show only a few leaves. The switches farthest
 * from a leaf, at an even distance, are leaves too, unless their cables say spine. Where most of
 * them have hosts there is no need to guess. Returns one that is a leaf, or else the one given.
 */
static uint32_t mark_far_leaves(const struct graph *graph, uint32_t *height, uint32_t leaf)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	uint32_t farthest = 0, far_leaf = leaf;
	int unknown = 0;

	graph_measure(graph, leaf, distance);
	EACH_VERTEX(at, graph)
		if (distance[at] % 2 == 0)
			farthest = MAX(farthest, distance[at]);
	EACH_VERTEX(at, graph)
		if (distance[at] == farthest)
			unknown += height[at] ? 1 : -1;
	EACH_VERTEX(at, graph) {
		if (distance[at] != farthest)
			continue;
		if (unknown >= 0 && !touches_height(graph, height, at, 0) &&
		    2 * graph_degree(graph, at) <= 3 * graph_degree(graph, leaf))
			height[at] = 0;
		if (!height[at])
			far_leaf = at;
	}
	return far_leaf;
}

static bool joins_subtrees(const struct graph *graph, const uint32_t *height, uint32_t *subtrees,
			   uint32_t at, uint32_t tier)
{
	uint32_t first = NO_SWITCH;

	EACH_CHANNEL(out, graph, at) {
		uint32_t far = graph_far(graph, out);

		if (height[far] != tier - 1)
			continue;
		if (first == NO_SWITCH)
			first = sets_find(subtrees, far);
		else if (first != sets_find(subtrees, far))
			return true;
	}
	return false;
}

/*
 * A switch belongs to the next tier if it joins subtrees that were apart. That tells a core from
 * an empty leaf, which is as far from the hosts but joins only spines that share their leaves.
 */
static bool add_tier(const struct graph *graph, uint32_t *height, uint32_t *subtrees, uint32_t tier)
{
	bool added = false;

	EACH_VERTEX(at, graph)
		if (height[at] == FAR_AWAY && joins_subtrees(graph, height, subtrees, at, tier)) {
			height[at] = tier;
			added = true;
		}
	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			if (height[at] == tier && height[graph_far(graph, out)] == tier - 1)
				sets_join(subtrees, at, graph_far(graph, out));
	return added;
}

/* Any graph can be cut into tiers. In a tree, few hosts are high up and few cables run level. */
static bool looks_like_tree(const struct graph *graph, const uint32_t *level, uint32_t leaf_level)
{
	uint32_t high_hosts = 0, level_channels = 0;

	EACH_VERTEX(at, graph) {
		if (level[at] < leaf_level)
			high_hosts += graph->vertices[at].hosts;
		EACH_CHANNEL(out, graph, at)
			level_channels += level[at] == level[graph_far(graph, out)];
	}
	return leaf_level && 4 * high_hosts <= graph->hosts &&
	       8 * level_channels <= graph->channel_count;
}

static bool find_tiers(struct graph *graph, uint32_t leaf_hosts)
{
	g_autofree uint32_t *height = unset_array_new(graph->size);
	g_autofree uint32_t *subtrees = indices_new(graph->size);

	uint32_t far_leaf =
		mark_far_leaves(graph, height, mark_sure_leaves(graph, height, leaf_hosts));

	/* From there, the first leaf's own pod is among the farthest. */
	mark_far_leaves(graph, height, far_leaf);
	for (uint32_t tier = 1; add_tier(graph, height, subtrees, tier);)
		tier++;

	uint32_t leaf_level = invert(graph, height);

	graph_spread(graph, height);
	if (!looks_like_tree(graph, height, leaf_level))
		return false;
	set_levels(graph, height);
	graph->shape = SHAPE_TREE;
	return true;
}

/* The fullest switches may hang from any tier, and the median host may be on a spine. */
bool levels_of_fat_tree(struct graph *graph)
{
	return find_tiers(graph, most_hosts(graph)) || find_tiers(graph, median_hosts(graph));
}

enum direction {
	UP = -1,
	ACROSS,
	DOWN,
};

/* Marks the neighbours of the marked switches of one level. */
static void mark_neighbours(const struct graph *graph, bool *is_marked, uint32_t level,
			    enum direction direction)
{
	g_autofree bool *was_marked = g_memdup2(is_marked, graph->size * sizeof(bool));

	EACH_VERTEX(at, graph)
		if (was_marked[at] && graph->vertices[at].level == level)
			EACH_CHANNEL(out, graph, at) {
				uint32_t far = graph_far(graph, out);

				if (graph_is_above(graph, at, far) -
					    graph_is_above(graph, far, at) ==
				    direction)
					is_marked[far] = true;
			}
}

/* The hosts that a switch reaches by climbing, crossing to another group if any, and descending. */
static uint32_t count_joined(const struct graph *graph, uint32_t from)
{
	g_autofree bool *is_joined = g_new0(bool, graph->size);
	uint32_t hosts = 0;

	is_joined[from] = true;
	for (uint32_t level = graph->vertices[from].level; level > 0; level--)
		mark_neighbours(graph, is_joined, level, UP);
	if (graph->shape == SHAPE_DRAGONFLY_PLUS)
		mark_neighbours(graph, is_joined, 0, ACROSS);
	for (uint32_t level = 0, bottom = graph_bottom(graph); level < bottom; level++)
		mark_neighbours(graph, is_joined, level, DOWN);
	EACH_VERTEX(at, graph)
		hosts += is_joined[at] ? graph->vertices[at].hosts : 0;
	return hosts;
}

/* Whether so many hosts in ten are below the top, and as many pairs of them are joined. */
static bool join_hosts(const struct graph *graph, unsigned tenths)
{
	uint32_t passed = 0, samples = 0, joined = 0, below_top = 0;

	EACH_VERTEX(at, graph) {
		below_top += graph->vertices[at].level ? graph->vertices[at].hosts : 0;
		passed += graph->vertices[at].hosts;
		for (; samples * graph->hosts < passed * SENDERS_SAMPLED; samples++)
			joined += count_joined(graph, at);
	}
	return 10 * below_top >= tenths * graph->hosts &&
	       10 * joined >= tenths * samples * graph->hosts;
}

bool levels_join_most_hosts(const struct graph *graph)
{
	return join_hosts(graph, 9);
}

bool levels_of_dragonfly_plus(struct graph *graph)
{
	g_autofree uint32_t *height = unset_array_new(graph->size);
	g_autofree uint32_t *level = unset_array_new(graph->size);
	uint32_t leaves = 0;

	mark_sure_leaves(graph, height, median_hosts(graph));
	EACH_VERTEX(at, graph) {
		leaves += !height[at];
		if (height[at] && touches_height(graph, height, at, 0))
			level[at] = 0;
	}
	graph_spread(graph, level);
	set_levels(graph, level);
	graph->shape = SHAPE_TREE;
	/* Or else any mesh with few hosts on would pass for one, and any tree of two tiers. */
	if (8 * leaves < graph->size || join_hosts(graph, 7))
		return false;
	graph->shape = SHAPE_DRAGONFLY_PLUS;
	return join_hosts(graph, 7);
}

void levels_below_roots(struct graph *graph, uint32_t *distance)
{
	uint32_t roots = 0;

	EACH_VERTEX(at, graph)
		roots += !distance[at];
	graph_spread(graph, distance);
	set_levels(graph, distance);
	graph->shape = roots > 1 ? SHAPE_TREE : SHAPE_ROOTED;
}

void levels_below_centre(struct graph *graph)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	uint32_t centre = 0, stride = DIV_ROUND_UP(graph->size, MAX_CENTRES_TRIED);
	uint64_t least = UINT64_MAX;

	for (uint32_t root = 0; root < graph->size; root += stride) {
		uint64_t hops = 0;

		graph_measure(graph, root, distance);
		EACH_VERTEX(at, graph)
			hops += (uint64_t)distance[at] * (graph->vertices[at].hosts + 1);
		if (hops < least) {
			least = hops;
			centre = root;
		}
	}
	graph_measure(graph, centre, distance);
	set_levels(graph, distance);
	graph->shape = SHAPE_MESH;
}

void levels_above_hosts(struct graph *graph)
{
	g_autofree uint32_t *height = unset_array_new(graph->size);

	EACH_VERTEX(at, graph)
		if (graph->vertices[at].hosts)
			height[at] = 0;
	graph_spread(graph, height);
	if (!invert(graph, height)) {
		levels_below_centre(graph);
		return;
	}
	set_levels(graph, height);
	graph->shape = SHAPE_TREE;
}

void levels_by_order(struct graph *graph, const uint32_t *order)
{
	g_autofree uint32_t *level = unset_array_new(graph->size);

	EACH_VERTEX(i, graph) {
		uint32_t at = order[i], nearest = FAR_AWAY;

		EACH_CHANNEL(out, graph, at)
			nearest = MIN(nearest, level[graph_far(graph, out)]);
		level[at] = nearest == FAR_AWAY ? 0 : nearest + 1;
	}
	set_levels(graph, level);
}
