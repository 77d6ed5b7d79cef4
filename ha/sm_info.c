#include "ha/sm_info.h"

#include "sm/base/log.h"
#include "sm/mad/notice.h"

#include <string.h>

LOG_EVENT(sm_info_refused, LEVEL_WARNING, 2);

enum {
	TRAP_TIMEOUT_MS = 200,
};

struct sm_info sm_info_of(const struct ha *ha)
{
	return (struct sm_info){ ha->own_guid, ha->config->sm_key, ha->runtime->last_tid,
				 ha->config->sm_priority, role_sm_state(ha->role) };
}

static void send_smp(const struct ha *ha, const struct smp *smp, const struct mad_address *to,
		     uint32_t timeout_ms)
{
	uint8_t bytes[MAD_SIZE];

	wire_encode(&smp_layout, smp, bytes);
	runtime_send_mad(ha->runtime, &(struct mad_packet){ *to, bytes, sizeof bytes,
							    .timeout_ms = timeout_ms });
}

/* The route and its hop pointer are left as they came: Linux walks them back. */
static void reply(const struct ha *ha, const struct smp *request, const struct mad_address *to,
		  uint16_t status, const struct sm_info *info)
{
	struct smp response = *request;

	response.header.method = METHOD_GET | METHOD_RESPONSE;
	response.header.status =
		status | (request->header.mgmt_class == CLASS_SMP_DIRECTED ? STATUS_RETURNING : 0);
	memset(response.data, 0, sizeof response.data);
	if (info)
		wire_encode(&sm_info_layout, info, response.data);
	send_smp(ha, &response, to, 0);
}

static bool accept_handover(const struct ha *ha, const struct sm_info *sender,
			    struct sm_info_request *asked)
{
	const struct role *role = ha->role;

	if (role_is_master(role)) {
		asked->handover_from = sender->guid;
		return true;
	}
	/* The twin hands over by heartbeat, with a lease. Without that, our next poll shows it. */
	if (sender->guid == ha_twin_guid(ha))
		return true;
	if (peer_is_master(ha->peer) || role->is_stopping || ha_needs_guard(ha) ||
	    (role->state != ROLE_DISCOVERING && role->state != ROLE_STANDBY))
		return false;
	/* The sender goes by rank alone. The twins' vote goes by their state. */
	asked->event = (struct role_event){ ha_peer_has_later_state(ha) ? EVENT_MASTER_LOST
									: EVENT_ELECTED,
					    sender->guid, .cause = TAKEOVER_FOREIGN };
	return true;
}

static bool accept_control(const struct ha *ha, enum sm_control control,
			   const struct sm_info *sender, struct sm_info_request *asked)
{
	if (!ha_trusts(ha, sender) || sender->guid == ha->own_guid)
		return false;
	if (control == SM_CONTROL_ACKNOWLEDGE)
		return true;
	if (sender->state != SM_MASTER)
		return false;
	if (control == SM_CONTROL_HANDOVER)
		return accept_handover(ha, sender, asked);
	if (!sender->guid || sender->guid != ha->role->master_guid)
		return false;
	/* The twin needs no SM_Key to be trusted, but it never sends DISABLE. */
	if (control == SM_CONTROL_DISABLE && sender->guid != ha_twin_guid(ha))
		asked->event.type = EVENT_DISABLED;
	else if (control == SM_CONTROL_STANDBY)
		asked->event = (struct role_event){ EVENT_MASTER_FOUND, .guid = sender->guid };
	else if (control == SM_CONTROL_DISCOVER)
		asked->event = (struct role_event){ EVENT_MASTER_LOST, .cause = TAKEOVER_ELECTION };
	return asked->event.type;
}

static uint16_t take_set(const struct ha *ha, const struct smp *request,
			 struct sm_info_request *asked)
{
	struct sm_info sender;

	wire_decode(&sm_info_layout, request->data, &sender);
	if (accept_control(ha, request->header.modifier, &sender, asked))
		return 0;
	log_emit(ha->runtime, &sm_info_refused,
		 "refused SMInfo control %" PRIu32 " from %s, as we are %s",
		 request->header.modifier, ha_name_of(ha, sender.guid).text,
		 sm_state_name(role_sm_state(ha->role)));
	return STATUS_INVALID_FIELD;
}

struct sm_info_request sm_info_answer(const struct ha *ha, const struct smp *request,
				      const struct mad_address *from)
{
	const struct mad_header *header = &request->header;
	const struct port_info *port = &ha->port->info;
	/* SMInfo bypasses the port's agent, so its M_Key is ours to check. */
	bool has_key = !port->m_key || request->m_key == port->m_key;
	struct sm_info info = sm_info_of(ha);
	struct sm_info_request asked = { 0 };
	uint16_t status = 0;

	if (!has_key &&
	    (header->method == METHOD_SET || port->m_key_protection >= PROTECT_SILENCES_GETS))
		return asked;
	if (header->base_version != MAD_BASE_VERSION ||
	    header->class_version != SMP_CLASS_VERSION) {
		reply(ha, request, from, STATUS_BAD_VERSION, NULL);
		return asked;
	}
	if (header->attribute != SMP_SM_INFO) {
		reply(ha, request, from, STATUS_UNSUPPORTED_ATTRIBUTE, NULL);
		return asked;
	}
	if (header->method == METHOD_SET)
		status = take_set(ha, request, &asked);
	else
		asked.is_poll = true;
	if (!has_key && port->m_key_protection == PROTECT_HIDES_KEY)
		info.sm_key = 0;
	reply(ha, request, from, status, &info);
	return asked;
}

void sm_info_send_trap(const struct ha *ha, uint16_t master_lid)
{
	const struct port_info *port = &ha->port->info;
	struct notice notice = { .is_generic = true,
				 .type = NOTICE_INFORMATIONAL,
				 .producer_type = NODE_CA,
				 .trap_number = TRAP_LOCAL_CHANGE,
				 .issuer_lid = port->lid };
	struct smp trap = { .header = { .base_version = MAD_BASE_VERSION,
					.mgmt_class = CLASS_SMP_LID_ROUTED,
					.class_version = SMP_CLASS_VERSION,
					.method = METHOD_TRAP,
					.tid = runtime_next_tid(ha->runtime),
					.attribute = SMP_NOTICE } };

	if (!lid_is_unicast(master_lid) || !port->lid || master_lid == port->lid)
		return;
	wire_encode(
		&local_change_layout,
		&(struct local_change){ port->lid, true, port->capabilities, CHANGE_SM_PRIORITY },
		notice.details);
	wire_encode(&notice_layout, &notice, trap.data);
	send_smp(ha, &trap, &(struct mad_address){ .lid = master_lid, .sl = port->sm_sl },
		 TRAP_TIMEOUT_MS);
}
