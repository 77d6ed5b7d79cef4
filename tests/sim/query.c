#include "tests/sim/host.h"

#include <string.h>

enum {
	SA_CLASS_VERSION = 2,
	SA_KEY_AT = 36,
	SA_COMPONENTS_AT = 48,
};

/* Above any umad agent's. */
#define HOST_TID_TOP (UINT64_C(1) << 56)

struct query {
	GList link;
	struct host *host;
	struct event retry;
	uint64_t tid, interval_us;
	uint16_t dlid;
	uint32_t qpn;
	unsigned tries_left;
	void (*done)(void *context, const struct answer *answer);
	void *context;
	uint8_t bytes[MAD_SIZE];
};

void query_cancel(struct query *query)
{
	event_stop(&query->retry);
	g_queue_unlink(&query->host->queries, &query->link);
	g_free(query);
}

static void finish(struct query *query, const struct answer *answer)
{
	query->done(query->context, answer);
	query_cancel(query);
}

static void try_again(void *context)
{
	struct query *query = context;

	if (!query->tries_left--) {
		finish(query, NULL);
		return;
	}
	event_start(&query->retry, query->interval_us);
	if (query->host->port->info.state == PORT_ACTIVE) {
		struct packet *packet = packet_new(query->host->port, query->bytes, MAD_SIZE);

		packet->from_qpn = query->qpn;
		packet_send(packet, query->dlid);
	}
}

struct query *query_start(struct host *host, const struct host_request *request, unsigned tries,
			  uint64_t interval_us,
			  void (*done)(void *context, const struct answer *answer), void *context)
{
	struct query *query = g_new(struct query, 1);
	struct mad_header header = { .base_version = MAD_BASE_VERSION,
				     .mgmt_class = CLASS_SA,
				     .class_version = SA_CLASS_VERSION,
				     .method = request->method,
				     .tid = HOST_TID_TOP | ++host->last_tid,
				     .attribute = request->attribute };

	*query = (struct query){ .link.data = query,
				 .host = host,
				 .tid = header.tid,
				 .interval_us = interval_us,
				 .dlid = host->sa_lid,
				 .qpn = MAX(request->qpn, 1),
				 .tries_left = tries,
				 .done = done,
				 .context = context };
	wire_encode(&mad_header_layout, &header, query->bytes);
	bytes_store(query->bytes + SA_KEY_AT, 8, request->sa_key);
	bytes_store(query->bytes + SA_COMPONENTS_AT, 8, request->components);
	memcpy(query->bytes + SA_HEADER_SIZE, request->record, sizeof request->record);
	g_queue_push_head_link(&host->queries, &query->link);
	event_init(&query->retry, host->hosts->fabric->world, try_again, query);
	event_start(&query->retry, random_between(host->hosts->fabric->world, 10, 200));
	return query;
}

void host_receive(struct host *host, struct packet *packet)
{
	if (packet->header.method == METHOD_REPORT) {
		host->reports++;
		packet_answer(packet, 0);
		return;
	}
	for (GList *link = host->queries.head; link && packet_is_response(packet);
	     link = link->next) {
		struct query *query = link->data;

		if (query->tid == packet->header.tid) {
			finish(query,
			       &(struct answer){
				       packet->header.status, packet->bytes + SA_HEADER_SIZE,
				       packet->length - SA_HEADER_SIZE,
				       8 * bytes_load(packet->bytes + SA_ATTRIBUTE_OFFSET_AT, 2) });
			break;
		}
	}
	g_free(packet);
}

/* As IPoIB asks: DGID, SGID, TClass, NumbPath and P_Key. */
struct host_request path_request(const struct host *from, uint64_t to_guid)
{
	struct host_request request = { METHOD_GET, ASK_PATH, .components = 0x340c };

	bytes_store(request.record + 8, 8, from->port->info.gid_prefix);
	bytes_store(request.record + 16, 8, to_guid);
	bytes_store(request.record + 24, 8, from->port->info.gid_prefix);
	bytes_store(request.record + 32, 8, from->port->guid);
	request.record[49] = 1;
	bytes_store(request.record + 50, 2, PKEY_FULL | PKEY_DEFAULT);
	return request;
}

uint16_t path_dlid(const struct answer *answer)
{
	return bytes_load(answer->records + 40, 2);
}

static void take_probe_answer(void *context, const struct answer *answer)
{
	struct host *host = context;
	struct hosts *hosts = host->hosts;
	uint64_t now_us = hosts->fabric->world->now_us;

	if (!answer || answer->status || path_dlid(answer) != host->port->info.lid)
		return;
	hosts->probes.answered++;
	hosts->probes.longest_gap_us =
		MAX(hosts->probes.longest_gap_us, now_us - host->last_answer_us);
	host->last_answer_us = now_us;
}

void host_probe(struct host *host)
{
	struct host_request request = path_request(host, host->port->guid);

	host->hosts->probes.sent++;
	query_start(host, &request, 1, SECONDS(1), take_probe_answer, host);
}
