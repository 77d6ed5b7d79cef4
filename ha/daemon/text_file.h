/* Reads a file of the site's, up to a limit. */
#pragma once

#include <glib.h>

/* The `read` of struct config_request. */
int text_file_read(void *context, const char *path, size_t max_bytes, GString *text);
