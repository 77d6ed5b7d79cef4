/* Joining and leaving multicast groups (IBA 15.2.5.17). */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/registry.h"
#include "sm/sa/access.h"
#include "sm/sa/client.h"
#include "sm/sa/group_parameters.h"
#include "sm/sa/groups.h"
#include "sm/sa/records/member.h"

enum {
	NEEDED_TO_JOIN = MEMBER_MGID | MEMBER_PORT_GID | MEMBER_JOIN_STATE,
	NEEDED_TO_CREATE =
		MEMBER_QKEY | MEMBER_TRAFFIC_CLASS | MEMBER_PKEY | MEMBER_SL | MEMBER_FLOW_LABEL,
};

/* IPoIB asks this for every group that it sends to, so it must not crowd out other refusals. */
LOG_EVENT(sa_no_such_group, LEVEL_INFO, 1);

struct join {
	const struct request *request;
	const struct sa_member_record *asked;
	const struct endport *port; /* who joins: not the requester, in a proxy join */
	struct gid mgid;
	const struct group *group;
	const struct member_record *member;
};

/* A function of the request, so that a retry finds its group again, at either twin. */
static struct gid assigned_mgid(const struct request *request)
{
	uint64_t scope =
		request_has(request, MEMBER_SCOPE) ? request->asked.member.scope : SCOPE_LINK_LOCAL;

	return (struct gid){ (0xff10 | scope) << MGID_SCOPE_SHIFT |
				     (uint64_t)SIGNATURE_ASSIGNED << MGID_SIGNATURE_SHIFT |
				     request->sa->config->subnet_prefix >> 32,
			     mix64(mix64(request->requester->record.guid) +
				   request->header.mad.tid) };
}

static bool client_may_choose(struct gid mgid)
{
	unsigned flags = mgid.prefix >> 52 & 0xf;

	if (!gid_is_multicast(mgid))
		return false;
	if (mgid_is_ip(mgid))
		return true;
	return flags <= 1 &&
	       (mgid_signature(mgid) != SIGNATURE_ASSIGNED || mgid_scope(mgid) != SCOPE_LINK_LOCAL);
}

static enum sa_status identify(struct join *join, const struct request *request)
{
	const struct sa_member_record *asked = &request->asked.member;

	*join = (struct join){ request, asked, sa_find_port(request->sa, asked->port_gid),
			       .mgid = asked->mgid };
	if (!request_has(request, NEEDED_TO_JOIN))
		return request_refuse(request, SA_TOO_FEW_COMPONENTS,
				      "a join or a leave needs an MGID, a PortGID and a JoinState");
	if (!join->port || !access_sees(request->requester, join->port))
		return request_refuse(request, SA_INVALID, "it sees no port with the GID %s",
				      gid_name(asked->port_gid).text);
	if (!asked->join_state)
		return request_refuse(request, SA_INVALID, "its JoinState is zero");
	if (gid_is_zero(asked->mgid) && request->header.mad.method == METHOD_SET)
		join->mgid = assigned_mgid(request);
	join->group = groups_find(request->sa, join->mgid);
	if (join->group)
		join->member = group_find_member(join->group, asked->port_gid.guid);
	/* A proxy may undo its own joins, and nobody else's. */
	if (join->member && join->port != request->requester && !request->trusted &&
	    join->member->proxy_guid != request->requester->record.guid)
		return request_refuse(request, SA_DENIED,
				      "changing another port's membership of %s takes the SA key",
				      gid_name(join->mgid).text);
	return SA_OK;
}

static enum sa_status check_port(const struct join *join, const struct sa_member_record *group)
{
	const struct request *request = join->request;
	const struct config *config = request->sa->config;
	const struct port *port = join->port->port;
	uint32_t mbps = port->mbps;

	if (!access_is_member(join->port, group->pkey) ||
	    !access_is_member(request->requester, group->pkey))
		return request_refuse(request, SA_INVALID, "%s is not in the partition of %s",
				      port_name(config, port).text, gid_name(join->mgid).text);
	if (port->mtu < group->mtu)
		return request_refuse(request, SA_INVALID, "%s needs an MTU of %u, and %s has %u",
				      gid_name(join->mgid).text,
				      mtu_bytes(MIN(group->mtu, MTU_4096)),
				      port_name(config, port).text, mtu_bytes(port->mtu));
	if (mbps && mbps < rate_mbps(group->rate))
		return request_refuse(request, SA_INVALID, "%s needs %g Gb/s, and %s runs at %g",
				      gid_name(join->mgid).text, rate_mbps(group->rate) / 1e3,
				      port_name(config, port).text, mbps / 1e3);
	if (!join->member && join->port->members.length >= config->max_port_groups)
		return request_refuse(request, SA_NO_RESOURCES, "max_port_groups is %u",
				      config->max_port_groups);
	return SA_OK;
}

/* What the request leaves open is the best that the first member can do. */
static bool choose_parameters(const struct join *join, struct sa_member_record *group)
{
	const struct request *request = join->request;
	const struct port *port = join->port->port;
	struct constraint rate = member_constraint(request, SCALE_RATE),
			  life = member_constraint(request, SCALE_LIFE);

	*group = *join->asked;
	group->mgid = join->mgid;
	group->pkey |= PKEY_FULL;
	if (!request_has(request, MEMBER_HOP_LIMIT))
		group->hop_limit = 0;
	group->mtu = port->mtu;
	if (port->mbps)
		group->rate = rate_known_to(rate_code(port->mbps), &port->info);
	else if (rate.selector != SELECT_EXACTLY)
		group->rate = RATE_10_GBPS;
	if (life.selector != SELECT_EXACTLY)
		group->life = request->sa->config->subnet_timeout;
	if (!constraint_apply(rate, &group->rate))
		return false;
	/* An exact rate stands: IPoIB asks for its broadcast group's, whatever that is. */
	if (rate.selector == SELECT_BELOW)
		group->rate = rate_known_to(group->rate, &port->info);
	return constraint_apply(member_constraint(request, SCALE_MTU), &group->mtu) &&
	       constraint_apply(life, &group->life);
}

static enum sa_status create_group(struct join *join)
{
	const struct request *request = join->request;
	struct sa *sa = request->sa;
	bool would_keep_it = join->asked->join_state & JOIN_KEEPS_GROUP;
	uint16_t partition = groups_ip_partition(join->mgid);
	struct sa_member_record group;

	if (!would_keep_it || !request_has(request, NEEDED_TO_CREATE)) {
		log_emit(sa->runtime, &sa_no_such_group, "%s is refused: %s does not exist, and %s",
			 guid_name(sa->config, sa->state, request->requester->record.guid).text,
			 gid_name(join->asked->mgid).text,
			 would_keep_it ? "the join says too little to create it"
				       : "only a full member creates a group");
		groups_note_missing(sa, join->port, join->mgid);
		return would_keep_it ? SA_TOO_FEW_COMPONENTS : SA_INVALID;
	}
	if (!gid_is_zero(join->asked->mgid) && !client_may_choose(join->mgid))
		return request_refuse(request, SA_INVALID,
				      "%s is not an MGID that a client may choose",
				      gid_name(join->mgid).text);
	/* The P_Key must be the MGID's, or one tenant could take another's groups. */
	if (partition && partition != (join->asked->pkey & PKEY_BASE_MASK))
		return request_refuse(request, SA_INVALID,
				      "%s belongs to partition 0x%04x, and its P_Key is 0x%04x",
				      gid_name(join->mgid).text, partition, join->asked->pkey);
	if (!choose_parameters(join, &group))
		return request_refuse(request, SA_INVALID,
				      "its link cannot give %s the MTU, rate or lifetime asked for",
				      gid_name(join->mgid).text);

	enum sa_status status = check_port(join, &group);

	if (status != SA_OK)
		return status;
	client_charge(request, COST_OF_NEW_GROUP);
	if (!groups_refuse_more_to(sa, join->port))
		join->group = groups_create(sa, &group);
	if (!join->group)
		return request_refuse(request, SA_NO_RESOURCES, "no MLID is left for %s",
				      gid_name(join->mgid).text);
	return SA_OK;
}

/*
 * A host that had yet to hear of a change may have created the group with the old values. It must
 * not keep out the hosts that have the new ones.
 */
static enum sa_status update_or_refuse(const struct join *join, const char *mismatch)
{
	const struct request *request = join->request;
	const struct group *model = group_parameters_model(request->sa, join->group);
	struct sa_member_record updated = model ? group_parameters_following(join->group, model)
						: join->group->record.attribute;

	if (member_mismatch(request, &updated))
		return request_refuse(request, SA_INVALID, "%s has another %s than it asks for",
				      gid_name(join->mgid).text, mismatch);

	enum sa_status status = check_port(join, &updated);

	if (status == SA_OK)
		group_parameters_follow(request->sa, join->group, model);
	return status;
}

static enum sa_status check_group(const struct join *join)
{
	const struct sa_member_record *group = &join->group->record.attribute;
	const char *mismatch = member_mismatch(join->request, group);

	return mismatch ? update_or_refuse(join, mismatch) : check_port(join, group);
}

static struct sa_member_record describe(const struct join *join, const struct member_record *member)
{
	struct sa_member_record record = join->group->record.attribute;

	record.mgid = join->mgid;
	record.port_gid = join->asked->port_gid;
	record.join_state = member->join_state;
	record.proxy_join = member->proxy_guid;
	return record;
}

static bool is_shared(const struct join *join)
{
	return groups_is_shared(join->request->sa, join->group);
}

enum sa_status member_join(const struct request *request, union record *reply)
{
	struct join join;
	enum sa_status status = identify(&join, request);

	if (status == SA_OK)
		status = member_check_constraints(request);
	if (status != SA_OK)
		return status;
	status = join.group ? check_group(&join) : create_group(&join);
	if (status != SA_OK || !join.group)
		return status;

	struct member_record member = { .mlid = join.group->record.mlid,
					.gid_guid = join.asked->port_gid.guid,
					.guid = join.port->record.guid,
					.join_state = join.asked->join_state,
					.generation = join.port->record.generation };

	if (join.port != request->requester)
		member.proxy_guid =
			join.member ? join.member->proxy_guid : request->requester->record.guid;
	if (join.member)
		member.join_state |= join.member->join_state;
	state_put_member(request->sa->state, &member);
	/* Linux stores the reply's JoinState, so it must hold every bit joined for this MGID. */
	if (is_shared(&join))
		member.join_state = join.asked->join_state;
	reply->member = describe(&join, &member);
	return SA_OK;
}

enum sa_status member_leave(const struct request *request, union record *reply)
{
	struct join join;
	enum sa_status status = identify(&join, request);

	if (status != SA_OK)
		return status;
	/* Not logged: this is how a retry ends when the first reply was lost. */
	if (!join.member || join.asked->join_state & ~join.member->join_state)
		return SA_INVALID;

	struct member_record member = *join.member;

	member.join_state &= ~join.asked->join_state;
	reply->member = describe(&join, &member);
	/* The port may still need a shared group under another of its MGIDs. */
	if (is_shared(&join)) {
		reply->member.join_state = 0;
	} else if (!member.join_state) {
		registry_leave(request->sa->state, join.member);
	} else {
		state_put_member(request->sa->state, &member);
		if (!join.group->full_members && !join.group->record.permanent)
			registry_retire_group(request->sa->state, join.group);
	}
	return SA_OK;
}
