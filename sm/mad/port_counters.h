/* The performance management class (IBA 16.1): a port's counters of errors and of traffic. */
#pragma once

#include "sm/mad/mad.h"

enum pma_attribute {
	PMA_NONE,
	PMA_CLASS_PORT_INFO = 0x01,
	PMA_PORT_COUNTERS = 0x12,
	PMA_PORT_COUNTERS_EXTENDED = 0x1d,
};

enum {
	PMA_DATA_OFFSET = 64,
	PMA_BYTES_PER_WORD = 4, /* the unit of PortXmitData and PortRcvData */
};

enum port_counter {
	COUNT_SYMBOL_ERRORS,
	COUNT_LINK_RECOVERIES,
	COUNT_LINK_DOWNED,
	COUNT_RECEIVE_ERRORS,
	COUNT_REMOTE_ERRORS,
	COUNT_RELAY_ERRORS,
	COUNT_TRANSMIT_DISCARDS,
	COUNT_INTEGRITY_ERRORS,
	COUNT_BUFFER_OVERRUNS,
	PORT_COUNTER_COUNT,
};

/* As perfquery names it. */
const char *port_counter_name(enum port_counter counter);
/* A counter stops at this value until it is reset. */
unsigned port_counter_max(enum port_counter counter);

enum traffic_counter {
	COUNT_XMIT_DATA,
	COUNT_RCV_DATA,
	COUNT_XMIT_PACKETS,
	COUNT_RCV_PACKETS,
	COUNT_XMIT_WAIT,
	TRAFFIC_COUNTER_COUNT,
};

struct pma_capabilities {
	bool has_extended;	/* PortCountersExtended, with data and packets in 64 bits */
	bool has_wait;		/* PortXmitWait in PortCounters */
	bool has_extended_wait; /* and in PortCountersExtended */
};

struct pma_redirection {
	uint16_t lid, pkey;
	uint32_t qpn;
	uint8_t sl;
};

enum pma_answer {
	PMA_ANSWERED,
	PMA_REDIRECTED,
	PMA_UNSUPPORTED,
	PMA_FAILED, /* refused for now, or not about what was asked */
};

void pma_encode_get(enum pma_attribute attribute, uint8_t port, uint8_t bytes[MAD_SIZE]);
enum pma_answer pma_judge(const struct mad_packet *packet, enum pma_attribute attribute,
			  uint8_t port);

/* These take what an answer has from PMA_DATA_OFFSET on. */

struct pma_capabilities pma_decode_capabilities(const uint8_t *data);
/* False unless it names a LID, a QP and the well-known Q_Key, which is the only one that we send.
 */
bool pma_decode_redirection(const uint8_t *data, struct pma_redirection *to);
void port_counters_decode(const uint8_t *data, uint16_t values[PORT_COUNTER_COUNT]);
/* From PortCounters or PortCountersExtended. */
uint64_t traffic_counter_decode(const uint8_t *data, enum pma_attribute attribute,
				enum traffic_counter counter);
