/* SMInfo, as other SMs ask it of us and set it (IBA 14.4.1). */
#include "ha/twin_private.h"
#include "sm/base/log.h"
#include "sm/mad/notice.h"

#include <string.h>

LOG_EVENT(sm_info_refused, LEVEL_WARNING, 2);

enum {
	PROTECT_HIDES_KEY = 1,
	PROTECT_SILENCES_GETS = 2,
	TRAP_TIMEOUT_MS = 200,
};

struct sm_info sm_info_of(const struct twin *twin)
{
	return (struct sm_info){ twin->guid, twin->config->sm_key, twin->runtime->last_tid,
				 twin->config->sm_priority, twin_role(twin) };
}

static void send_smp(struct twin *twin, const struct smp *smp, const struct mad_address *to,
		     uint32_t timeout_ms)
{
	uint8_t bytes[MAD_SIZE];

	wire_encode(&smp_layout, smp, bytes);
	runtime_send_mad(twin->runtime, &(struct mad_packet){ *to, bytes, sizeof bytes,
							      .timeout_ms = timeout_ms });
}

/* The route and its hop pointer are left as they came: Linux walks them back. */
static void reply(struct twin *twin, const struct smp *request, const struct mad_address *to,
		  uint16_t status, const struct sm_info *info)
{
	struct smp response = *request;

	response.header.method = METHOD_GET | METHOD_RESPONSE;
	response.header.status =
		status | (request->header.mgmt_class == CLASS_SMP_DIRECTED ? STATUS_RETURNING : 0);
	memset(response.data, 0, sizeof response.data);
	if (info)
		wire_encode(&sm_info_layout, info, response.data);
	send_smp(twin, &response, to, 0);
}

static bool take_handover(struct twin *twin, const struct sm_info *sender)
{
	/* The twin's word comes with a lease, by heartbeat, or shows when we next ask it. */
	if (sender->guid == twin_other_guid(twin) && !twin->reign)
		return true;
	if (!twin->reign) {
		if (twin_peer_is_master(twin) || twin->handover.is_stopping ||
		    twin->election.is_disabled || handover_is_leaving(twin))
			return false;
		reign_begin(twin, TAKEOVER_FOREIGN);
	} else if (sender->guid != twin_other_guid(twin) || !peer_is_heard(twin->peer)) {
		rivals_note_master(twin);
	}
	rivals_note_handover(twin, sender->guid);
	return true;
}

static bool obey(struct twin *twin, enum sm_control control, const struct sm_info *sender)
{
	bool is_our_master = !twin->reign && sender->guid == twin->election.master_guid;

	if (!twin_trusts(twin, sender) || sender->guid == twin->guid)
		return false;
	if (control == SM_CONTROL_ACKNOWLEDGE)
		return true;
	if (sender->state != SM_MASTER)
		return false;
	if (control == SM_CONTROL_HANDOVER)
		return take_handover(twin, sender);
	/* The twin needs no SM_Key to be trusted, but it never sends this. */
	if (control == SM_CONTROL_DISABLE && is_our_master && sender->guid != twin_other_guid(twin))
		election_disable(twin);
	else if (control == SM_CONTROL_STANDBY && is_our_master)
		election_stand_by(twin, sender->guid);
	else if (control == SM_CONTROL_DISCOVER && is_our_master)
		election_look_for_master(twin, TAKEOVER_ELECTION);
	else
		return false;
	return true;
}

static uint16_t take_set(struct twin *twin, const struct smp *request)
{
	struct sm_info sender;

	wire_decode(&sm_info_layout, request->data, &sender);
	twin_step_within(twin, 0);
	if (obey(twin, request->header.modifier, &sender))
		return 0;
	log_emit(twin->runtime, &sm_info_refused,
		 "refused SMInfo control %" PRIu32 " from %s, as we are %s",
		 request->header.modifier, twin_name_of(twin, sender.guid).text,
		 sm_state_name(twin_role(twin)));
	return STATUS_INVALID_FIELD;
}

void sm_info_answer(struct twin *twin, const struct smp *request, const struct mad_address *from)
{
	const struct mad_header *header = &request->header;
	const struct port_info *port = &twin->guard->port;
	/* SMInfo bypasses the port's agent, so its M_Key is ours to check. */
	bool has_key = !port->m_key || request->m_key == port->m_key;
	struct sm_info info = sm_info_of(twin);
	uint16_t status = 0;

	if (!has_key &&
	    (header->method == METHOD_SET || port->m_key_protection >= PROTECT_SILENCES_GETS))
		return;
	if (header->base_version != MAD_BASE_VERSION ||
	    header->class_version != SMP_CLASS_VERSION) {
		reply(twin, request, from, STATUS_BAD_VERSION, NULL);
		return;
	}
	if (header->attribute != SMP_SM_INFO) {
		reply(twin, request, from, STATUS_UNSUPPORTED_ATTRIBUTE, NULL);
		return;
	}
	if (header->method == METHOD_SET)
		status = take_set(twin, request);
	else if (twin->reign)
		rivals_note_question(twin);
	if (!has_key && port->m_key_protection == PROTECT_HIDES_KEY)
		info.sm_key = 0;
	reply(twin, request, from, status, &info);
}

void sm_info_send_trap(struct twin *twin, uint16_t master_lid)
{
	const struct port_info *port = &twin->guard->port;
	struct notice notice = { .is_generic = true,
				 .type = NOTICE_INFORMATIONAL,
				 .producer_type = NODE_CA,
				 .trap_number = TRAP_LOCAL_CHANGE,
				 .issuer_lid = port->lid };
	struct smp trap = { .header = { .base_version = MAD_BASE_VERSION,
					.mgmt_class = CLASS_SMP_LID_ROUTED,
					.class_version = SMP_CLASS_VERSION,
					.method = METHOD_TRAP,
					.tid = runtime_next_tid(twin->runtime),
					.attribute = SMP_NOTICE } };

	if (!lid_is_unicast(master_lid) || !port->lid || master_lid == port->lid)
		return;
	wire_encode(
		&local_change_layout,
		&(struct local_change){ port->lid, true, port->capabilities, CHANGE_SM_PRIORITY },
		notice.details);
	wire_encode(&notice_layout, &notice, trap.data);
	send_smp(twin, &trap, &(struct mad_address){ .lid = master_lid, .sl = port->sm_sl },
		 TRAP_TIMEOUT_MS);
}
