/* MADs on their way, along directed routes or by the switches' real tables. */
#pragma once

#include "tests/sim/fabric.h"

/* No request is later than this: a host that waits so long cannot be overtaken by its past. */
#define REQUEST_LATENESS_MAX_US MS(40)

enum {
	SA_ATTRIBUTE_OFFSET_AT = 44,
	SA_HEADER_SIZE = 56,
};

struct packet {
	struct event event;
	struct sim_port *from, *to; /* on a switch, `to` is the port that it came in by */
	uint16_t slid;
	uint32_t from_qpn, to_qpn;
	bool timed_out;
	uint64_t transit_us; /* spent in the switches that it crossed */
	struct mad_header header;
	size_t length;
	uint8_t bytes[]; /* MAD_SIZE at least */
};

/* Freed with g_free. */
struct packet *packet_new(struct sim_port *from, const uint8_t *bytes, size_t length);
/* Brings the bytes up to date with the header. */
void packet_store_header(struct packet *packet);

/* These take the packet. A directed route ignores the LID. */
void packet_send(struct packet *packet, uint16_t dlid);
/* Turns a request that has arrived into its response, and sends that back. */
void packet_answer(struct packet *packet, uint16_t status);
/* Where data that is sent to that LID arrives, or NULL. */
struct sim_port *unicast_destination(struct sim_port *from, uint16_t dlid);

static inline bool packet_is_smp(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SMP_DIRECTED ||
	       packet->header.mgmt_class == CLASS_SMP_LID_ROUTED;
}

static inline bool packet_is_response(const struct packet *packet)
{
	return packet->header.method & METHOD_RESPONSE ||
	       packet->header.method == METHOD_TRAP_REPRESS;
}

static inline bool packet_is_trap(const struct packet *packet)
{
	return packet->header.method == METHOD_TRAP;
}

static inline bool packet_is_sm_info(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->header.attribute == SMP_SM_INFO;
}

static inline bool packet_is_sm_info_set(const struct packet *packet)
{
	return packet_is_sm_info(packet) && packet->header.method == METHOD_SET;
}

bool packet_is_for_sma(const struct packet *packet);
bool packet_is_between_managers(const struct packet *packet);

static inline bool packet_is_local(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SMP_DIRECTED && !packet->header.hop_count;
}

static inline uint8_t *smp_data(struct packet *packet)
{
	return packet->bytes + 64;
}

static inline uint8_t *smp_initial_path(struct packet *packet)
{
	return packet->bytes + 128;
}

static inline uint8_t *smp_return_path(struct packet *packet)
{
	return packet->bytes + 192;
}

/* Big-endian integers, for the few fields that have no layout here. */
uint64_t bytes_load(const uint8_t *at, size_t size);
void bytes_store(uint8_t *at, size_t size, uint64_t value);
