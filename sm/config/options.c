#include "sm/config/options.h"

#include "sm/config/formats.h"
#include "sm/config/mend.h"
#include "sm/mad/mad.h"

#define MAX_SOCKET_PATH_BYTES 107 /* sun_path */

#define RESTART OPTION_RESTART
#define SHARED OPTION_SHARED
#define SECRET OPTION_SECRET
#define LENIENT OPTION_LENIENT
#define HEX OPTION_HEX
#define DISRUPTIVE OPTION_DISRUPTIVE
#define UPGRADED OPTION_UPGRADED

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members. */

/* The member's offset, which compiles only if the member has that type. */
#define AT(member, c_type)                                                                         \
	_Generic(((struct config *)0)->member, c_type : offsetof(struct config, member))
#define FIELD(member, c_type, kind)                                                                \
	.name = #member, .type = &kind, .offset = AT(member, c_type), .size = sizeof(c_type)

#define NUMBER(member, low, high) FIELD(member, uint32_t, option_u32), .min = low, .max = high
#define WINDOW(member, high) FIELD(member, uint32_t, option_window), .min = 1, .max = high
#define WIDE(member) FIELD(member, uint64_t, option_u64)
#define BOOL(member) FIELD(member, bool, option_bool)
#define CHOICE(member, words) FIELD(member, enum member, option_choice), .choices = words
#define PATH(member) FIELD(member, char *, option_path), .max = MAX_PATH_BYTES
#define ADDRESS(member) FIELD(member, char *, option_address)
#define POLICY(member, kind)                                                                       \
	FIELD(member, struct config_file, option_path), .max = MAX_PATH_BYTES, .format = &kind

#define IS(value, option_flags, text) .initial = (value), .flags = (option_flags), .help = text

/* clang-format off */
#define QOS_FIELD(prefix, set, member, kind) \
	.name = prefix #member, .type = &kind, .offset = offsetof(struct config, set.member), \
	.size = MEMBER_SIZE(struct config, set.member)
#define QOS_ROWS(prefix, set, ports) \
	{ QOS_FIELD(prefix, set, max_vls, option_u32), .max = QOS_DATA_VLS, \
	  .mend = mend_to_default, \
	  IS("0", SHARED, "How many VLs the tables of " ports " use. 0 is unset.") }, \
	{ QOS_FIELD(prefix, set, high_limit, option_high_limit), .mend = mend_to_default, \
	  IS("-1", SHARED, "VLHighLimit for " ports ".") }, \
	{ QOS_FIELD(prefix, set, vlarb_high, option_arbitration), .mend = mend_arbitration, \
	  IS(UNSET, SHARED, "The high-priority arbitration table for " ports ".") }, \
	{ QOS_FIELD(prefix, set, vlarb_low, option_arbitration), .mend = mend_arbitration, \
	  IS(UNSET, SHARED, "The low-priority arbitration table for " ports ".") }, \
	{ QOS_FIELD(prefix, set, sl2vl, option_sl_to_vl), .mend = mend_sl_to_vl, \
	  IS(UNSET, SHARED, "The VL of each SL for " ports ".") }
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */

static const char *const reregister_words[] = { "stale", "always", NULL };
static const char *const enforce_words[] = { "off", "in", "out", "both", NULL };
static const char *const engine_words[] = { "auto",   "ftree", "updn", "dnup",
					    "minhop", "dor",   "file", NULL };

/* clang-format off */
const struct config_option config_options[] = {
	{ .section = "This head", WIDE(guid), .mend = mend_guid_list,
	  IS("0", RESTART, "The port to manage from. 0 waits for the first whose link is up.") },
	{ NUMBER(sm_priority, 0, 15),
	  IS("0", 0, "Rank in the election. Between the twins it only breaks ties.") },
	{ PATH(log_file),
	  IS(UNSET, RESTART, "Where to log. Unset, the log goes to standard error.") },
	{ PATH(state_dir), .min = 1,
	  IS("/var/lib/twinsm", RESTART, "Where state is kept. It is created if missing.") },
	{ FIELD(control_socket, char *, option_path), .min = 1, .max = MAX_SOCKET_PATH_BYTES,
	  IS(CONFIG_DEFAULT_SOCKET, RESTART, "The socket that twinsmctl talks to.") },
	{ ADDRESS(http_listen),
	  IS(UNSET, RESTART, "Where to serve HTTP. Unset, nothing is served.") },
	{ POLICY(node_name_map_name, node_names_format),
	  IS(UNSET, LENIENT, "The site's names for nodes: on each line a node GUID and a quoted name.") },
	{ POLICY(guid2lid_file, guid2lid_format),
	  IS("/var/cache/opensm/guid2lid", SHARED,
	     "OpenSM's LIDs, which the first start takes over. `OSM_CACHE_DIR` moves the default. "
	     "The twins must agree on it only with the next option.") },
	{ BOOL(honor_guid2lid_file),
	  IS("FALSE", SHARED | LENIENT,
	     "Give ports the LIDs in that file, whatever they have now. It breaks the running "
	     "traffic of those that change.") },
	{ POLICY(guid2mkey_file, guid2mkey_format),
	  IS("/var/cache/opensm/guid2mkey", LENIENT,
	     "The M_Keys that OpenSM has given the ports. The default lies beside guid2lid_file.") },
	{ POLICY(neighbors_file, neighbors_format),
	  IS("/var/cache/opensm/neighbors", LENIENT,
	     "OpenSM's cabling, which tells whose M_Key to send. The default lies there too.") },
	{ BOOL(force_first_start),
	  IS("FALSE", 0, "Start with an empty store even if that changes addresses or partitions.") },
	{ BOOL(observe_only),
	  IS("FALSE", RESTART, "Watch a fabric that another SM runs: send only Gets, and never be master.") },
	{ BOOL(sm_inactive),
	  IS("FALSE", RESTART, "OpenSM's way to write `observe_only`.") },
	{ NUMBER(observe_smps_per_s, 10, 1000000),
	  IS("2000", 0, "The most SMPs a second with which an observer keeps its view fresh.") },
	{ BOOL(daemon),
	  IS("FALSE", RESTART, "Detach from the terminal.") },
	{ BOOL(once),
	  IS("FALSE", RESTART, "Bring the subnet up, then exit. Not for a pair.") },

	{ .section = "The API for partitions", ADDRESS(api_listen),
	  IS(UNSET, RESTART, "Where this head serves [the API](api.md). Unset, it does not.") },
	{ POLICY(api_users_file, api_users_format),
	  IS(UNSET, 0, "Who may use it: on each line NAME:SECRET.") },
	{ PATH(api_cert_file),
	  IS(UNSET, RESTART, "Its TLS certificate and any chain, in PEM. It is read at the start.") },
	{ PATH(api_key_file),
	  IS(UNSET, RESTART, "The key of that certificate, in PEM.") },
	{ BOOL(api_allow_plain_http),
	  IS("FALSE", RESTART, "Serve it without TLS beyond loopback, secrets and all.") },

	{ .section = "The pair", ADDRESS(ha_listen),
	  IS(UNSET, RESTART, "Where this twin listens for the other.") },
	{ ADDRESS(ha_peer),
	  IS(UNSET, RESTART, "Where the other twin listens. Unset, this is a single SM.") },
	{ PATH(ha_key_file),
	  IS(UNSET, 0, "The key that both twins hold, from `twinsmctl keygen`.") },
	{ NUMBER(ha_dead_after_ms, 50, 60000),
	  IS("300", SHARED | UPGRADED,
	     "How long the master may be silent on both networks before the standby takes over.") },
	{ CHOICE(ha_reregister, reregister_words),
	  IS("stale", SHARED,
	     "Whether hosts reregister only after a takeover by a stale standby, or after any.") },
	{ BOOL(ha_preempt),
	  IS("FALSE", SHARED, "Give mastership back to the twin of higher rank when it is in sync.") },
	{ NUMBER(master_sm_lid, 0, LID_UNICAST_MAX),
	  IS("0", SHARED | UPGRADED,
	     "A LID that moves with mastership. With 0, a new master repoints the hosts instead.") },
	{ NUMBER(reregister_grace_s, 1, 86400),
	  IS("60", SHARED, "How long a port that was told to reregister has to renew what it held.") },

	{ .section = "Other subnet managers", WIDE(sm_key),
	  IS("1", SHARED | SECRET, "The SM_Key by which subnet managers trust each other.") },
	{ NUMBER(sminfo_polling_timeout, 1, 3600000), .mend = mend_range,
	  IS("10000", LENIENT, "Milliseconds between polls of a master that is not the twin.") },
	{ NUMBER(polling_retry_number, 1, 1000), .mend = mend_range,
	  IS("4", LENIENT, "How many polls that master may miss.") },

	{ .section = "Ports and switches", WIDE(subnet_prefix),
	  IS("0xfe80000000000000", SHARED | UPGRADED | DISRUPTIVE, "The top half of every port's GID.") },
	{ WIDE(m_key),
	  IS("0", SHARED | SECRET, "The M_Key that guards each port's settings. 0 is no guard.") },
	{ BOOL(m_key_per_port),
	  IS("FALSE", SHARED | UPGRADED, "Give each port an M_Key of its own, derived from m_key.") },
	{ NUMBER(m_key_lease_period, 0, 65535),
	  IS("0", SHARED, "Seconds after a wrong M_Key until a port that hears no right one drops "
			  "its guard. 0 is never.") },
	{ NUMBER(m_key_protection_level, 0, 3), .mend = mend_protection_level,
	  IS("0", SHARED, "Without the M_Key: 0 reads all, 1 all but the key, 2 and 3 nothing.") },
	{ NUMBER(lmc, 0, 7),
	  IS("0", SHARED | UPGRADED | DISRUPTIVE, "Each host port gets 2 to the power of this many LIDs.") },
	{ BOOL(reassign_lids),
	  IS("FALSE", 0, "Give out LIDs afresh on a cold start. It breaks running traffic.") },
	{ NUMBER(sm_sl, 0, 15),
	  IS("0", SHARED, "The SL on which hosts reach the SM and SA.") },
	{ NUMBER(max_op_vls, 1, 5), .mend = mend_range,
	  IS("5", SHARED, "The most data VLs on a link: 1 to 5 mean 1, 2, 4, 8 and 15.") },
	{ NUMBER(force_link_width, 0, 255), .mend = mend_to_default,
	  IS("255", SHARED, "The widths to enable: a sum of 1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16 (2x). 0 and 255 leave ports alone.") },
	{ NUMBER(force_link_speed, 0, 15), .mend = mend_to_default,
	  IS("15", SHARED, "The speeds to enable: 1 is SDR, 3 adds DDR, 5 adds QDR and 7 both. 0 and 15 leave ports alone.") },
	{ NUMBER(force_link_speed_ext, 0, 31), .mend = mend_to_default,
	  IS("31", SHARED, "The extended speeds to enable: a sum of 1 (FDR), 2 (EDR), 4 (HDR) and 8 (NDR), or 30 for none. 0 and 31 leave ports alone.") },
	{ NUMBER(subnet_timeout, 0, 31),
	  IS("18", SHARED, "The longest trip across the subnet, as 4.096 us times 2 to this power.") },
	{ NUMBER(packet_life_time, 0, 31), .mend = mend_range,
	  IS("0x12", SHARED | HEX,
	     "How long a packet may stay in a switch, in the same code. Over 19 is for ever.") },
	{ NUMBER(head_of_queue_lifetime, 0, 31), .mend = mend_range,
	  IS("0x12", SHARED | HEX,
	     "How long a packet may head a queue to another switch, in the same code.") },
	{ NUMBER(leaf_head_of_queue_lifetime, 0, 31), .mend = mend_range,
	  IS("0x10", SHARED | HEX, "The same, for a queue to a host or a router.") },
	{ NUMBER(vl_stall_count, 0, 7), .mend = mend_range,
	  IS("7", SHARED | LENIENT, "Packets dropped in a row before a VL to another switch is stalled.") },
	{ NUMBER(leaf_vl_stall_count, 0, 7), .mend = mend_range,
	  IS("7", SHARED | LENIENT, "The same, for a VL to a host or a router.") },
	{ NUMBER(local_phy_errors_threshold, 0, 15), .mend = mend_range,
	  IS("8", SHARED | LENIENT, "Physical errors at which a port sends trap 129.") },
	{ NUMBER(overrun_errors_threshold, 0, 15), .mend = mend_range,
	  IS("8", SHARED | LENIENT, "Buffer overruns at which a port sends trap 130.") },

	{ .section = "Partitions", POLICY(partition_config_file, partitions_format),
	  IS("/etc/opensm/partitions.conf", SHARED, "See [Partitions](partitions.md).") },
	{ CHOICE(part_enforce, enforce_words),
	  IS("both", SHARED, "In which directions switch ports that face hosts check P_Keys.") },
	{ BOOL(no_partition_enforcement),
	  IS("FALSE", 0, "The old way to write `part_enforce off`.") },
	{ BOOL(allow_both_pkeys),
	  IS("FALSE", SHARED, "Let a port hold a partition's full and limited key at once.") },

	{ .section = "Quality of service", BOOL(qos),
	  IS("FALSE", SHARED, "Act on the options below, and on SLs in partitions.") },
	/* After the partitions, whose names it may use. */
	{ POLICY(qos_policy_file, qos_policy_format),
	  IS("/etc/opensm/qos-policy.conf", SHARED, "See [Quality of service](qos.md).") },
	QOS_ROWS("qos_", qos_all, "all ports"),
	QOS_ROWS("qos_ca_", qos_by_type[QOS_HOST], "host ports"),
	QOS_ROWS("qos_sw0_", qos_by_type[QOS_SWITCH_PORT0], "a switch's port 0"),
	QOS_ROWS("qos_swe_", qos_by_type[QOS_SWITCH_EXTERNAL], "a switch's other ports"),
	QOS_ROWS("qos_rtr_", qos_by_type[QOS_ROUTER], "router ports"),

	{ .section = "Sweeps", NUMBER(sweep_interval, 0, 604800), .mend = mend_range,
	  IS("10", LENIENT, "Seconds between light sweeps. With 0, only traps start a sweep.") },
	{ NUMBER(transaction_timeout, 1, 60000), .mend = mend_range,
	  IS("200", LENIENT, "Milliseconds before an unanswered SMP is sent again.") },
	{ NUMBER(long_transaction_timeout, 0, 60000), .mend = mend_range,
	  IS("500", LENIENT, "The same, for the optimised SL-to-VL Set. It is never the shorter of the two.") },
	{ BOOL(use_optimized_slvl),
	  IS("TRUE", LENIENT, "Write all of a switch port's SL-to-VL maps in one Set, where that works.") },
	{ BOOL(use_mfttop),
	  IS("TRUE", LENIENT, "Set MulticastFDBTop on the switches that offer it, unless they refuse.") },
	{ NUMBER(transaction_retries, 0, 100), .mend = mend_range,
	  IS("3", LENIENT, "How often it is sent again. An answer to any attempt counts.") },
	{ WINDOW(max_wire_smps, 120),
	  IS("64", LENIENT, "The most SMPs in flight in all. Fewer are sent after a loss.") },
	{ NUMBER(max_node_smps, 1, 120),
	  IS("4", 0, "SMPs in flight to one node. A slow node gets one.") },

	{ .section = "Link health", NUMBER(link_probe_count, 0, 1000),
	  IS("20", 0, "Probes for each hop of a route that has lost an SMP. 0 sends none.") },
	{ NUMBER(link_flap_limit, 0, 100),
	  IS("5", 0, "How often a link must go down in two minutes to be quarantined. 0 is never.") },
	{ NUMBER(link_error_limit, 0, 1000000),
	  IS("60", 0, "Errors a minute at which a link is quarantined. 0 is never.") },
	{ NUMBER(link_probation_s, 1, 86400),
	  IS("60", 0, "How long a quarantined link must be clean. Each relapse doubles it.") },
	{ NUMBER(link_counter_interval_s, 0, 86400),
	  IS("10", 0, "Seconds between readings of the ports' error counters. 0 reads none.") },

	{ .section = "Traffic counters", BOOL(perfmgr),
	  IS("FALSE", LENIENT, "Read each port's [traffic and waiting](operating.md#what-is-congested).") },
	{ NUMBER(perfmgr_sweep_time_s, 1, 65535), .mend = mend_to_default,
	  IS("180", LENIENT, "Seconds between those readings.") },
	{ BOOL(perfmgr_ignore_cas),
	  IS("FALSE", LENIENT, "Ask only switches. What hosts send is then known, but not how long they wait.") },
	{ BOOL(perfmgr_port_metrics),
	  IS("FALSE", 0, "Add three series for each port to `/metrics`.") },

	{ .section = "Routing", FIELD(routing_engine, char **, option_engines),
	  .choices = engine_words, .max = 16, .mend = mend_to_default,
	  IS(UNSET, SHARED, "The engines to try, in order. Unset means auto.") },
	{ POLICY(root_guid_file, root_guids_format), .mend = mend_to_default,
	  IS(UNSET, SHARED, "The root switches for updn and ftree, one GUID a line.") },
	{ POLICY(lfts_file, lfts_format), .mend = mend_to_default,
	  IS(UNSET, SHARED, "The tables for the engine `file`, as OpenSM or dump_fts dumps them.") },
	{ POLICY(port_search_ordering_file, port_order_format), .mend = mend_to_default,
	  IS(UNSET, SHARED, "For the engine `dor`: a switch's GUID a line, then its ports by dimension.") },
	{ POLICY(guid_routing_order_file, routing_order_format), .mend = mend_to_default,
	  IS(UNSET, SHARED, "The ports to route first, in order, one GUID a line.") },

	{ .section = "The subnet administrator", WIDE(sa_key),
	  IS(G_STRINGIFY(DEFAULT_SA_KEY), SHARED | SECRET, "The key that makes an SA request trusted.") },
	{ NUMBER(sm_assigned_guid, 0, 255),
	  IS("0", SHARED | HEX, "A byte that marks the alias GUIDs that this subnet assigns.") },
	{ BOOL(consolidate_ipv6_snm_req),
	  IS("FALSE", SHARED, "Give a partition's IPv6 solicited-node groups one MLID.") },
	{ NUMBER(max_port_groups, 1, 1000000),
	  IS("4096", SHARED, "The most multicast groups that one port may join.") },
	{ NUMBER(max_port_services, 1, 1000000),
	  IS("256", SHARED, "The most services that one port may register.") },
	{ NUMBER(max_port_subscriptions, 1, 1000000),
	  IS("256", SHARED, "The most event subscriptions that one port may hold.") },

	{ 0 },
};
/* clang-format on */
