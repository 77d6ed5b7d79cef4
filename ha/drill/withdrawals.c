#include "ha/drill/withdrawals.h"

#include "sm/mad/records.h"

static uint32_t key_of(enum record_kind kind, uint64_t first, uint64_t second)
{
	uint32_t key = mix64(mix64(mix64(kind) + first) + second);

	return key ? key : 1;
}

uint32_t group_key(struct gid mgid)
{
	return key_of(RECORD_GROUP, mgid.prefix, mgid.guid);
}

uint32_t member_key(struct gid mgid, uint64_t gid_guid)
{
	return key_of(RECORD_MEMBER, mix64(mgid.prefix) + mgid.guid, gid_guid);
}

uint32_t aliases_key(uint64_t port_guid)
{
	return key_of(RECORD_ALIAS, port_guid, 0);
}

uint32_t service_key(uint64_t id, uint64_t gid_guid)
{
	return key_of(RECORD_SERVICE, id, gid_guid);
}

uint32_t subscription_key(uint64_t port_guid, uint16_t trap_number)
{
	return key_of(RECORD_SUBSCRIPTION, port_guid, trap_number);
}

static void add(GArray *keys, uint32_t key)
{
	if (keys->len < WITHDRAWALS_MAX)
		g_array_append_val(keys, key);
}

static uint64_t guid_at(const struct state *state, uint16_t lid)
{
	const struct endport *endport = state_endport_by_lid(state, lid);

	return endport ? endport->record.guid : 0;
}

void withdrawals_note_mad(GArray *keys, const struct state *state, const struct mad_packet *packet)
{
	struct mad_header header;
	union {
		struct sa_member_record member;
		struct sa_guid_info_record guids;
		struct sa_service_record service;
		struct inform_info inform;
	} asked;

	if (packet->timed_out || packet->length < MAD_SIZE)
		return;
	wire_decode(&mad_header_layout, packet->bytes, &header);

	const uint8_t *record = packet->bytes + SA_HEADER_SIZE;
	bool is_delete = header.method == METHOD_DELETE;

	if (header.mgmt_class != CLASS_SA || (!is_delete && header.method != METHOD_SET))
		return;
	if (header.attribute == SA_MEMBER_RECORD) {
		wire_decode(&sa_member_record_layout, record, &asked.member);
		/* A join may reshape the group's tree. */
		add(keys, group_key(asked.member.mgid));
		if (is_delete)
			add(keys, member_key(asked.member.mgid, asked.member.port_gid.guid));
	} else if (header.attribute == SA_GUID_INFO_RECORD) {
		wire_decode(&sa_guid_info_record_layout, record, &asked.guids);
		add(keys, aliases_key(guid_at(state, asked.guids.lid)));
	} else if (header.attribute == SA_SERVICE_RECORD && is_delete) {
		wire_decode(&sa_service_record_layout, record, &asked.service);
		add(keys, service_key(asked.service.id, asked.service.gid.guid));
	} else if (header.attribute == SA_INFORM_INFO) {
		wire_decode(&inform_info_layout, record, &asked.inform);
		if (!asked.inform.subscribe)
			add(keys, subscription_key(guid_at(state, packet->address.lid),
						   asked.inform.trap_number));
	}
}
