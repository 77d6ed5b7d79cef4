/* Management datagrams: their common header, and how they pass to and from the platform. */
#pragma once

#include "sm/mad/wire.h"

enum {
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	MAD_BASE_VERSION = 1,
	MAD_HEADROOM = 64,
};

enum mad_class {
	CLASS_SMP_LID_ROUTED = 0x01,
	CLASS_SA = 0x03,
	CLASS_PERFORMANCE = 0x04,
	CLASS_SMP_DIRECTED = 0x81,
};

enum mad_method {
	METHOD_GET = 0x01,
	METHOD_SET = 0x02,
	METHOD_TRAP = 0x05,
	METHOD_REPORT = 0x06,
	METHOD_TRAP_REPRESS = 0x07,
	METHOD_GET_TABLE = 0x12,
	METHOD_GET_MULTI = 0x14,
	METHOD_DELETE = 0x15,
	METHOD_RESPONSE = 0x80, /* added to the request's method; a Set is answered as a Get */
};

enum mad_status {
	STATUS_REDIRECT = 0x0002,
	STATUS_BAD_VERSION = 0x0004,
	STATUS_UNSUPPORTED_METHOD = 0x0008,
	STATUS_UNSUPPORTED_ATTRIBUTE = 0x000c,
	STATUS_INVALID_FIELD = 0x001c,
	STATUS_RETURNING = 0x8000, /* the direction bit of a directed-route SMP */
};

enum {
	LID_UNICAST_MAX = 0xbfff,
	MLID_FIRST = 0xc000,
	MLID_LAST = 0xfffe,
	LID_PERMISSIVE = 0xffff,
};

enum {
	PKEY_FULL = 0x8000,
	PKEY_BASE_MASK = 0x7fff,
	PKEY_DEFAULT = 0x7fff,
};

static inline bool lid_is_unicast(unsigned lid)
{
	return lid && lid <= LID_UNICAST_MAX;
}

struct mad_header {
	uint8_t base_version, mgmt_class, class_version, method;
	uint16_t status;
	uint8_t hop_pointer, hop_count; /* directed-route SMPs only */
	uint64_t tid;
	uint16_t attribute;
	uint32_t modifier;
};

extern const struct wire_layout mad_header_layout;

/* The far end. A reply goes to the whole of the address that its request came from. */
struct mad_address {
	uint16_t lid;
	uint32_t qpn;
	uint8_t sl, path_bits;
	uint16_t pkey_index; /* a slot in our own port's table */
	bool has_grh;
	uint8_t gid_index, hop_limit, traffic_class;
	uint32_t flow_label;
	struct gid gid;
};

struct mad_packet {
	struct mad_address address;
	const uint8_t *bytes;
	size_t length; /* a whole RMPP message may be longer than MAD_SIZE, or shorter */
	/* Linux discards the reply to a request sent with no timeout. Replies have none. */
	uint32_t timeout_ms;
	/* Sending: only for RMPP. Requests are retried by the core, which knows when it may. */
	uint8_t retries;
	/* Receiving: this is our own MAD come back unanswered. Only its header is there. */
	bool timed_out;
	/* Receiving: rises with each MAD read, if the platform hands them over in another order. */
	uint64_t arrival;
	/* Sending: the platform may overwrite MAD_HEADROOM before `bytes`, and so spare a copy. */
	bool has_headroom;
};

/* These two need the whole header. */
static inline uint8_t mad_class_of(const struct mad_packet *packet)
{
	return packet->bytes[1];
}

/* Neither a response, nor our own MAD come back. */
static inline bool mad_is_request(const struct mad_packet *packet)
{
	return !packet->timed_out && !(packet->bytes[3] & METHOD_RESPONSE);
}

static inline bool class_is_smp(unsigned mgmt_class)
{
	return mgmt_class == CLASS_SMP_DIRECTED || mgmt_class == CLASS_SMP_LID_ROUTED;
}
