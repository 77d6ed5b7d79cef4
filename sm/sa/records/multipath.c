/* MultiPathRecord, which asks for PathRecords between lists of ports. */
#include "sm/sa/access.h"
#include "sm/sa/records/path.h"

/* RawTraffic to PacketLifeTime, as in a PathRecord. */
#define MULTIPATH_SHARED (COMPONENT(16) - 1)
#define MULTIPATH_SHARED_SHIFT 6
#define MULTIPATH_SERVICE_ID (COMPONENT(16) | COMPONENT(21))
#define MULTIPATH_COUNTS (COMPONENT(19) | COMPONENT(20))

static bool listed_end(const struct query *query, unsigned index, struct path_end *end)
{
	const struct request *request = &query->request;
	struct gid gid;

	wire_decode(&gid_layout,
		    request->data + MULTIPATH_GIDS_OFFSET + index * gid_layout.wire_size, &gid);

	const struct endport *port = sa_find_port(request->sa, gid);

	if (!port || !access_sees(request->requester, port))
		return false;
	*end = path_whole_port(query, port);
	end->gid_guid = gid.guid;
	return true;
}

/* NumbPath counts all the paths. They are spread evenly over the pairs of ports. */
static bool offer_next_listed(struct query *query)
{
	const struct sa_multipath_record *asked = &query->request.asked.multipath;
	unsigned pairs = asked->source_count * asked->destination_count, pair = query->outer.next++;
	unsigned wanted = MIN(paths_wanted(&query->request), pairs * MAX_LID_PAIRS);
	/* Along the diagonals, so that the first paths have no port in common. */
	unsigned source = pair % asked->source_count;
	unsigned destination = (source + pair / asked->source_count) % asked->destination_count;
	struct path_end from, to;

	if (listed_end(query, source, &from) &&
	    listed_end(query, asked->source_count + destination, &to))
		paths_offer(query, &from, &to, DIV_ROUND_UP(wanted - query->found, pairs - pair));
	return pair + 1 < pairs;
}

/* Restates the request as one for PathRecords, which are what the reply holds. */
static enum sa_status prepare_multipath(struct query *query)
{
	static const struct record_type listed_paths = {
		.attribute = SA_PATH_RECORD,
		.layout = &sa_path_record_layout,
		.own_components = UINT64_MAX,
		.offer_next = offer_next_listed,
	};
	struct request *request = &query->request;
	struct sa_multipath_record *asked = &request->asked.multipath;
	bool has_service_id = request_has(request, MULTIPATH_SERVICE_ID);

	if (!request_has(request, MULTIPATH_COUNTS) || !asked->source_count ||
	    !asked->destination_count)
		return request_refuse(request, SA_TOO_FEW_COMPONENTS,
				      "a MultiPathRecord needs sources and destinations");
	if (asked->source_count + asked->destination_count > MULTIPATH_MAX_GIDS)
		return request_refuse(request, SA_NO_RESOURCES,
				      "a MultiPathRecord may list %d GIDs at most",
				      MULTIPATH_MAX_GIDS);
	for (unsigned i = 0; i < asked->source_count + asked->destination_count; i++)
		if (!listed_end(query, i, &(struct path_end){ 0 }))
			return request_refuse(
				request, SA_INVALID_GID,
				"GID %u of its MultiPathRecord names no port that it sees", i + 1);
	asked->path.service_id = (uint64_t)asked->service_id_high << 56 | asked->service_id_low;
	request->type = &listed_paths;
	request->header.mad.attribute = SA_PATH_RECORD;
	request->header.components = (request->header.components & MULTIPATH_SHARED)
					     << MULTIPATH_SHARED_SHIFT |
				     (has_service_id ? PATH_SERVICE_ID : 0);
	return path_check_constraints(request);
}

const struct record_type multipath_record_type = {
	.attribute = SA_MULTIPATH_RECORD,
	.layout = &sa_multipath_record_layout,
	.prepare = prepare_multipath,
};
