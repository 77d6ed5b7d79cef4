#include "sm/model/drain_use.h"

#include <string.h>

static const struct port *first_host_port(const struct node *node)
{
	EACH_PORT(port, node)
		if (port->far && node_is_host(port->far->node))
			return port;
	return NULL;
}

/* Whether a drain of `target`, which may be NULL, takes in the cable at a port. */
static bool covers(const struct port *target, const struct port *port)
{
	if (!target || target->number)
		return target == port || target == port->far;
	return target->node == port->node || target->node == port->far->node;
}

/* A way to a switch is as good as its worst hop. */
enum way {
	WAY_NONE,
	WAY_DRAINED,
	WAY_UNSOUND,
	WAY_SOUND,
};

/* A switch that takes no Set cannot be given the routes that would have to move to it. */
static enum way judge_hop(const struct node *root, const struct port *port)
{
	if (link_is_drained(port))
		return WAY_DRAINED;
	return link_is_sound(port) && (port->node == root || node_takes_sets(port->node))
		       ? WAY_SOUND
		       : WAY_UNSOUND;
}

/* By slot, to be freed: the best way from the root to each switch. */
static uint8_t *find_ways(const struct state *state, const struct node *root,
			  const struct port *without)
{
	uint8_t *ways = g_new0(uint8_t, state->node_slots->len);
	GQueue improved = G_QUEUE_INIT;

	ways[root->slot] = WAY_SOUND;
	for (const struct node *node = root; node; node = g_queue_pop_head(&improved))
		EACH_PORT(port, node) {
			const struct node *next = far_switch(port);

			if (!next || ways[next->slot] >= ways[node->slot] || covers(without, port))
				continue;

			enum way way = MIN(ways[node->slot], judge_hop(root, port));

			if (way > ways[next->slot]) {
				ways[next->slot] = way;
				g_queue_push_tail(&improved, (void *)next);
			}
		}
	return ways;
}

static char *who_is_cut_off(const struct config *config, const struct state *state,
			    const struct node *root, const struct port *target)
{
	static const char *const fates[] = {
		[WAY_NONE] = "have no other way to the rest",
		[WAY_DRAINED] = "have no other way that is not drained already",
		[WAY_UNSOUND] =
			("would depend on a link that is in quarantine or not Active, or on "
			 "a switch that takes no Set"),
	};
	g_autofree uint8_t *before = find_ways(state, root, NULL);
	g_autofree uint8_t *after = find_ways(state, root, target);

	EACH_SWITCH(node, state)
		if (after[node->slot] < before[node->slot] && first_host_port(node))
			return g_strdup_printf("the hosts on %s %s", node_name(config, node).text,
					       fates[after[node->slot]]);
	return NULL;
}

static const struct node *find_unwritable_leaf(const struct port *target)
{
	EACH_PORT(port, target->node) {
		if (!far_switch(port) || !covers(target, port))
			continue;
		if (!node_takes_sets(port->node) && first_host_port(port->node))
			return port->node;
		if (!node_takes_sets(far_switch(port)) && first_host_port(far_switch(port)))
			return far_switch(port);
	}
	return NULL;
}

char *drain_obstacle(const struct config *config, const struct state *state, const struct port *own,
		     const struct port *port)
{
	const struct node *root = own ? nearest_switch(own) : NULL;

	if (!node_is_switch(port->node) || (port->far && !far_switch(port)))
		return g_strdup("only a switch, or a cable between switches, can be drained");
	if (!root)
		return g_strdup("the master is on no switch");

	const struct port *host = port->number ? NULL : first_host_port(port->node);
	const struct node *leaf = find_unwritable_leaf(port);

	if (host)
		return g_strdup_printf("hosts hang from it, such as %s; shut them down first",
				       node_name(config, host->far->node).text);
	if (port == own)
		return g_strdup("the master runs on it");
	if (leaf)
		return g_strdup_printf("%s takes no Set, so the routes of its hosts cannot move",
				       node_name(config, leaf).text);
	return who_is_cut_off(config, state, root, port);
}

/* Follows one LID or MLID from switch to switch, in search of one with hosts. */
struct walk {
	unsigned lid, number;
	unsigned *seen_in; /* by slot: the number of the last walk that came by */
};

static bool sends(const struct port *port, unsigned lid)
{
	if (lid < MLID_FIRST)
		return node_route(port->node, lid) == port->number;

	const struct mft_block *block =
		node_mft_block(port->node, (lid - MLID_FIRST) / MFT_BLOCK_SIZE,
			       port->number / MFT_PORTS_PER_POSITION);

	return block &&
	       block->masks[lid % MFT_BLOCK_SIZE] >> port->number % MFT_PORTS_PER_POSITION & 1;
}

/* It does not go back through `entry`. */
static bool finds_host(struct walk *walk, const struct port *entry, bool upstream)
{
	if (walk->seen_in[entry->node->slot] == walk->number)
		return false;
	walk->seen_in[entry->node->slot] = walk->number;
	if (first_host_port(entry->node))
		return true;
	EACH_PORT(port, entry->node)
		if (port != entry && far_switch(port) &&
		    sends(upstream ? port->far : port, walk->lid) &&
		    finds_host(walk, port->far, upstream))
			return true;
	return false;
}

static bool leads_to_host(struct walk *walk, const struct port *entry, unsigned lid, bool upstream)
{
	walk->lid = lid;
	walk->number++;
	return finds_host(walk, entry, upstream);
}

static bool carries_unicast(const struct state *state, struct walk *walk, const struct port *port)
{
	for (unsigned block = 0; block < node_lft_blocks(port->node); block++) {
		const uint8_t *ports = node_lft_block(port->node, block);

		if (!ports || !memchr(ports, port->number, LFT_BLOCK_SIZE))
			continue;
		for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
			unsigned lid = block * LFT_BLOCK_SIZE + i;
			const struct endport *to =
				ports[i] == port->number ? state_endport_by_lid(state, lid) : NULL;

			if (to && node_is_host(to->port->node) &&
			    leads_to_host(walk, port, lid, true))
				return true;
		}
	}
	return false;
}

static bool carries_multicast(const struct state *state, struct walk *walk, const struct port *port)
{
	EACH_GROUP(group, state)
		if (sends(port, group->record.mlid) && !group->record.retired &&
		    leads_to_host(walk, port, group->record.mlid, true) &&
		    leads_to_host(walk, port->far, group->record.mlid, false))
			return true;
	return false;
}

static bool carries(const struct state *state, struct walk *walk, const struct port *port)
{
	return carries_unicast(state, walk, port) || carries_multicast(state, walk, port);
}

const struct port *drain_used_by(const struct state *state, const struct drain_record *record)
{
	const struct port *target = drain_port(state, record);
	g_autofree unsigned *seen_in = g_new0(unsigned, state->node_slots->len);
	struct walk walk = { .seen_in = seen_in };

	if (!target)
		return NULL;
	EACH_PORT(port, target->node) {
		if (!port->far || !covers(target, port))
			continue;
		if (node_is_host(port->far->node) ||
		    (far_switch(port) && carries(state, &walk, port->far)))
			return port->far;
		/* What leaves a switch without hosts has entered it. */
		if (target->number && far_switch(port) && carries(state, &walk, port))
			return port;
	}
	return NULL;
}

const struct port *drain_port(const struct state *state, const struct drain_record *record)
{
	const struct port *port = state_port(state, record->node_guid, record->number);

	return port && (port->far || !port->number) ? port : NULL;
}

struct name drain_switch_name(const struct config *config, const struct drain_record *record)
{
	struct node node = { .record.guid = record->node_guid };

	memcpy(node.record.description, record->description, sizeof record->description);
	return node_name(config, &node);
}

struct name drain_name(const struct config *config, const struct drain_record *record)
{
	struct name name = drain_switch_name(config, record);
	size_t length = strlen(name.text);

	if (record->number)
		g_snprintf(name.text + length, sizeof name.text - length, " port %u",
			   record->number);
	return name;
}
