#include "sm/model/mlid_capacity.h"

#define ALL_MLIDS (MLID_LAST - MLID_FIRST + 1)

static unsigned capacity_of(const struct node *node)
{
	return MIN(node->record.switch_info.mft_cap, ALL_MLIDS);
}

/* The least capacity that a switch has above that one, or zero. */
static unsigned next_capacity(const struct state *state, unsigned above)
{
	unsigned next = 0;

	EACH_SWITCH(node, state)
		if (capacity_of(node) > above && (!next || capacity_of(node) < next))
			next = capacity_of(node);
	return next;
}

unsigned mlid_capacity_of_all(const struct state *state)
{
	unsigned least = next_capacity(state, 0);

	return least ? least : ALL_MLIDS;
}

static bool has_host(const struct node *node)
{
	EACH_PORT(port, node)
		if (port->far && node_is_host(port->far->node))
			return true;
	return false;
}

static void mark_reached(const struct node *start, unsigned capacity, bool *is_reached)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	g_ptr_array_add(queue, (void *)start);
	is_reached[start->slot] = true;
	for (unsigned head = 0; head < queue->len; head++)
		EACH_PORT(port, (const struct node *)queue->pdata[head]) {
			const struct node *far = far_switch(port);

			if (far && !is_reached[far->slot] && capacity_of(far) >= capacity) {
				is_reached[far->slot] = true;
				g_ptr_array_add(queue, (void *)far);
			}
		}
}

static bool reaches_every_host(const struct state *state, unsigned capacity)
{
	g_autofree bool *is_reached = g_new0(bool, state->node_slots->len);
	bool is_first = true;

	EACH_SWITCH(node, state) {
		if (is_reached[node->slot] || !capacity_of(node) || !has_host(node))
			continue;
		if (!is_first || capacity_of(node) < capacity)
			return false;
		mark_reached(node, capacity, is_reached);
		is_first = false;
	}
	return true;
}

unsigned mlid_capacity(const struct state *state)
{
	unsigned capacity = mlid_capacity_of_all(state), next;

	while ((next = next_capacity(state, capacity)) && reaches_every_host(state, next))
		capacity = next;
	return capacity;
}

const struct node *mlid_limiting_switch(const struct state *state, unsigned capacity)
{
	const struct node *found = NULL;

	EACH_SWITCH(node, state)
		if (capacity_of(node) == capacity && (!found || has_host(node)))
			found = node;
	return found;
}
