#include "ha/daemon/command_line.h"
#include "sm/config/source.h"
#include "sm/model/m_keys.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ha/daemon/check_config.h"
#include "ha/daemon/config_files.h"
#include "ha/daemon/plan/plan.h"
#include "sm/base/text.h"

#define RUN (-1)
#define OPTIONAL_DUMP "[DUMP]"
#define FIRST_LONG_CODE 256

struct command_line {
	/* Each is NULL if not given. */
	const char *config_path, *create_path, *help, *version, *keyed_port;
	const char *check, *strict, *json;
	const char *plan, *lfts_path; /* the first is empty for the live fabric */
	GPtrArray *without;
	GArray *overrides; /* struct config_override */
	GStringChunk *strings;
};

struct flag {
	char letter;
	const char *name;
	const char *argument; /* NULL if it takes none */
	const char *option;   /* the option that it sets, or NULL for `member` */
	const char *help;     /* NULL for OpenSM's rarer flags */
	const char *value;    /* what a flag with no argument sets, if not TRUE */
	size_t member;
};

#define OWN(field) .member = offsetof(struct command_line, field)

/* clang-format off */
static const struct flag flags[] = {
	{ 'F', "config", "FILE", .help = "read this, not " CONFIG_DEFAULT_PATH, OWN(config_path) },
	{ 0, "check-config", .help = "give a verdict on every option and file, and exit", OWN(check) },
	{ 0, "strict", .help = "fail the check on a warning or a loss too", OWN(strict) },
	{ 0, "plan", OPTIONAL_DUMP, .help = "show what a first start would change, and exit", OWN(plan) },
	{ 0, "without", "SWITCH[:PORT]", .help = "and what follows if this fails", OWN(without) },
	{ 0, "write-lfts", "FILE", .help = "and write the routes there, as an lfts_file", OWN(lfts_path) },
	{ 0, "json", .help = "print the report as JSON", OWN(json) },
	{ 'c', "create-config", "FILE", .help = "write out the options, and exit", OWN(create_path) },
	{ 0, "show-m-key", "GUID", .help = "print the M_Key that this port is given, and exit", OWN(keyed_port) },
	{ 'f', "log_file", "FILE", "log_file", .help = "log here, not to standard error" },
	{ 'g', "guid", "GUID", "guid", .help = "manage from this port" },
	{ 'p', "priority", "0-15", "sm_priority", .help = "rank in the election" },
	{ 'P', "Pconfig", "FILE", "partition_config_file", .help = "the partitions" },
	{ 'W', "allow_both_pkeys", NULL, "allow_both_pkeys",
	  .help = "let a port be a full and a limited member" },
	{ 'R', "routing_engine", "LIST", "routing_engine", .help = "the engines to try, in order" },
	{ 'a', "root_guid_file", "FILE", "root_guid_file", .help = "the roots for updn and ftree" },
	{ 'U', "lfts_file", "FILE", "lfts_file", .help = "the tables for -R file" },
	{ 'Q', "qos", NULL, "qos", .help = "set up quality of service" },
	{ 'Y', "qos_policy_file", "FILE", "qos_policy_file", .help = "the QoS policy" },
	{ 'l', "lmc", "0-7", "lmc", .help = "give each host port 2^lmc LIDs" },
	{ 's', "sweep", "SECONDS", "sweep_interval", .help = "time between light sweeps" },
	{ 'r', "reassign_lids", NULL, "reassign_lids", .help = "give out LIDs afresh" },
	{ 0, "force_first_start", NULL, "force_first_start",
	  .help = "start even if addresses or partitions change" },
	{ 0, "observe_only", NULL, "observe_only", .help = "watch another SM's fabric, and write nothing" },
	{ 'I', "inactive", NULL, "sm_inactive", .help = "the same" },
	{ 'o', "once", NULL, "once", .help = "bring the subnet up, and exit" },
	{ 'B', "daemon", NULL, "daemon", .help = "detach from the terminal" },
	{ 0, "foreground", NULL, "daemon", .help = "do not, whatever the file says", .value = "FALSE" },
	{ 'x', "honor_guid2lid", NULL, "honor_guid2lid_file", .help = "give ports the LIDs in guid2lid" },
	{ 0, "state_dir", "DIR", "state_dir", .help = "keep state here" },
	{ 0, "control_socket", "FILE", "control_socket", .help = "listen for twinsmctl here" },
	{ 'h', "help", .help = "show this, and exit", OWN(help) },
	{ 0, "version", .help = "show the version, and exit", OWN(version) },

	{ 'k', "smkey", "GUID", .option = "sm_key" },
	{ 0, "subnet_prefix", "GUID", .option = "subnet_prefix" },
	{ 't', "timeout", "N", .option = "transaction_timeout" },
	{ 0, "retries", "N", .option = "transaction_retries" },
	{ 'n', "maxsmps", "N", .option = "max_wire_smps" },
	{ 0, "sm_sl", "N", .option = "sm_sl" },
	{ 'N', "no_part_enforce", .option = "no_partition_enforcement" },
	{ 'Z', "part_enforce", "WORD", .option = "part_enforce" },
	{ 0, "consolidate_ipv6_snm_req", .option = "consolidate_ipv6_snm_req" },
	{ 'v', "verbose", .option = "verbose" },
	{ 'V', "V", .option = "verbose" },
	{ 'D', "D", "N", .option = "log_flags" },
	{ 'd', "debug", "N", .option = "debug" },
	{ 'L', "log_limit", "N", .option = "log_max_size" },
	{ 'e', "erase_log_file", .option = "accum_log_file", .value = "FALSE" },
	{ 0, "log_prefix", "WORD", .option = "log_prefix" },
	{ 0, "dump_files_dir", "FILE", .option = "dump_files_dir" },
	{ 'J', "pidfile", "FILE", .option = "pidfile" },
	{ 'q', "console", "WORD", .option = "console" },
	{ 'C', "console-port", "N", .option = "console_port" },
	{ 'y', "stay_on_fatal", .option = "exit_on_fatal", .value = "FALSE" },
	{ 'S', "sadb_file", "FILE", .option = "sa_db_file" },
	{ 'A', "ucast_cache", .option = "use_ucast_cache" },
	{ 'z', "connect_roots", .option = "connect_roots" },
	{ 'u', "cn_guid_file", "FILE", .option = "cn_guid_file" },
	{ 'G', "io_guid_file", "FILE", .option = "io_guid_file" },
	{ 'm', "ids_guid_file", "FILE", .option = "ids_guid_file" },
	{ 'X', "guid_routing_order_file", "FILE", .option = "guid_routing_order_file" },
	{ 'M', "lid_matrix_file", "FILE", .option = "lid_matrix_dump_file" },
	{ 'i', "ignore_guids", "FILE", .option = "port_prof_ignore_file" },
	{ 'w', "hop_weights_file", "FILE", .option = "hop_weights_file" },
	{ 'O', "port_search_ordering_file", "FILE", .option = "port_search_ordering_file" },
	{ 'H', "max_reverse_hops", "N", .option = "max_reverse_hops" },
	{ 0, "port-shifting", .option = "port_shifting" },
	{ 0, "scatter-ports", "N", .option = "scatter_ports" },
	{ 0, "prefix_routes_file", "FILE", .option = "prefix_routes_file" },
	{ 0, "congestion_control", .option = "congestion_control" },
	{ 0, "cc_key", "GUID", .option = "cc_key" },
	{ 0, "perfmgr", .option = "perfmgr" },
	{ 0, "perfmgr_sweep_time_s", "N", .option = "perfmgr_sweep_time_s" },
	{ 0, "dimn_ports_file", "FILE", .option = "dimn_ports_file" },
	{ 0, "guid_routing_order_no_scatter", .option = "guid_routing_order_no_scatter" },
	{ 0, "do_mesh_analysis", .option = "do_mesh_analysis" },
	{ 0, "lash_start_vl", "N", .option = "lash_start_vl" },
	{ 0, "torus_config", "FILE", .option = "torus_config" },
	{ 0, "nue_max_num_vls", "N", .option = "nue_max_num_vls" },
};
/* clang-format on */

#define FLAG_COUNT G_N_ELEMENTS(flags)

static void print_help(void)
{
	puts("Usage: twinsm [FLAG]...\n"
	     "An InfiniBand subnet manager and administrator that runs as a pair.\n");
	for (const struct flag *flag = flags; flag->help; flag++) {
		char letter[] = { '-', flag->letter, ',', '\0' };
		g_autofree char *usage = g_strjoin(" ", flag->name, flag->argument, NULL);

		printf("  %3s --%-21s %s\n", flag->letter ? letter : "", usage, flag->help);
	}
	puts("\nFlags win over the file. OpenSM's other flags are taken as the options\n"
	     "that they stand for: add --check-config to see what becomes of each.");
}

static const char *keep(struct command_line *command_line, char *text)
{
	const char *kept = g_string_chunk_insert(command_line->strings, text);

	g_free(text);
	return kept;
}

static void take_flag(struct command_line *command_line, const struct flag *flag)
{
	const char *value = flag->argument ? optarg : flag->value ? flag->value : "TRUE";

	if (flag->member == offsetof(struct command_line, without)) {
		g_ptr_array_add(command_line->without, optarg);
		return;
	}
	if (!flag->option) {
		*(const char **)((char *)command_line + flag->member) = value;
		return;
	}
	/* On OpenSM's command line, GUIDs and keys are hexadecimal with or without 0x. */
	if (g_strcmp0(flag->argument, "GUID") == 0 && g_ascii_strncasecmp(value, "0x", 2) != 0)
		value = keep(command_line, g_strconcat("0x", value, NULL));

	char *label = flag->letter ? g_strdup_printf("-%c", flag->letter)
				   : g_strconcat("--", flag->name, NULL);
	struct config_override override = { keep(command_line, label), flag->option, value };

	g_array_append_val(command_line->overrides, override);
}

static int code_of(const struct flag *flag)
{
	return flag->letter ? flag->letter : FIRST_LONG_CODE + (int)(flag - flags);
}

static bool refuse(const char *problem, const char *argument)
{
	g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
	g_autofree char *shown = text_printable(name);

	fprintf(stderr, "twinsm: '%s' %s; see twinsm --help\n", shown, problem);
	return false;
}

static int argument_kind(const struct flag *flag)
{
	if (!flag->argument)
		return no_argument;
	return g_str_equal(flag->argument, OPTIONAL_DUMP) ? optional_argument : required_argument;
}

/* getopt takes an optional argument only after "=", but a shell completes a file name after a
 * blank. */
static void take_optional_argument(int argc, char **argv)
{
	if (!optarg)
		optarg = optind < argc && *argv[optind] != '-' ? argv[optind++] : "";
}

static bool parse_flags(struct command_line *command_line, int argc, char **argv)
{
	struct option names[FLAG_COUNT + 1] = { 0 };
	g_autoptr(GString) letters = g_string_new(":");

	for (size_t i = 0; i < FLAG_COUNT; i++) {
		names[i] = (struct option){ flags[i].name, argument_kind(&flags[i]), NULL,
					    code_of(&flags[i]) };
		if (flags[i].letter)
			g_string_append_printf(letters, "%c%s", flags[i].letter,
					       flags[i].argument ? ":" : "");
	}
	optind = 0;
	/* Like OpenSM, take long flags after a single dash too. */
	for (int code; (code = getopt_long_only(argc, argv, letters->str, names, NULL)) != -1;) {
		if (code == ':')
			return refuse("needs a value", argv[optind - 1]);
		if (code == '?')
			return refuse("is not a flag", argv[optind - 1]);
		if (optarg && !*optarg && g_str_has_suffix(argv[optind - 1], "plan="))
			return refuse("needs a value", argv[optind - 1]);
		for (size_t i = 0; i < FLAG_COUNT; i++) {
			if (code_of(&flags[i]) != code)
				continue;
			if (argument_kind(&flags[i]) == optional_argument)
				take_optional_argument(argc, argv);
			take_flag(command_line, &flags[i]);
		}
	}
	return optind == argc || refuse("belongs to no flag", argv[optind]);
}

static int create_config(const struct config *config, const char *path)
{
	g_autofree char *error = config_files_write(config, path);

	check_config_print_problems(config);
	if (error)
		fprintf(stderr, "error: %s\n", error);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* No daemon is asked, so only who may read m_key itself can have a key. */
static int show_m_key(const struct config *config, const char *port)
{
	uint64_t guid;

	if (!parse_hex(port, 1, UINT64_MAX, &guid)) {
		refuse("takes a port GUID", "--show-m-key");
		return EXIT_USAGE;
	}
	printf("0x%016" PRIx64 "\n", m_key_configured(config, guid));
	return EXIT_SUCCESS;
}

/* One that is left over would start a subnet manager where a report was meant. */
static bool flags_agree(const struct command_line *command_line)
{
	if (command_line->strict && !command_line->check)
		return refuse("goes with --check-config", "--strict");
	if (command_line->json && !command_line->check && !command_line->plan)
		return refuse("goes with --check-config or --plan", "--json");
	if (command_line->plan)
		return !command_line->check || refuse("does not go with --check-config", "--plan");
	if (command_line->lfts_path)
		return refuse("goes with --plan", "--write-lfts");
	return !command_line->without->len || refuse("goes with --plan", "--without");
}

/* Returns RUN, or an exit status. */
static int serve(const struct command_line *command_line, struct config **config)
{
	if (command_line->help) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (command_line->version) {
		puts("twinsm " TWINSM_VERSION);
		return EXIT_SUCCESS;
	}
	if (!flags_agree(command_line))
		return EXIT_USAGE;
	*config = config_files_load(command_line);
	if (command_line->check)
		return check_config(*config, command_line->json, command_line->strict);
	if (findings_first_error((*config)->findings)) {
		check_config_print_problems(*config);
		return EXIT_FAILURE;
	}
	if (command_line->keyed_port)
		return show_m_key(*config, command_line->keyed_port);
	if (command_line->plan)
		return plan_print(*config, &(struct plan_request){
						   *command_line->plan ? command_line->plan : NULL,
						   command_line->without, command_line->lfts_path,
						   command_line->json });
	return command_line->create_path ? create_config(*config, command_line->create_path) : RUN;
}

struct config *command_line_start(int argc, char **argv, struct command_line **command_line,
				  int *exit_status)
{
	struct command_line *parsed = g_new0(struct command_line, 1);
	struct config *config = NULL;

	parsed->overrides = g_array_new(FALSE, FALSE, sizeof(struct config_override));
	parsed->without = g_ptr_array_new();
	parsed->strings = g_string_chunk_new(BUFSIZ);

	int status = parse_flags(parsed, argc, argv) ? serve(parsed, &config) : EXIT_USAGE;

	if (status == RUN) {
		*command_line = parsed;
		return config;
	}
	*exit_status = status;
	config_free(config);
	command_line_free(parsed);
	return NULL;
}

void command_line_free(struct command_line *command_line)
{
	if (!command_line)
		return;
	g_array_unref(command_line->overrides);
	g_ptr_array_unref(command_line->without);
	g_string_chunk_free(command_line->strings);
	g_free(command_line);
}

struct config_request command_line_request(const struct command_line *command_line)
{
	return (struct config_request){
		.path = command_line->config_path,
		.overrides = (const struct config_override *)command_line->overrides->data,
		.override_count = command_line->overrides->len,
	};
}
