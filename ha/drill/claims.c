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
	case FACT_GROUP:
		*claim = (struct claim){ FACT_GROUP, .mgid = change->group.record.mgid,
					 .number = change->group.mlid };
		if (!change->group.retired)
			scene->group_marks[claim->number - MLID_FIRST] = mark_of_group(claim->mgid);
		return !change->group.retired;
	case FACT_MEMBER:
		*claim = (struct claim){ FACT_MEMBER, change->member.guid, change->member.gid_guid,
					 state_group(state, change->member.mlid)->fact.record.mgid,
					 change->member.mlid };
		break;
	case FACT_ALIAS:
		*claim = (struct claim){ FACT_ALIAS, change->alias.guid, change->alias.alias,
					 .number = change->alias.index };
		break;
	case FACT_SERVICE:
		*claim = (struct claim){ FACT_SERVICE, change->service.guid,
					 change->service.gid_guid, .number = change->service.id };
		if (change->service.record.lease_s < LASTING_LEASE_S)
			return false;
		break;
	default:
		*claim = (struct claim){ FACT_SUBSCRIPTION, change->subscription.guid,
					 change->subscription.gid_guid,
					 .number = change->subscription.info.trap_number };
	}
	return !scene_exempts(scene, claim->guid);
}

static void ask_for_alias(const struct state *state, const struct claim *claim,
			  struct sa_question *question)
{
	const struct endpoint *endpoint = state_endpoint(state, claim->guid);
	struct guid_info_record record = { .lid = endpoint ? endpoint->fact.lid : 0,
					   .block = claim->number / GUID_BLOCK_SIZE };
	unsigned slot = claim->number % GUID_BLOCK_SIZE;

	record.slots.guids[slot] = claim->gid_guid;
	*question =
		(struct sa_question){ SA_GUID_INFO_RECORD, .components = GUID_INFO_LID_AND_BLOCK |
									 GUID_INFO_SLOT(slot) };
	wire_encode(&guid_info_record_layout, &record, question->record);
}

void claim_question(const struct scene *scene, const struct claim *claim,
		    struct sa_question *question)
{
	const struct gid gid = { scene->config->subnet_prefix, claim->gid_guid };

	switch (claim->kind) {
	case FACT_GROUP:
	case FACT_MEMBER:
		*question =
			(struct sa_question){ SA_MEMBER_RECORD,
					      .components = MEMBER_MGID | MEMBER_MLID |
							    (claim->guid ? MEMBER_PORT_GID : 0) };
		wire_encode(&member_record_layout,
			    &(struct member_record){ claim->mgid, gid, .mlid = claim->number },
			    question->record);
		break;
	case FACT_ALIAS:
		ask_for_alias(twin_state(scene->twin), claim, question);
		break;
	case FACT_SERVICE:
		*question =
			(struct sa_question){ SA_SERVICE_RECORD, .components = SERVICE_ID_AND_GID };
		wire_encode(&service_record_layout,
			    &(struct service_record){ .id = claim->number, .gid = gid },
			    question->record);
		break;
	default:
		*question = (struct sa_question){ SA_INFORM_INFO_RECORD,
						  .components = SUBSCRIBER_AND_TRAP };
		wire_encode(&inform_info_record_layout,
			    &(struct inform_info_record){ gid, .info.trap_number = claim->number },
			    question->record);
	}
}

static bool endpoint_holds(const struct endpoint *endpoint, const struct claim *claim)
{
	if (claim->kind == FACT_ALIAS) {
		const struct alias_fact *alias = endpoint_alias(endpoint, claim->number);

		return alias && alias->alias == claim->gid_guid;
	}
	EACH_ITEM(const struct service_fact, service, endpoint->services)
		if (claim->kind == FACT_SERVICE && service->id == claim->number)
			return true;
	EACH_ITEM(const struct subscription_fact, subscription, endpoint->subscriptions)
		if (claim->kind == FACT_SUBSCRIPTION &&
		    subscription->info.trap_number == claim->number)
			return true;
	return false;
}

bool claim_is_replicated(const struct scene *scene, const struct claim *claim)
{
	const struct state *state = twin_state(scene->twin);
	const struct endpoint *endpoint = state_endpoint(state, claim->guid);
	const struct group *group = state_group_by_mgid(state, claim->mgid);

	if (claim->kind != FACT_GROUP && claim->kind != FACT_MEMBER)
		return endpoint && endpoint_holds(endpoint, claim);
	return group && group->fact.mlid == claim->number &&
	       (!claim->guid || group_find_member(group, claim->gid_guid));
}

void claim_judge(struct scene *scene, const struct claim *claim, bool has_survived)
{
	static const enum drill_subject subjects[FACT_KIND_COUNT] = {
		[FACT_GROUP] = SUBJECT_GROUPS,
		[FACT_MEMBER] = SUBJECT_GROUPS,
		[FACT_ALIAS] = SUBJECT_ALIASES,
		[FACT_SERVICE] = SUBJECT_SERVICES,
		[FACT_SUBSCRIPTION] = SUBJECT_SUBSCRIPTIONS,
	};
	struct drill_report *report = &scene->report;
	enum drill_subject subject = subjects[claim->kind];

	if (!drill_report_check(report, subject, has_survived))
		return;

	struct name port = scene_name(scene, claim->guid), group = gid_name(claim->mgid);

	if (claim->kind == FACT_GROUP)
		drill_report_describe(report, subject, mark_of_group(claim->mgid),
				      "the group %s is gone from MLID 0x%04" PRIx64, group.text,
				      claim->number);
	else if (claim->kind == FACT_MEMBER)
		drill_report_describe(report, subject, mark_of_member(claim->mgid, claim->gid_guid),
				      "%s is no longer a member of %s", port.text, group.text);
	else if (claim->kind == FACT_ALIAS)
		drill_report_describe(report, subject, mark_of_aliases(claim->guid),
				      "the SA has lost the alias GUID " GUID_FORMAT " of %s",
				      claim->gid_guid, port.text);
	else if (claim->kind == FACT_SERVICE)
		drill_report_describe(report, subject,
				      mark_of_service(claim->number, claim->gid_guid),
				      "the SA has lost the service " GUID_FORMAT " of %s",
				      claim->number, port.text);
	else
		drill_report_describe(
			report, subject, mark_of_subscription(claim->guid, claim->number),
			"%s has lost its subscription to trap %" PRIu64, port.text, claim->number);
}
