#include "sm/sa/group_parameters.h"

bool group_parameters_differ(const struct sa_member_record *a, const struct sa_member_record *b)
{
	return a->qkey != b->qkey || (a->pkey ^ b->pkey) & PKEY_BASE_MASK || a->mtu != b->mtu ||
	       a->rate != b->rate || a->sl != b->sl || a->traffic_class != b->traffic_class ||
	       a->flow_label != b->flow_label || a->hop_limit != b->hop_limit;
}

const struct group *group_parameters_model(const struct sa *sa, const struct group *group)
{
	const struct sa_member_record *own = &group->record.attribute;

	if (group->record.permanent || group->record.retired ||
	    !(mgid_is_ip(own->mgid) || mgid_is_rdma_cm(own->mgid)))
		return NULL;

	const struct group *model =
		state_group_by_mgid(sa->state, broadcast_mgid_of(own->pkey, mgid_scope(own->mgid)));

	return model && model->record.permanent ? model : NULL;
}

struct sa_member_record group_parameters_following(const struct group *group,
						   const struct group *model)
{
	const struct sa_member_record *broadcast = &model->record.attribute;
	struct sa_member_record own = group->record.attribute;

	own.sl = broadcast->sl;
	own.traffic_class = broadcast->traffic_class;
	own.flow_label = broadcast->flow_label;
	/* rdma_cm brings a Q_Key of its own, and leaves the rest to the SA. */
	if (mgid_is_ip(own.mgid)) {
		own.qkey = broadcast->qkey;
		own.mtu = broadcast->mtu;
		own.rate = broadcast->rate;
		own.hop_limit = broadcast->hop_limit;
	}
	return own;
}

static void reregister_members(struct sa *sa, const struct group *group)
{
	EACH_VALUE(const struct member_record, member, group->members) {
		const struct endport *port = state_endport(sa->state, member->guid);

		/* One that has yet to renew this membership will learn the values then. */
		if (!port->record.needs_reregister && member->generation == port->record.generation)
			sa->events.reregister(sa->events.context, port);
	}
}

void group_parameters_put(struct sa *sa, const struct group_record *record)
{
	const struct group *group = state_group(sa->state, record->mlid);

	/* First, so that no prefix of these changes leaves a member with old values for good. */
	if (group && group_parameters_differ(&group->record.attribute, &record->attribute))
		reregister_members(sa, group);
	state_put_group(sa->state, record);
}

void group_parameters_follow(struct sa *sa, const struct group *group, const struct group *model)
{
	struct group_record record = group->record;

	record.attribute = group_parameters_following(group, model);
	group_parameters_put(sa, &record);
}
