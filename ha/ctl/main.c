#include "ha/ctl/ctl.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "sm/config/config.h"

static const struct command {
	const char *name, *arguments;
	ctl_command *run;
	int least_operands, most_operands;
	const char *help;
} commands[] = {
	/* clang-format off */
	{ "status", "[--json] [--watch]", run_status, 0, 0,
	  "Show both twins, the fabric and any alarms." },
	{ "check", "[--all]", run_check, 0, 0,
	  "Exit 0 exactly when the standby could take over quietly now. --all: and no alarm is on." },
	{ "handover", "", run_handover, 0, 0,
	  "Make the standby master. Either twin may be asked." },
	{ "drill", "[--mode handover|crash|hang] [--and-back] [--dry-run] [--json]", run_drill, 0, 0,
	  "Fail over, and verify from the fabric that nothing has changed." },
	{ "reload", "[--dry-run] [--force] [--json]", run_reload, 0, 0,
	  "Put this head's files in force on the pair. --force: even if hosts get new addresses." },
	{ "config", "[--all] [--json] | config rollback [--force]", run_config, 0, 1,
	  "Show the shared options in force, or return to the version before." },
	{ "sweep", "[--reroute]", run_sweep, 0, 0,
	  "Read every port and table again. --reroute: and balance the routes afresh." },
	{ "retrain", "[NODE[:PORT]] [--force]", run_retrain, 0, 1,
	  "Take down for a moment, a few at a time, the links that lack max_op_vls or their MTU." },
	{ "drain", "SWITCH[:PORT] [--json]", run_drain, 1, 1,
	  "Move routes and trees off a switch or cable, and return when it can be unplugged." },
	{ "undrain", "SWITCH[:PORT] [--json]", run_drain, 1, 1,
	  "Give it back to the routes." },
	{ "drains", "[--json]", run_listing, 0, 0,
	  "List what is drained, and whether it is clear, in use or absent." },
	{ "nodes", "[--json]", run_listing, 0, 0,
	  "List switches and adapter ports." },
	{ "links", "[--bad] [--json]", run_listing, 0, 0,
	  "List cables. --bad: only those in trouble." },
	{ "missing", "[--all] [--json]", run_missing, 0, 0,
	  "List what was there and is not. --all: the hosts that went with a switch too." },
	{ "cabling", "[--json]", run_listing, 0, 0,
	  "List the cables that differ from the baseline, or do not fit the tree." },
	{ "baseline", "accept | baseline load DUMP", run_baseline, 1, 2,
	  "Take as right the fabric as it is, or a cabling plan in ibnetdiscover's form." },
	{ "agents", "[--json]", run_listing, 0, 0,
	  "List the devices whose agent is mute, slow, suspect or refuses writes." },
	{ "errors", "[--json]", run_listing, 0, 0,
	  "List the ports' error counters and their rates." },
	{ "traffic", "[NODE[:PORT]] [--limit ROWS] [--all] [--hosts] [--json]", run_traffic, 0, 1,
	  "List links by waiting, then by traffic. --hosts: whose routes cross one link." },
	{ "routes", "[NODE[:PORT]] [--limit ROWS] [--all] [--hosts] [--json]", run_routes, 0, 1,
	  "List links by the routes between hosts that they carry. --hosts: as for traffic." },
	{ "members", "[MLID|MGID|NODE] [--json]", run_members, 0, 1,
	  "List the members of one multicast group or all, or the groups of one port." },
	{ "services", "[NODE] [--json]", run_services, 0, 1,
	  "List the services that are registered with the SA." },
	{ "groups", "[--json]", run_listing, 0, 0,
	  "List multicast groups." },
	{ "partitions", "[--json]", run_partition_show, 0, 0,
	  "List the partitions in force, and the ports that they name." },
	{ "partition create",
	  "NAME PKEY [PORT...] [--index0] [--no-ipoib] [--mtu BYTES] [--rate GBPS] [--sl SL]",
	  run_partition_create, 2, INT_MAX,
	  "Make a partition at run time, or change its settings. Either twin may be asked." },
	{ "partition add", "PARTITION PORT[=limited]... [--index0]", run_partition_change, 2, INT_MAX,
	  "Add ports, by GUID, name or LID. --index0: and put the key in their slot 0." },
	{ "partition remove", "PARTITION PORT...", run_partition_change, 2, INT_MAX,
	  "Take ports out of a run-time partition." },
	{ "partition delete", "PARTITION", run_partition_change, 1, 1,
	  "Delete a run-time partition, by name or P_Key." },
	{ "partition show", "[PARTITION] [--json]", run_partition_show, 0, 1,
	  "List one partition and its members, or all." },
	{ "partition export", "", run_partition_export, 0, 0,
	  "Print all partitions in force as a partitions.conf." },
	{ "events", "[--since TIME] [--until TIME] [--node NAME] [--json]", run_events, 0, 0,
	  "List the pair's history, or its latest lines. A time is like 1h, 03:12 or 2026-03-01." },
	{ "alarms", "[--json]", run_listing, 0, 0,
	  "List every alarm that there is, and what to do about it." },
	{ "path", "FROM TO [--json]", run_path, 2, 2,
	  "Say why one port can or cannot reach another. Give names, LIDs or GUIDs." },
	{ "quarantine", "[--json] | quarantine clear [SWITCH:PORT]", run_quarantine, 0, 2,
	  "List the links that routes are kept off, or give one or all of them back." },
	{ "topology", "[--slurm] [--adapter NAMES] [--json]", run_topology, 0, 0,
	  "List which hosts share a switch or a pod. --slurm: as a topology.conf." },
	{ "guid2lid", "", run_guid2lid, 0, 0,
	  "Print the LIDs as OpenSM's guid2lid file, for a roll-back." },
	{ "neighbors", "", run_neighbors, 0, 0,
	  "Print the cabling as OpenSM's neighbors file, for neighbors_file." },
	{ "keygen", "FILE", run_keygen, 1, 1,
	  "Write a new key for ha_key_file. Both heads need the same." },
	/* clang-format on */
};

/* For a flag, getopt returns zero and gives the row, which is the flag's number. */
#define FLAG_OPTION(NAME, name, argument) { name, argument, NULL, 0 },

static const struct option options[] = {
	/* clang-format off */
	FLAGS(FLAG_OPTION)
	{ "socket", required_argument, NULL, 'S' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
	/* clang-format on */
};

static unsigned flags_of(const struct command *command)
{
	g_auto(GStrv) words = g_strsplit_set(command->arguments, " []", 0);
	unsigned flags = 0;

	for (char **word = words; *word; word++)
		for (unsigned i = 0; i < FLAG_COUNT; i++)
			if (g_str_has_prefix(*word, "--") &&
			    g_str_equal(*word + 2, options[i].name))
				flags |= 1U << i;
	return flags;
}

static char *usage_of(const struct command *command)
{
	return g_strchomp(g_strjoin(" ", command->name, command->arguments, NULL));
}

static int print_help(void)
{
	printf("Usage: twinsmctl [-S SOCKET] COMMAND\n\nCommands:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *usage = usage_of(&commands[i]);

		printf("  %s\n      %s\n", usage, commands[i].help);
	}
	printf("\nOptions:\n"
	       "  -S, --socket PATH  The daemon's control_socket (" CONFIG_DEFAULT_SOCKET ").\n"
	       "  -h, --help         Show this.\n"
	       "  -V, --version      Show the version.\n");
	return EXIT_SUCCESS;
}

int ctl_misused(char *error)
{
	if (error)
		ctl_fail(error);
	fprintf(stderr, "Try `twinsmctl --help`.\n");
	return EXIT_USAGE;
}

static int run_command(struct invocation *invocation, int count, char **words)
{
	if (count < 1)
		return ctl_misused(g_strdup("a command is needed"));

	g_autofree char *two_words = g_strjoin(" ", words[0], words[1], NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		const struct command *command = &commands[i];
		int length = strchr(command->name, ' ') ? 2 : 1;

		if (length > count ||
		    !g_str_equal(command->name, length == 2 ? two_words : words[0]))
			continue;
		invocation->command = words[length - 1];
		invocation->operands = words + length;
		if (count - length >= command->least_operands &&
		    count - length <= command->most_operands &&
		    !(invocation->flags & ~flags_of(command)))
			return command->run(invocation);

		g_autofree char *usage = usage_of(command);

		return ctl_misused(g_strdup_printf("usage: twinsmctl %s", usage));
	}
	if (g_str_equal(words[0], "partition"))
		return ctl_misused(g_strdup(
			"usage: twinsmctl partition create|add|remove|delete|show|export"));
	return ctl_misused(g_strdup_printf("there is no command \"%s\"", words[0]));
}

static int run(int argc, char **argv)
{
	struct invocation invocation = { .socket_path = CONFIG_DEFAULT_SOCKET };

	for (int option, row = 0;
	     (option = getopt_long(argc, argv, "S:hV", options, &row)) != -1;) {
		switch (option) {
		case 'S':
			invocation.socket_path = optarg;
			break;
		case 'h':
			return print_help();
		case 'V':
			printf("twinsmctl " TWINSM_VERSION "\n");
			return EXIT_SUCCESS;
		case '?':
			return ctl_misused(NULL);
		default:
			invocation.flags |= 1U << row;
			invocation.values[row] = optarg;
		}
	}
	return run_command(&invocation, argc - optind, argv + optind);
}

int main(int argc, char **argv)
{
	int status = run(argc, argv);

	/* A guid2lid file that a full disk cut short must not look like a success. */
	if (!status && (fflush(stdout) || ferror(stdout)))
		return ctl_fail(g_strdup_printf("cannot write the output: %s", g_strerror(errno)));
	return status;
}
