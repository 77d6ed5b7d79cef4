/* Pearce and Kelly's dynamic topological sort, of the channel dependency graph. */
#include "sm/plan/routing/mesh/channel_order.h"

#include "sm/plan/routing/indices.h"

enum direction {
	FORWARD,
	BACKWARD,
};

/* One for each port of each switch, for the channel that leaves by it. */
struct dependencies {
	/* The ports by which turns go on from the next switch, and come into this one. */
	struct port_mask turns[2];
	struct port_mask refused; /* of the first kind, unless `revocations` is out of date */
	uint32_t revocations;
	uint32_t near, far; /* the channels at port 0 of the two switches */
	uint32_t back;
	uint32_t search; /* the last that found it */
};

struct channel_order {
	uint32_t *first; /* by switch: the channel at its port 0 */
	struct dependencies *channels;
	uint32_t *ranks;
	uint32_t searches, revocations;
	uint32_t *found[2], count[2]; /* by direction */
	uint32_t *free_ranks;
};

struct channel_order *channel_order_new(const struct route_plan *plan)
{
	struct channel_order *order = g_new0(struct channel_order, 1);
	uint32_t count = 0;

	order->first = g_new(uint32_t, plan->switch_count);
	for (uint32_t at = 0; at < plan->switch_count; at++) {
		order->first[at] = count;
		count += plan->switches[at].port_count + 1;
	}
	order->channels = g_new0(struct dependencies, count);
	order->ranks = indices_new(count);
	order->found[FORWARD] = g_new(uint32_t, count);
	order->found[BACKWARD] = g_new(uint32_t, count);
	order->free_ranks = g_new(uint32_t, count);
	for (uint32_t at = 0; at < plan->switch_count; at++)
		for (unsigned port = 1; port <= plan->switches[at].port_count; port++) {
			const struct route_link *link = &plan->switches[at].links[port];
			struct dependencies *channel = &order->channels[order->first[at] + port];

			if (!route_plan_far_end(plan, at, port))
				continue;
			channel->near = order->first[at];
			channel->far = order->first[link->far];
			channel->back = channel->far + link->far_port;
		}
	return order;
}

void channel_order_free(struct channel_order *order)
{
	g_free(order->first);
	g_free(order->channels);
	g_free(order->ranks);
	g_free(order->found[FORWARD]);
	g_free(order->found[BACKWARD]);
	g_free(order->free_ranks);
	g_free(order);
}

static uint32_t channel_in(const struct channel_order *order, struct turn turn)
{
	return order->channels[order->first[turn.at] + turn.in].back;
}

static uint32_t channel_out(const struct channel_order *order, struct turn turn)
{
	return order->first[turn.at] + turn.out;
}

/*
 * Takes the search of one direction a step on, among the ranks between those of the turn's two
 * channels. Returns false if it has met the other search, so that the turn would close a loop.
 */
static bool expand(struct channel_order *order, enum direction direction, uint32_t index,
		   uint32_t lowest, uint32_t highest)
{
	const struct dependencies *from = &order->channels[order->found[direction][index]];

	EACH_PORT_IN(port, &from->turns[direction]) {
		uint32_t next = direction == FORWARD ? from->far + port
						     : order->channels[from->near + port].back;
		uint32_t *search = &order->channels[next].search;

		if (order->ranks[next] < lowest || order->ranks[next] > highest ||
		    *search == order->searches + direction)
			continue;
		if (*search == order->searches + !direction)
			return false;
		*search = order->searches + direction;
		order->found[direction][order->count[direction]++] = next;
	}
	return true;
}

/* Finds what follows `out` and what precedes `in`. By turns, since a loop then shows soonest. */
static bool search(struct channel_order *order, uint32_t in, uint32_t out)
{
	uint32_t lowest = order->ranks[out], highest = order->ranks[in];

	order->searches += 2;
	order->found[FORWARD][0] = out;
	order->found[BACKWARD][0] = in;
	order->channels[out].search = order->searches + FORWARD;
	order->channels[in].search = order->searches + BACKWARD;
	order->count[FORWARD] = order->count[BACKWARD] = 1;
	for (uint32_t i = 0; i < MAX(order->count[FORWARD], order->count[BACKWARD]); i++)
		for (enum direction direction = FORWARD; direction <= BACKWARD; direction++)
			if (i < order->count[direction] &&
			    !expand(order, direction, i, lowest, highest))
				return false;
	return true;
}

/* The two sets share out the ranks that they had, and what precedes the turn takes the lower. */
static void reorder(struct channel_order *order)
{
	uint32_t *before = order->found[BACKWARD], *after = order->found[FORWARD];
	uint32_t befores = order->count[BACKWARD], afters = order->count[FORWARD];

	sort_by_key(before, befores, order->ranks);
	sort_by_key(after, afters, order->ranks);
	for (uint32_t b = 0, a = 0; b + a < befores + afters;) {
		uint32_t *rank = &order->free_ranks[b + a];
		bool is_before = a == afters ||
				 (b < befores && order->ranks[before[b]] < order->ranks[after[a]]);

		*rank = order->ranks[is_before ? before[b++] : after[a++]];
	}
	for (uint32_t i = 0; i < befores + afters; i++)
		order->ranks[i < befores ? before[i] : after[i - befores]] = order->free_ranks[i];
}

bool channel_order_admit(struct channel_order *order, struct turn turn)
{
	uint32_t in = channel_in(order, turn), out = channel_out(order, turn);
	struct dependencies *from = &order->channels[in];

	if (order->ranks[in] > order->ranks[out]) {
		if (from->revocations != order->revocations)
			from->refused = (struct port_mask){ 0 };
		from->revocations = order->revocations;
		if (port_mask_has(&from->refused, turn.out) || !search(order, in, out)) {
			port_mask_set(&from->refused, turn.out, true);
			return false;
		}
		reorder(order);
	}
	port_mask_set(&from->turns[FORWARD], turn.out, true);
	port_mask_set(&order->channels[out].turns[BACKWARD], turn.in, true);
	return true;
}

bool channel_order_has(const struct channel_order *order, struct turn turn)
{
	return port_mask_has(&order->channels[channel_out(order, turn)].turns[BACKWARD], turn.in);
}

void channel_order_revoke(struct channel_order *order, struct turn turn)
{
	port_mask_set(&order->channels[channel_in(order, turn)].turns[FORWARD], turn.out, false);
	port_mask_set(&order->channels[channel_out(order, turn)].turns[BACKWARD], turn.in, false);
	order->revocations++;
}

uint32_t channel_order_rank(const struct channel_order *order, uint32_t at, uint8_t port)
{
	return order->ranks[order->first[at] + port];
}
