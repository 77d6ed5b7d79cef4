/* The options of the API, and its users. */
#include "sm/config/api_users.h"
#include "tests/unit/config/memory_files.h"

#include <string.h>

#define USERS "api_users_file"
#define LOCAL "api_listen 127.0.0.1:8443\n"

static const char *user_of(const struct config *config, const char *authorization)
{
	struct api_credentials credentials = api_credentials_of(authorization);
	const struct api_user *user = api_user_with(config, &credentials);

	return user ? user->name : "nobody";
}

TEST(plain_http_stays_on_loopback_unless_the_site_insists)
{
	static const char *const allowed[] = {
		LOCAL,
		"api_listen [::1]:1\n",
		"api_listen localhost:1\n",
		"api_listen 0.0.0.0:1\napi_allow_plain_http TRUE\n",
		"api_listen 0.0.0.0:1\napi_cert_file a\napi_key_file b\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
		config_free(load_valid(allowed[i], USERS, "a:b"));
	assert_refused("api_listen 0.0.0.0:1\n", USERS, "a:b", "is not on loopback");
	assert_refused("api_listen 127.0.0.1.example:1\n", USERS, "a:b", "is not on loopback");
	assert_refused(LOCAL "api_cert_file a\n", USERS, "a:b", "needs api_key_file");
	assert_refused(LOCAL "api_key_file a\n", USERS, "a:b", "needs api_cert_file");
	assert_refused(LOCAL, NULL, NULL, "needs api_users_file");
}

TEST(a_user_is_known_by_name_and_secret_or_by_the_secret)
{
	g_autoptr(AutoConfig) config = load_valid(LOCAL, USERS, "# two\r\na:b\r\n\nc:d#e:f\n");

	assert_string_equal(user_of(config, "Basic YTpi"), "a"); /* a:b */
	assert_string_equal(user_of(config, "basic  b"), "a");
	assert_string_equal(user_of(config, "Bearer d#e:f"), "c");
	assert_string_equal(user_of(config, "Basic Yzpi"), "nobody"); /* c:b */
	assert_string_equal(user_of(config, "Basic d"), "nobody");
	assert_string_equal(user_of(config, "Digest b"), "nobody");
	assert_string_equal(user_of(config, "Basic"), "nobody");
	assert_string_equal(user_of(config, NULL), "nobody");
}

TEST(a_bad_line_is_refused_and_not_quoted)
{
	static const char *const files[] = { "hunter2",	   ":hunter2",	  "hunter2:",
					     "a: hunter2", "a b:hunter2", "a:hunter2\nb:hunter2" };

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(AutoConfig) config = load_policy(LOCAL, USERS, files[i]);

		assert_non_null(findings_first_error(config->findings));
		EACH_ITEM(const struct finding, finding, config->findings)
			assert_null(strstr(finding->text, "hunter2"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_http_stays_on_loopback_unless_the_site_insists),
		cmocka_unit_test(a_user_is_known_by_name_and_secret_or_by_the_secret),
		cmocka_unit_test(a_bad_line_is_refused_and_not_quoted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
