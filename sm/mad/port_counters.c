#include "sm/mad/port_counters.h"

#include <string.h>

enum {
	PERFORMANCE_CLASS_VERSION = 1,
	ATTRIBUTE_PORT_COUNTERS = 0x12,
	DATA_OFFSET = 64,
	PORT_SELECT_OFFSET = DATA_OFFSET + 1,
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

void port_counters_encode_get(uint8_t port, uint8_t bytes[MAD_SIZE])
{
	struct mad_header header = { .base_version = MAD_BASE_VERSION,
				     .mgmt_class = CLASS_PERFORMANCE,
				     .class_version = PERFORMANCE_CLASS_VERSION,
				     .method = METHOD_GET,
				     .attribute = ATTRIBUTE_PORT_COUNTERS };

	memset(bytes, 0, MAD_SIZE);
	wire_encode(&mad_header_layout, &header, bytes);
	bytes[PORT_SELECT_OFFSET] = port;
}

bool port_counters_decode(const struct mad_packet *packet, uint8_t port,
			  uint16_t values[PORT_COUNTER_COUNT])
{
	struct mad_header header;

	if (packet->length < MAD_SIZE)
		return false;
	wire_decode(&mad_header_layout, packet->bytes, &header);
	if (header.method != (METHOD_GET | METHOD_RESPONSE) || header.status ||
	    header.attribute != ATTRIBUTE_PORT_COUNTERS ||
	    packet->bytes[PORT_SELECT_OFFSET] != port)
		return false;
	for (enum port_counter i = 0; i < PORT_COUNTER_COUNT; i++) {
		const uint8_t *at = packet->bytes + DATA_OFFSET + fields[i].first_bit / 8;
		unsigned shift = 16 - fields[i].first_bit % 8 - fields[i].bits;

		values[i] = (at[0] << 8 | at[1]) >> shift & port_counter_max(i);
	}
	return true;
}
