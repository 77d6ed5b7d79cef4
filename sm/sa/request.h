/* What the parts of the SA share: the SA itself, a request, and the table row for a record type. */
#pragma once

#include "sm/mad/rates.h"
#include "sm/mad/records.h"
#include "sm/sa/sa.h"
#include "sm/sa/timed_alarm.h"

struct sa {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	struct commit_barrier *barrier;
	const GArray *managers;
	struct sa_events events;

	struct queries *queries;
	struct reports *reports;
	struct leases *leases;
	GHashTable *clients;   /* by port GUID */
	unsigned held_replies; /* of all the clients */
	struct change_sink observer;
	struct timed_alarm no_mlid, no_broadcast_group;
	struct timer groups_retry; /* runs while a configured group has no MLID */
};

union record {
	struct class_port_info class_port_info;
	struct sa_node_record node;
	struct sa_port_info_record port_info;
	struct sa_sl_to_vl_record sl_to_vl;
	struct sa_switch_info_record switch_info;
	struct sa_lft_record lft;
	struct sa_mft_record mft;
	struct sa_sm_info_record sm_info;
	struct sa_link_record link;
	struct sa_guid_info_record guid_info;
	struct sa_service_record service;
	struct sa_pkey_table_record pkey_table;
	struct sa_path_record path;
	struct sa_vl_arbitration_record vl_arbitration;
	struct sa_member_record member;
	struct sa_multipath_record multipath;
	struct inform_info inform_info;
	struct sa_inform_info_record subscription;
};

struct request {
	struct sa *sa;
	const struct record_type *type;
	struct mad_address address;
	struct sa_header header;
	uint8_t data[SA_DATA_SIZE];
	union record asked; /* the data, decoded */
	const struct endport *requester;
	struct client *client; /* the requester's, or NULL for a Get */
	bool trusted;	       /* it carries the SA key */
};

struct query;

/* A method whose hook is missing is not supported. */
struct record_type {
	enum sa_attribute attribute;
	const struct wire_layout *layout;

	/* Get and GetTable. The engine matches all other components against what is offered. */
	uint64_t own_components;
	/* Optional: refuses the query, or narrows it. */
	enum sa_status (*prepare)(struct query *query);
	/* Offers the records of one port. The engine picks the ports that the requester may see. */
	void (*offer_port)(struct query *query, const struct endport *endport);
	/* Or else offers the next few records, and returns whether there may be more. */
	bool (*offer_next)(struct query *query);
	bool is_large; /* one port has hundreds of records, so no query is answered at once */

	/* Each is handed the record asked for, and turns it into the reply. */
	enum sa_status (*set)(const struct request *request, union record *record);
	enum sa_status (*delete)(const struct request *request, union record *record);
};

extern const struct record_type class_port_info_type, inform_info_type, node_record_type,
	port_info_record_type, switch_info_record_type, lft_record_type, mft_record_type,
	sm_info_record_type, link_record_type, guid_info_record_type, service_record_type,
	pkey_table_record_type, path_record_type, member_record_type, multipath_record_type,
	inform_info_record_type, sl_to_vl_record_type, vl_arbitration_record_type;

/* Whether the request gives all of these components. */
static inline bool request_has(const struct request *request, uint64_t components)
{
	return (request->header.components & components) == components;
}

/* Logs why, with the requester's name, and returns the status. */
enum sa_status request_refuse(const struct request *request, enum sa_status status,
			      const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Refuses an MTU or a rate code that does not exist. */
enum sa_status request_check_constraints(const struct request *request, struct constraint mtu,
					 struct constraint rate);

static inline struct gid sa_gid(const struct sa *sa, uint64_t guid)
{
	return (struct gid){ sa->config->subnet_prefix, guid };
}

/* The present port that a GID names. fe80:: stands for the subnet's prefix, whatever that is. */
const struct endport *sa_find_port(const struct sa *sa, struct gid gid);
