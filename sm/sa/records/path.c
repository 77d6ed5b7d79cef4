/* PathRecord. */
#include "sm/sa/records/path.h"

#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sa/access.h"
#include "sm/sa/groups.h"

enum {
	PREFERENCE_CROSSED = 2,
};

LOG_EVENT(link_speed_unknown, LEVEL_WARNING, 1);

struct path_end path_whole_port(const struct query *query, const struct endport *port)
{
	return (struct path_end){ port, port->record.guid, query_lid_of(query, port),
				  1 << port->record.lmc };
}

static void note_unknown_speed(const struct sa *sa, const struct port *port)
{
	log_emit(sa->runtime, &link_speed_unknown,
		 "%s has a link that is not known here (width code %u, speed code %u, extended %u, "
		 "second extended field 0x%02x), so path rates leave it out",
		 port_name(sa->config, port).text, port->info.width_active, port->info.speed_active,
		 port->info.speed_ext_active, port->info.speed_ext2);
}

static bool is_being_repaired(enum route_outcome outcome)
{
	return outcome == ROUTE_NO_LINK || outcome == ROUTE_UNREAD || outcome == ROUTE_LOOPS;
}

static void offer_lid_pair(struct query *query, const struct path_end *from, unsigned from_offset,
			   const struct path_end *to, unsigned to_offset)
{
	const struct request *request = &query->request;
	struct path_query wanted = { from->port,
				     to->port,
				     from->first_lid + from_offset,
				     to->first_lid + to_offset,
				     request->asked.path,
				     request->header.components };
	struct path path;
	enum path_outcome outcome =
		path_find(request->sa->config, request->sa->state, &wanted, &path);

	query_spend(query, 1);
	query->ask_again |= (outcome == PATH_NO_ROUTE && is_being_repaired(path.there)) ||
			    (outcome == PATH_ONE_WAY && is_being_repaired(path.back));
	if (outcome != PATH_FOUND)
		return;
	if (path.route.unknown_speed)
		note_unknown_speed(request->sa, path.route.unknown_speed);
	path.record.sgid.guid = from->gid_guid;
	path.record.dgid.guid = to->gid_guid;
	path.record.preference = from_offset == to_offset ? 0 : PREFERENCE_CROSSED;
	query_offer(query, &path.record);
}

/* LIDs at equal offsets come first: those are routed to share the fewest links. */
void paths_offer(struct query *query, const struct path_end *from, const struct path_end *to,
		 unsigned wanted)
{
	unsigned pairs = MIN(from->lid_count * to->lid_count, MAX_LID_PAIRS);
	unsigned fewer = MIN(from->lid_count, to->lid_count), before = query->found;

	for (unsigned i = 0; i < pairs && query->found - before < wanted; i++) {
		unsigned offset = i % fewer, shifted = offset + i / fewer;

		if (from->lid_count == fewer)
			offer_lid_pair(query, from, offset, to, shifted % to->lid_count);
		else
			offer_lid_pair(query, from, shifted % from->lid_count, to, offset);
	}
}

unsigned paths_wanted(const struct request *request)
{
	if (request->header.mad.method == METHOD_GET)
		return 1;
	return request_has(request, PATH_COUNT) ? request->asked.path.path_count : UINT_MAX;
}

static struct path_end asked_end(const struct query *query, const struct endport *port,
				 bool is_source)
{
	const struct sa_path_record *asked = &query->request.asked.path;
	struct path_end end = path_whole_port(query, port);

	if (request_has(&query->request, is_source ? PATH_SGID : PATH_DGID))
		end.gid_guid = is_source ? asked->sgid.guid : asked->dgid.guid;
	if (request_has(&query->request, is_source ? PATH_SLID : PATH_DLID)) {
		end.first_lid = is_source ? asked->slid : asked->dlid;
		end.lid_count = 1;
	}
	return end;
}

/* The ports that one end may be. A GID and a LID must agree. */
static struct key_range asked_range(const struct request *request, bool is_source)
{
	const struct sa_path_record *asked = &request->asked.path;
	bool has_gid = request_has(request, is_source ? PATH_SGID : PATH_DGID);
	bool has_lid = request_has(request, is_source ? PATH_SLID : PATH_DLID);
	const struct endport *by_gid = NULL, *by_lid = NULL;

	if (has_gid)
		by_gid = sa_find_port(request->sa, is_source ? asked->sgid : asked->dgid);
	if (has_lid)
		by_lid = state_endport_by_lid(request->sa->state,
					      is_source ? asked->slid : asked->dlid);
	if (has_gid && has_lid && by_gid != by_lid)
		return RANGE_NONE;
	return has_gid || has_lid ? range_of_port(has_gid ? by_gid : by_lid) : RANGE_ALL;
}

static void offer_group(struct query *query)
{
	const struct request *request = &query->request;
	struct sa_path_record record = request->asked.path;
	const struct group *group = groups_find(request->sa, record.dgid);
	const struct sa_member_record *parameters = group ? &group->record.attribute : NULL;

	if (!group || !access_is_member(request->requester, parameters->pkey) ||
	    (request_has(request, PATH_DLID) && record.dlid != parameters->mlid) ||
	    (request_has(request, PATH_SL) && record.sl != parameters->sl) ||
	    (request_has(request, PATH_PKEY) && (record.pkey ^ parameters->pkey) & PKEY_BASE_MASK))
		return;
	record.dlid = parameters->mlid;
	record.flow_label = parameters->flow_label;
	record.hop_limit = parameters->hop_limit;
	record.traffic_class = parameters->traffic_class;
	record.pkey = parameters->pkey;
	record.sl = parameters->sl;
	record.mtu_selector = record.rate_selector = record.life_selector = SELECT_EXACTLY;
	record.mtu = parameters->mtu;
	record.rate = parameters->rate;
	record.life = parameters->life;
	record.reversible = record.raw_traffic = false;
	query_offer(query, &record);
}

/* The outer range is of sources, and the inner of destinations. */
static bool offer_next(struct query *query)
{
	const struct request *request = &query->request;

	if (request_has(request, PATH_DGID) && gid_is_multicast(request->asked.path.dgid)) {
		offer_group(query);
		return false;
	}

	struct key_range later_sources = query->outer;
	const struct endport *source = query_next_port(query, &later_sources);
	const struct endport *destination = source ? query_next_port(query, &query->inner) : NULL;

	if (destination) {
		struct path_end from = asked_end(query, source, true);
		struct path_end to = asked_end(query, destination, false);

		paths_offer(query, &from, &to, paths_wanted(request));
	}
	if (later_sources.over && (!source || query->inner.over))
		return false;
	if (!source || query->inner.over) {
		query->outer = later_sources;
		query->inner = asked_range(request, false);
	}
	return request->header.mad.method != METHOD_GET || !query->found;
}

enum sa_status path_check_constraints(const struct request *request)
{
	const struct sa_path_record *asked = &request->asked.path;
	uint64_t components = request->header.components;

	return request_check_constraints(request, path_mtu_constraint(asked, components),
					 path_rate_constraint(asked, components));
}

static enum sa_status prepare(struct query *query)
{
	query->outer = asked_range(&query->request, true);
	query->inner = asked_range(&query->request, false);
	return path_check_constraints(&query->request);
}

const struct record_type path_record_type = {
	.attribute = SA_PATH_RECORD,
	.layout = &sa_path_record_layout,
	.own_components = UINT64_MAX,
	.prepare = prepare,
	.offer_next = offer_next,
};
