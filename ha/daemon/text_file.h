/* Reads a file of the site's, up to a limit. */
#pragma once

#include "sm/config/source.h"

/* The `read` of struct config_request. */
int text_file_read(void *context, const char *path, size_t max_bytes, GString *text);
/* Reads it for `source` to parse. A failure is among its findings. */
MUST_CHECK bool text_file_read_source(struct source *source, size_t max_bytes, GString *text);
