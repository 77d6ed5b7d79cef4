/* Memberships of multicast groups: all, or those of one group, one port, or both. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/commands/request.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/cursor.h"
#include "ha/daemon/listings/registrant.h"
#include "sm/model/names.h"

#include <arpa/inet.h>

struct members {
	struct cursor cursor;
	uint64_t port_guid; /* zero: any */
	unsigned mlid, last_mlid;
	uint64_t next_gid_guid;
};

static json_t *join_state_json(uint8_t join_state)
{
	static const char *const names[] = { "full", "non-member", "send-only non-member",
					     "send-only full" };
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned bit = 0; bit < G_N_ELEMENTS(names); bit++)
		if (join_state & 1U << bit)
			g_string_append_printf(text, "%s%s", text->len ? ", " : "", names[bit]);
	return json_string(text->str);
}

static json_t *member_json(const struct daemon *daemon, const struct group *group,
			   const struct member_record *member)
{
	const struct state *state = twin_state(daemon->twin);
	json_t *row = json_pack("{s:o, s:s}", "mlid", hex_json(member->mlid), "mgid",
				gid_name(group->record.attribute.mgid).text);

	json_object_update_new(
		row, registrant_json(daemon, state_endport(state, member->guid), member->gid_guid));
	json_object_set_new(row, "join_state", join_state_json(member->join_state));
	json_object_set_new(row, "proxy_guid", guid_json(member->proxy_guid));
	return row;
}

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct members *members = (struct members *)cursor;
	const struct group *group = state_group_from(twin_state(daemon->twin), members->mlid);

	if (!group || group->record.mlid > members->last_mlid)
		return false;
	if (group->record.mlid != members->mlid)
		members->next_gid_guid = 0;

	const struct member_record *member =
		guid_tree_ceiling(group->members, members->next_gid_guid);

	if (member && (!members->port_guid || member->guid == members->port_guid))
		json_append_row(text, member_json(daemon, group, member));
	members->next_gid_guid = member ? member->gid_guid + 1 : 0;
	members->mlid = group->record.mlid + !members->next_gid_guid;
	return members->mlid <= members->last_mlid;
}

static const struct group *find_group(const struct state *state, const char *words)
{
	uint64_t halves[2], mlid;

	if (inet_pton(AF_INET6, words, halves) == 1)
		return state_group_by_mgid(state, (struct gid){ GUINT64_FROM_BE(halves[0]),
								GUINT64_FROM_BE(halves[1]) });

	const struct group *group =
		parse_typed_number(words, &mlid) && mlid >= MLID_FIRST && mlid <= MLID_LAST
			? state_group(state, mlid)
			: NULL;

	return group && !group->record.retired ? group : NULL;
}

void command_members(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	const char *words = member_text_or(request, "group", "");
	const struct group *group = find_group(twin_state(daemon->twin), words);
	const struct port *port = NULL;

	if (!group && json_object_get(request, "group")) {
		control_refuse(client, "no group has the MLID or MGID \"%s\"", words);
		return;
	}
	if (!request_port(daemon, client, request, "node", &port))
		return;

	struct members *members = g_new(struct members, 1);

	*members = (struct members){ .cursor = { next, cursor_free },
				     .port_guid = port ? management_port(port)->guid : 0,
				     .mlid = group ? group->record.mlid : MLID_FIRST,
				     .last_mlid = group ? group->record.mlid : MLID_LAST };
	cursor_answer(daemon, &members->cursor, client);
}
