#include "ha/drill/registration.h"

#include "ha/drill/withdrawals.h"
#include "sm/sa/records/member.h"

#define GUID_INFO_LID_AND_BLOCK (COMPONENT(0) | COMPONENT(1))
#define GUID_INFO_SLOT(slot) COMPONENT(4 + (slot))
#define SERVICE_ID_AND_GID (COMPONENT(0) | COMPONENT(1))
#define SUBSCRIBER_AND_TRAP (COMPONENT(0) | COMPONENT(10))
/* A service with a shorter lease may well run out during the drill. */
#define LASTING_LEASE_S 60

bool registration_from_change(struct drill_env *env, const struct change *change,
			      struct registration *registration)
{
	const struct state *state = twin_state(env->twin);

	switch (change->kind) {
	case RECORD_GROUP:
		*registration =
			(struct registration){ RECORD_GROUP, .mgid = change->group.attribute.mgid,
					       .number = change->group.mlid };
		if (!change->group.retired)
			env->group_keys[registration->number - MLID_FIRST] =
				group_key(registration->mgid);
		return !change->group.retired;
	case RECORD_MEMBER:
		*registration = (struct registration){
			RECORD_MEMBER, change->member.guid, change->member.gid_guid,
			state_group(state, change->member.mlid)->record.attribute.mgid,
			change->member.mlid
		};
		break;
	case RECORD_ALIAS:
		*registration =
			(struct registration){ RECORD_ALIAS, change->alias.guid,
					       change->alias.alias, .number = change->alias.index };
		break;
	case RECORD_SERVICE:
		*registration = (struct registration){ RECORD_SERVICE, change->service.guid,
						       change->service.gid_guid,
						       .number = change->service.id };
		if (change->service.attribute.lease_s < LASTING_LEASE_S)
			return false;
		break;
	default:
		*registration =
			(struct registration){ RECORD_SUBSCRIPTION, change->subscription.guid,
					       change->subscription.gid_guid,
					       .number = change->subscription.info.trap_number };
	}
	return !env_exempts(env, registration->guid);
}

static void ask_for_alias(const struct state *state, const struct registration *registration,
			  struct sa_get *get)
{
	const struct endport *endport = state_endport(state, registration->guid);
	struct sa_guid_info_record record = { .lid = endport ? endport->record.lid : 0,
					      .block = registration->number / GUID_BLOCK_SIZE };
	unsigned slot = registration->number % GUID_BLOCK_SIZE;

	record.slots.guids[slot] = registration->gid_guid;
	get->attribute = SA_GUID_INFO_RECORD;
	get->components = GUID_INFO_LID_AND_BLOCK | GUID_INFO_SLOT(slot);
	wire_encode(&sa_guid_info_record_layout, &record, get->record);
}

void registration_encode_get(const struct drill_env *env, const struct registration *registration,
			     struct sa_get *get)
{
	const struct gid gid = { env->config->subnet_prefix, registration->gid_guid };

	switch (registration->kind) {
	case RECORD_GROUP:
	case RECORD_MEMBER:
		get->attribute = SA_MEMBER_RECORD;
		get->components =
			MEMBER_MGID | MEMBER_MLID | (registration->guid ? MEMBER_PORT_GID : 0);
		wire_encode(&sa_member_record_layout,
			    &(struct sa_member_record){ registration->mgid, gid,
							.mlid = registration->number },
			    get->record);
		break;
	case RECORD_ALIAS:
		ask_for_alias(twin_state(env->twin), registration, get);
		break;
	case RECORD_SERVICE:
		get->attribute = SA_SERVICE_RECORD;
		get->components = SERVICE_ID_AND_GID;
		wire_encode(&sa_service_record_layout,
			    &(struct sa_service_record){ .id = registration->number, .gid = gid },
			    get->record);
		break;
	default:
		get->attribute = SA_INFORM_INFO_RECORD;
		get->components = SUBSCRIBER_AND_TRAP;
		wire_encode(&sa_inform_info_record_layout,
			    &(struct sa_inform_info_record){ gid, .info.trap_number =
									  registration->number },
			    get->record);
	}
}

static bool endport_holds(const struct endport *endport, const struct registration *registration)
{
	if (registration->kind == RECORD_ALIAS) {
		const struct alias_record *alias = endport_alias(endport, registration->number);

		return alias && alias->alias == registration->gid_guid;
	}
	EACH_VALUE(const struct service_record, service, endport->services)
		if (registration->kind == RECORD_SERVICE && service->id == registration->number)
			return true;
	EACH_VALUE(const struct subscription_record, subscription, endport->subscriptions)
		if (registration->kind == RECORD_SUBSCRIPTION &&
		    subscription->info.trap_number == registration->number)
			return true;
	return false;
}

bool registration_is_replicated(const struct drill_env *env,
				const struct registration *registration)
{
	const struct state *state = twin_state(env->twin);
	const struct endport *endport = state_endport(state, registration->guid);
	const struct group *group = state_group_by_mgid(state, registration->mgid);

	if (registration->kind != RECORD_GROUP && registration->kind != RECORD_MEMBER)
		return endport && endport_holds(endport, registration);
	return group && group->record.mlid == registration->number &&
	       (!registration->guid || group_find_member(group, registration->gid_guid));
}

void registration_report(struct drill_env *env, const struct registration *registration,
			 bool has_survived)
{
	static const enum drill_subject subjects[RECORD_KIND_COUNT] = {
		[RECORD_GROUP] = SUBJECT_GROUPS,
		[RECORD_MEMBER] = SUBJECT_GROUPS,
		[RECORD_ALIAS] = SUBJECT_ALIASES,
		[RECORD_SERVICE] = SUBJECT_SERVICES,
		[RECORD_SUBSCRIPTION] = SUBJECT_SUBSCRIPTIONS,
	};
	struct drill_report *report = &env->report;
	enum drill_subject subject = subjects[registration->kind];

	if (!drill_report_check(report, subject, has_survived))
		return;

	struct name port = env_name(env, registration->guid), group = gid_name(registration->mgid);

	if (registration->kind == RECORD_GROUP)
		drill_report_describe(report, subject, group_key(registration->mgid),
				      "the group %s is gone from MLID 0x%04" PRIx64, group.text,
				      registration->number);
	else if (registration->kind == RECORD_MEMBER)
		drill_report_describe(report, subject,
				      member_key(registration->mgid, registration->gid_guid),
				      "%s is no longer a member of %s", port.text, group.text);
	else if (registration->kind == RECORD_ALIAS)
		drill_report_describe(report, subject, aliases_key(registration->guid),
				      "the SA has lost the alias GUID " GUID_FORMAT " of %s",
				      registration->gid_guid, port.text);
	else if (registration->kind == RECORD_SERVICE)
		drill_report_describe(report, subject,
				      service_key(registration->number, registration->gid_guid),
				      "the SA has lost the service " GUID_FORMAT " of %s",
				      registration->number, port.text);
	else
		drill_report_describe(report, subject,
				      subscription_key(registration->guid, registration->number),
				      "%s has lost its subscription to trap %" PRIu64, port.text,
				      registration->number);
}
