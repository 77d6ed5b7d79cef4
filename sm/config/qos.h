/* Quality of service: each port's VL tables, and the level that a path query is given. */
#pragma once

#include "sm/config/partitions.h"

enum {
	QOS_SLS = 16,
	QOS_DATA_VLS = 15,
	QOS_VL_DROP = 15,
	QOS_ARBITRATION_ENTRIES = 64,
	QOS_UNSET = -1,
};

enum qos_port_type {
	QOS_HOST,
	QOS_SWITCH_PORT0,
	QOS_SWITCH_EXTERNAL,
	QOS_ROUTER,
	QOS_PORT_TYPES,
};

/* Entries that were not given are zero. */
struct qos_arbitration {
	bool is_set;
	struct {
		uint8_t vl, weight;
	} entries[QOS_ARBITRATION_ENTRIES];
};

struct qos_sl_to_vl {
	bool is_set;
	uint8_t vls[QOS_SLS];
};

/* Members are named after their options. */
struct qos_options {
	uint32_t max_vls; /* zero: unset */
	int high_limit;	  /* or QOS_UNSET */
	struct qos_arbitration vlarb_high, vlarb_low;
	struct qos_sl_to_vl sl2vl;
};

struct config;
struct qos_policy;

/*
 * What to write to a port whose link runs `data_vls` VLs (1, 2, 4, 8 or 15), with every member set
 * and every VL folded into those. With qos off these are the defaults.
 */
struct qos_options qos_port_tables(const struct config *config, enum qos_port_type type,
				   unsigned data_vls);

/*
 * Gives each VL in the tables of a port between switches another for last hops. The tables have
 * only the entries that the port holds. Returns NULL, or why there is no room, and then changes
 * nothing.
 */
const char *qos_split_vls(const struct config *config, struct qos_options *tables,
			  unsigned high_capacity, struct qos_sl_to_vl *last_hop);

struct qos_port {
	struct partition_port port;
	const char *description; /* the node's, as it reports it */
	uint8_t number;
};

struct qos_query {
	struct qos_port source, destination;
	uint64_t service_id;
	uint16_t qos_class, pkey;
	bool has_service_id, has_qos_class, has_pkey; /* whether the component mask gave each */
};

struct qos_level {
	int sl, mtu_limit, rate_limit, packet_life; /* IBA's codes, or QOS_UNSET */
	GArray *pkeys;				    /* NULL: any. See qos_level_allows_pkey. */
};

/* NULL if qos is off or has no policy. A level's SL wins over the partition's. */
const struct qos_level *qos_level_for(const struct config *config, const struct qos_query *query);
bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey);
