#include "sm/sa/access.h"
#include "sm/sa/leases.h"
#include "sm/sa/query.h"

#include <string.h>

enum {
	SERVICE_ID = COMPONENT(0),
	SERVICE_GID = COMPONENT(1),
	SERVICE_PKEY = COMPONENT(2),
	SERVICE_LEASE = COMPONENT(4),
	SERVICE_KEY = COMPONENT(5),
};

static void blank_key(const struct request *request, struct sa_service_record *record)
{
	if (!request->trusted)
		memset(record->key, 0, sizeof record->key);
}

/* The prefix is not looked at: osmtest, for one, leaves it zero. */
static const struct endport *port_of(const struct request *request, struct gid gid)
{
	return state_endport_by_gid(request->sa->state, gid.guid);
}

static enum sa_status prepare(struct query *query)
{
	const struct request *request = &query->request;
	struct gid gid = request->asked.service.gid;

	if (request_has(request, SERVICE_GID) && !gid_is_multicast(gid))
		query->outer = range_of_port(port_of(request, gid));
	return SA_OK;
}

static bool is_wanted(const struct request *request, const struct sa_service_record *record)
{
	const struct sa_service_record *asked = &request->asked.service;

	if (request_has(request, SERVICE_GID) && asked->gid.guid != record->gid.guid)
		return false;
	if (request_has(request, SERVICE_GID) && gid_is_multicast(asked->gid) &&
	    asked->gid.prefix != record->gid.prefix)
		return false;
	if (request_has(request, SERVICE_KEY) &&
	    memcmp(asked->key, record->key, sizeof asked->key) != 0)
		return false;
	return access_is_member(request->requester, record->pkey);
}

static void offer(struct query *query, const struct endport *endport)
{
	EACH_VALUE(const struct service_record, service, endport->services) {
		struct sa_service_record record = service->attribute;

		query_spend(query, 1);
		if (!is_wanted(&query->request, &record))
			continue;
		blank_key(&query->request, &record);
		query_offer(query, &record);
	}
}

/* A service on a multicast GID belongs to the port that registered it. */
static const struct endport *owner_of(const struct request *request, struct gid gid)
{
	const struct endport *owner = port_of(request, gid);

	if (gid_is_multicast(gid))
		return request->requester;
	return owner && access_sees(request->requester, owner) ? owner : NULL;
}

static const struct service_record *find(const struct endport *owner,
					 const struct sa_service_record *record)
{
	struct service_record key = { owner->record.guid, record->id, record->gid.guid,
				      .pkey = record->pkey };

	return endport_service(owner, &key);
}

static enum sa_status check_right(const struct request *request, const struct endport *owner)
{
	if (owner == request->requester || request->trusted)
		return SA_OK;
	return request_refuse(request, SA_DENIED,
			      "changing another port's services takes the SA key");
}

static enum sa_status set(const struct request *request, union record *reply)
{
	struct sa *sa = request->sa;
	struct sa_service_record *record = &reply->service;
	const struct endport *owner = owner_of(request, record->gid);

	if (!request_has(request, SERVICE_PKEY))
		record->pkey = PKEY_DEFAULT | PKEY_FULL;
	if (!request_has(request, SERVICE_LEASE))
		record->lease_s = SERVICE_LEASE_FOREVER;
	if (!request_has(request, SERVICE_ID | SERVICE_GID))
		return request_refuse(request, SA_TOO_FEW_COMPONENTS,
				      "a service needs an ID and a GID");
	if (!owner)
		return request_refuse(request, SA_INVALID,
				      "a service's GID names no port that it sees");
	if (check_right(request, owner) != SA_OK)
		return SA_DENIED;
	if (!access_is_member(owner, record->pkey) ||
	    !access_is_member(request->requester, record->pkey))
		return request_refuse(request, SA_INVALID,
				      "a service is in a partition that its port is not in");
	if (!find(owner, record) && tree_size(owner->services) >= sa->config->max_port_services)
		return request_refuse(request, SA_NO_RESOURCES, "max_port_services is %u",
				      sa->config->max_port_services);

	struct service_record service = {
		owner->record.guid, record->id, record->gid.guid,
		record->pkey,	    *record,	owner->record.generation
	};

	state_put_service(sa->state, &service);
	leases_renew(sa->leases, &service);
	blank_key(request, record);
	return SA_OK;
}

/* Clients send back the record that they read, whatever components they name. */
static enum sa_status withdraw(const struct request *request, union record *reply)
{
	struct sa_service_record *record = &reply->service;
	const struct endport *owner = owner_of(request, record->gid);

	if (!record->pkey)
		record->pkey = PKEY_DEFAULT | PKEY_FULL;
	if (owner && check_right(request, owner) != SA_OK)
		return SA_DENIED;

	const struct service_record *service = owner ? find(owner, record) : NULL;

	if (!service)
		return SA_NO_RECORDS;
	*record = service->attribute;
	blank_key(request, record);
	state_remove_service(request->sa->state, service);
	return SA_OK;
}

const struct record_type service_record_type = {
	.attribute = SA_SERVICE_RECORD,
	.layout = &sa_service_record_layout,
	.own_components = SERVICE_GID | SERVICE_KEY,
	.prepare = prepare,
	.offer_port = offer,
	.set = set,
	.delete = withdraw,
};
