/* Subscriptions: made and ended through InformInfo, and listed as InformInfoRecords. */
#include "sm/sa/access.h"
#include "sm/sa/query.h"
#include "sm/sa/reports.h"

#define SUBSCRIBER_GID COMPONENT(0)

/* A virtual function has its port's LID, and is told apart by the alias in its GRH. */
static uint64_t subscriber_guid(const struct request *request)
{
	const struct mad_address *address = &request->address;

	if (address->has_grh && sa_find_port(request->sa, address->gid) == request->requester)
		return address->gid.guid;
	return request->requester->record.guid;
}

static const struct subscription_record *find(const struct request *request, uint32_t qpn)
{
	struct inform_info info = request->asked.inform_info;

	info.qpn = qpn;
	return endport_subscription(request->requester, &info);
}

static enum sa_status unsubscribe(const struct request *request)
{
	const struct subscription_record *subscription =
		find(request, request->asked.inform_info.qpn);

	if (!subscription)
		subscription = find(request, request->address.qpn);
	if (!subscription)
		return SA_INVALID;
	state_remove_subscription(request->sa->state, subscription);
	return SA_OK;
}

/* Reports go to the QP that asked, whatever the QPN field says: srp_daemon leaves it zero. */
static enum sa_status subscribe(const struct request *request)
{
	struct sa *sa = request->sa;
	const struct endport *subscriber = request->requester;
	const struct endport *self = state_endport(sa->state, sa->state->subnet.master_guid);
	const struct subscription_record *earlier = find(request, request->address.qpn);
	struct subscription_record record = {
		.guid = subscriber->record.guid,
		.info = earlier ? earlier->info : request->asked.inform_info,
		.sl = request->address.sl,
		.pkey = self ? endport_pkey(self, request->address.pkey_index) : PKEY_DEFAULT,
		.needs_grh = request->address.has_grh,
		.gid_guid = subscriber_guid(request),
		.generation = subscriber->record.generation,
	};
	const struct endport *watched = sa_find_port(sa, record.info.gid);

	if (!gid_is_zero(record.info.gid) && !(watched && access_sees(subscriber, watched)))
		return request_refuse(request, SA_INVALID,
				      "a subscription names no port that it sees");
	if (record.info.is_generic && trap_is_secret(record.info.trap_number) && !request->trusted)
		return request_refuse(request, SA_INVALID,
				      "subscribing to trap %u takes the SA key",
				      record.info.trap_number);
	if (!earlier && tree_size(subscriber->subscriptions) >= sa->config->max_port_subscriptions)
		return request_refuse(request, SA_NO_RESOURCES, "max_port_subscriptions is %u",
				      sa->config->max_port_subscriptions);
	record.info.qpn = request->address.qpn;
	state_put_subscription(sa->state, &record);
	return SA_OK;
}

static enum sa_status set(const struct request *request, union record *reply)
{
	const struct inform_info *info = &reply->inform_info;

	if (info->subscribe > 1)
		return request_refuse(request, SA_INVALID, "Subscribe is %u, not 0 or 1",
				      info->subscribe);
	return info->subscribe ? subscribe(request) : unsubscribe(request);
}

const struct record_type inform_info_type = {
	.attribute = SA_INFORM_INFO,
	.layout = &inform_info_layout,
	.set = set,
};

static enum sa_status prepare(struct query *query)
{
	const struct request *request = &query->request;

	if (request_has(request, SUBSCRIBER_GID))
		query->outer = range_of_port(
			sa_find_port(request->sa, request->asked.subscription.subscriber));
	return SA_OK;
}

static void offer(struct query *query, const struct endport *endport)
{
	const struct request *request = &query->request;
	uint16_t ordinal = 0;

	EACH_VALUE(const struct subscription_record, subscription, endport->subscriptions) {
		struct sa_inform_info_record record = { sa_gid(request->sa, subscription->gid_guid),
							ordinal++, subscription->info };

		if (request_has(request, SUBSCRIBER_GID) &&
		    request->asked.subscription.subscriber.guid != subscription->gid_guid)
			continue;
		if (!request->trusted)
			record.info.qpn = 0;
		query_offer(query, &record);
	}
}

const struct record_type inform_info_record_type = {
	.attribute = SA_INFORM_INFO_RECORD,
	.layout = &sa_inform_info_record_layout,
	.own_components = SUBSCRIBER_GID,
	.prepare = prepare,
	.offer_port = offer,
};
