#include "sm/sa/groups.h"

#include "sm/model/all_partitions.h"
#include "sm/model/mlid_capacity.h"
#include "sm/model/names.h"
#include "sm/model/registry.h"
#include "sm/sa/access.h"
#include "sm/sa/group_parameters.h"
#include "sm/sa/reports.h"

ALARM(mlids_exhausted, ALARM_FABRIC,
      "New groups are refused until others are left. If the hosts run IPv6, set "
      "consolidate_ipv6_snm_req.");
ALARM(missing_broadcast_group, ALARM_FABRIC,
      "IPoIB has no carrier there. Give the partition the flag ipoib in partitions.conf.");

/* A port may have this many groups to itself for each MLID that is still free. */
#define OWN_GROUPS_PER_FREE_MLID 8
/* For configured groups that lack an MLID: the switch with the smallest table may have gone. */
#define RETRY_US US_PER_S

/* ff1S:401b:PKEY::ffff:ffff */
#define BROADCAST_PREFIX UINT64_C(0xff10401b00000000)
#define BROADCAST_ID UINT64_C(0xffffffff)
#define IP_PREFIX_MASK UINT64_C(0xfff0ffff0000ffff)

/* ff1S:601b:PKEY::1:ffXX:XXXX, the IPv6 solicited-node groups of RFC 4391. */
#define SOLICITED_PREFIX UINT64_C(0xff10601b00000000)
#define SOLICITED_ID UINT64_C(0x00000001ff000000)
#define SOLICITED_ID_MASK UINT64_C(0xffffffffff000000)

static bool is_consolidated(const struct sa *sa, struct gid mgid)
{
	return sa->config->consolidate_ipv6_snm_req &&
	       (mgid.prefix & IP_PREFIX_MASK) == SOLICITED_PREFIX &&
	       (mgid.guid & SOLICITED_ID_MASK) == SOLICITED_ID;
}

static struct gid stored_mgid(const struct sa *sa, struct gid mgid)
{
	return is_consolidated(sa, mgid) ? (struct gid){ mgid.prefix, SOLICITED_ID } : mgid;
}

const struct group *groups_find(const struct sa *sa, struct gid mgid)
{
	/* A group made before the option was set keeps its MLID. */
	const struct group *group = state_group_by_mgid(sa->state, mgid);

	return group ? group : state_group_by_mgid(sa->state, stored_mgid(sa, mgid));
}

uint16_t groups_ip_partition(struct gid mgid)
{
	return mgid_is_ip(mgid) || mgid_is_rdma_cm(mgid)
		       ? mgid.prefix >> MGID_PKEY_SHIFT & PKEY_BASE_MASK
		       : 0;
}

bool groups_is_shared(const struct sa *sa, const struct group *group)
{
	struct gid mgid = group->record.attribute.mgid;

	return is_consolidated(sa, mgid) && mgid.guid == SOLICITED_ID;
}

static void put_group(struct sa *sa, const struct sa_member_record *parameters, struct gid mgid,
		      uint16_t mlid, bool permanent)
{
	struct group_record group = { mlid, *parameters, permanent, false };
	struct sa_member_record *record = &group.attribute;

	record->mgid = mgid;
	record->mlid = mlid;
	record->scope = mgid_scope(mgid);
	record->mtu_selector = record->rate_selector = record->life_selector = SELECT_EXACTLY;
	record->port_gid = (struct gid){ 0, 0 };
	record->join_state = 0;
	record->proxy_join = false;
	group_parameters_put(sa, &group);
}

static const struct group *create(struct sa *sa, const struct sa_member_record *parameters,
				  uint16_t mlid, bool permanent)
{
	if (!mlid) {
		timed_alarm_raise(&sa->no_mlid,
				  "every MLID that the switches can forward is in use");
		return NULL;
	}
	put_group(sa, parameters, stored_mgid(sa, parameters->mgid), mlid, permanent);

	const struct group *group = state_group(sa->state, mlid);

	reports_announce_group(sa->reports, TRAP_GROUP_CREATED, &group->record.attribute);
	return group;
}

const struct group *groups_create(struct sa *sa, const struct sa_member_record *parameters)
{
	/* Configured groups that wait for an MLID come first. */
	uint16_t mlid = timer_is_running(&sa->groups_retry)
				? 0
				: registry_free_mlid(sa->state, barrier_id_parity(sa->barrier));

	return create(sa, parameters, mlid, false);
}

static void create_configured(void *context)
{
	struct sa *sa = context;
	g_autoptr(GArray) groups = partition_groups(sa->config, sa->state);
	const struct sa_member_record *wanted = (const struct sa_member_record *)groups->data;
	size_t count = groups->len;
	g_autofree uint16_t *mlids = g_new0(uint16_t, count);

	timer_stop(&sa->groups_retry);
	registry_free_mlids(sa->state, barrier_id_parity(sa->barrier), mlids, count);
	for (size_t i = 0, used = 0; i < count; i++)
		if (!groups_find(sa, wanted[i].mgid) &&
		    !create(sa, &wanted[i], mlids[used++], true)) {
			timer_start(&sa->groups_retry, RETRY_US);
			return;
		}
}

static bool keeps_alone(const struct member_record *member, const struct group *group)
{
	return member->join_state & JOIN_KEEPS_GROUP && group->full_members == 1 &&
	       !group->record.permanent;
}

bool groups_refuse_more_to(struct sa *sa, const struct endport *port)
{
	unsigned own = 0, spare = 0;

	EACH_QUEUED(const struct member_record, member, &port->members)
		own += keeps_alone(member, state_group(sa->state, member->mlid));
	if (own <= OWN_GROUPS_PER_FREE_MLID)
		return false;
	for (unsigned i = mlid_capacity(sa->state); i--;) {
		spare += !state_group(sa->state, MLID_FIRST + i);
		if (spare * OWN_GROUPS_PER_FREE_MLID >= own)
			return false;
	}
	timed_alarm_raise(
		&sa->no_mlid,
		"%s has most of the MLIDs to itself, and the rest are kept for other ports",
		guid_name(sa->config, sa->state, port->record.guid).text);
	return true;
}

void groups_note_missing(struct sa *sa, const struct endport *port, struct gid mgid)
{
	uint16_t pkey = groups_ip_partition(mgid);

	if ((mgid.prefix & IP_PREFIX_MASK) != BROADCAST_PREFIX || mgid.guid != BROADCAST_ID ||
	    !access_is_member(port, pkey))
		return;
	timed_alarm_raise(&sa->no_broadcast_group,
			  "%s asks for the broadcast group of partition 0x%04x, which has none",
			  guid_name(sa->config, sa->state, port->record.guid).text, pkey);
}

void groups_note_change(struct sa *sa, const struct change *change)
{
	if (!change->removed && change->group.retired)
		reports_announce_group(sa->reports, TRAP_GROUP_DELETED, &change->group.attribute);
	if (change->removed && timer_is_running(&sa->groups_retry))
		timer_start_within(&sa->groups_retry, 0);
}

void groups_open(struct sa *sa)
{
	timed_alarm_init(&sa->no_mlid, sa->runtime, &mlids_exhausted);
	timed_alarm_init(&sa->no_broadcast_group, sa->runtime, &missing_broadcast_group);
	timer_init(&sa->groups_retry, sa->runtime, create_configured, sa);
}

void groups_close(struct sa *sa)
{
	timer_stop(&sa->groups_retry);
	timed_alarm_clear(&sa->no_mlid);
	timed_alarm_clear(&sa->no_broadcast_group);
}

void groups_configure(struct sa *sa)
{
	g_autoptr(GArray) groups = partition_groups(sa->config, sa->state);
	const struct sa_member_record *wanted = (const struct sa_member_record *)groups->data;
	size_t count = groups->len;
	bool is_wanted[MLID_LAST - MLID_FIRST + 1] = { false };
	bool has_changed[MLID_LAST - MLID_FIRST + 1] = { false };

	timed_alarm_clear(&sa->no_broadcast_group);
	for (size_t i = 0; i < count; i++) {
		const struct group *group = groups_find(sa, wanted[i].mgid);

		if (!group)
			continue;
		has_changed[group->record.mlid - MLID_FIRST] =
			group_parameters_differ(&group->record.attribute, &wanted[i]);
		put_group(sa, &wanted[i], group->record.attribute.mgid, group->record.mlid, true);
		is_wanted[group->record.mlid - MLID_FIRST] = true;
	}
	EACH_GROUP(group, sa->state) {
		const struct group *model = group_parameters_model(sa, group);

		if (model && has_changed[model->record.mlid - MLID_FIRST])
			group_parameters_follow(sa, group, model);
		else if (group->record.permanent && !group->record.retired &&
			 !is_wanted[group->record.mlid - MLID_FIRST])
			registry_retire_group(sa->state, group);
	}
	create_configured(sa);
}
