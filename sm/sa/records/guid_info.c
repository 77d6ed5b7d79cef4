/* Alias GUIDs, given by the port or assigned here. */
#include "sm/model/registry.h"
#include "sm/sa/access.h"
#include "sm/sa/query.h"

#define GUID_BLOCK COMPONENT(1)
#define GUID_SLOT(slot) COMPONENT(4 + (slot))
#define OPENIB_OUI UINT64_C(0x001405)

static uint64_t guid_in_slot(const struct endport *endport, unsigned index)
{
	const struct alias_record *alias = endport_alias(endport, index);

	if (!index)
		return endport->record.guid;
	return alias ? alias->alias : 0;
}

static void offer(struct query *query, const struct endport *endport)
{
	struct sa_guid_info_record record = { .lid = query_lid_of(query, endport) };

	for (; record.block * GUID_BLOCK_SIZE < endport->port->info.guid_cap; record.block++) {
		for (unsigned slot = 0; slot < GUID_BLOCK_SIZE; slot++)
			record.slots.guids[slot] =
				guid_in_slot(endport, record.block * GUID_BLOCK_SIZE + slot);
		query_offer(query, &record);
	}
}

static bool is_hardware_guid(const struct state *state, uint64_t guid)
{
	return state_endport(state, guid) || state_port_by_guid(state, guid);
}

/* A function of the slot, so that a retry gets the same answer from either twin. */
static uint64_t assign(const struct sa *sa, const struct endport *endport, unsigned index)
{
	uint64_t prefix = OPENIB_OUI << 40 | (uint64_t)(sa->config->sm_assigned_guid & 0xff) << 32;
	enum id_parity parity = barrier_id_parity(sa->barrier);

	for (uint32_t hash = mix64(mix64(endport->record.guid) + index);; hash++) {
		uint64_t alias = prefix | hash;

		if (id_has_parity(alias, parity) && !state_alias(sa->state, alias) &&
		    !is_hardware_guid(sa->state, alias))
			return alias;
	}
}

/* An absent port gives its alias up: a virtual machine takes its GUID along when it moves. */
static bool make_available(struct state *state, const struct endport *endport, unsigned index,
			   uint64_t alias)
{
	const struct alias_record *held = state_alias(state, alias);
	const struct endport *holder = held ? state_endport(state, held->guid) : NULL;

	if (alias == UINT64_MAX || is_hardware_guid(state, alias))
		return false;
	if (!holder || holder->port)
		return !holder || (holder == endport && held->index == index);
	registry_set_alias(state, holder, held->index, 0);
	return true;
}

/* Returns what to tell the port: zero refuses the slot. */
static uint64_t fill_slot(const struct request *request, const struct endport *endport,
			  unsigned index, uint64_t alias)
{
	struct sa *sa = request->sa;

	if (!alias)
		alias = guid_in_slot(endport, index);
	if (!alias)
		alias = assign(sa, endport, index);
	if (!make_available(sa->state, endport, index, alias)) {
		request_refuse(request, SA_OK, "the alias GUID " GUID_FORMAT " is in use", alias);
		return 0;
	}
	registry_set_alias(sa->state, endport, index, alias);
	return alias;
}

static enum sa_status check(const struct request *request, const struct endport *endport)
{
	unsigned block = request->asked.guid_info.block;

	if (!request_has(request, COMPONENT_LID | GUID_BLOCK))
		return request_refuse(request, SA_TOO_FEW_COMPONENTS,
				      "a change of alias GUIDs must give the LID and the block");
	if (!endport || !access_sees(request->requester, endport))
		return request_refuse(request, SA_NO_RECORDS, "it sees no port with LID %u",
				      request->asked.guid_info.lid);
	if (endport != request->requester && !request->trusted)
		return request_refuse(request, SA_DENIED,
				      "changing another port's alias GUIDs takes the SA key");
	if (block * GUID_BLOCK_SIZE >= endport->port->info.guid_cap)
		return request_refuse(request, SA_NO_RECORDS, "a table of %u GUIDs has no block %u",
				      endport->port->info.guid_cap, block);
	if (!block && request_has(request, GUID_SLOT(0)))
		return request_refuse(request, SA_INVALID, "a port's own GUID cannot be changed");
	return SA_OK;
}

static enum sa_status change(const struct request *request, union record *reply)
{
	struct state *state = request->sa->state;
	struct sa_guid_info_record *record = &reply->guid_info;
	const struct endport *endport = state_endport_by_lid(state, record->lid);
	enum sa_status status = check(request, endport);

	for (unsigned slot = 0; status == SA_OK && slot < GUID_BLOCK_SIZE; slot++) {
		unsigned index = record->block * GUID_BLOCK_SIZE + slot;
		uint64_t *guid = &record->slots.guids[slot];

		if (!request_has(request, GUID_SLOT(slot)) ||
		    index >= endport->port->info.guid_cap) {
			*guid = guid_in_slot(endport, index);
		} else if (request->header.mad.method == METHOD_SET) {
			*guid = fill_slot(request, endport, index, *guid);
		} else {
			registry_set_alias(state, endport, index, 0);
			*guid = 0;
		}
	}
	return status;
}

const struct record_type guid_info_record_type = {
	.attribute = SA_GUID_INFO_RECORD,
	.layout = &sa_guid_info_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
	.set = change,
	.delete = change,
};
