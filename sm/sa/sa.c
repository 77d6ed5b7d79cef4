/* The SA's life, and the way from a packet to the part that serves it. */
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sa/client.h"
#include "sm/sa/groups.h"
#include "sm/sa/leases.h"
#include "sm/sa/query.h"
#include "sm/sa/reply.h"
#include "sm/sa/reports.h"

#include <string.h>

COUNTER(sa_requests, "Requests received by the SA.");
COUNTER(sa_strangers, "SA requests dropped because no port is known to have their source LID.");
COUNTER(sa_unsupported, "SA requests for a version, method or attribute that is not supported.");
COUNTER(sa_tables_abandoned, "Tables whose requester stopped acknowledging them.");
LOG_EVENT(sa_malformed, LEVEL_WARNING, 2);
LOG_EVENT(sa_wrong_key, LEVEL_WARNING, 2);

static const struct record_type *const record_types[] = {
	&path_record_type,	  &member_record_type,	 &class_port_info_type,
	&guid_info_record_type,	  &service_record_type,	 &inform_info_type,
	&inform_info_record_type, &node_record_type,	 &port_info_record_type,
	&switch_info_record_type, &link_record_type,	 &lft_record_type,
	&mft_record_type,	  &sm_info_record_type,	 &pkey_table_record_type,
	&multipath_record_type,	  &sl_to_vl_record_type, &vl_arbitration_record_type,
};

static void observe(void *context, const struct change *change)
{
	struct sa *sa = context;

	if (change->kind == RECORD_GROUP)
		groups_note_change(sa, change);
	else if (change->kind == RECORD_SUBSCRIPTION)
		reports_note_subscription(sa->reports, &change->subscription);
	else if (change->kind == RECORD_SERVICE && change->removed)
		leases_forget(sa->leases, &change->service);
}

struct sa *sa_new(const struct sa_setup *setup)
{
	struct sa *sa = g_new(struct sa, 1);

	*sa = (struct sa){ setup->runtime,
			   setup->config,
			   setup->state,
			   setup->barrier,
			   setup->managers,
			   setup->events,
			   .observer = { observe, sa } };
	sa->queries = queries_new(sa);
	sa->clients = guid_table_new(g_free);
	sa->reports = reports_new(sa);
	sa->leases = leases_new(sa->runtime, sa->state);
	groups_open(sa);
	state_observe(sa->state, &sa->observer);
	sa_config_changed(sa);
	return sa;
}

void sa_free(struct sa *sa)
{
	state_unobserve(sa->state, &sa->observer);
	groups_close(sa);
	leases_free(sa->leases);
	reports_free(sa->reports);
	reply_discard_held(sa);
	queries_free(sa->queries);
	g_hash_table_unref(sa->clients);
	g_free(sa);
}

void sa_config_changed(struct sa *sa)
{
	groups_configure(sa);
}

bool sa_is_idle(const struct sa *sa)
{
	return queries_are_none(sa->queries) && !sa->held_replies;
}

void sa_discard_unanswered(struct sa *sa)
{
	queries_discard(sa->queries);
	reply_discard_held(sa);
}

static const struct record_type *find_type(unsigned attribute)
{
	for (size_t i = 0; i < G_N_ELEMENTS(record_types); i++)
		if (record_types[i]->attribute == attribute)
			return record_types[i];
	return NULL;
}

static uint16_t check_support(const struct record_type *type, const struct mad_header *header)
{
	bool is_multipath = header->attribute == SA_MULTIPATH_RECORD;
	bool supported;

	if (header->base_version != MAD_BASE_VERSION || header->class_version != SA_CLASS_VERSION)
		return STATUS_BAD_VERSION;
	switch (header->method) {
	case METHOD_GET:
	case METHOD_GET_TABLE:
		supported = type && (type->offer_port || type->offer_next);
		break;
	case METHOD_GET_MULTI:
		supported = is_multipath;
		break;
	case METHOD_SET:
		supported = type && type->set;
		break;
	case METHOD_DELETE:
		supported = type && type->delete;
		break;
	default:
		return STATUS_UNSUPPORTED_METHOD;
	}
	return supported ? 0 : STATUS_UNSUPPORTED_ATTRIBUTE;
}

static void drop_short(struct sa *sa, const struct mad_packet *packet)
{
	log_emit(sa->runtime, &sa_malformed, "LID %u sent the SA a MAD cut short at %zu bytes",
		 packet->address.lid, packet->length);
}

/* A wrong key gets silence (IBA 15.4.1), and no key gets the answers for the untrusted. */
static bool identify(struct request *request)
{
	struct sa *sa = request->sa;

	request->requester = state_endport_by_lid(sa->state, request->address.lid);
	if (!request->requester) {
		counter_add(sa->runtime, &sa_strangers, 1);
		return false;
	}
	if (request->header.mad.method != METHOD_GET)
		request->client = client_of(sa, request->requester);
	request->trusted = request->header.key != 0;
	if (request->trusted && request->header.key != sa->config->sa_key) {
		log_emit(sa->runtime, &sa_wrong_key, "%s sent a wrong SA key, and is not answered",
			 guid_name(sa->config, sa->state, request->requester->record.guid).text);
		return false;
	}
	return true;
}

static void serve(struct sa *sa, const struct mad_packet *packet)
{
	struct request request = { sa, .address = packet->address };
	const struct mad_header *header = &request.header.mad;
	size_t data_size = MIN(packet->length - SA_HEADER_SIZE, SA_DATA_SIZE);

	counter_add(sa->runtime, &sa_requests, 1);
	wire_decode(&sa_header_layout, packet->bytes, &request.header);
	if (!identify(&request) || !client_may_ask(&request))
		return;
	memcpy(request.data, packet->bytes + SA_HEADER_SIZE, data_size);
	request.type = find_type(header->attribute);

	uint16_t status = check_support(request.type, header);

	if (status) {
		counter_add(sa->runtime, &sa_unsupported, 1);
		reply_status(&request, status);
		return;
	}
	if (data_size < request.type->layout->wire_size) {
		drop_short(sa, packet);
		return;
	}
	wire_decode(request.type->layout, request.data, &request.asked);
	if (header->method == METHOD_SET || header->method == METHOD_DELETE)
		reply_after_change(&request);
	else
		queries_serve(sa->queries, &request);
}

static void receive_header_only(struct sa *sa, const struct mad_packet *packet)
{
	struct mad_header header;

	wire_decode(&mad_header_layout, packet->bytes, &header);
	/* The timeouts of requests are of no use: the attempts at a Report share a TID. */
	if (packet->timed_out && header.method & METHOD_RESPONSE)
		counter_add(sa->runtime, &sa_tables_abandoned, 1);
	else if (header.method == (METHOD_REPORT | METHOD_RESPONSE))
		reports_acknowledge(sa->reports, &header, packet->address.lid);
}

void sa_receive(struct sa *sa, const struct mad_packet *packet)
{
	if (packet->length >= MAD_HEADER_SIZE && !mad_is_request(packet))
		receive_header_only(sa, packet);
	else if (packet->length >= SA_HEADER_SIZE)
		serve(sa, packet);
	else
		drop_short(sa, packet);
}
