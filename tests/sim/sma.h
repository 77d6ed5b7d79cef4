/* The subnet management agent of each device: as strict as the strictest that is known. */
#pragma once

#include "tests/sim/packet.h"

/* Both take the packet. The first queues it, if VL15 has room. */
void sma_receive(struct packet *packet);
void sma_serve(struct packet *packet);

/* Counts a Set that no SM should send, and returns the status for it. */
uint16_t sma_reject(const struct packet *packet, const char *why);
/* Reads or writes PortInfo in place, and returns the status. */
uint16_t sma_port_info(struct packet *packet);
/* The same for the SL-to-VL and VL arbitration tables. */
uint16_t sma_sl_to_vl(struct packet *packet);
uint16_t sma_arbitration(struct packet *packet);
bool packet_is_optimized_sl_to_vl(const struct packet *packet);

/* The performance agent. Takes the packet. */
void pma_serve(struct packet *packet);

void trap_init(struct device *device);
/* Sent to the port's MasterSMLID until it is repressed. */
void trap_raise(struct sim_port *port, enum trap_number number);
/* The port may be any of a switch's. */
void trap_send_once(struct sim_port *port, enum trap_number number);
void trap_repress(struct device *device, uint64_t tid);
