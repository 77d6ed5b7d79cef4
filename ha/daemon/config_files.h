/* The configuration as it stands on disk. */
#pragma once

#include "ha/daemon/command_line.h"

/*
 * Reads every file anew and applies the flags over them. Never NULL: the result may be used only
 * if findings_first_error(config->findings) is NULL. It blocks on the disk and shares nothing, so a
 * reload runs it on a worker.
 */
struct config *config_files_load(const struct command_line *command_line);

/* Writes a file that loads as this configuration. Returns NULL, or what went wrong, to be freed. */
MUST_CHECK char *config_files_write(const struct config *config, const char *path);
