/* The bytes of the store's file. What is done with its facts afterwards is for state.c. */
#include "replication/io/store_format.h"
#include "tests/fuzz/fuzz.h"

#include <glib/gstdio.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("twinsm-fuzz-XXXXXX", &path, NULL);

	g_assert_true(write(fd, data, size) == (ssize_t)size);
	close(fd);

	struct store_reading reading = store_read(path);

	g_unlink(path);
	g_assert_true(!reading.detail == (reading.condition == STORE_SOUND));
	g_assert_true(reading.condition == STORE_SOUND || !reading.state->serial);
	count_outcome(reading.condition == STORE_SOUND);
	g_free(reading.detail);
	state_free(reading.state);
	return 0;
}
