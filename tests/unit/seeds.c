#include "tests/unit/seeds.h"

#include <glib.h>

#define MAX_SEED_BYTES 8192

void seed_save(const char *target, const void *bytes, size_t size)
{
	const char *root = g_getenv("TWINSM_SEEDS");

	if (!root || !size || size > MAX_SEED_BYTES)
		return;

	g_autofree char *folder = g_build_filename(root, target, NULL);
	g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, bytes, size);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	if (g_mkdir_with_parents(folder, 0755) ||
	    !g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644,
				      NULL))
		g_error("cannot write %s", path);
}
