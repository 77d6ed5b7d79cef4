#include "tests/unit/routing/room_groups.h"

#include <string.h>

static void ignore_loop(G_GNUC_UNUSED void *context)
{
}

struct room *room_with_multicast(struct route_plan *fabric, GRand *dice)
{
	struct room *room = room_new(fabric, dice);

	room->multicast = multicast_new(room->subnet, ignore_loop, NULL);
	return room;
}

const struct member_record *room_membership(const struct room *room, unsigned index,
					    const struct route_target *host)
{
	const struct group *group = state_group(subnet_state(room->subnet), MLID_FIRST + index);

	return group ? group_find_member(group, host->guid) : NULL;
}

void room_join(struct room *room, unsigned index, const struct route_target *host,
	       uint8_t join_state)
{
	uint16_t mlid = MLID_FIRST + index;

	state_put_group(subnet_state(room->subnet),
			&(struct group_record){ .mlid = mlid, .attribute.mgid.guid = mlid });
	state_put_member(
		subnet_state(room->subnet),
		&(struct member_record){ mlid, host->guid, host->guid, .join_state = join_state });
}

void room_join_all(struct room *room, unsigned groups)
{
	for (unsigned index = 0; index < groups; index++)
		EACH_HOST(host, room)
			room_join(room, index, host, JOIN_FULL);
	room_run(room, SETTLE_US);
}

void room_leave_all(struct room *room, unsigned index)
{
	EACH_HOST(host, room)
		registry_leave(subnet_state(room->subnet), room_membership(room, index, host));
}

bool room_forwards(const struct room *room, uint32_t at, unsigned index, unsigned port)
{
	const struct room_switch *sw = &room->switches[at];

	return (!sw->info.mft_top || MLID_FIRST + index <= sw->info.mft_top) &&
	       sw->mft[index][port / MFT_PORTS_PER_POSITION] >> port % MFT_PORTS_PER_POSITION & 1;
}

unsigned room_count_ports(const struct room *room, uint32_t at, unsigned index)
{
	unsigned count = 0;

	for (unsigned port = 0; port <= room->fabric->switches[at].port_count; port++)
		count += room_forwards(room, at, index, port);
	return count;
}

static void flood(const struct room *room, unsigned index, uint32_t at, unsigned in, bool *reached)
{
	const struct route_switch *sw = &room->fabric->switches[at];

	if (reached[at])
		fail_msg("MLID %#x reaches %s twice", MLID_FIRST + index, sw->name);
	reached[at] = true;
	for (unsigned port = 1; port <= sw->port_count; port++)
		if (port != in && room_forwards(room, at, index, port) &&
		    sw->links[port].far != NO_SWITCH)
			flood(room, index, sw->links[port].far, sw->links[port].far_port, reached);
}

bool *room_flood_from(const struct room *room, unsigned index, const struct route_target *host)
{
	bool *reached = g_new0(bool, room->fabric->switch_count);

	flood(room, index, host->home, host->port, reached);
	return reached;
}

bool room_reaches(const struct room *room, unsigned index, const struct route_target *from,
		  const struct route_target *to)
{
	g_autofree bool *reached = room_flood_from(room, index, from);

	return reached[to->home] && room_forwards(room, to->home, index, to->port);
}

void assert_no_packet_circles(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		g_free(room_flood_from(room, index, &room->fabric->targets[room->last_written]));
}

void assert_those_that_stay_hear_each_other(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(from, room) {
			g_autofree bool *reached =
				STAYS(from) ? room_flood_from(room, index, from) : NULL;

			EACH_HOST(to, room)
				if (reached && STAYS(to) &&
				    !(reached[to->home] &&
				      room_forwards(room, to->home, index, to->port)))
					fail_msg("LID %u is cut off from %u", to->lid, from->lid);
		}
}

void assert_tree_is_exact(const struct room *room, unsigned index)
{
	g_autofree bool *has_member = g_new0(bool, room->fabric->switch_count);

	EACH_HOST(from, room) {
		const struct member_record *member = room_membership(room, index, from);
		g_autofree bool *reached = room_flood_from(room, index, from);

		has_member[from->home] |= member != NULL;
		assert_int_equal(room_forwards(room, from->home, index, from->port),
				 member && member->join_state & JOIN_RECEIVES);
		EACH_HOST(to, room)
			assert_true(!member || !room_membership(room, index, to) ||
				    reached[to->home]);
	}
	for (uint32_t at = 0; at < room->fabric->switch_count; at++) {
		const struct route_switch *sw = &room->fabric->switches[at];

		assert_true(has_member[at] || room_count_ports(room, at, index) != 1);
		for (unsigned port = 1; port <= sw->port_count; port++)
			assert_false(sw->links[port].avoidance &&
				     room_forwards(room, at, index, port));
	}
}

void room_settle_and_check(struct room *room)
{
	room_run(room, SETTLE_US);
	for (unsigned index = 0; index < GROUPS; index++)
		assert_tree_is_exact(room, index);
}

void room_churn(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(host, room) {
			const struct member_record *member = room_membership(room, index, host);

			if (STAYS(host))
				room_join(room, index, host, JOIN_FULL);
			else if (member && g_rand_boolean(room->dice))
				state_remove_member(subnet_state(room->subnet), member);
			else if (!g_rand_int_range(room->dice, 0, 4))
				room_join(room, index, host,
					  1 << g_rand_int_range(room->dice, 0, 4));
		}
}

void room_find_rubbish_in(struct room *room, uint32_t at)
{
	struct mft_record record = { .node_guid = room->fabric->switches[at].guid };

	memset(room->switches[at].mft, 0xff, sizeof room->switches[at].mft);
	memset(&record.entries, 0xff, sizeof record.entries);
	state_put_mft(subnet_state(room->subnet), &record);
	multicast_replan_all(room->multicast, false);
}

bool room_has_credit_loop(const struct room *room)
{
	g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));

	for (size_t i = 0; i < room->fabric->switch_count * GROUPS; i++) {
		struct turn turn = { .at = i / GROUPS };
		const struct route_switch *sw = &room->fabric->switches[turn.at];

		for (turn.in = 1; turn.in <= sw->port_count; turn.in++)
			for (turn.out = 1; turn.out <= sw->port_count; turn.out++)
				if (turn.in != turn.out && sw->links[turn.in].far != NO_SWITCH &&
				    room_forwards(room, turn.at, i % GROUPS, turn.in) &&
				    room_forwards(room, turn.at, i % GROUPS, turn.out))
					g_array_append_val(turns, turn);
	}
	return judge_beside(room->fabric, (struct turn *)turns->data, turns->len).hosts_loop;
}
