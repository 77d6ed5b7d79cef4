#include "sm/config/foreign.h"

#include <string.h>

#include "sm/config/options.h"

#define MAX_NAME_BYTES 64
#define OFF "FALSE 0"

/* clang-format off */
const struct foreign_option foreign_options[] = {
	/* The process */
	{ "log_flags force_log_flush log_max_size accum_log_file log_prefix log_num_backlogs "
	  "per_module_logging* syslog_log_flags verbose debug",
	  ANY_VALUE, "the log has one level of detail and a rate limit; rotate it from outside" },
	{ "dump_* sa_db_dump fsync_high_avail_files",
	  ANY_VALUE, "state is kept in state_dir, and twinsmctl lists it" },
	{ "sa_db_file", "", "registrations come from the twin or from state_dir" },
	{ "honor_guid2lid_file use_ucast_cache",
	  ANY_VALUE, "LIDs and routes are always kept where they can be" },
	{ "single_thread *_threads_num max_threads_per_core *_threads max_msg_fifo_* exit_on_fatal",
	  ANY_VALUE, "threads and queues need no tuning" },
	{ "max_wire_smps2 max_smps_timeout max_wire_smps_per_* "
	  "max_sa_reports_* max_seq_redisc max_topologies_per_sw",
	  ANY_VALUE, "max_wire_smps, max_node_smps and transaction_timeout pace all SMPs" },
	{ "console", "off", "use twinsmctl" },
	{ "console_port", ANY_VALUE, "use twinsmctl" },
	{ "pidfile", "", "no PID file is written; let systemd track the process" },
	{ "event_plugin_name", "", "no plugin is loaded; use the log and the metrics" },
	{ "event_plugin_options", ANY_VALUE, "no plugin is loaded" },
	{ "perfmgr", OFF, "error counters are read, but traffic counters are not collected" },
	{ "perfmgr_* event_db_dump_file", ANY_VALUE, "the link_ options tune link health" },

	/* The election */
	{ "sm_inactive ignore_other_sm", OFF, "twinsm always takes part in the election" },
	{ "master_sm_priority", ANY_VALUE, "a sitting master already outranks its twin" },
	{ "allowed_sm_guids", "", "any SM with the right sm_key may win the election" },

	/* Ports and switches */
	{ "m_key_lookup", ANY_VALUE, "the twins share the M_Keys that they have set" },
	{ "m_key_per_port key_mgr_seed", OFF, "every port gets m_key" },
	{ "lmc_esp0", OFF, "a switch gets one LID" },
	{ "force_link_speed", "0 15", "enabled link speeds are left as they are" },
	{ "force_link_speed_ext", "0 31", "enabled link speeds are left as they are" },
	{ "force_link_speed_ext2", "0 7", "enabled link speeds are left as they are" },
	{ "force_link_speed_file", "", "enabled link speeds are left as they are" },
	{ "force_link_width", "0 255", "enabled link widths are left as they are" },
	{ "fdr10", "0 1 255", "FDR10 is left as it is" },
	{ "support_mepi_speeds mepi_* use_optimized_port_mask_slvl "
	  "suppress_sl2vl_mad_status_errors",
	  ANY_VALUE, "only standard attributes are written, as each device allows" },
	{ "keep_pkey_indexes", ANY_VALUE, "a live P_Key always keeps its slot" },
	{ "no_clients_rereg", OFF, "hosts are told to reregister when their state may be lost" },
	{ "sweep_on_trap", "TRUE", "a trap always starts a sweep" },
	{ "force_heavy_sweep", OFF, "a full sweep runs when something has changed" },
	{ "sweep_every_hup_signal", ANY_VALUE, "SIGHUP reloads the configuration" },
	{ "babbling_port_policy", OFF, "a port that floods traps is not disabled" },
	{ "hm_*", ANY_VALUE, "twinsm watches link health by its own rules" },
	{ "congestion_control mlnx_congestion_control", OFF, "congestion control is not set up" },
	{ "cc_* congestion_control_policy_file", ANY_VALUE, "congestion control is not set up" },

	/* Routing */
	{ "port_prof_ignore_file hop_weights_file port_search_ordering_file dimn_ports_file "
	  "guid_routing_order_file ids_guid_file lid_matrix_dump_file held_back_sw_file "
	  "pgrp_policy_file topo_policy_file rch_policy_file topo_config_file",
	  "", "the file is not read; routes are balanced over all links alike" },
	{ "cn_guid_file io_guid_file", "", "the file is not read; all hosts are routed alike" },
	{ "port_profile_switch_nodes avoid_throttled_links port_shifting scatter_ports "
	  "guid_routing_order_no_scatter quasi_ftree_indexing max_reverse_hops connect_roots",
	  OFF, "each engine balances and connects by its own rules" },
	{ "do_mesh_analysis lash_* nue_* torus_config dfp_* dor_* updn_lid_tracking_*",
	  ANY_VALUE, "it tunes an engine that twinsm lacks" },
	{ "ar_* adaptive_timeout_sl_mask shield_mode enable_ar_* hbf_* pfrn_*",
	  ANY_VALUE, "it tunes adaptive routing, and routes here are static" },
	{ "disable_multicast", OFF, "multicast is always on" },
	{ "mc_primary_root_guid mc_secondary_root_guid enable_inc_mc_routing",
	  ANY_VALUE, "multicast trees are rooted and updated by twinsm's own rules" },

	/* The SA */
	{ "drop_event_subscriptions drop_subscr_on_report_fail",
	  ANY_VALUE, "a port's subscriptions end when it leaves" },
	{ "ipoib_mcgroup_creation_validation mcgroup_join_validation",
	  "TRUE", "joins are always validated" },
	{ "use_original_extended_sa_rates_only", OFF, "paths carry their true rate" },
	{ "max_rate_enum", "0 24 255", "paths carry their true rate" },
	{ "enable_quirks", OFF, "Tavor adapters get no smaller MTU" },
	{ "prefix_routes_file", "/etc/opensm/prefix-routes.conf",
	  "no paths to other subnets are given" },
	{ "sa_enhanced_trust_model", OFF, "sa_key and the max_port_ options guard the SA" },
	{ "sa_etm_* sa_check_sgid_spoofing sa_rate_threshold",
	  ANY_VALUE, "sa_key and the max_port_ options guard the SA" },

	/* Vendor features, for which 0 means ignore, 1 disable and 2 enable */
	{ "virt_enabled", "0 1",
	  "virtual ports are not set up, so SR-IOV works only with alias GUIDs (ConnectX-3)" },
	{ "virt_*", ANY_VALUE, "it tunes virtual ports, which are not set up" },
	{ "sharp_enabled", "0 1", "SHARP is not enabled on switches; collectives run on hosts" },
	{ "rtr_aguid_enable rtr_pr_* aguid_*", ANY_VALUE, "it tunes routing between subnets" },
	{ "enhanced_qos_policy_file", "", "rate limits are not set" },

	{ 0 },
};
/* clang-format on */

static const struct foreign_option *find(const char *name)
{
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		g_auto(GStrv) patterns = g_strsplit(row->names, " ", -1);

		for (char **pattern = patterns; *pattern; pattern++)
			if (g_pattern_match_simple(*pattern, name))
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

struct suggestion {
	char name[MAX_NAME_BYTES];
	double likeness;
};

static void consider(struct suggestion *best, const char *name, const char *candidate)
{
	double score = likeness(name, candidate);

	if (score > best->likeness && !strchr(candidate, '*')) {
		g_strlcpy(best->name, candidate, sizeof(best->name));
		best->likeness = score;
	}
}

static void report_unknown(const struct source *source, const char *name)
{
	struct suggestion best = { .likeness = -1 };

	for (const struct config_option *option = config_options; option->name; option++)
		consider(&best, name, option->name);
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		g_auto(GStrv) names = g_strsplit(row->names, " ", -1);

		for (char **candidate = names; *candidate; candidate++)
			consider(&best, name, *candidate);
	}
	SOURCE_REPORT(source, SEVERITY_WARNING,
		      "unknown option " QUOTED " has no effect; the nearest name is %s", name,
		      best.name);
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
