/* Each kind of registration: how a host asks for it, and how it finds out whether it is there. */
#include "sm/model/state.h"
#include "tests/sim/host.h"

#include <string.h>

enum {
	FULL_DEFAULT_PKEY = PKEY_FULL | PKEY_DEFAULT,
	SELECT_EXACTLY = 2,
	SUBSCRIBER_QPN = 0x48,
	INFORM_RECORD_INFO_AT = 24,
	SA_STATUS_NO_RECORDS = 0x0300,
	TRUSTED_SA_KEY = 1,
};

static struct gid own_gid(const struct holding *holding)
{
	const struct sim_port *port = holding->host->port;

	return (struct gid){ port->info.gid_prefix, port->guid };
}

static uint8_t set_or_delete(const struct holding *holding)
{
	return holding->wanted ? METHOD_SET : METHOD_DELETE;
}

struct gid group_mgid(unsigned id)
{
	return (struct gid){ UINT64_C(0xff12401bffff0000),
			     id == BROADCAST_GROUP ? UINT32_MAX : id };
}

static uint8_t join_state(const struct holding *holding)
{
	return holding->kind == MEMBERSHIP ? JOIN_FULL : JOIN_SEND_ONLY_FULL;
}

/* The component masks are IPoIB's. */
static struct question request_membership(const struct holding *holding)
{
	uint64_t joining = holding->id == BROADCAST_GROUP ? 0x10083 : 0x173f7;
	struct question question = { set_or_delete(holding), ASK_MEMBER,
				     .components = holding->wanted ? joining : 0x10003 };
	struct sa_member_record record = { .mgid = group_mgid(holding->id),
					   .port_gid = own_gid(holding),
					   .qkey = 0x0b1b,
					   .mtu_selector = SELECT_EXACTLY,
					   .mtu = 4,
					   .pkey = FULL_DEFAULT_PKEY,
					   .rate_selector = SELECT_EXACTLY,
					   .rate = 3,
					   .join_state = join_state(holding) };

	wire_encode(&sa_member_record_layout, &record, question.record);
	return question;
}

static struct question inquire_membership(const struct holding *holding)
{
	struct question question = request_membership(holding);

	question.method = METHOD_GET;
	question.components = 0x3;
	return question;
}

static bool shows_membership(const struct holding *holding, const struct answer *answer)
{
	struct sa_member_record record;

	wire_decode(&sa_member_record_layout, answer->records, &record);
	return record.join_state & join_state(holding) &&
	       (holding->standing != HELD || record.mlid == holding->granted);
}

static bool state_has_membership(const struct holding *holding, const struct state *state,
				 const struct endport *endport)
{
	const struct group *group = state_group_by_mgid(state, group_mgid(holding->id));
	const struct member_record *member =
		group ? group_find_member(group, endport->record.guid) : NULL;

	return member && member->mlid == holding->granted &&
	       member->join_state & join_state(holding);
}

static size_t alias_offset(const struct holding *holding)
{
	return 8 + 8 * (holding->id % GUID_BLOCK_SIZE);
}

/* Like mlx4, a host asks again for the alias that it was given before. */
static struct question request_alias(const struct holding *holding)
{
	const struct sim_port *port = holding->host->port;
	struct question question = { set_or_delete(holding), ASK_GUID_INFO,
				     .components = 0x3 | 0x10 << holding->id % GUID_BLOCK_SIZE };
	uint64_t own_choice = port->guid ^ (uint64_t)holding->id << 56;
	uint64_t alias = holding->id % 2 ? holding->granted : own_choice;

	bytes_store(question.record, 2, port->info.lid);
	question.record[2] = holding->id / GUID_BLOCK_SIZE;
	bytes_store(question.record + alias_offset(holding), 8,
		    holding->wanted ? alias : UINT64_MAX);
	return question;
}

static struct question inquire_alias(const struct holding *holding)
{
	return path_question(holding->host, holding->granted);
}

static bool shows_alias(const struct holding *holding, const struct answer *answer)
{
	/* Once given up, it may have gone to another index of the same port. */
	return path_dlid(answer) == holding->host->port->info.lid &&
	       (holding->standing == HELD || !host_uses_alias(holding->host, holding->granted));
}

static bool state_has_alias(const struct holding *holding, G_GNUC_UNUSED const struct state *state,
			    const struct endport *endport)
{
	const struct alias_record *alias = endport_alias(endport, holding->id);

	return alias && alias->alias == holding->granted;
}

static struct question request_service(const struct holding *holding)
{
	struct question question = { set_or_delete(holding), ASK_SERVICE,
				     .components = holding->wanted ? 0x57 : 0x7 };
	struct sa_service_record record = { .id = holding->id,
					    .gid = own_gid(holding),
					    .pkey = FULL_DEFAULT_PKEY,
					    .lease_s = SERVICE_LEASE_FOREVER,
					    .name = "simulated" };

	wire_encode(&sa_service_record_layout, &record, question.record);
	return question;
}

static struct question inquire_service(const struct holding *holding)
{
	struct question question = request_service(holding);

	question.method = METHOD_GET;
	question.components = 0x7;
	return question;
}

static bool shows_service(const struct holding *holding, const struct answer *answer)
{
	struct sa_service_record record;

	wire_decode(&sa_service_record_layout, answer->records, &record);
	return record.id == holding->id && !memcmp(record.name, "simulated", sizeof "simulated");
}

static bool state_has_service(const struct holding *holding,
			      G_GNUC_UNUSED const struct state *state,
			      const struct endport *endport)
{
	EACH_ITEM(const struct service_record, service, endport->services)
		if (service->id == holding->id)
			return true;
	return false;
}

/* As srp_daemon asks: from a QP of its own, which the record does not name. */
static struct question request_subscription(const struct holding *holding)
{
	struct question question = { METHOD_SET, ASK_INFORM_INFO, .qpn = SUBSCRIBER_QPN };
	struct inform_info info = { .lid_first = LID_PERMISSIVE,
				    .is_generic = true,
				    .subscribe = holding->wanted,
				    .type = 0xffff,
				    .trap_number = TRAP_GID_IN_SERVICE + holding->id,
				    .producer_type = 0xffffff };

	wire_encode(&inform_info_layout, &info, question.record);
	return question;
}

static struct question inquire_subscription(const struct holding *holding)
{
	struct question question = { METHOD_GET_TABLE, ASK_INFORM_RECORD, .components = 0x1 };

	bytes_store(question.record, 8, own_gid(holding).prefix);
	bytes_store(question.record + 8, 8, own_gid(holding).guid);
	return question;
}

static bool shows_subscription(const struct holding *holding, const struct answer *answer)
{
	struct inform_info info;

	for (size_t at = 0; at < answer->size && answer->stride; at += answer->stride) {
		wire_decode(&inform_info_layout, answer->records + at + INFORM_RECORD_INFO_AT,
			    &info);
		if (info.trap_number == TRAP_GID_IN_SERVICE + holding->id)
			return true;
	}
	return false;
}

static bool state_has_subscription(const struct holding *holding,
				   G_GNUC_UNUSED const struct state *state,
				   const struct endport *endport)
{
	EACH_ITEM(const struct subscription_record, subscription, endport->subscriptions)
		if (subscription->info.trap_number == TRAP_GID_IN_SERVICE + holding->id)
			return true;
	return false;
}

static const struct {
	const char *name;
	struct question (*request)(const struct holding *holding);
	struct question (*inquire)(const struct holding *holding);
	bool (*is_shown)(const struct holding *holding, const struct answer *answer);
	bool (*is_in_state)(const struct holding *holding, const struct state *state,
			    const struct endport *endport);
} kinds[HOLDING_KINDS] = {
	[MEMBERSHIP] = { "membership", request_membership, inquire_membership, shows_membership,
			 state_has_membership },
	[SENDERSHIP] = { "send-only membership", request_membership, inquire_membership,
			 shows_membership, state_has_membership },
	[ALIAS_GUID] = { "alias", request_alias, inquire_alias, shows_alias, state_has_alias },
	[SERVICE] = { "service", request_service, inquire_service, shows_service,
		      state_has_service },
	[SUBSCRIPTION] = { "subscription", request_subscription, inquire_subscription,
			   shows_subscription, state_has_subscription },
};

const char *holding_kind_name(enum holding_kind kind)
{
	return kinds[kind].name;
}

struct question holding_request(const struct holding *holding)
{
	return kinds[holding->kind].request(holding);
}

/*
 * The kernel takes its JoinState from the reply, and leaves the bits that it has no user for. It
 * would have ended any earlier leave before it joined, so one that is under way does not count.
 */
static void leave_unwanted_bit(const struct holding *joined)
{
	enum holding_kind kind = joined->kind == MEMBERSHIP ? SENDERSHIP : MEMBERSHIP;
	struct holding *other = host_holding(joined->host, kind, joined->id);

	if (other && !other->wanted) {
		other->standing = PENDING;
		host_want(joined->host, kind, joined->id, false);
	}
}

bool holding_take_grant(struct holding *holding, const struct answer *answer)
{
	struct sa_member_record record;

	if (holding->kind == SERVICE || holding->kind == SUBSCRIPTION)
		return true;
	if (holding->kind == ALIAS_GUID) {
		holding->granted = bytes_load(answer->records + alias_offset(holding), 8);
	} else {
		wire_decode(&sa_member_record_layout, answer->records, &record);
		holding->granted = record.mlid;
		if (record.join_state & ~join_state(holding))
			leave_unwanted_bit(holding);
	}
	return holding->granted;
}

bool holding_is_in_state(const struct holding *holding, const struct state *state)
{
	const struct endport *endport = state_endport(state, holding->host->port->guid);

	return endport && kinds[holding->kind].is_in_state(holding, state, endport);
}

static const char *judge(const struct holding *holding, const struct answer *answer)
{
	if (!answer)
		return "got no answer about its";
	if (answer->status && answer->status != SA_STATUS_NO_RECORDS)
		return "got an error when it asked about its";

	bool is_shown = !answer->status && kinds[holding->kind].is_shown(holding, answer);

	if (holding->standing == HELD && !is_shown)
		return "has lost its acknowledged";
	return holding->standing == ABSENT && is_shown ? "is not rid of its" : NULL;
}

static void take_inquiry_answer(void *context, const struct answer *answer)
{
	const struct holding *holding = context;
	struct hosts *hosts = holding->host->hosts;
	const char *verdict = judge(holding, answer);

	hosts->inquiry.pending--;
	if (verdict && !hosts->inquiry.complaint)
		hosts->inquiry.complaint =
			g_strdup_printf("%s %s %s %u", holding->host->port->device->name, verdict,
					kinds[holding->kind].name, holding->id);
}

void holding_inquire(struct holding *holding)
{
	struct question question = kinds[holding->kind].inquire(holding);

	if (holding->kind == ALIAS_GUID && !holding->granted)
		return;
	question.sa_key = TRUSTED_SA_KEY;
	holding->host->hosts->inquiry.pending++;
	query_start(holding->host, &question, 3, MS(100), take_inquiry_answer, holding);
}
