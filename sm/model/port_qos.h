/* The QoS options as they apply to a port of the subnet. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

enum {
	SL_TO_VL_SIZE = QOS_SLS / 2,
	ARBITRATION_BLOCKS = 4, /* numbered from 1: two of the low table, then two of the high */
};

enum qos_port_type port_qos_type(const struct port *port);
/* The NeighborMTU and OperationalVLs that the port is given whenever its link has trained. */
uint8_t link_wanted_mtu(const struct port *port);
uint8_t link_wanted_vls(const struct config *config, const struct port *port);
bool port_has_link_settings(const struct config *config, const struct port *port);
/* OperationalVLs as the port has it or, in Init, as it is about to be given. */
uint8_t port_operational_vls(const struct config *config, const struct port *port);
/* How many a VLCap or an OperationalVLs stands for. */
unsigned data_vls_of(uint8_t code);
/* The VL tables that the configuration, and its last-hop VL if it has one, give this port. */
struct qos_options port_qos_tables(const struct config *config, const struct port *port);

/* NULL, or why this port of a switch can have no last-hop VL. */
const char *port_vl_shortage(const struct config *config, const struct port *port);

/* The map for packets that leave by this port, and came in by `input` if it is a switch's. */
void qos_encode_sl_to_vl(const struct config *config, const struct port *port, unsigned input,
			 uint8_t wire[SL_TO_VL_SIZE]);
/* Only the entries that the port has room for. Returns false if that is none of this block. */
bool qos_encode_arbitration(const struct qos_options *tables, const struct port *port,
			    unsigned block, uint8_t wire[SMP_DATA_SIZE]);

/* Changes whenever the tables may. It is zero with qos off. */
uint64_t qos_tables_hash(const struct config *config);
