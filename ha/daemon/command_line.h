/* twinsm's flags, which keep the meaning that they have for OpenSM. */
#pragma once

#include "sm/config/load.h"

#define EXIT_USAGE 2
#define EXIT_GUARD 3 /* a first start would change the fabric */

/* What the flags asked for. Keep it for reloads: config_files_load takes it. */
struct command_line;

/*
 * Parses the flags, loads the configuration, and serves --help, --version, --check-config and -c.
 * Returns the configuration to run with, and sets *command_line. Its findings are not printed: log
 * those from SEVERITY_WARNING up. Or returns NULL, having printed why, and sets *exit_status.
 */
struct config *command_line_start(int argc, char **argv, struct command_line **command_line,
				  int *exit_status);
void command_line_free(struct command_line *command_line);

/* Where the flags say that the configuration is, and what they override. It has no reader yet. */
struct config_request command_line_request(const struct command_line *command_line);
