#include "ha/drill/witness.h"

#include "sm/mad/records.h"

static uint32_t mark_of(enum record_kind kind, uint64_t first, uint64_t second)
{
	uint32_t mark = mix64(mix64(mix64(kind) + first) + second);

	return mark ? mark : 1;
}

uint32_t mark_of_group(struct gid mgid)
{
	return mark_of(RECORD_GROUP, mgid.prefix, mgid.guid);
}

uint32_t mark_of_member(struct gid mgid, uint64_t gid_guid)
{
	return mark_of(RECORD_MEMBER, mix64(mgid.prefix) + mgid.guid, gid_guid);
}

uint32_t mark_of_aliases(uint64_t port_guid)
{
	return mark_of(RECORD_ALIAS, port_guid, 0);
}

uint32_t mark_of_service(uint64_t id, uint64_t gid_guid)
{
	return mark_of(RECORD_SERVICE, id, gid_guid);
}

uint32_t mark_of_subscription(uint64_t port_guid, uint16_t trap_number)
{
	return mark_of(RECORD_SUBSCRIPTION, port_guid, trap_number);
}

static void add(GArray *marks, uint32_t mark)
{
	if (marks->len < WITNESS_MARKS_MAX)
		g_array_append_val(marks, mark);
}

static uint64_t guid_at(const struct state *state, uint16_t lid)
{
	const struct endport *endport = state_endport_by_lid(state, lid);

	return endport ? endport->record.guid : 0;
}

void witness_mad(GArray *marks, const struct state *state, const struct mad_packet *packet)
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
		add(marks, mark_of_group(asked.member.mgid));
		if (is_delete)
			add(marks, mark_of_member(asked.member.mgid, asked.member.port_gid.guid));
	} else if (header.attribute == SA_GUID_INFO_RECORD) {
		wire_decode(&sa_guid_info_record_layout, record, &asked.guids);
		add(marks, mark_of_aliases(guid_at(state, asked.guids.lid)));
	} else if (header.attribute == SA_SERVICE_RECORD && is_delete) {
		wire_decode(&sa_service_record_layout, record, &asked.service);
		add(marks, mark_of_service(asked.service.id, asked.service.gid.guid));
	} else if (header.attribute == SA_INFORM_INFO) {
		wire_decode(&inform_info_layout, record, &asked.inform);
		if (!asked.inform.subscribe)
			add(marks, mark_of_subscription(guid_at(state, packet->address.lid),
							asked.inform.trap_number));
	}
}
