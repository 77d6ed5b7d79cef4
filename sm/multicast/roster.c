#include "sm/multicast/roster.h"

void roster_init(struct roster *roster)
{
	*roster = (struct roster){ g_array_new(false, false, sizeof(struct attachment)), 0 };
}

void roster_free(struct roster *roster)
{
	g_array_unref(roster->attachments);
}

void roster_restart(struct roster *roster)
{
	g_array_set_size(roster->attachments, 0);
	roster->next_guid = 0;
}

static void add_member(struct roster *roster, const struct state *state,
		       const struct member_fact *member)
{
	const struct port *port = state_port_by_guid(state, member->guid);
	const struct port *home = port && port->number ? port->far : port;

	if (!home)
		return;

	struct attachment attachment = { home->node->slot, home->number,
					 member->join_state & JOIN_RECEIVES };

	g_array_append_val(roster->attachments, attachment);
}

bool roster_read_more(struct roster *roster, const struct state *state, uint16_t mlid,
		      int *allowance)
{
	const struct group *group = state_group(state, mlid);

	if (!group || group->fact.retired) {
		roster_restart(roster);
		return true;
	}
	for (GTreeNode *at = g_tree_lower_bound(group->members, &roster->next_guid); at;
	     at = g_tree_node_next(at)) {
		const struct member_fact *member = g_tree_node_value(at);

		if (--*allowance < 0) {
			roster->next_guid = member->gid_guid;
			return false;
		}
		add_member(roster, state, member);
	}
	return true;
}
