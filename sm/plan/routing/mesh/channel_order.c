/* An incremental topological sort of the channel dependency graph, by two-way search. */
#include "sm/plan/routing/mesh/channel_order.h"

#include "sm/plan/routing/indices.h"

#include <string.h>

/* Channels looked at, after which no search begins. A time limit would not be repeatable. */
#define MAX_EFFORT 50000000
/* So many are moved in the time of one look. */
#define MOVES_PER_LOOK 12

enum direction {
	FORWARD,
	BACKWARD,
};

/* One for each port of each switch, for the channel that leaves by it. Small, for the searches. */
struct dependencies {
	uint32_t near, far; /* the two switches */
	uint32_t back;
};

/* The ports of a switch that a search has looked through. */
struct visit {
	struct port_mask ports;
	uint32_t search;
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
	uint64_t effort;
	uint32_t *found_by;	      /* by channel: the last search, plus its direction */
	uint32_t *found[2], count[2]; /* by direction */
	struct visit *visits[2];      /* by direction and switch */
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
	order->found_by = g_new0(uint32_t, count);
	order->found[FORWARD] = g_new(uint32_t, count);
	order->found[BACKWARD] = g_new(uint32_t, count);
	order->visits[FORWARD] = g_new0(struct visit, plan->switch_count);
	order->visits[BACKWARD] = g_new0(struct visit, plan->switch_count);
	for (uint32_t at = 0; at < plan->switch_count; at++)
		for (unsigned port = 1; port <= plan->switches[at].port_count; port++) {
			const struct route_link *link = &plan->switches[at].links[port];
			struct dependencies *channel = &order->channels[order->first[at] + port];

			if (!route_plan_far_end(plan, at, port))
				continue;
			*channel =
				(struct dependencies){ at, link->far,
						       order->first[link->far] + link->far_port };
		}
	return order;
}

void channel_order_copy(struct channel_order *to, const struct channel_order *from)
{
	memcpy(to->turns[FORWARD], from->turns[FORWARD], to->size * sizeof(struct port_mask));
	memcpy(to->turns[BACKWARD], from->turns[BACKWARD], to->size * sizeof(struct port_mask));
	memcpy(to->ranks, from->ranks, to->size * sizeof(*to->ranks));
	memcpy(to->by_rank, from->by_rank, to->size * sizeof(*to->by_rank));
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
	g_free(order->found_by);
	g_free(order->found[FORWARD]);
	g_free(order->found[BACKWARD]);
	g_free(order->visits[FORWARD]);
	g_free(order->visits[BACKWARD]);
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

/* The channel at port 0 of the switch that this one enters. */
static uint32_t first_after(const struct channel_order *order, uint32_t channel)
{
	return order->first[order->channels[channel].far];
}

static void set_rank(struct channel_order *order, uint32_t channel, uint32_t rank)
{
	order->ranks[channel] = rank;
	order->by_rank[rank] = channel;
}

/* Those of the ports that this search has yet to look through. */
static struct port_mask take_new_ports(struct visit *visit, uint32_t search, struct port_mask ports)
{
	if (visit->search != search)
		*visit = (struct visit){ .search = search };
	port_mask_remove(&ports, &visit->ports);
	port_mask_add(&visit->ports, &ports);
	return ports;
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
	uint32_t at = direction == FORWARD ? from->far : from->near, first = order->first[at];
	struct port_mask ports = take_new_ports(&order->visits[direction][at], order->searches,
						order->turns[direction][found]);

	order->effort++;
	EACH_PORT_IN(port, &ports) {
		uint32_t next =
			direction == FORWARD ? first + port : order->channels[first + port].back;

		order->effort++;
		if (order->ranks[next] < lowest || order->ranks[next] > highest)
			continue;
		if (order->found_by[next] == order->searches + !direction)
			return false;
		order->found_by[next] = order->searches + direction;
		order->found[direction][order->count[direction]++] = next;
	}
	return true;
}

/* Moves what one search has found to the far end of the ranks that it searched, in its order. */
static void move_found(struct channel_order *order, enum direction direction, uint32_t from,
		       uint32_t to)
{
	const uint32_t step = direction == FORWARD ? 1 : -1, mark = order->searches + direction;
	uint32_t *moved = order->found[direction], count = 0, vacant = from;

	for (uint32_t rank = from; rank != to + step; rank += step) {
		uint32_t channel = order->by_rank[rank];

		if (order->found_by[channel] == mark) {
			moved[count++] = channel;
		} else {
			set_rank(order, channel, vacant);
			vacant += step;
		}
	}
	for (uint32_t i = 0; i < count; i++, vacant += step)
		set_rank(order, moved[i], vacant);
}

/*
 * Ranks `in` below `out`, unless it follows from that. What follows `out` and what precedes `in`
 * are sought by turns: a loop then shows soonest, and only the smaller set is found whole and
 * moved.
 */
static bool put_before(struct channel_order *order, uint32_t in, uint32_t out)
{
	const uint32_t ranks[] = { [FORWARD] = order->ranks[out], [BACKWARD] = order->ranks[in] };

	order->searches += 2;
	order->found[FORWARD][0] = out;
	order->found[BACKWARD][0] = in;
	order->found_by[out] = order->searches + FORWARD;
	order->found_by[in] = order->searches + BACKWARD;
	order->count[FORWARD] = order->count[BACKWARD] = 1;
	for (uint32_t i = 0;; i++)
		for (enum direction direction = FORWARD; direction <= BACKWARD; direction++) {
			if (!expand(order, direction, i, ranks[FORWARD], ranks[BACKWARD]))
				return false;
			if (order->count[direction] == i + 1) {
				move_found(order, direction, ranks[direction], ranks[!direction]);
				order->effort +=
					(ranks[BACKWARD] - ranks[FORWARD]) / MOVES_PER_LOOK;
				return true;
			}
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
			sorter.predecessors[first_after(order, in) + port]++;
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
		set_rank(order, next, rank++);
		sorter_release(&by_wanted, first_after(order, next), &wanted[next]);
		sorter_release(&by_admitted, first_after(order, next), &admitted[next]);
	}
	sorter_clear(&by_wanted);
	sorter_clear(&by_admitted);
}

bool channel_order_admit(struct channel_order *order, struct turn turn)
{
	if (channel_order_has(order, turn))
		return true;

	uint32_t in = channel_in(order, turn), out = channel_out(order, turn);
	struct port_mask *refused = &order->refused[in];

	if (order->ranks[in] > order->ranks[out]) {
		if (order->effort > MAX_EFFORT)
			return false;
		if (order->refused_at[in] != order->revocations)
			*refused = (struct port_mask){ 0 };
		order->refused_at[in] = order->revocations;
		if (port_mask_has(refused, turn.out) || !put_before(order, in, out)) {
			port_mask_set(refused, turn.out, true);
			return false;
		}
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
