/* An incremental topological sort of the channel dependency graph, by two-way search. */
#include "sm/plan/routing/mesh/channel_order.h"

#include "sm/plan/routing/indices.h"
#include "sm/plan/routing/mesh/landmarks.h"

#include <string.h>

/* Channels looked at, after which no search begins. A time limit would not be repeatable. */
#define MAX_EFFORT 50000000
/* Looks for each channel and turn, after which new landmarks are worth their time. */
#define LANDMARK_EFFORT 4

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
	uint32_t *first;       /* by switch: the channel at its port 0 */
	uint32_t *first_after; /* by channel: that of the switch that it enters */
	struct dependencies *channels;
	uint32_t size, turn_count;
	/* By channel: the ports by which turns leave the next switch, and enter this one. */
	struct port_mask *turns[2];
	struct port_mask *refused; /* of the first kind, unless `refused_at` is out of date */
	uint32_t *refused_at;	   /* by channel: the revocations until then */
	/* By channel. They lie far apart, so that one moves without the rest. Some may be equal. */
	uint32_t *ranks;
	uint32_t searches, revocations;
	uint64_t effort, effort_at_landmarks;
	struct landmarks *landmarks;  /* or NULL */
	uint32_t *found_by;	      /* by channel: the last search, plus its direction */
	uint32_t *found[2], count[2]; /* by direction */
	uint32_t beyond[2];	      /* the nearest rank that each has met outside its range */
	struct visit *visits[2];      /* by direction and switch */
};

static uint32_t rank_spacing(const struct channel_order *order)
{
	return UINT32_MAX / (order->size + 1);
}

static void rank_in_turn(struct channel_order *order, const uint32_t *channels)
{
	for (uint32_t i = 0; i < order->size; i++)
		order->ranks[channels[i]] = (i + 1) * rank_spacing(order);
}

static uint32_t *sort_by_rank(const struct channel_order *order)
{
	uint32_t *channels = indices_new(order->size);

	sort_by_key(channels, order->size, order->ranks);
	return channels;
}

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
	order->first_after = g_new0(uint32_t, count);
	order->channels = g_new0(struct dependencies, count);
	order->turns[FORWARD] = g_new0(struct port_mask, count);
	order->turns[BACKWARD] = g_new0(struct port_mask, count);
	order->refused = g_new0(struct port_mask, count);
	order->refused_at = g_new0(uint32_t, count);
	order->ranks = indices_new(count);
	rank_in_turn(order, order->ranks);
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
			order->first_after[order->first[at] + port] = order->first[link->far];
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
	to->turn_count = from->turn_count;
}

void channel_order_free(struct channel_order *order)
{
	g_clear_pointer(&order->landmarks, landmarks_free);
	g_free(order->first);
	g_free(order->first_after);
	g_free(order->channels);
	g_free(order->turns[FORWARD]);
	g_free(order->turns[BACKWARD]);
	g_free(order->refused);
	g_free(order->refused_at);
	g_free(order->ranks);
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
		uint32_t rank = order->ranks[next];

		order->effort++;
		if (rank > highest)
			order->beyond[FORWARD] = MIN(order->beyond[FORWARD], rank);
		if (rank < lowest)
			order->beyond[BACKWARD] = MAX(order->beyond[BACKWARD], rank);
		if (rank < lowest || rank > highest)
			continue;
		if (order->found_by[next] == order->searches + !direction)
			return false;
		order->found_by[next] = order->searches + direction;
		order->found[direction][order->count[direction]++] = next;
	}
	return true;
}

/* Moves what one search has found just past a rank, in its order. */
static void move_found(struct channel_order *order, enum direction direction, uint32_t past)
{
	uint32_t *found = order->found[direction], count = order->count[direction];
	uint32_t beyond = order->beyond[direction];
	uint32_t room = direction == FORWARD ? beyond - past : past - beyond;
	uint32_t step = MIN(room, rank_spacing(order)) / (count + 1);

	if (step) {
		uint32_t rank = direction == FORWARD ? past : past - (count + 1) * step;

		sort_by_key(found, count, order->ranks);
		for (uint32_t i = 0; i < count; i++)
			order->ranks[found[i]] = rank += step;
		return;
	}

	/* The second sort keeps the order of the first among equals. */
	g_autofree uint32_t *all = sort_by_rank(order);

	for (uint32_t i = 0; i < count; i++)
		order->ranks[found[i]] = direction == FORWARD ? past + 1 : past - 1;
	sort_by_key(all, order->size, order->ranks);
	rank_in_turn(order, all);
	order->effort += order->size;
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
	order->beyond[FORWARD] = UINT32_MAX;
	order->beyond[BACKWARD] = 0;
	for (uint32_t i = 0;; i++)
		for (enum direction direction = FORWARD; direction <= BACKWARD; direction++) {
			if (!expand(order, direction, i, ranks[FORWARD], ranks[BACKWARD]))
				return false;
			if (order->count[direction] == i + 1) {
				move_found(order, direction, ranks[!direction]);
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
			sorter.predecessors[order->first_after[in] + port]++;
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

	memset(order->ranks, 0, order->size * sizeof(*order->ranks));
	for (uint32_t ranked = 0; ranked < order->size;) {
		struct sorter *from = by_wanted.head < by_wanted.tail ? &by_wanted : &by_admitted;
		uint32_t next = from->free[from->head++];

		if (order->ranks[next])
			continue;
		order->ranks[next] = ++ranked * rank_spacing(order);
		sorter_release(&by_wanted, order->first_after[next], &wanted[next]);
		sorter_release(&by_admitted, order->first_after[next], &admitted[next]);
	}
	sorter_clear(&by_wanted);
	sorter_clear(&by_admitted);
}

/* Most searches in a dense mesh end in a loop, and those are the long ones. */
static bool landmarks_show_loop(struct channel_order *order, uint32_t in, uint32_t out)
{
	if (order->effort - order->effort_at_landmarks >
	    (uint64_t)LANDMARK_EFFORT * (order->size + order->turn_count)) {
		struct turn_graph graph = { order->size, order->turns[FORWARD],
					    order->first_after };
		g_autofree uint32_t *sorted = sort_by_rank(order);

		g_clear_pointer(&order->landmarks, landmarks_free);
		order->landmarks = landmarks_new(&graph, sorted);
		order->effort_at_landmarks = order->effort;
	}
	return order->landmarks && landmarks_show_path(order->landmarks, out, in);
}

bool channel_order_admit(struct channel_order *order, struct turn turn)
{
	if (channel_order_has(order, turn))
		return true;

	uint32_t in = channel_in(order, turn), out = channel_out(order, turn);
	struct port_mask *refused = &order->refused[in];

	if (order->ranks[in] >= order->ranks[out]) {
		if (order->effort > MAX_EFFORT)
			return false;
		if (order->refused_at[in] != order->revocations)
			*refused = (struct port_mask){ 0 };
		order->refused_at[in] = order->revocations;
		if (port_mask_has(refused, turn.out) || landmarks_show_loop(order, in, out) ||
		    !put_before(order, in, out)) {
			port_mask_set(refused, turn.out, true);
			return false;
		}
	}
	port_mask_set(&order->turns[FORWARD][in], turn.out, true);
	port_mask_set(&order->turns[BACKWARD][out], turn.in, true);
	order->turn_count++;
	return true;
}

bool channel_order_has(const struct channel_order *order, struct turn turn)
{
	return port_mask_has(&order->turns[FORWARD][channel_in(order, turn)], turn.out);
}

void channel_order_revoke(struct channel_order *order, struct turn turn)
{
	order->turn_count -= channel_order_has(order, turn);
	port_mask_set(&order->turns[FORWARD][channel_in(order, turn)], turn.out, false);
	port_mask_set(&order->turns[BACKWARD][channel_out(order, turn)], turn.in, false);
	order->revocations++;
	g_clear_pointer(&order->landmarks, landmarks_free);
}

void channel_order_describe(const struct channel_order *order, struct route_plan *plan)
{
	g_autofree uint32_t *channels = sort_by_rank(order);
	g_autofree uint32_t *places = g_new(uint32_t, order->size);

	for (uint32_t i = 0; i < order->size; i++)
		places[channels[i]] = i;
	for (uint32_t at = 0; at < plan->switch_count; at++)
		for (unsigned port = 1; port <= plan->switches[at].port_count; port++)
			plan->switches[at].links[port].rank = places[order->first[at] + port];
}
