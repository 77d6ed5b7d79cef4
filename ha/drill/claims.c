#include "ha/drill/claims.h"

#include "ha/drill/witness.h"
#include "sm/sa/records/member.h"

#define GUID_INFO_LID_AND_BLOCK (COMPONENT(0) | COMPONENT(1))
#define GUID_INFO_SLOT(slot) COMPONENT(4 + (slot))
#define SERVICE_ID_AND_GID (COMPONENT(0) | COMPONENT(1))
#define SUBSCRIBER_AND_TRAP (COMPONENT(0) | COMPONENT(10))
/* A service with a shorter lease may well run out during the drill. */
#define LASTING_LEASE_S 60

bool claim_make(struct scene *scene, const struct change *change, struct claim *claim)
{
	const struct state *state = twin_state(scene->twin);

	switch (change->kind) {
	case RECORD_GROUP:
		*claim = (struct claim){ RECORD_GROUP, .mgid = change->group.attribute.mgid,
					 .number = change->group.mlid };
		if (!change->group.retired)
			scene->group_marks[claim->number - MLID_FIRST] = mark_of_group(claim->mgid);
		return !change->group.retired;
	case RECORD_MEMBER:
		*claim = (struct claim){
			RECORD_MEMBER, change->member.guid, change->member.gid_guid,
			state_group(state, change->member.mlid)->record.attribute.mgid,
			change->member.mlid
		};
		break;
	case RECORD_ALIAS:
		*claim = (struct claim){ RECORD_ALIAS, change->alias.guid, change->alias.alias,
					 .number = change->alias.index };
		break;
	case RECORD_SERVICE:
		*claim = (struct claim){ RECORD_SERVICE, change->service.guid,
					 change->service.gid_guid, .number = change->service.id };
		if (change->service.attribute.lease_s < LASTING_LEASE_S)
			return false;
		break;
	default:
		*claim = (struct claim){ RECORD_SUBSCRIPTION, change->subscription.guid,
					 change->subscription.gid_guid,
					 .number = change->subscription.info.trap_number };
	}
	return !scene_exempts(scene, claim->guid);
}

static void ask_for_alias(const struct state *state, const struct claim *claim, struct sa_get *get)
{
	const struct endport *endport = state_endport(state, claim->guid);
	struct sa_guid_info_record record = { .lid = endport ? endport->record.lid : 0,
					      .block = claim->number / GUID_BLOCK_SIZE };
	unsigned slot = claim->number % GUID_BLOCK_SIZE;

	record.slots.guids[slot] = claim->gid_guid;
	get->attribute = SA_GUID_INFO_RECORD;
	get->components = GUID_INFO_LID_AND_BLOCK | GUID_INFO_SLOT(slot);
	wire_encode(&sa_guid_info_record_layout, &record, get->record);
}

void claim_question(const struct scene *scene, const struct claim *claim, struct sa_get *get)
{
	const struct gid gid = { scene->config->subnet_prefix, claim->gid_guid };

	switch (claim->kind) {
	case RECORD_GROUP:
	case RECORD_MEMBER:
		get->attribute = SA_MEMBER_RECORD;
		get->components = MEMBER_MGID | MEMBER_MLID | (claim->guid ? MEMBER_PORT_GID : 0);
		wire_encode(&sa_member_record_layout,
			    &(struct sa_member_record){ claim->mgid, gid, .mlid = claim->number },
			    get->record);
		break;
	case RECORD_ALIAS:
		ask_for_alias(twin_state(scene->twin), claim, get);
		break;
	case RECORD_SERVICE:
		get->attribute = SA_SERVICE_RECORD;
		get->components = SERVICE_ID_AND_GID;
		wire_encode(&sa_service_record_layout,
			    &(struct sa_service_record){ .id = claim->number, .gid = gid },
			    get->record);
		break;
	default:
		get->attribute = SA_INFORM_INFO_RECORD;
		get->components = SUBSCRIBER_AND_TRAP;
		wire_encode(
			&sa_inform_info_record_layout,
			&(struct sa_inform_info_record){ gid, .info.trap_number = claim->number },
			get->record);
	}
}

static bool endport_holds(const struct endport *endport, const struct claim *claim)
{
	if (claim->kind == RECORD_ALIAS) {
		const struct alias_record *alias = endport_alias(endport, claim->number);

		return alias && alias->alias == claim->gid_guid;
	}
	EACH_ITEM(const struct service_record, service, endport->services)
		if (claim->kind == RECORD_SERVICE && service->id == claim->number)
			return true;
	EACH_ITEM(const struct subscription_record, subscription, endport->subscriptions)
		if (claim->kind == RECORD_SUBSCRIPTION &&
		    subscription->info.trap_number == claim->number)
			return true;
	return false;
}

bool claim_is_replicated(const struct scene *scene, const struct claim *claim)
{
	const struct state *state = twin_state(scene->twin);
	const struct endport *endport = state_endport(state, claim->guid);
	const struct group *group = state_group_by_mgid(state, claim->mgid);

	if (claim->kind != RECORD_GROUP && claim->kind != RECORD_MEMBER)
		return endport && endport_holds(endport, claim);
	return group && group->record.mlid == claim->number &&
	       (!claim->guid || group_find_member(group, claim->gid_guid));
}

void claim_judge(struct scene *scene, const struct claim *claim, bool has_survived)
{
	static const enum drill_subject subjects[RECORD_KIND_COUNT] = {
		[RECORD_GROUP] = SUBJECT_GROUPS,
		[RECORD_MEMBER] = SUBJECT_GROUPS,
		[RECORD_ALIAS] = SUBJECT_ALIASES,
		[RECORD_SERVICE] = SUBJECT_SERVICES,
		[RECORD_SUBSCRIPTION] = SUBJECT_SUBSCRIPTIONS,
	};
	struct drill_report *report = &scene->report;
	enum drill_subject subject = subjects[claim->kind];

	if (!drill_report_check(report, subject, has_survived))
		return;

	struct name port = scene_name(scene, claim->guid), group = gid_name(claim->mgid);

	if (claim->kind == RECORD_GROUP)
		drill_report_describe(report, subject, mark_of_group(claim->mgid),
				      "the group %s is gone from MLID 0x%04" PRIx64, group.text,
				      claim->number);
	else if (claim->kind == RECORD_MEMBER)
		drill_report_describe(report, subject, mark_of_member(claim->mgid, claim->gid_guid),
				      "%s is no longer a member of %s", port.text, group.text);
	else if (claim->kind == RECORD_ALIAS)
		drill_report_describe(report, subject, mark_of_aliases(claim->guid),
				      "the SA has lost the alias GUID " GUID_FORMAT " of %s",
				      claim->gid_guid, port.text);
	else if (claim->kind == RECORD_SERVICE)
		drill_report_describe(report, subject,
				      mark_of_service(claim->number, claim->gid_guid),
				      "the SA has lost the service " GUID_FORMAT " of %s",
				      claim->number, port.text);
	else
		drill_report_describe(
			report, subject, mark_of_subscription(claim->guid, claim->number),
			"%s has lost its subscription to trap %" PRIu64, port.text, claim->number);
}
