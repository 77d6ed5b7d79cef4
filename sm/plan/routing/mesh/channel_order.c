/* Pearce and Kelly's dynamic topological sort, of the channel dependency graph. */
#include "sm/plan/routing/mesh/channel_order.h"

#include "sm/plan/routing/indices.h"

enum direction {
	FORWARD,
	BACKWARD,
};

/* One for each port of each switch, for the channel that leaves by it. Small, for the searches. */
struct dependencies {
	uint32_t near, far; /* the channels at port 0 of the two switches */
	uint32_t back;
	uint32_t search; /* the last that found it */
};

struct channel_order {
	uint32_t *first; /* by switch: the channel at its port 0 */
	struct dependencies *channels;
	uint32_t size;
	/* By channel: the ports by which turns leave the next switch, and enter this one. */
	struct port_mask *turns[2];
	struct port_mask *refused; /* of the first kind, unless `refused_at` is out of date */
	uint32_t *refused_at;	   /* by channel: the revocations until then */
	uint32_t *ranks, *by_rank;
	uint32_t searches, revocations;
	uint32_t *found[2], count[2]; /* by direction */
	uint32_t *free_ranks;
	uint64_t *is_free; /* a bit for each rank, while they are shared out */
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
	order->size = count;
	order->channels = g_new0(struct dependencies, count);
	order->turns[FORWARD] = g_new0(struct port_mask, count);
	order->turns[BACKWARD] = g_new0(struct port_mask, count);
	order->refused = g_new0(struct port_mask, count);
	order->refused_at = g_new0(uint32_t, count);
	order->ranks = indices_new(count);
	order->by_rank = indices_new(count);
	order->is_free = g_new0(uint64_t, count / 64 + 1);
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
	g_free(order->turns[FORWARD]);
	g_free(order->turns[BACKWARD]);
	g_free(order->refused);
	g_free(order->refused_at);
	g_free(order->ranks);
	g_free(order->by_rank);
	g_free(order->is_free);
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
	uint32_t found = order->found[direction][index];
	const struct dependencies *from = &order->channels[found];

	EACH_PORT_IN(port, &order->turns[direction][found]) {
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

/* Sorts what the searches found by rank, and lists those ranks. A bitmap is quicker than a sort. */
static void sort_found(struct channel_order *order, uint32_t lowest, uint32_t highest)
{
	uint32_t sorted[2] = { 0 };

	for (enum direction direction = FORWARD; direction <= BACKWARD; direction++)
		for (uint32_t i = 0; i < order->count[direction]; i++) {
			uint32_t rank = order->ranks[order->found[direction][i]];

			order->is_free[rank / 64] |= UINT64_C(1) << rank % 64;
		}
	for (uint32_t word = lowest / 64; word <= highest / 64; word++)
		for (uint64_t *bits = &order->is_free[word]; *bits; *bits &= *bits - 1) {
			uint32_t rank = 64 * word + __builtin_ctzll(*bits),
				 channel = order->by_rank[rank];
			bool is_before =
				order->channels[channel].search == order->searches + BACKWARD;

			order->free_ranks[sorted[FORWARD] + sorted[BACKWARD]] = rank;
			order->found[is_before][sorted[is_before]++] = channel;
		}
}

/* The two sets share out the ranks that they had, and what precedes the turn takes the lower. */
static void reorder(struct channel_order *order, uint32_t in, uint32_t out)
{
	const uint32_t *before = order->found[BACKWARD], *after = order->found[FORWARD];
	uint32_t befores = order->count[BACKWARD], afters = order->count[FORWARD];

	sort_found(order, order->ranks[out], order->ranks[in]);
	for (uint32_t i = 0; i < befores + afters; i++) {
		uint32_t channel = i < befores ? before[i] : after[i - befores];

		order->ranks[channel] = order->free_ranks[i];
		order->by_rank[order->free_ranks[i]] = channel;
	}
}

/* Kahn's topological sort, by one set of turns. */
struct sorter {
	uint32_t *predecessors;	    /* by channel: how many have no rank yet */
	uint32_t *free, head, tail; /* a queue of those that have none */
};

static struct sorter sorter_new(const struct channel_order *order, const struct port_mask *turns)
{
	struct sorter sorter = { g_new0(uint32_t, order->size),
				 .free = g_new0(uint32_t, order->size) };

	for (uint32_t in = 0; in < order->size; in++)
		EACH_PORT_IN(port, &turns[in])
			sorter.predecessors[order->channels[in].far + port]++;
	for (uint32_t channel = 0; channel < order->size; channel++)
		if (!sorter.predecessors[channel])
			sorter.free[sorter.tail++] = channel;
	return sorter;
}

static void sorter_release(struct sorter *sorter, uint32_t far, const struct port_mask *ports)
{
	EACH_PORT_IN(port, ports)
		if (!--sorter->predecessors[far + port])
			sorter->free[sorter->tail++] = far + port;
}

static void sorter_clear(struct sorter *sorter)
{
	g_free(sorter->predecessors);
	g_free(sorter->free);
}

/* Where the wanted turns close a loop, any channel may come next that the admitted ones allow. */
void channel_order_prepare(struct channel_order *order, const struct turn *turns, uint32_t count)
{
	const struct port_mask *admitted = order->turns[FORWARD];
	g_autofree struct port_mask *wanted = g_memdup2(admitted, order->size * sizeof(*admitted));

	for (uint32_t i = 0; i < count; i++)
		port_mask_set(&wanted[channel_in(order, turns[i])], turns[i].out, true);

	struct sorter by_wanted = sorter_new(order, wanted),
		      by_admitted = sorter_new(order, admitted);

	unset_array(order->ranks, order->size);
	for (uint32_t rank = 0; rank < order->size;) {
		struct sorter *from = by_wanted.head < by_wanted.tail ? &by_wanted : &by_admitted;
		uint32_t next = from->free[from->head++];

		if (order->ranks[next] != UINT32_MAX)
			continue;
		order->by_rank[rank] = next;
		order->ranks[next] = rank++;
		sorter_release(&by_wanted, order->channels[next].far, &wanted[next]);
		sorter_release(&by_admitted, order->channels[next].far, &admitted[next]);
	}
	sorter_clear(&by_wanted);
	sorter_clear(&by_admitted);
}

bool channel_order_admit(struct channel_order *order, struct turn turn)
{
	uint32_t in = channel_in(order, turn), out = channel_out(order, turn);
	struct port_mask *refused = &order->refused[in];

	if (order->ranks[in] > order->ranks[out]) {
		if (order->refused_at[in] != order->revocations)
			*refused = (struct port_mask){ 0 };
		order->refused_at[in] = order->revocations;
		if (port_mask_has(refused, turn.out) || !search(order, in, out)) {
			port_mask_set(refused, turn.out, true);
			return false;
		}
		reorder(order, in, out);
	}
	port_mask_set(&order->turns[FORWARD][in], turn.out, true);
	port_mask_set(&order->turns[BACKWARD][out], turn.in, true);
	return true;
}

bool channel_order_has(const struct channel_order *order, struct turn turn)
{
	return port_mask_has(&order->turns[BACKWARD][channel_out(order, turn)], turn.in);
}

void channel_order_revoke(struct channel_order *order, struct turn turn)
{
	port_mask_set(&order->turns[FORWARD][channel_in(order, turn)], turn.out, false);
	port_mask_set(&order->turns[BACKWARD][channel_out(order, turn)], turn.in, false);
	order->revocations++;
}

uint32_t channel_order_rank(const struct channel_order *order, uint32_t at, uint8_t port)
{
	return order->ranks[order->first[at] + port];
}
