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

static struct gid own_gid(const struct registration *registration)
{
	const struct sim_port *port = registration->host->port;

	return (struct gid){ port->info.gid_prefix, port->guid };
}

static uint8_t set_or_delete(const struct registration *registration)
{
	return registration->wanted ? METHOD_SET : METHOD_DELETE;
}

struct gid group_mgid(unsigned id)
{
	return (struct gid){ UINT64_C(0xff12401bffff0000),
			     id == BROADCAST_GROUP ? UINT32_MAX : id };
}

static uint8_t join_state(const struct registration *registration)
{
	return registration->kind == MEMBERSHIP ? JOIN_FULL : JOIN_SEND_ONLY_FULL;
}

/* The component masks are IPoIB's. */
static struct host_request request_membership(const struct registration *registration)
{
	uint64_t joining = registration->id == BROADCAST_GROUP ? 0x10083 : 0x173f7;
	struct host_request request = { set_or_delete(registration), ASK_MEMBER,
					.components = registration->wanted ? joining : 0x10003 };
	struct sa_member_record record = registration->host->broadcast;

	record.mgid = group_mgid(registration->id);
	record.port_gid = own_gid(registration);
	record.mlid = 0;
	record.mtu_selector = record.rate_selector = SELECT_EXACTLY;
	record.pkey = FULL_DEFAULT_PKEY;
	record.join_state = join_state(registration);
	wire_encode(&sa_member_record_layout, &record, request.record);
	return request;
}

static struct host_request lookup_membership(const struct registration *registration)
{
	struct host_request request = request_membership(registration);

	request.method = METHOD_GET;
	request.components = 0x3;
	return request;
}

static bool shows_membership(const struct registration *registration, const struct answer *answer)
{
	struct sa_member_record record;

	wire_decode(&sa_member_record_layout, answer->records, &record);
	return record.join_state & join_state(registration) &&
	       (registration->state != HELD || record.mlid == registration->granted);
}

static bool state_has_membership(const struct registration *registration, const struct state *state,
				 const struct endport *endport)
{
	const struct group *group = state_group_by_mgid(state, group_mgid(registration->id));
	const struct member_record *member =
		group ? group_find_member(group, endport->record.guid) : NULL;

	return member && member->mlid == registration->granted &&
	       member->join_state & join_state(registration);
}

static size_t alias_offset(const struct registration *registration)
{
	return 8 + 8 * (registration->id % GUID_BLOCK_SIZE);
}

/* Like mlx4, a host asks again for the alias that it was given before. */
static struct host_request request_alias(const struct registration *registration)
{
	const struct sim_port *port = registration->host->port;
	struct host_request request = { set_or_delete(registration), ASK_GUID_INFO,
					.components =
						0x3 | 0x10 << registration->id % GUID_BLOCK_SIZE };
	uint64_t own_choice = port->guid ^ (uint64_t)registration->id << 56;
	uint64_t alias = registration->id % 2 ? registration->granted : own_choice;

	bytes_store(request.record, 2, port->info.lid);
	request.record[2] = registration->id / GUID_BLOCK_SIZE;
	bytes_store(request.record + alias_offset(registration), 8,
		    registration->wanted ? alias : UINT64_MAX);
	return request;
}

static struct host_request lookup_alias(const struct registration *registration)
{
	return path_request(registration->host, registration->granted);
}

static bool shows_alias(const struct registration *registration, const struct answer *answer)
{
	/* Once given up, it may have gone to another index of the same port. */
	return path_dlid(answer) == registration->host->port->info.lid &&
	       (registration->state == HELD ||
		!host_uses_alias(registration->host, registration->granted));
}

static bool state_has_alias(const struct registration *registration,
			    G_GNUC_UNUSED const struct state *state, const struct endport *endport)
{
	const struct alias_record *alias = endport_alias(endport, registration->id);

	return alias && alias->alias == registration->granted;
}

static struct host_request request_service(const struct registration *registration)
{
	struct host_request request = { set_or_delete(registration), ASK_SERVICE,
					.components = registration->wanted ? 0x57 : 0x7 };
	struct sa_service_record record = { .id = registration->id,
					    .gid = own_gid(registration),
					    .pkey = FULL_DEFAULT_PKEY,
					    .lease_s = SERVICE_LEASE_FOREVER,
					    .name = "simulated" };

	wire_encode(&sa_service_record_layout, &record, request.record);
	return request;
}

static struct host_request lookup_service(const struct registration *registration)
{
	struct host_request request = request_service(registration);

	request.method = METHOD_GET;
	request.components = 0x7;
	return request;
}

static bool shows_service(const struct registration *registration, const struct answer *answer)
{
	struct sa_service_record record;

	wire_decode(&sa_service_record_layout, answer->records, &record);
	return record.id == registration->id &&
	       !memcmp(record.name, "simulated", sizeof "simulated");
}

static bool state_has_service(const struct registration *registration,
			      G_GNUC_UNUSED const struct state *state,
			      const struct endport *endport)
{
	EACH_VALUE(const struct service_record, service, endport->services)
		if (service->id == registration->id)
			return true;
	return false;
}

/* As srp_daemon asks: from a QP of its own, which the record does not name. */
static struct host_request request_subscription(const struct registration *registration)
{
	struct host_request request = { METHOD_SET, ASK_INFORM_INFO, .qpn = SUBSCRIBER_QPN };
	struct inform_info info = { .lid_first = LID_PERMISSIVE,
				    .is_generic = true,
				    .subscribe = registration->wanted,
				    .type = 0xffff,
				    .trap_number = TRAP_GID_IN_SERVICE + registration->id,
				    .producer_type = 0xffffff };

	wire_encode(&inform_info_layout, &info, request.record);
	return request;
}

static struct host_request lookup_subscription(const struct registration *registration)
{
	struct host_request request = { METHOD_GET_TABLE, ASK_INFORM_RECORD, .components = 0x1 };

	bytes_store(request.record, 8, own_gid(registration).prefix);
	bytes_store(request.record + 8, 8, own_gid(registration).guid);
	return request;
}

static bool shows_subscription(const struct registration *registration, const struct answer *answer)
{
	struct inform_info info;

	for (size_t at = 0; at < answer->size && answer->stride; at += answer->stride) {
		wire_decode(&inform_info_layout, answer->records + at + INFORM_RECORD_INFO_AT,
			    &info);
		if (info.trap_number == TRAP_GID_IN_SERVICE + registration->id)
			return true;
	}
	return false;
}

static bool state_has_subscription(const struct registration *registration,
				   G_GNUC_UNUSED const struct state *state,
				   const struct endport *endport)
{
	EACH_VALUE(const struct subscription_record, subscription, endport->subscriptions)
		if (subscription->info.trap_number == TRAP_GID_IN_SERVICE + registration->id)
			return true;
	return false;
}

static const struct {
	const char *name;
	struct host_request (*request)(const struct registration *registration);
	struct host_request (*lookup)(const struct registration *registration);
	bool (*is_shown)(const struct registration *registration, const struct answer *answer);
	bool (*is_in_state)(const struct registration *registration, const struct state *state,
			    const struct endport *endport);
} kinds[REGISTRATION_KINDS] = {
	[MEMBERSHIP] = { "membership", request_membership, lookup_membership, shows_membership,
			 state_has_membership },
	[SENDERSHIP] = { "send-only membership", request_membership, lookup_membership,
			 shows_membership, state_has_membership },
	[ALIAS_GUID] = { "alias", request_alias, lookup_alias, shows_alias, state_has_alias },
	[SERVICE] = { "service", request_service, lookup_service, shows_service,
		      state_has_service },
	[SUBSCRIPTION] = { "subscription", request_subscription, lookup_subscription,
			   shows_subscription, state_has_subscription },
};

const char *registration_kind_name(enum registration_kind kind)
{
	return kinds[kind].name;
}

struct host_request registration_request(const struct registration *registration)
{
	return kinds[registration->kind].request(registration);
}

/*
 * The kernel takes its JoinState from the reply, and leaves the bits that it has no user for. It
 * would have ended any earlier leave before it joined, so one that is under way does not count.
 */
static void leave_unwanted_bit(const struct registration *joined)
{
	enum registration_kind kind = joined->kind == MEMBERSHIP ? SENDERSHIP : MEMBERSHIP;
	struct registration *other = host_registration(joined->host, kind, joined->id);

	if (other && !other->wanted) {
		other->state = PENDING;
		host_want(joined->host, kind, joined->id, false);
	}
}

bool registration_take_grant(struct registration *registration, const struct answer *answer)
{
	struct sa_member_record record;

	if (registration->kind == SERVICE || registration->kind == SUBSCRIPTION)
		return true;
	if (registration->kind == ALIAS_GUID) {
		registration->granted = bytes_load(answer->records + alias_offset(registration), 8);
	} else {
		wire_decode(&sa_member_record_layout, answer->records, &record);
		registration->granted = record.mlid;
		if (registration->id == BROADCAST_GROUP)
			registration->host->broadcast = record;
		if (record.join_state & ~join_state(registration))
			leave_unwanted_bit(registration);
	}
	return registration->granted;
}

bool registration_is_in_state(const struct registration *registration, const struct state *state)
{
	const struct endport *endport = state_endport(state, registration->host->port->guid);

	return endport && kinds[registration->kind].is_in_state(registration, state, endport);
}

static const char *judge(const struct registration *registration, const struct answer *answer)
{
	if (!answer)
		return "got no answer about its";
	if (answer->status && answer->status != SA_STATUS_NO_RECORDS)
		return "got an error when it asked about its";

	bool is_shown = !answer->status && kinds[registration->kind].is_shown(registration, answer);

	if (registration->state == HELD && !is_shown)
		return "has lost its acknowledged";
	return registration->state == ABSENT && is_shown ? "is not rid of its" : NULL;
}

static void take_lookup_answer(void *context, const struct answer *answer)
{
	const struct registration *registration = context;
	struct hosts *hosts = registration->host->hosts;
	const char *verdict = judge(registration, answer);

	hosts->verification.pending--;
	if (verdict && !hosts->verification.mismatch)
		hosts->verification.mismatch =
			g_strdup_printf("%s %s %s %u", registration->host->port->device->name,
					verdict, kinds[registration->kind].name, registration->id);
}

void registration_verify(struct registration *registration)
{
	struct host_request request = kinds[registration->kind].lookup(registration);

	if (registration->kind == ALIAS_GUID && !registration->granted)
		return;
	request.sa_key = TRUSTED_SA_KEY;
	registration->host->hosts->verification.pending++;
	query_start(registration->host, &request, 3, MS(100), take_lookup_answer, registration);
}
