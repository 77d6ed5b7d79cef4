#include "sm/plan/multicast/branches.h"

bool branch_may_take(const struct port *port)
{
	const struct endport *far = port->far->node->ports->endport;

	return link_is_sound(port) || node_route(port->node, far->record.lid) == port->number;
}

bool branch_is_last_resort(const struct tree *tree, const struct port *port)
{
	return tree->takes_quarantined && vertex_at(tree, port->far) && link_quarantine(port) &&
	       !link_is_drained(port) && port->info.state == PORT_ACTIVE &&
	       port->far->info.state == PORT_ACTIVE;
}

bool branch_leads_back(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) &&
	       port->far->node->record.rank < port->node->record.rank && branch_may_take(port);
}

void vertex_set_port(struct vertex *vertex, unsigned number, bool on)
{
	if (vertex_has_port(vertex, number) != on)
		vertex->masks[number / MFT_PORTS_PER_POSITION] ^=
			1U << number % MFT_PORTS_PER_POSITION;
}

struct vertex *branches_part_of(struct vertex *vertex)
{
	for (; vertex->set_parent; vertex = vertex->set_parent)
		if (vertex->set_parent->set_parent)
			vertex->set_parent = vertex->set_parent->set_parent;
	return vertex;
}

static void set_branch(const struct tree *tree, const struct port *port, bool on)
{
	const struct port *ends[] = { port, port->far };

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		vertex_set_port(vertex_at(tree, ends[i]), ends[i]->number, on);
		vertex_at(tree, ends[i])->branches += on ? 1 : -1;
	}
	MAX(vertex_at(tree, port), vertex_at(tree, port->far))->parents += on ? 1 : -1;
}

bool branches_add(const struct tree *tree, const struct port *port)
{
	struct vertex *near = branches_part_of(vertex_at(tree, port)),
		      *far = branches_part_of(vertex_at(tree, port->far));

	if (near != far) {
		near->set_parent = far;
		set_branch(tree, port, true);
	}
	return vertex_has_port(vertex_at(tree, port), port->number);
}

void branches_prune(const struct tree *tree)
{
	EACH_VERTEX(at, tree)
		for (struct vertex *leaf = at; !leaf->has_member && leaf->branches == 1;) {
			const struct port *port = leaf->node->ports;

			while (!vertex_has_port(leaf, port->number))
				port++;
			set_branch(tree, port, false);
			leaf = vertex_at(tree, port->far);
		}
}
