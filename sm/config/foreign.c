#include "sm/config/foreign.h"

#include <assert.h>
#include <string.h>

#include "sm/config/options.h"

#define MAX_NAME_BYTES 64
#define CLOSE_LIKENESS 0.84 /* that of priority to sm_priority */
#define OFF "FALSE 0"

/* clang-format off */
const struct foreign_option foreign_options[] = {
	/* The process */
	{ "log_flags force_log_flush log_max_size accum_log_file log_prefix log_num_backlogs "
	  "per_module_logging* syslog_log_flags verbose debug dbg_lvl verbose_bypass_policy_file",
	  ANY_VALUE, "the log has one level of detail and a rate limit; rotate it from outside" },
	{ "osm_stats_* osm_perflog_dump_limit enable_performance_logging activity_report_subjects",
	  ANY_VALUE, "use the log and the metrics" },
	{ "dump_* sa_db_dump sm_db_dump fsync_high_avail_files sa_db_dump_file enable_subnet_lst "
	  "subnet_lst_file ftree_ca_order_dump_file load_inform_info_from_sadb",
	  ANY_VALUE, "state is kept in state_dir, and twinsmctl lists it" },
	{ "sa_db_file", "", "registrations come from the twin or from state_dir" },
	{ "cache_files_dir", "/var/cache/opensm /var/cache/opensm/",
	  "guid2lid_file says where OpenSM's LIDs are" },
	{ "use_ucast_cache", ANY_VALUE, "routes are always kept where they can be" },
	{ "enable_crashd", ANY_VALUE, "systemd restarts the process" },
	{ "validate_conf_files validate_smps", ANY_VALUE, "files and SMPs are always checked" },
	{ "single_thread *_threads_num max_threads_per_core *_threads max_msg_fifo_* exit_on_fatal",
	  ANY_VALUE, "threads and queues need no tuning" },
	{ "max_wire_smps2 max_smps_timeout max_wire_smps_per_* "
	  "max_sa_reports_* max_seq_redisc max_alt_dr_path_retries rediscovery_* "
	  "vs_max_outstanding_mads n2n_max_outstanding_mads",
	  ANY_VALUE, "max_wire_smps, max_node_smps and transaction_timeout pace all SMPs" },
	{ "console", "off", "use twinsmctl" },
	{ "console_port", ANY_VALUE, "use twinsmctl" },
	{ "pidfile", "", "no PID file is written; let systemd track the process" },
	{ "event_plugin_name plugin_name", "", "no plugin is loaded; use the log and the metrics" },
	{ "event_plugin_options plugin_options", ANY_VALUE, "no plugin is loaded" },
	{ "perfmgr_max_outstanding_queries perfmgr_redir perfmgr_rm_nodes perfmgr_log_errors "
	  "perfmgr_query_cpi perfmgr_xmit_wait_* event_db_dump_file", ANY_VALUE,
	  "counters are read at a fixed rate, and the link_ options tune link health" },

	/* The election */
	{ "ignore_other_sm", OFF, "twinsm always takes part in the election" },
	{ "master_sm_priority", ANY_VALUE, "a sitting master already outranks its twin" },
	{ "enable_sm_port_failover", OFF, "one port is used; the twin takes over if it fails" },
	{ "allowed_sm_guids", "", "any SM with the right sm_key may win the election" },

	/* Ports and switches */
	{ "m_key_lookup", ANY_VALUE, "the twins share the M_Keys that they have set" },
	{ "periodic_key_update", OFF, "keys change only when m_key does" },
	{ "cc_key_enable vs_key_enable n2n_key_enable", "0 1",
	  "the keys of the vendor's classes are not set" },
	{ "key_mgr_seed vs_key_lease_period vs_key_ci_protect_bits n2n_key_lease_period "
	  "n2n_key_protect_bit",
	  ANY_VALUE, "it tunes keys that are not set" },
	{ "max_op_vls_ca max_op_vls_sw max_op_vls_rtr", "0", "max_op_vls holds for every link" },
	{ "max_neighbor_mtu", "0 5", "a link gets the largest MTU that both ends have" },
	{ "qos_config_vl_enabled enable_vl_packing", OFF, "max_op_vls and the qos_ options set the VLs" },
	{ "qos_sw2sw_max_vls", "0", "the qos_swe_ options hold between switches too" },
	{ "qos_sw2sw_high_limit", "-1", "the qos_swe_ options hold between switches too" },
	{ "qos_sw2sw_vlarb_high qos_sw2sw_vlarb_low qos_sw2sw_sl2vl",
	  "", "the qos_swe_ options hold between switches too" },
	{ "port_*_change_action allow_sm_port_reset",
	  ANY_VALUE, "a live link is reset only by twinsmctl retrain" },
	{ "suppress_mc_pkey_traps", ANY_VALUE, "the log of P_Key traps has a rate limit" },
	{ "reply_lid_smps_in_dr respond_unknown_lid_traps",
	  ANY_VALUE, "an SMP is answered the way that it came" },
	{ "ca_port_soft_limit ca_port_num_limit", "0", "the number of hosts is not limited" },
	{ "lmc_esp0", OFF, "a switch gets one LID" },
	{ "held_back_sw_file", "", "the file is not read; use twinsmctl drain" },
	{ "force_link_speed_ext2", "0 7", "enabled link speeds are left as they are" },
	{ "force_link_speed_file", "", "enabled link speeds are left as they are" },
	{ "fdr10", "0 1 255", "FDR10 is left as it is" },
	{ "support_mepi_speeds mepi_* use_optimized_port_mask_slvl "
	  "suppress_sl2vl_mad_status_errors additional_gi_supporting_devices "
	  "additional_mepi_force_devices disable_default_gi_support support_mlnx_enhanced_link "
	  "mlnx_enhanced_link_enable",
	  ANY_VALUE, "only standard attributes are written, as each device allows" },
	{ "keep_pkey_indexes", ANY_VALUE, "a live P_Key always keeps its slot" },
	{ "no_clients_rereg", OFF, "hosts are told to reregister when their state may be lost" },
	{ "client_rereg_mode", "1 2", "hosts are told to reregister when their state may be lost" },
	{ "rereg_on_guid_migr", OFF, "a port whose alias GUID moves is not told to reregister" },
	{ "sweep_on_trap", "TRUE", "a trap always starts a sweep" },
	{ "force_heavy_sweep", OFF, "a full sweep runs when something has changed" },
	{ "force_heavy_sweep_window light_sweep_spst get_mft_tables drop_unreachable_ports_enabled",
	  ANY_VALUE, "sweeps read the fabric by twinsm's own rules" },
	{ "sweep_every_hup_signal", ANY_VALUE, "SIGHUP reloads the configuration" },
	{ "babbling_port_policy", OFF, "a port that floods traps is not disabled" },
	{ "hm_ports_health_policy_file", "/etc/opensm/opensm-health-policy.conf",
	  "the file is not read; ports that it names as unhealthy are used" },
	{ "hm_*", ANY_VALUE, "twinsm watches link health by its own rules" },
	{ "congestion_control mlnx_congestion_control", OFF, "congestion control is not set up" },
	{ "cc_* congestion_control_policy_file ppcc_algo_dir", ANY_VALUE, "congestion control is not set up" },

	/* Routing */
	{ "port_prof_ignore_file hop_weights_file ids_guid_file lid_matrix_dump_file "
	  "pgrp_policy_file topo_policy_file rch_policy_file",
	  "", "the file is not read; routes are balanced over all links alike" },
	{ "dimn_ports_file", "", "the file is not read; name it in port_search_ordering_file" },
	{ "topo_config_enabled", OFF, "the cabling is not held against a file; every link is used" },
	{ "topo_config_file", "", "the file is not read; every link is used" },
	{ "cn_guid_file io_guid_file", "", "the file is not read; all hosts are routed alike" },
	{ "port_profile_switch_nodes avoid_throttled_links port_shifting scatter_ports "
	  "guid_routing_order_no_scatter quasi_ftree_indexing max_reverse_hops connect_roots",
	  OFF, "each engine balances and connects by its own rules" },
	{ "routing_flags max_cas_on_spine find_roots_color_algorithm calc_missing_routes "
	  "enhanced_missing_routes improved_lmc_path_distribution use_scatter_for_switch_lid "
	  "offsweep_balancing_enabled offsweep_balancing_window",
	  ANY_VALUE, "each engine finds roots and balances by its own rules" },
	{ "do_mesh_analysis lash_* nue_* torus_config dfp_* dor_* updn_lid_tracking_* "
	  "pqft_structure pgft_structure max_topologies_per_sw auto_join_hca_wo_topo "
	  "planarized_routing_enabled",
	  ANY_VALUE, "it tunes an engine that twinsm lacks" },
	{ "ar_* adaptive_timeout_sl_mask shield_mode enable_ar_* hbf_* pfrn_* "
	  "cache_ar_group_id enable_empty_arlft_optimization",
	  ANY_VALUE, "it tunes adaptive routing, and routes here are static" },
	{ "adv_routing_engine", "none", "routes are static" },
	{ "disable_multicast", OFF, "multicast is always on" },
	{ "const_multicast", OFF, "multicast trees follow the joins" },
	{ "mc_roots_file", "", "the file is not read; twinsm roots each tree itself" },
	{ "default_mcg_mtu", "4", "a group has 2048 bytes, unless its partition has mtu=" },
	{ "default_mcg_rate", "3", "a group has 10 Gb/s, unless its partition has rate=" },
	{ "override_create_mcg_sl", "255", "a group gets the SL that its creator asks for" },
	{ "consolidate_ipv4_mask", "0xffffffff", "each IPv4 group has its own MLID" },
	{ "mc_primary_root_guid mc_secondary_root_guid enable_inc_mc_routing",
	  ANY_VALUE, "multicast trees are rooted and updated by twinsm's own rules" },

	/* The SA */
	{ "enable_sa", "TRUE", "the SA always runs" },
	{ "enable_queries_during_routing", ANY_VALUE, "the SA always answers during routing" },
	{ "sa_pr_full_world_queries_allowed", ANY_VALUE, "the SA limits the size of an answer" },
	{ "reports", ANY_VALUE, "subscribers always get their reports" },
	{ "drop_event_subscriptions drop_subscr_on_report_fail drop_unreachable_event_subscriptions",
	  ANY_VALUE, "a port's subscriptions end when it leaves" },
	{ "ipoib_mcgroup_creation_validation mcgroup_join_validation",
	  "TRUE", "joins are always validated" },
	{ "use_original_extended_sa_rates_only", OFF, "paths carry their true rate" },
	{ "max_rate_enum", "0 24 255", "paths carry their true rate" },
	{ "enable_quirks", OFF, "Tavor adapters get no smaller MTU" },
	{ "prefix_routes_file", "/etc/opensm/prefix-routes.conf /etc/rdma/prefix-routes.conf",
	  "no paths to other subnets are given" },
	{ "sa_enhanced_trust_model", OFF,
	  "requests without sa_key are limited only by partitions and the max_port_ options" },
	{ "sa_etm_*", ANY_VALUE, "it tunes sa_enhanced_trust_model" },
	{ "sa_check_sgid_spoofing", OFF,
	  "the SGID of a request is not held against the LID that it came from" },
	{ "sa_rate_threshold", "0", "a port's requests to the SA have no fixed rate limit" },
	{ "service_name2key_map_file", "", "the file is not read; service names are not reserved" },
	{ "sm_assign_guid_func", ANY_VALUE, "alias GUIDs are assigned by twinsm's own rule" },

	/* Vendor features, for which 0 means ignore, 1 disable and 2 enable */
	{ "virt_enabled", "0 1",
	  "virtual ports are not set up, so SR-IOV works only with alias GUIDs (ConnectX-3)" },
	{ "virt_* enable_virt_rec_ext", ANY_VALUE, "it tunes virtual ports, which are not set up" },
	{ "sharp_enabled", "0 1", "SHARP is not enabled on switches; collectives run on hosts" },
	{ "fast_recovery_enabled port_recovery_policy_enabled issu_mode", "0 1",
	  "switches are not set up for it" },
	{ "fast_recovery_conf_file issu_timeout issu_pre_upgrade_time",
	  ANY_VALUE, "it tunes a feature of switches that is not set up" },

	/* The vendor's other features */
	{ "tenants_policy_enabled", OFF,
	  "nothing ties virtual GUIDs to a tenant's ports; only partitions keep tenants apart" },
	{ "tenants_policy_file", "", "the file is not read; only partitions keep tenants apart" },
	{ "enhanced_qos_policy_file", "", "rate limits are not set" },
	{ "enhanced_qos_vport0_unlimit_default_rl", ANY_VALUE, "rate limits are not set" },
	{ "device_configuration_file", "", "the file is not read" },
	{ "fabric_mode_profile", "none", "no profile is applied to the switches" },
	{ "fabric_mode_policy_file", ANY_VALUE, "no profile is applied to the switches" },
	{ "nvlink_enable", OFF, "NVLink is not set up" },
	{ "nvl_*", ANY_VALUE, "it tunes NVLink, which is not set up" },
	{ "rtr_aguid_enable", "0 2", "routers between subnets are not set up" },
	{ "router_policy_enabled lids_per_rtr global_flid_start global_flid_end local_flid_start "
	  "local_flid_end",
	  OFF, "routers between subnets are not set up" },
	{ "rtr_pr_* rtr_selection_* aguid_* router_policy_file flid_compression",
	  ANY_VALUE, "it tunes routing between subnets" },

	{ 0 },
};
/* clang-format on */

/* Copies the first of the names, and moves on to the next. Returns false if there is none. */
static bool take_name(const char **names, char name[MAX_NAME_BYTES])
{
	size_t length = strcspn(*names, " ");

	assert(length < MAX_NAME_BYTES);
	memcpy(name, *names, length);
	name[length] = '\0';
	*names += length + ((*names)[length] == ' ');
	return length;
}

static bool matches(const char *pattern, const char *name)
{
	size_t literal = strcspn(pattern, "*");

	return !strncmp(pattern, name, literal) && g_pattern_match_simple(pattern, name);
}

static const struct foreign_option *find(const char *name)
{
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		char pattern[MAX_NAME_BYTES];

		for (const char *names = row->names; take_name(&names, pattern);)
			if (matches(pattern, name))
				return row;
	}
	return NULL;
}

static bool same_value(const char *a, const char *b)
{
	uint64_t left, right;

	return same_word(a, b) || (parse_number(a, 0, UINT64_MAX, &left) &&
				   parse_number(b, 0, UINT64_MAX, &right) && left == right);
}

static bool is_harmless(const struct foreign_option *row, const char *value)
{
	if (row->harmless == ANY_VALUE || same_word(value, UNSET))
		return true;

	g_auto(GStrv) values = g_strsplit(row->harmless, " ", -1);

	for (char **harmless = values; *harmless; harmless++)
		if (same_value(*harmless, value))
			return true;
	return false;
}

/* From 0 to 1: the share of both names that is their longest common subsequence. */
static double likeness(const char *name, const char *candidate)
{
	unsigned common[MAX_NAME_BYTES + 1] = { 0 };
	size_t length = strnlen(name, MAX_NAME_BYTES);

	for (const char *letter = candidate; *letter; letter++) {
		unsigned diagonal = 0;

		for (size_t i = 1; i <= length; i++) {
			unsigned above = common[i];

			common[i] =
				name[i - 1] == *letter ? diagonal + 1 : MAX(above, common[i - 1]);
			diagonal = above;
		}
	}
	return 2.0 * common[length] / (double)(length + strlen(candidate));
}

/* A bound that spares nearly all candidates the search: that subsequence has only shared letters.
 */
static double most_likeness(const char *name, const char *candidate)
{
	size_t length = strnlen(name, MAX_NAME_BYTES), other = strlen(candidate), shared = 0;

	if (2.0 * (double)MIN(length, other) < CLOSE_LIKENESS * (double)(length + other))
		return 0;
	for (const char *letter = candidate; *letter; letter++)
		shared += memchr(name, *letter, length) != NULL;
	return 2.0 * (double)shared / (double)(length + other);
}

/* Two letters changed places, which leaves little likeness in a short name. */
static bool is_transposed(const char *name, const char *candidate)
{
	while (*name && *name == *candidate) {
		name++;
		candidate++;
	}
	return *name && *candidate && name[0] == candidate[1] && name[1] == candidate[0] &&
	       strcmp(name + 2, candidate + 2) == 0;
}

struct suggestion {
	char name[MAX_NAME_BYTES];
	double likeness;
};

static void consider(struct suggestion *best, const char *name, const char *candidate)
{
	if (most_likeness(name, candidate) <= best->likeness)
		return;

	double score = is_transposed(name, candidate) ? 1 : likeness(name, candidate);

	if (score > best->likeness && !strchr(candidate, '*')) {
		g_strlcpy(best->name, candidate, sizeof(best->name));
		best->likeness = score;
	}
}

static void report_unknown(const struct source *source, const char *name)
{
	struct suggestion best = { .likeness = CLOSE_LIKENESS };

	consider(&best, name, INCLUDE);
	for (const struct config_option *option = config_options; option->name; option++)
		consider(&best, name, option->name);
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		char candidate[MAX_NAME_BYTES];

		for (const char *names = row->names; take_name(&names, candidate);)
			consider(&best, name, candidate);
	}
	SOURCE_REPORT(source, SEVERITY_WARNING, "unknown option " QUOTED " has no effect%s%s", name,
		      *best.name ? "; the nearest name is " : "", best.name);
}

/* Values are never quoted: some of these options are keys. */
void foreign_option_report(const struct source *source, const char *name, const char *value)
{
	if (findings_are_full(source->findings))
		return;

	const struct foreign_option *row = find(name);

	if (!row)
		report_unknown(source, name);
	else if (is_harmless(row, value))
		SOURCE_REPORT(source, SEVERITY_IGNORED, "%.60s: %s", name, row->instead);
	else
		SOURCE_REPORT(source, SEVERITY_UNSUPPORTED, "%.60s is not supported; %s", name,
			      row->instead);
}
