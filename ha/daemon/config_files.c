#include "ha/daemon/config_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ha/daemon/text_file.h"
#include "replication/io/store.h"
#include "sm/config/print.h"

/* A folder that we may not enter has been made by a daemon. */
static bool has_store(const char *state_dir)
{
	g_autofree char *path = g_build_filename(state_dir, STORE_FILE, NULL);

	return access(path, F_OK) == 0 || errno == EACCES;
}

struct config *config_files_load(const struct command_line *command_line)
{
	struct config_request request = command_line_request(command_line);

	request.read = text_file_read;
	request.has_store = has_store;
	request.cache_dir = g_getenv("OSM_CACHE_DIR");
	return config_load(&request);
}

/* Written in place, so that /dev/stdout works, and private, since it holds the keys. */
char *config_files_write(const struct config *config, const char *path)
{
	g_autofree char *text = config_print(config);
	int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int error = descriptor < 0 || dprintf(descriptor, "%s", text) < 0 ? errno : 0;

	if (descriptor >= 0 && close(descriptor) != 0)
		error = errno;
	return error ? g_strdup_printf("%s: cannot be written: %s", path, g_strerror(error)) : NULL;
}
