#include "sm/plan/multicast/member_ports.h"

void member_ports_init(struct member_ports *member_ports)
{
	*member_ports =
		(struct member_ports){ g_array_new(false, false, sizeof(struct attachment)), 0 };
}

void member_ports_free(struct member_ports *member_ports)
{
	g_array_unref(member_ports->attachments);
}

void member_ports_restart(struct member_ports *member_ports)
{
	g_array_set_size(member_ports->attachments, 0);
	member_ports->next_guid = 0;
}

static void add_member(struct member_ports *member_ports, const struct member_record *member)
{
	const struct port *port = member_endport(member)->port;
	const struct port *home = port && port->number ? port->far : port;

	if (!home)
		return;

	struct attachment attachment = { home->node->slot, home->number,
					 member->join_state & JOIN_RECEIVES };

	g_array_append_val(member_ports->attachments, attachment);
}

bool member_ports_read_more(struct member_ports *member_ports, const struct state *state,
			    uint16_t mlid, int *budget)
{
	const struct group *group = state_group(state, mlid);

	if (!group || group->record.retired) {
		member_ports_restart(member_ports);
		return true;
	}
	for (GTreeNode *at = g_tree_lower_bound(group->members, &member_ports->next_guid); at;
	     at = g_tree_node_next(at)) {
		const struct member_record *member = g_tree_node_value(at);

		if (--*budget < 0) {
			member_ports->next_guid = member->gid_guid;
			return false;
		}
		add_member(member_ports, member);
	}
	return true;
}
