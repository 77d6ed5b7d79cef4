/* The error counters of PortCounters, in the performance management class (IBA 16.1.3.5). */
#pragma once

#include "sm/mad/mad.h"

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

void port_counters_encode_get(uint8_t port, uint8_t bytes[MAD_SIZE]);
/* Returns false unless the packet is a good answer about that port. */
bool port_counters_decode(const struct mad_packet *packet, uint8_t port,
			  uint16_t values[PORT_COUNTER_COUNT]);
