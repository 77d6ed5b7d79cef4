/* Where distributions keep OpenSM's files, and the one way in which any file is read. */
#pragma once

#include "sm/config/options.h"
#include "sm/config/settings.h"

/* Returns 0, or an errno with `text` left empty. Reports every failure but ENOENT. */
int site_file_read(const struct config_request *request, const struct source *file,
		   size_t max_bytes, GString *text);

/*
 * Points each file option that no line sets at the place where this site's OpenSM would look, and
 * warns of the files of OpenSM's that are then left unread.
 */
void site_files_find(const struct config_request *request, const struct settings *settings,
		     struct config *config);

/* Whether OpenSM on some distribution looks there unasked, so that the file need not exist. */
bool site_file_is_default(const struct config_option *option, const char *path);
