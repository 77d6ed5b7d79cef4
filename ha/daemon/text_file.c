#include "ha/daemon/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

/* Not g_file_get_contents, which has no limit. */
int text_file_read(G_GNUC_UNUSED void *context, const char *path, size_t max_bytes, GString *text)
{
	FILE *file = fopen(path, "re");
	struct stat status;
	char block[BUFSIZ];

	if (!file)
		return errno;

	int error =
		fstat(fileno(file), &status) == 0 && (size_t)status.st_size > max_bytes ? EFBIG : 0;

	while (!error && !feof(file) && text->len <= max_bytes) {
		size_t length = fread(block, 1, sizeof(block), file);

		error = ferror(file) ? errno : 0;
		g_string_append_len(text, block, length);
	}
	fclose(file);
	return error;
}
