#include "tests/unit/config/memory_files.h"

#include "tests/unit/seeds.h"

#include <errno.h>
#include <string.h>

static int read_memory(void *context, const char *path, G_GNUC_UNUSED size_t max_bytes,
		       GString *text)
{
	for (const struct memory_file *file = context; file->path; file++) {
		if (strcmp(file->path, path) == 0) {
			g_string_append_len(text, file->text,
					    file->length ? (gssize)file->length : -1);
			return file->error;
		}
	}
	return ENOENT;
}

struct config *load_request(struct config_request request, const struct memory_file *files)
{
	request.read = read_memory;
	request.context = (void *)files;
	return config_load(&request);
}

struct config *load_files(const struct memory_file *files)
{
	return load_request((struct config_request){ .path = files->path }, files);
}

static const char *fuzzer_of(const char *option)
{
	if (g_str_has_prefix(option, "partition"))
		return "partitions";
	return g_str_has_prefix(option, "qos") ? "qos" : "lists";
}

struct config *load_policy(const char *options, const char *option, const char *policy)
{
	g_autofree char *text =
		option ? g_strdup_printf("%s\n%s policy", options, option) : g_strdup(options);

	seed_save("options", options, strlen(options));
	if (policy)
		seed_save(fuzzer_of(option), policy, strlen(policy));
	return load_files(
		(struct memory_file[]){ { .path = "conf", .text = text },
					{ .path = policy ? "policy" : NULL, .text = policy },
					{ 0 } });
}

struct config *load_valid(const char *options, const char *option, const char *policy)
{
	struct config *config = load_policy(options, option, policy);
	const char *error = findings_first_error(config->findings);

	assert_string_equal(error ? error : "", "");
	return config;
}

void assert_finding(const struct config *config, enum severity severity, const char *text)
{
	EACH_ITEM(const struct finding, finding, config->findings)
		if (finding->severity == severity && strstr(finding->text, text))
			return;
	EACH_ITEM(const struct finding, finding, config->findings)
		print_error("%s: %s\n", severity_name(finding->severity), finding->text);
	fail_msg("no finding like %s: %s", severity_name(severity), text);
}

void assert_refused(const char *options, const char *option, const char *policy, const char *text)
{
	g_autoptr(AutoConfig) config = load_policy(options, option, policy);

	assert_finding(config, SEVERITY_ERROR, text);
}

struct setting {
	const char *option;
	uint64_t hash;
};

static void collect(void *settings, const char *option, uint64_t hash)
{
	g_array_append_vals(settings, &(struct setting){ option, hash }, 1);
}

char *differences(const struct config *a, const struct config *b)
{
	g_autoptr(GArray) both = g_array_new(FALSE, FALSE, sizeof(struct setting));
	GString *names = g_string_new(NULL);

	config_fingerprint(a, collect, both);
	config_fingerprint(b, collect, both);

	const struct setting *left = (struct setting *)both->data, *right = left + both->len / 2;

	for (size_t i = 0; i < both->len / 2; i++)
		if (left[i].hash != right[i].hash)
			g_string_append_printf(names, "%s%s", names->len ? " " : "",
					       left[i].option);
	return g_string_free(names, FALSE);
}

bool mean_the_same(const char *options, const char *option, const char *a, const char *b)
{
	g_autoptr(AutoConfig) left = load_valid(options, option, a);
	g_autoptr(AutoConfig) right = load_valid(options, option, b);
	g_autofree char *names = differences(left, right);

	if (*names)
		assert_string_equal(names, option);
	return !*names;
}
