#include "tests/sim/umad.h"

#include <string.h>

enum {
	RMPP_FLAGS_AT = 26,
	RMPP_ACTIVE = 1,
};

struct umad {
	struct sim_port *port;
	struct agent agent;
	uint64_t tid_top;
	GHashTable *pending; /* struct request by its key */
	void (*deliver)(void *context, struct packet *packet);
	void *context;
};

struct request {
	uint64_t key;
	struct umad *umad;
	struct event timeout;
	uint16_t dlid;
	bool is_local;
	uint8_t header[MAD_HEADER_SIZE];
};

static uint64_t key_of(const struct mad_header *header)
{
	return (uint64_t)header->mgmt_class << 32 | (uint32_t)header->tid;
}

static void free_request(void *data)
{
	event_stop(&((struct request *)data)->timeout);
	g_free(data);
}

/* A local SMP has no timer in Linux: if it goes unanswered, nothing is ever heard of it. */
static void time_out(void *context)
{
	struct request *request = context;
	struct umad *umad = request->umad;
	g_autofree struct packet *packet = packet_new(umad->port, request->header, MAD_HEADER_SIZE);
	bool is_local = request->is_local;

	packet->timed_out = true;
	packet->slid = request->dlid;
	g_hash_table_remove(umad->pending, &request->key);
	if (!is_local)
		umad->deliver(umad->context, g_steal_pointer(&packet));
}

static bool is_registered_for(const struct packet *packet)
{
	uint8_t method = packet->header.method;

	if (packet_is_smp(packet))
		return method == METHOD_TRAP || packet->header.attribute == SMP_SM_INFO;
	return packet->header.mgmt_class == CLASS_SA && method != METHOD_REPORT;
}

static bool receive(void *context, struct packet *packet)
{
	struct umad *umad = context;
	uint64_t key = key_of(&packet->header);
	bool is_ours = packet_is_response(packet)
			       ? packet->header.tid >> 32 == umad->tid_top >> 32 &&
					 g_hash_table_remove(umad->pending, &key)
			       : is_registered_for(packet);

	if (is_ours)
		umad->deliver(umad->context, packet);
	return is_ours;
}

struct umad *umad_open(struct sim_port *port, void (*deliver)(void *context, struct packet *packet),
		       void *context)
{
	struct umad *umad = g_new(struct umad, 1);

	*umad = (struct umad){
		.port = port,
		.agent = { umad, receive },
		.tid_top = random_between(port->device->fabric->world, 1, 0xffffff) << 32,
		.pending = guid_table_new(free_request),
		.deliver = deliver,
		.context = context,
	};
	port->agent = &umad->agent;
	return umad;
}

void umad_close(struct umad *umad)
{
	port_set_agent(umad->port, NULL);
	g_hash_table_unref(umad->pending);
	g_free(umad);
}

static bool is_rmpp(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SA && packet->bytes[RMPP_FLAGS_AT] & RMPP_ACTIVE;
}

static const char *misuse_of_route(struct packet *packet, const struct mad_packet *mad)
{
	const struct mad_header *header = &packet->header;

	if (header->hop_count > SMP_MAX_HOPS)
		return "a directed route is too long";
	if (mad->address.lid != LID_PERMISSIVE || bytes_load(packet->bytes + 32, 4) != UINT32_MAX)
		return "a directed route needs permissive LIDs";
	if (packet_is_response(packet) != !!(header->status & STATUS_RETURNING))
		return "the direction bit is wrong";
	if (header->hop_pointer != (packet_is_response(packet) ? header->hop_count + 1 : 0))
		return "HopPointer is wrong";
	if (!packet_is_response(packet) && header->hop_count &&
	    smp_initial_path(packet)[1] != packet->from->number)
		return "the first hop is not the open port";
	return NULL;
}

static const char *misuse_of_table(const struct packet *packet, const struct mad_packet *mad)
{
	size_t stride = 8 * bytes_load(packet->bytes + SA_ATTRIBUTE_OFFSET_AT, 2);

	if (mad->length < SA_HEADER_SIZE ||
	    (stride ? (mad->length - SA_HEADER_SIZE) % stride : mad->length - SA_HEADER_SIZE))
		return "a table is not a whole number of records";
	return mad->retries ? NULL : "a table is sent with no retries";
}

static const char *misuse(const struct umad *umad, struct packet *packet,
			  const struct mad_packet *mad)
{
	uint64_t key = key_of(&packet->header);

	if (is_rmpp(packet))
		return misuse_of_table(packet, mad);
	if (mad->length < MAD_HEADER_SIZE || mad->length > MAD_SIZE)
		return "the length is not a MAD's";
	if (mad->retries)
		return "the kernel is asked to retry";
	if (packet_is_smp(packet) != !mad->address.qpn)
		return "the QP does not suit the class";
	if (packet_is_response(packet) && mad->timeout_ms)
		return "a response has a timeout";
	if (!packet_is_response(packet) && !mad->timeout_ms && packet->header.method != METHOD_TRAP)
		return "a request has no timeout";
	if (mad->timeout_ms && g_hash_table_contains(umad->pending, &key))
		return "the TID is already pending";
	return packet->header.mgmt_class == CLASS_SMP_DIRECTED ? misuse_of_route(packet, mad)
							       : NULL;
}

static void await_response(struct umad *umad, const struct packet *packet,
			   const struct mad_packet *mad)
{
	struct request *request = g_new(struct request, 1);

	*request = (struct request){ .key = key_of(&packet->header),
				     .umad = umad,
				     .dlid = mad->address.lid,
				     .is_local = packet_is_local(packet) };
	memcpy(request->header, packet->bytes, MAD_HEADER_SIZE);
	event_init(&request->timeout, umad->port->device->fabric->world, time_out, request);
	event_start(&request->timeout, MS(mad->timeout_ms));
	g_hash_table_replace(umad->pending, &request->key, request);
}

void umad_write(struct umad *umad, const struct mad_packet *mad)
{
	struct fabric *fabric = umad->port->device->fabric;
	struct packet *packet = packet_new(umad->port, mad->bytes, mad->length);
	const char *wrong = misuse(umad, packet, mad);

	if (wrong) {
		fabric_note_violation(fabric, &fabric->counts.umad_misuses,
				      "%s misuses umad with class %02x method %02x: %s",
				      umad->port->device->name, packet->header.mgmt_class,
				      packet->header.method, wrong);
		g_free(packet);
		return;
	}
	if (!is_rmpp(packet))
		packet->length = MAD_SIZE;
	if (!packet_is_response(packet)) {
		packet->header.tid = umad->tid_top | (uint32_t)packet->header.tid;
		bytes_store(packet->bytes + 8, 8, packet->header.tid);
	}
	if (mad->timeout_ms)
		await_response(umad, packet, mad);
	packet->to_qpn = mad->address.qpn;
	packet_send(packet, mad->address.lid);
}

struct mad_packet umad_view(const struct packet *packet)
{
	return (struct mad_packet){ .address = { .lid = packet->slid, .qpn = packet->from_qpn },
				    .bytes = packet->bytes,
				    .length = packet->length,
				    .timed_out = packet->timed_out };
}
