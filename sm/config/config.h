/* What the site asked for. The core only reads it. Members are named after their options. */
#pragma once

#include "sm/base/util.h"
#include "sm/config/findings.h"
#include "sm/config/guid2lid.h"
#include "sm/config/m_key_files.h"
#include "sm/config/partitions.h"
#include "sm/config/qos.h"

#define CONFIG_SHARED_FILE_MIB 16
#define CONFIG_DEFAULT_SOCKET "/run/twinsm/twinsm.sock"

enum ha_reregister {
	REREGISTER_WHEN_STALE,
	REREGISTER_ALWAYS,
};

enum part_enforce {
	ENFORCE_OFF = 0,
	ENFORCE_INBOUND = 1,
	ENFORCE_OUTBOUND = 2,
	ENFORCE_BOTH = 3,
};

/* One line of lfts_file. */
struct file_route {
	uint64_t switch_guid, target_guid; /* the second is zero if the file gives only a LID */
	uint16_t lid;
	uint8_t port;
};

/* One port of a line of port_search_ordering_file. */
struct port_order {
	uint64_t switch_guid;
	uint8_t port, place;
};

/* An option that names a policy file. */
struct config_file {
	char *path;	  /* NULL when unset */
	uint64_t meaning; /* a hash of what the file says, however it is spelled */
	GBytes *content;  /* of a shared file, unless it is blank or over CONFIG_SHARED_FILE_MIB */
	bool has_rules, is_missing;
};

#define DEFAULT_SA_KEY 1

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered by topic, and there are few */
struct config {
	/* This head */
	uint64_t guid; /* zero: the first port whose link is up */
	uint32_t sm_priority;
	char *log_file, *state_dir, *control_socket, *http_listen;
	bool daemon;		  /* detach from the terminal */
	bool once;		  /* exit when the first sweep has brought the subnet up */
	bool honor_guid2lid_file; /* read it through guid2lid_is_binding */
	bool force_first_start;
	bool observe_only; /* also set by sm_inactive */
	bool sm_inactive;
	bool api_allow_plain_http;
	uint32_t observe_smps_per_s;

	/* The API for partitions */
	char *api_listen, *api_cert_file, *api_key_file;
	struct config_file api_users_file;
	GPtrArray *api_users; /* read it through api_users.h */

	/* The pair */
	char *ha_listen, *ha_peer, *ha_key_file; /* ha_peer is NULL for a single SM */
	uint32_t ha_dead_after_ms;
	enum ha_reregister ha_reregister;
	bool ha_preempt;
	uint32_t master_sm_lid;	     /* zero: repoint and refresh the hosts instead */
	uint32_t reregister_grace_s; /* how long a port has to renew its registrations */

	/* Other subnet managers */
	uint64_t sm_key;
	uint32_t sminfo_polling_timeout, polling_retry_number; /* the first in ms */

	/* Ports and switches */
	uint64_t subnet_prefix, m_key;
	uint32_t m_key_lease_period, m_key_protection_level;
	uint32_t lmc, sm_sl, max_op_vls, subnet_timeout, packet_life_time;
	uint32_t force_link_width, force_link_speed, force_link_speed_ext;
	uint32_t vl_stall_count, leaf_vl_stall_count;
	uint32_t head_of_queue_lifetime, leaf_head_of_queue_lifetime;
	uint32_t local_phy_errors_threshold, overrun_errors_threshold;
	enum part_enforce part_enforce;
	struct partitions *partitions; /* never NULL */
	bool m_key_per_port;	       /* read it through sm/model/m_keys.h */
	bool allow_both_pkeys;
	bool no_partition_enforcement; /* loading folds it into part_enforce */
	bool reassign_lids;	       /* on a start with no twin in charge, keep no LID */

	/* Quality of service. Read all but the first through qos.h. */
	bool qos;
	struct qos_options qos_all, qos_by_type[QOS_PORT_TYPES];
	struct qos_policy *qos_policy; /* NULL if there is none */

	/* Sweeps */
	uint32_t sweep_interval;			   /* s; zero: only on traps */
	uint32_t transaction_timeout, transaction_retries; /* the first in ms */
	uint32_t long_transaction_timeout;		   /* ms */
	bool use_optimized_slvl, use_mfttop;
	uint32_t max_wire_smps, max_node_smps;

	/* Link health */
	uint32_t link_probe_count, link_flap_limit, link_probation_s;
	uint32_t link_error_limit;	  /* in a minute */
	uint32_t link_counter_interval_s; /* zero: counters are not read */

	/* Traffic counters */
	bool perfmgr, perfmgr_ignore_cas, perfmgr_port_metrics;
	uint32_t perfmgr_sweep_time_s;

	/* Routing. Each is NULL when unset. */
	char **routing_engine; /* in lower case: the first that works */
	GArray *root_guids;    /* uint64_t, from root_guid_file */
	GArray *file_routes;   /* struct file_route, from lfts_file */
	GArray *port_orders;   /* struct port_order, from port_search_ordering_file */
	GArray *routing_order; /* uint64_t, from guid_routing_order_file */

	/* The SA */
	uint64_t sa_key;
	uint32_t sm_assigned_guid;
	bool consolidate_ipv6_snm_req;
	uint32_t max_port_groups, max_port_services, max_port_subscriptions;

	/* From other files */
	GArray *imported_lids; /* struct lid_range, by GUID, from guid2lid_file, or NULL */
	GArray *imported_m_keys, *imported_neighbors; /* for m_key_files.h */
	GHashTable *node_names;			      /* for config_node_name */

	struct config_file partition_config_file, root_guid_file, lfts_file, guid2lid_file;
	struct config_file node_name_map_name, qos_policy_file, guid2mkey_file, neighbors_file;
	struct config_file port_search_ordering_file, guid_routing_order_file;
	GPtrArray *findings; /* struct finding: what became of each line that was loaded */
};

/* Every option at its default. */
struct config *config_new(void);
void config_free(struct config *config);

/* Sets one option as a line of the file would. Returns NULL, or what is wrong, to be freed. */
MUST_CHECK char *config_set(struct config *config, const char *option, const char *value);

/* Takes `text` for the content of the file that the option names. Returns as config_set does. */
MUST_CHECK char *config_set_file(struct config *config, const char *option, const char *text);

/* Exchanges the contents. Pointers into either, such as ->partitions, go with the contents. */
void config_swap(struct config *a, struct config *b);

/* The site's own name for a node, or NULL. */
const char *config_node_name(const struct config *config, uint64_t node_guid);

/* Visits each setting that the twins must share, with a hash that is equal when the values are. */
void config_fingerprint(const struct config *config,
			void (*visit)(void *context, const char *option, uint64_t hash),
			void *context);
