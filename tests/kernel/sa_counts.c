#include "tests/kernel/sa_counts.h"

#include "tests/sim/host.h"

enum {
	RMPP_TYPE_AT = 25,
	RMPP_FLAGS_AT = 26,
	RMPP_ACTIVE = 1,
	JOIN_STATE_AT = 48,
};

unsigned rmpp_type(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SA && packet->bytes[RMPP_FLAGS_AT] & RMPP_ACTIVE
		       ? packet->bytes[RMPP_TYPE_AT]
		       : 0;
}

static char *join_key(const struct packet *packet)
{
	const uint8_t *record = packet->bytes + SA_HEADER_SIZE;

	return g_strdup_printf("%" PRIx64 ":%" PRIx64 "/%x", bytes_load(record, 8),
			       bytes_load(record + 8, 8), record[JOIN_STATE_AT] & 0xf);
}

static void trace(const struct sim_port *port, const struct packet *packet, const char *verb)
{
	g_autofree char *key = join_key(packet);

	TRACE(port->device->fabric->world, TRACE_EVENTS, "%s %s %s, TID %x", port->device->name,
	      verb, key, (uint32_t)packet->header.tid);
}

void sa_counts_init(struct sa_counts *counts)
{
	*counts = (struct sa_counts){
		.granted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
}

void sa_count_sent(struct sa_counts *counts, const struct packet *packet, uint16_t dlid)
{
	const struct mad_header *header = &packet->header;

	if (header->mgmt_class != CLASS_SA || packet_is_response(packet))
		return;
	counts->misdirected += dlid != packet->from->info.sm_lid;
	if (header->attribute != ASK_MEMBER)
		return;
	trace(packet->from, packet, header->method == METHOD_DELETE ? "leaves" : "asks for");
	if (header->method != METHOD_SET)
		return;

	g_autofree char *key = join_key(packet);
	const uint64_t *tid = g_hash_table_lookup(counts->granted, key);

	/* A retry that crossed its answer has the same TID. */
	counts->repeated_joins += tid && *tid != header->tid;
}

void sa_count_received(struct sa_counts *counts, const struct packet *packet)
{
	const struct mad_header *header = &packet->header;

	counts->segments += rmpp_type(packet) == RMPP_DATA;
	if (header->mgmt_class != CLASS_SA || header->method != (METHOD_RESPONSE | METHOD_GET) ||
	    header->status)
		return;
	counts->paths += header->attribute == ASK_PATH;
	if (header->attribute == ASK_MEMBER) {
		trace(packet->to, packet, "is granted");
		counts->joins++;
		if (!counts->is_watching)
			g_hash_table_replace(counts->granted, join_key(packet),
					     g_memdup2(&header->tid, sizeof header->tid));
	}
}
