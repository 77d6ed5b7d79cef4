/* The log, written by a thread of its own so that a slow disk delays nothing else. */
#pragma once

#include "sm/base/log.h"

/* Lines that find this much waiting are dropped, and the log says how many. */
#define LOG_BACKLOG_BYTES (1U << 20)

/*
 * NULL and "stderr" mean standard error; "stdout" and "-" standard output. A file that is renamed
 * or removed is created again at the next line, so rotating it takes no signal.
 */
struct log_file *log_file_open(const char *path, char **error);
/* Writes what is waiting first. */
void log_file_close(struct log_file *log);

void log_file_write(struct log_file *log, const struct log_line *line);
bool log_file_is_stderr(const struct log_file *log);
