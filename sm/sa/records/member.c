/* Queries of multicast groups and their members. */
#include "sm/sa/records/member.h"

#include "sm/sa/access.h"
#include "sm/sa/groups.h"
#include "sm/sa/query.h"

struct constraint member_constraint(const struct request *request, enum scale scale)
{
	const struct sa_member_record *asked = &request->asked.member;
	uint64_t components = request->header.components;

	if (scale == SCALE_MTU)
		return constraint_if_given(
			components, MEMBER_MTU_SELECTOR,
			(struct constraint){ scale, asked->mtu_selector, asked->mtu });
	if (scale == SCALE_RATE)
		return constraint_if_given(
			components, MEMBER_RATE_SELECTOR,
			(struct constraint){ scale, asked->rate_selector, asked->rate });
	return constraint_if_given(components, MEMBER_LIFE_SELECTOR,
				   (struct constraint){ scale, asked->life_selector, asked->life });
}

enum sa_status member_check_constraints(const struct request *request)
{
	return request_check_constraints(request, member_constraint(request, SCALE_MTU),
					 member_constraint(request, SCALE_RATE));
}

const char *member_mismatch(const struct request *request, const struct sa_member_record *group)
{
	const struct sa_member_record *asked = &request->asked.member;
	/* IPoIB sets the P_Key's membership bit even on a limited member. */
	const struct {
		const char *name;
		uint64_t component;
		bool differs;
	} parameters[] = {
		{ "Q_Key", MEMBER_QKEY, asked->qkey != group->qkey },
		{ "P_Key", MEMBER_PKEY, (asked->pkey ^ group->pkey) & PKEY_BASE_MASK },
		{ "traffic class", MEMBER_TRAFFIC_CLASS,
		  asked->traffic_class != group->traffic_class },
		{ "SL", MEMBER_SL, asked->sl != group->sl },
		{ "flow label", MEMBER_FLOW_LABEL, asked->flow_label != group->flow_label },
		{ "hop limit", MEMBER_HOP_LIMIT, asked->hop_limit != group->hop_limit },
		{ "MTU", MEMBER_MTU,
		  !constraint_is_met_by(member_constraint(request, SCALE_MTU), group->mtu) },
		{ "rate", MEMBER_RATE,
		  !constraint_is_met_by(member_constraint(request, SCALE_RATE), group->rate) },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
		if (request_has(request, parameters[i].component) && parameters[i].differs)
			return parameters[i].name;
	return NULL;
}

static enum sa_status prepare(struct query *query)
{
	const struct request *request = &query->request;
	const struct sa_member_record *asked = &request->asked.member;
	const struct group *group = groups_find(request->sa, asked->mgid);

	if (request_has(request, MEMBER_MGID))
		query->outer = group ? RANGE_ONLY(group->record.mlid) : RANGE_NONE;
	else if (request_has(request, MEMBER_MLID))
		query->outer = RANGE_ONLY(asked->mlid);
	return member_check_constraints(request);
}

/* Who is in a group is shown only to the trusted, and to the member itself. */
static void offer(struct query *query, const struct group *group,
		  const struct member_record *member)
{
	const struct request *request = &query->request;
	struct sa_member_record record = group->record.attribute;

	if (request_has(request, MEMBER_MGID))
		record.mgid = request->asked.member.mgid;
	if (member && (request->trusted || member->guid == request->requester->record.guid)) {
		record.port_gid = sa_gid(request->sa, member->gid_guid);
		record.join_state = member->join_state;
		record.proxy_join = member->proxy_guid;
	}
	query_offer(query, &record);
}

/* Returns whether the group has more to offer. */
static bool offer_from(struct query *query, const struct group *group)
{
	const struct request *request = &query->request;
	const struct sa_member_record *record = &group->record.attribute;
	struct gid port_gid = request->asked.member.port_gid;
	const struct member_record *member;

	if (group->record.retired || !access_is_member(request->requester, record->pkey) ||
	    member_mismatch(request, record) ||
	    !constraint_is_met_by(member_constraint(request, SCALE_LIFE), record->life))
		return false;
	if (request_has(request, MEMBER_PORT_GID)) {
		const struct endport *port = sa_find_port(request->sa, port_gid);

		member = group_find_member(group, port_gid.guid);
		if (member && port && (request->trusted || access_sees(request->requester, port)))
			offer(query, group, member);
		return false;
	}
	if (!request->trusted) {
		offer(query, group, NULL);
		return false;
	}
	member = guid_tree_ceiling(group->members, query->inner.next);
	if (!member)
		return false;
	offer(query, group, member);
	range_advance(&query->inner, member->gid_guid);
	return !query->inner.over;
}

/* The outer range is of MLIDs, and the inner of the current group's members. */
static bool offer_next(struct query *query)
{
	struct key_range *groups = &query->outer;
	const struct group *group =
		groups->over ? NULL : state_group_from(query->request.sa->state, groups->next);

	if (!group || group->record.mlid > groups->last)
		return false;
	if (group->record.mlid != groups->next)
		query->inner = RANGE_ALL;
	groups->next = group->record.mlid;
	if (!offer_from(query, group)) {
		range_advance(groups, group->record.mlid);
		query->inner = RANGE_ALL;
	}
	return !groups->over;
}

const struct record_type member_record_type = {
	.attribute = SA_MEMBER_RECORD,
	.layout = &sa_member_record_layout,
	.own_components = MEMBER_PORT_GID | MEMBER_PKEY | MEMBER_MTU_SELECTOR | MEMBER_MTU |
			  MEMBER_RATE_SELECTOR | MEMBER_RATE | MEMBER_LIFE_SELECTOR | MEMBER_LIFE,
	.prepare = prepare,
	.offer_next = offer_next,
	.set = member_join,
	.delete = member_leave,
};
