#include "sm/mad/port_counters.h"

#include <string.h>

enum {
	PERFORMANCE_CLASS_VERSION = 1,
	PORT_SELECT_OFFSET = PMA_DATA_OFFSET + 1,
	STATUS_CODE_MASK = 0x001c,
};

/* ClassPortInfo */
#define WELL_KNOWN_QKEY 0x80010000
enum {
	CAPABILITY_EXTENDED_WIDTH = 1 << 9,
	CAPABILITY_EXTENDED_WIDTH_NO_IETF = 1 << 10,
	CAPABILITY_XMIT_WAIT = 1 << 12,
	CAPABILITY2_ADDITIONAL_EXTENDED = 1 << 1,
};

static const struct {
	const char *name;
	unsigned first_bit, bits;
} fields[PORT_COUNTER_COUNT] = {
	[COUNT_SYMBOL_ERRORS] = { "SymbolErrorCounter", 32, 16 },
	[COUNT_LINK_RECOVERIES] = { "LinkErrorRecoveryCounter", 48, 8 },
	[COUNT_LINK_DOWNED] = { "LinkDownedCounter", 56, 8 },
	[COUNT_RECEIVE_ERRORS] = { "PortRcvErrors", 64, 16 },
	[COUNT_REMOTE_ERRORS] = { "PortRcvRemotePhysicalErrors", 80, 16 },
	[COUNT_RELAY_ERRORS] = { "PortRcvSwitchRelayErrors", 96, 16 },
	[COUNT_TRANSMIT_DISCARDS] = { "PortXmitDiscards", 112, 16 },
	[COUNT_INTEGRITY_ERRORS] = { "LocalLinkIntegrityErrors", 152, 4 },
	[COUNT_BUFFER_OVERRUNS] = { "ExcessiveBufferOverrunErrors", 156, 4 },
};

const char *port_counter_name(enum port_counter counter)
{
	return fields[counter].name;
}

unsigned port_counter_max(enum port_counter counter)
{
	return (1U << fields[counter].bits) - 1;
}

static uint64_t load_bits(const uint8_t *data, unsigned first_bit, unsigned bits)
{
	unsigned end = first_bit + bits;
	uint64_t value = 0;

	for (unsigned i = first_bit / 8; i < DIV_ROUND_UP(end, 8); i++)
		value = value << 8 | data[i];
	return value >> (8 - end % 8) % 8 & UINT64_MAX >> (64 - bits);
}

void pma_encode_get(enum pma_attribute attribute, uint8_t port, uint8_t bytes[MAD_SIZE])
{
	struct mad_header header = { .base_version = MAD_BASE_VERSION,
				     .mgmt_class = CLASS_PERFORMANCE,
				     .class_version = PERFORMANCE_CLASS_VERSION,
				     .method = METHOD_GET,
				     .attribute = attribute };

	memset(bytes, 0, MAD_SIZE);
	wire_encode(&mad_header_layout, &header, bytes);
	if (attribute != PMA_CLASS_PORT_INFO)
		bytes[PORT_SELECT_OFFSET] = port;
}

enum pma_answer pma_judge(const struct mad_packet *packet, enum pma_attribute attribute,
			  uint8_t port)
{
	struct mad_header header;

	if (packet->length < MAD_SIZE)
		return PMA_FAILED;
	wire_decode(&mad_header_layout, packet->bytes, &header);

	unsigned code = header.status & STATUS_CODE_MASK;

	if (header.method != (METHOD_GET | METHOD_RESPONSE))
		return PMA_FAILED;
	if (header.status & STATUS_REDIRECT)
		return PMA_REDIRECTED;
	if (code == STATUS_UNSUPPORTED_METHOD || code == STATUS_UNSUPPORTED_ATTRIBUTE)
		return PMA_UNSUPPORTED;
	if (header.status || header.attribute != attribute ||
	    (attribute != PMA_CLASS_PORT_INFO && packet->bytes[PORT_SELECT_OFFSET] != port))
		return PMA_FAILED;
	return PMA_ANSWERED;
}

struct pma_capabilities pma_decode_capabilities(const uint8_t *data)
{
	uint64_t mask = load_bits(data, 16, 16), mask2 = load_bits(data, 32, 27);
	bool has_extended = mask & (CAPABILITY_EXTENDED_WIDTH | CAPABILITY_EXTENDED_WIDTH_NO_IETF);

	return (struct pma_capabilities){ has_extended, mask & CAPABILITY_XMIT_WAIT,
					  has_extended && mask2 & CAPABILITY2_ADDITIONAL_EXTENDED };
}

bool pma_decode_redirection(const uint8_t *data, struct pma_redirection *to)
{
	*to = (struct pma_redirection){ .sl = load_bits(data, 200, 4),
					.lid = load_bits(data, 224, 16),
					.pkey = load_bits(data, 240, 16),
					.qpn = load_bits(data, 264, 24) };
	return lid_is_unicast(to->lid) && to->qpn && load_bits(data, 288, 32) == WELL_KNOWN_QKEY;
}

void port_counters_decode(const uint8_t *data, uint16_t values[PORT_COUNTER_COUNT])
{
	for (enum port_counter i = 0; i < PORT_COUNTER_COUNT; i++)
		values[i] = load_bits(data, fields[i].first_bit, fields[i].bits);
}

uint64_t traffic_counter_decode(const uint8_t *data, enum pma_attribute attribute,
				enum traffic_counter counter)
{
	if (attribute == PMA_PORT_COUNTERS)
		return load_bits(data, 192 + 32 * counter, 32);
	return load_bits(data, counter == COUNT_XMIT_WAIT ? 1344 : 64 + 64 * counter, 64);
}
