#include "sm/model/partition_edit.h"

#include "sm/mad/rates.h"
#include "sm/model/names.h"
#include "sm/model/registry.h"

#include <stdio.h>

struct editing {
	const struct config *config;
	struct state *state;
	const struct partition_edit *edit;
	const struct run_time_partition *held; /* NULL if it is new */
	struct partition_record record;	       /* as it is to be */
	GArray *members;		       /* the edit's, by GUID, and each once */
	char **why;
};

#define REFUSE(editing, outcome, ...) (*(editing)->why = g_strdup_printf(__VA_ARGS__), outcome)

static GArray *sorted_members(const GArray *given)
{
	GArray *members = given ? g_array_copy((GArray *)given)
				: g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	unsigned kept = 0;

	members_sort(members);

	struct partition_member *at = (struct partition_member *)members->data;

	for (unsigned i = 0; i < members->len; i++)
		if (i + 1 == members->len || at[i].guid != at[i + 1].guid)
			at[kept++] = at[i];
	return g_array_set_size(members, kept);
}

static enum edit_outcome check_values(const struct editing *editing)
{
	const struct partition_edit *edit = editing->edit;

	if (edit->pkey > PKEY_DEFAULT ||
	    (!edit->pkey && (!edit->name || edit->verb == EDIT_CREATE)))
		return REFUSE(editing, EDIT_INVALID, "a P_Key must be from 0x0001 to 0x7ffe");
	if (edit->pkey && edit->name && !partition_name_is_valid(edit->name))
		return REFUSE(editing, EDIT_INVALID,
			      "a name has up to %d letters, digits, '_', '-' and '.', and does not "
			      "begin with a digit or '-'",
			      PARTITION_NAME_SIZE - 1);
	if (edit->mtu != EDIT_KEEP && (edit->mtu < MTU_256 || edit->mtu > MTU_4096))
		return REFUSE(editing, EDIT_INVALID,
			      "the MTU must be 256, 512, 1024, 2048 or 4096");
	if (edit->rate != EDIT_KEEP && !rate_mbps(edit->rate))
		return REFUSE(
			editing, EDIT_INVALID,
			"the rate must be one of InfiniBand's, such as 2.5, 10, 100 or 400 Gb/s");
	if (edit->sl < EDIT_KEEP || edit->sl > 15)
		return REFUSE(editing, EDIT_INVALID, "the SL must be from 0 to 15");
	if (editing->members->len > EDIT_MEMBERS_MAX)
		return REFUSE(editing, EDIT_INVALID, "a request may name at most %d GUIDs",
			      EDIT_MEMBERS_MAX);
	if (members_find(editing->members, 0))
		return REFUSE(editing, EDIT_INVALID, "no port has the GUID zero");
	return EDIT_GRANTED;
}

/* One that the file has since taken the key of can still be emptied or deleted. */
static enum edit_outcome find_partition(struct editing *editing)
{
	const struct partition_edit *edit = editing->edit;
	const struct partition *named =
		edit->name ? partition_named(editing->config, editing->state, edit->name) : NULL;
	uint16_t pkey = edit->pkey || !named ? edit->pkey : named->pkey;
	const struct partition *of_file = partitions_find(editing->config->partitions, pkey);
	const struct run_time_partition *held = state_partition(editing->state, pkey);

	if (!pkey)
		return REFUSE(editing, EDIT_ABSENT, "no partition is called '%.64s'", edit->name);
	if (of_file && !(held && edit_only_removes(edit)))
		return REFUSE(editing, EDIT_CONFLICT,
			      "0x%04x is %s, which only the partitions file can change", pkey,
			      of_file->name);
	if (named && named->pkey != pkey)
		return REFUSE(editing, EDIT_CONFLICT, "%s is the name of partition 0x%04x",
			      edit->name, named->pkey);
	if (held && edit->name && !named)
		return REFUSE(editing, EDIT_CONFLICT, "0x%04x is taken by %s", pkey,
			      held->record.name);
	if (!held && edit->verb != EDIT_CREATE && !edit->may_create && !edit_only_removes(edit))
		return REFUSE(editing, EDIT_ABSENT, "there is no partition 0x%04x", pkey);
	editing->held = held;
	editing->record.pkey = pkey;
	return EDIT_GRANTED;
}

static void compose_record(struct editing *editing)
{
	const struct partition_edit *edit = editing->edit;
	struct partition_record *record = &editing->record;

	if (editing->held) {
		*record = editing->held->record;
	} else {
		record->ipoib = true;
		record->mtu = MTU_2048;
		record->rate = RATE_10_GBPS;
		if (edit->name)
			g_strlcpy(record->name, edit->name, sizeof record->name);
		else
			snprintf(record->name, sizeof record->name, "api_pkey_0x%x", record->pkey);
	}
	record->permanent |= edit->verb == EDIT_CREATE;
	record->ipoib = edit->ipoib == EDIT_KEEP ? record->ipoib : edit->ipoib;
	record->mtu = edit->mtu == EDIT_KEEP ? record->mtu : edit->mtu;
	record->rate = edit->rate == EDIT_KEEP ? record->rate : edit->rate;
	record->sl = edit->sl == EDIT_KEEP ? record->sl : edit->sl;
}

static enum edit_outcome check_room_of_port(const struct editing *editing, uint64_t guid)
{
	const struct port *port = state_port_by_guid(editing->state, guid);
	const GArray *grants = state_grants_of(editing->state, guid);

	if (grants && grants->len >= PORT_PARTITIONS_MAX)
		return REFUSE(editing, EDIT_CONFLICT,
			      "%s is in %d run-time partitions, which is the limit",
			      guid_name(editing->config, editing->state, guid).text,
			      PORT_PARTITIONS_MAX);
	if (!port)
		return EDIT_GRANTED;

	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	struct partition_port who = partition_port_of(editing->state, port);

	partitions_keys_of(editing->config->partitions, &who, keys);
	if (keys->len >= port->node->record.info.partition_cap)
		return REFUSE(editing, EDIT_CONFLICT, "the P_Key table of %s is full, at %u keys",
			      port_name(editing->config, port).text,
			      port->node->record.info.partition_cap);
	return EDIT_GRANTED;
}

static enum edit_outcome check_room(const struct editing *editing)
{
	const struct state *state = editing->state;
	const struct run_time_partition *held = editing->held;
	size_t before = held ? held->view.members->len : 0, after = before;

	if (!held && tree_size(state->run_time.partitions) >= RUN_TIME_PARTITIONS_MAX)
		return REFUSE(editing, EDIT_CONFLICT,
			      "there are %d run-time partitions, which is the limit",
			      RUN_TIME_PARTITIONS_MAX);
	/* A permanent group that waits for an MLID would keep every host from creating one. */
	if (editing->record.ipoib && !(held && held->record.ipoib) &&
	    !registry_free_mlid(state, IDS_DENSE))
		return REFUSE(editing, EDIT_CONFLICT,
			      "no MLID is free for the partition's IPoIB broadcast group");
	EACH_MEMBER(member, editing->members) {
		if (held && members_find(held->view.members, member->guid))
			continue;
		if (check_room_of_port(editing, member->guid))
			return EDIT_CONFLICT;
		after++;
	}
	if (editing->edit->verb == EDIT_REPLACE)
		after = editing->members->len;
	if (after > before && after > PARTITION_MEMBERS_MAX)
		return REFUSE(editing, EDIT_CONFLICT, "a partition may have at most %d members",
			      PARTITION_MEMBERS_MAX);
	if (after > before && state->run_time.member_count + after - before > RUN_TIME_MEMBERS_MAX)
		return REFUSE(editing, EDIT_CONFLICT,
			      "the run-time partitions may have at most %d members in all",
			      RUN_TIME_MEMBERS_MAX);
	return EDIT_GRANTED;
}

/* The SA forgets the key at once, even if the port never takes its new table. */
static void remove_member(const struct editing *editing, uint64_t guid)
{
	uint16_t pkey = editing->record.pkey;
	const struct endport *endport = state_endport(editing->state, guid);

	if (state_remove_partition_member(
		    editing->state, &(struct partition_member_record){ pkey, .guid = guid }) &&
	    endport && !partitions_find(editing->config->partitions, pkey))
		registry_withdraw_key(editing->state, endport, pkey);
}

static bool loses(const struct editing *editing, uint64_t guid)
{
	enum edit_verb verb = editing->edit->verb;

	return verb == EDIT_DELETE ||
	       verb == (members_find(editing->members, guid) ? EDIT_REMOVE : EDIT_REPLACE);
}

/* From the end, so that a removal moves nothing that is still to come. */
static void remove_members(const struct editing *editing)
{
	const GArray *members = editing->held->view.members;

	for (unsigned i = members->len; i--;) {
		uint64_t guid = g_array_index(members, struct partition_member, i).guid;

		if (loses(editing, guid))
			remove_member(editing, guid);
	}
}

/* Slot 0 goes to the latest that asks for it. */
static void put_member(struct state *state, uint16_t pkey, const struct partition_member *member)
{
	const GArray *grants = member->index0 ? state_grants_of(state, member->guid) : NULL;

	for (unsigned i = 0; grants && i < grants->len; i++) {
		struct run_time_grant other = g_array_index(grants, struct run_time_grant, i);

		if (other.index0 && (other.key & PKEY_BASE_MASK) != pkey)
			state_put_partition_member(state,
						   &(struct partition_member_record){
							   other.key & PKEY_BASE_MASK, member->guid,
							   other.key & PKEY_FULL, false });
	}
	state_put_partition_member(
		state, &(struct partition_member_record){ pkey, member->guid,
							  member->membership == MEMBER_FULL,
							  member->index0 });
}

/* Removals come first, so that no prefix of a replacement has old and new members together. */
static void carry_out(const struct editing *editing)
{
	const struct partition_record *record = &editing->record;
	struct state *state = editing->state;

	if (editing->held)
		remove_members(editing);
	if (!edit_only_removes(editing->edit) &&
	    (editing->held || editing->members->len || record->permanent)) {
		state_put_partition(state, record);
		EACH_MEMBER(member, editing->members)
			put_member(state, record->pkey, member);
	}

	const struct run_time_partition *now = state_partition(state, record->pkey);

	if (now && !now->view.members->len &&
	    (editing->edit->verb == EDIT_DELETE || !record->permanent))
		state_remove_partition(state, record);
}

enum edit_outcome partition_edit_apply(const struct config *config, struct state *state,
				       const struct partition_edit *edit, char **why)
{
	g_autoptr(GArray) members = sorted_members(edit->members);
	struct editing editing = { config, state, edit, .members = members, .why = why };
	enum edit_outcome outcome = check_values(&editing);

	if (!outcome)
		outcome = find_partition(&editing);
	if (outcome)
		return outcome;
	compose_record(&editing);
	if (!edit_only_removes(edit))
		outcome = check_room(&editing);
	if (!outcome)
		carry_out(&editing);
	return outcome;
}
