#include "replication/io/pair_key.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define KEY_FILE_MAX 4096
#define KEY_DIGITS (2 * sizeof(struct pair_key))
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int pair_keys_find(const struct pair_keys *keys, const struct pair_key *key)
{
	for (unsigned i = 0; i < keys->count; i++)
		if (!memcmp(&keys->at[i], key, sizeof *key))
			return (int)i;
	return -1;
}

char *pair_key_generate(const char *path)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct pair_key key;

	if (getentropy(key.bytes, sizeof key.bytes))
		return g_strdup_printf("cannot get random bytes: %s", g_strerror(errno));
	for (size_t i = 0; i < sizeof key.bytes; i++)
		g_string_append_printf(text, "%02x", key.bytes[i]);
	g_string_append_c(text, '\n');

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 && errno == EEXIST)
		return g_strdup_printf("%s exists, and a key is never overwritten", path);
	if (fd < 0)
		return g_strdup_printf("cannot create %s: %s", path, g_strerror(errno));

	char *error = NULL;

	errno = ENOSPC; /* for a short write, which sets none */
	if (write(fd, text->str, text->len) != (ssize_t)text->len || fsync(fd)) {
		error = g_strdup_printf("cannot write %s: %s", path, g_strerror(errno));
		unlink(path);
	}
	close(fd);
	return error;
}

/* No message quotes the file, which may be all but a key. */
static char *parse(const char *path, const char *text, size_t size, struct pair_key *key)
{
	size_t digits = 0, line = 1;
	bool in_comment = false;

	*key = (struct pair_key){ 0 };
	for (size_t i = g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	     i < size; i++) {
		int value = g_ascii_xdigit_value(text[i]);

		line += text[i] == '\n';
		in_comment = text[i] == '#' || (in_comment && text[i] != '\n' && text[i] != '\r');
		if (in_comment || g_ascii_isspace(text[i]))
			continue;
		if (value < 0)
			return g_strdup_printf(
				"%s:%zu: a key has only hexadecimal digits; make one "
				"with `twinsmctl keygen`",
				path, line);
		if (digits < KEY_DIGITS)
			key->bytes[digits / 2] = key->bytes[digits / 2] << 4 | value;
		digits++;
	}
	if (digits != KEY_DIGITS)
		return g_strdup_printf("%s: a key has %zu hexadecimal digits, and this has %zu",
				       path, KEY_DIGITS, digits);
	return NULL;
}

char *pair_key_load(const char *path, struct pair_key *key)
{
	char text[KEY_FILE_MAX + 2] = { 0 };
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, KEY_FILE_MAX + 1);
	char *error;

	if (size < 0)
		error = g_strdup_printf("cannot read the key file %s: %s", path, g_strerror(errno));
	else if (size > KEY_FILE_MAX)
		error = g_strdup_printf("%s: a key file has at most %d bytes", path, KEY_FILE_MAX);
	else
		error = parse(path, text, size, key);
	if (fd >= 0)
		close(fd);
	explicit_bzero(text, sizeof text);
	return error;
}
