#include "sm/config/api_users.h"

#include "sm/config/formats.h"

#include <string.h>

#define MAX_USERS 256
#define MAX_SECRET_BYTES 1024

static struct secret_digest digest_of(const void *bytes, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	struct secret_digest digest;
	size_t length = sizeof digest.bytes;

	g_checksum_update(checksum, bytes, (gssize)size);
	g_checksum_get_digest(checksum, digest.bytes, &length);
	return digest;
}

static bool are_equal(const struct secret_digest *a, const struct secret_digest *b)
{
	volatile uint8_t difference = 0;

	for (size_t i = 0; i < sizeof a->bytes; i++)
		difference |= a->bytes[i] ^ b->bytes[i];
	return !difference;
}

/* Clients of /ufmRestV3 send the token under the scheme Basic, not encoded. */
struct api_credentials api_credentials_of(const char *authorization)
{
	g_autofree char *header = g_strdup(authorization ? authorization : "");
	char *value = g_strstrip(header);
	const char *scheme = take_word(&value);
	size_t size = 0;

	if (!same_word(scheme, "Basic") && !same_word(scheme, "Bearer"))
		*value = '\0';

	g_autofree guchar *decoded = g_base64_decode(value, &size);

	return (struct api_credentials){ digest_of(value, strlen(value)),
					 digest_of(decoded, size) };
}

const struct api_user *api_user_with(const struct config *config,
				     const struct api_credentials *credentials)
{
	const struct api_user *found = NULL;

	EACH_ITEM(const struct api_user, user, config->api_users) {
		bool has_token = are_equal(&user->token, &credentials->token);
		bool has_basic = are_equal(&user->basic, &credentials->basic);

		found = has_token || has_basic ? user : found;
	}
	return found;
}

/* No message quotes the line, which may be all secret. */
static const char *add_user(GPtrArray *users, const char *line)
{
	size_t length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.@");
	struct api_user user = { 0 };

	if (!length || length >= sizeof user.name || line[length] != ':')
		return "a line must be NAME:SECRET, and a name up to 63 letters, digits and _-.@";

	const char *secret = line + length + 1;

	if (!*secret || strlen(secret) > MAX_SECRET_BYTES || g_ascii_isspace(*secret))
		return "a secret must have 1 to 1024 bytes, and not begin with a blank";
	if (users->len == MAX_USERS)
		return "there may be at most 256 users";
	memcpy(user.name, line, length);
	user.token = digest_of(secret, strlen(secret));
	user.basic = digest_of(line, strlen(line));
	EACH_ITEM(const struct api_user, earlier, users)
		if (are_equal(&earlier->token, &user.token))
			return "an earlier line has the same secret, so a token would not say "
			       "whose it is";
	g_ptr_array_add(users, g_memdup2(&user, sizeof user));
	return NULL;
}

/* A secret may hold a '#', so only whole lines are comments. */
static uint64_t parse(struct config *config, struct source *source)
{
	g_clear_pointer(&config->api_users, g_ptr_array_unref);
	config->api_users = g_ptr_array_new_with_free_func(g_free);
	for (const char *line; (line = source_raw_line(source));) {
		const char *fault =
			*line && *line != '#' ? add_user(config->api_users, line) : NULL;

		if (fault)
			SOURCE_REPORT(source, SEVERITY_ERROR, "%s", fault);
	}
	return 0;
}

static const char *unused(const struct config *config)
{
	return config->api_listen ? NULL : "api_listen is unset";
}

const struct file_format api_users_format = {
	.max_bytes = MIB,
	.parse = parse,
	.without = "nobody may use the API",
	.unused = unused,
};
