#include "ha/ctl/ctl.h"
#include "sm/base/text.h"

#include <getopt.h>
#include <stdlib.h>

#define DEFAULT_SOCKET "/run/twinsm/twinsm.sock"

static const struct command {
	const char *name, *usage, *help;
	int operands;
	bool has_json;
	int (*run)(const struct invocation *invocation);
} commands[] = {
	{ "status", "status [--json]", "Show both twins, the fabric and any alarms.", 0, true,
	  run_status },
	{ "check", "check", "Exit 0 exactly when the standby could take over quietly now.", 0,
	  false, run_check },
	{ "handover", "handover", "Make the standby master. Either twin may be asked.", 0, false,
	  run_handover },
	{ "keygen", "keygen FILE", "Write a new key for ha_key_file. Both heads need the same.", 1,
	  false, run_keygen },
};

static void print_help(void)
{
	printf("Usage: twinsmctl [-S SOCKET] COMMAND\n\nCommands:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-17s %s\n", commands[i].usage, commands[i].help);
	printf("\nOptions:\n"
	       "  -S, --socket PATH The daemon's control_socket (" DEFAULT_SOCKET ").\n"
	       "  -h, --help        Show this.\n"
	       "  -V, --version     Show the version.\n");
}

int ctl_fail(char *error)
{
	g_autofree char *text = text_printable(error);

	fprintf(stderr, "twinsmctl: %s\n", text);
	g_free(error);
	return EXIT_FAILURE;
}

static int misused(char *error)
{
	if (error)
		ctl_fail(error);
	fprintf(stderr, "Try `twinsmctl --help`.\n");
	return EXIT_USAGE;
}

static int run_command(struct invocation *invocation, int count, char **words)
{
	if (count < 1)
		return misused(g_strdup("a command is needed"));
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		const struct command *command = &commands[i];

		if (!g_str_equal(command->name, words[0]))
			continue;
		if (count - 1 != command->operands || (invocation->json && !command->has_json))
			return misused(g_strdup_printf("usage: twinsmctl %s", command->usage));
		invocation->operands = words + 1;
		return command->run(invocation);
	}
	return misused(g_strdup_printf("there is no command \"%s\"", words[0]));
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 'S' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct invocation invocation = { .socket_path = DEFAULT_SOCKET };

	for (int option; (option = getopt_long(argc, argv, "S:hV", options, NULL)) != -1;) {
		switch (option) {
		case 'S':
			invocation.socket_path = optarg;
			break;
		case 'j':
			invocation.json = true;
			break;
		case 'h':
			print_help();
			return EXIT_SUCCESS;
		case 'V':
			printf("twinsmctl " TWINSM_VERSION "\n");
			return EXIT_SUCCESS;
		default:
			return misused(NULL);
		}
	}
	return run_command(&invocation, argc - optind, argv + optind);
}
