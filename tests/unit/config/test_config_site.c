/* Includes, the places where sites keep OpenSM's files, and what is said of each file. */
#include <errno.h>
#include <string.h>

#include "tests/unit/config/memory_files.h"

#define UNIT "/etc/twinsm/twinsm.conf"
#define USUAL_RULES "/etc/opensm/partitions.conf"
#define RED_HAT_RULES "/etc/rdma/partitions.conf"
#define CACHE "/var/cache/opensm/guid2lid"
#define FILES(...) ((struct memory_file[]){ __VA_ARGS__, { 0 } })
#define FILE_OF(name, content)                                                                     \
	{                                                                                          \
		.path = (name), .text = (content)                                                  \
	}

static void assert_quiet(const struct config *config)
{
	EACH_ITEM(const struct finding, finding, config->findings)
		if (finding->severity >= SEVERITY_WARNING)
			fail_msg("%s", finding->text);
}

static void assert_not_honoured(const struct config *config, const char *text)
{
	EACH_ITEM(const struct finding, finding, config->findings)
		if (finding->severity == SEVERITY_HONOURED && strstr(finding->text, text))
			fail_msg("%s", finding->text);
}

static void assert_files(const struct memory_file *files, enum severity severity, const char *text)
{
	g_autoptr(AutoConfig) config = load_files(files);

	assert_finding(config, severity, text);
}

TEST(an_include_is_read_in_place_and_beside_its_file)
{
	g_autoptr(AutoConfig) config = load_files(
		FILES(FILE_OF("/a/top", "include b/site\nsm_priority 9\nvirt_enabled 0"),
		      FILE_OF("/a/b/site", "sm_priority 1\r\nInclude \"x y\"\r\nvirt_enabled 2"),
		      FILE_OF("/a/b/x y", "\nlmc 2")));

	assert_true(config->sm_priority == 9 && config->lmc == 2);
	assert_finding(config, SEVERITY_HONOURED, "/a/b/x y:2: lmc 2");
	assert_finding(config, SEVERITY_IGNORED, "/a/b/site:1: sm_priority: /a/top:2 wins");
	assert_quiet(config);
}

TEST(an_include_that_undoes_an_earlier_line_is_a_warning)
{
	assert_files(FILES(FILE_OF("top", "lmc 1\ninclude site"), FILE_OF("site", "\n\nlmc 0")),
		     SEVERITY_WARNING, "site:3: lmc is also set on top:1");
}

TEST(an_include_that_was_emptied_is_a_warning)
{
	assert_files(FILES(FILE_OF("top", "include site"), FILE_OF("site", "# gone")),
		     SEVERITY_WARNING, "top:1: include site: it sets no option");
}

TEST(a_bad_include_is_refused_with_its_file_and_line)
{
	assert_refused("\ninclude gone", NULL, NULL, "conf:2: include gone: No such file");
	assert_refused("include", NULL, NULL, "conf:1: include needs a path");
	assert_refused("include: x", NULL, NULL, "must follow include");
	assert_refused("include conf", NULL, NULL, "conf:1: include makes a cycle");
	assert_files(FILES(FILE_OF("a", "include b"), FILE_OF("b", "\ninclude a")), SEVERITY_ERROR,
		     "b:2: include makes a cycle");
	assert_files(FILES(FILE_OF("a", "include b"), FILE_OF("b", "\nlmc 9")), SEVERITY_ERROR,
		     "b:2: lmc must be");
	assert_files(FILES(FILE_OF("a", "include b"), { "b", "", 0, EACCES }), SEVERITY_ERROR,
		     "b: cannot be read");
}

/* Every file includes two more, under names that are always new. */
static int read_endless(void *reads, G_GNUC_UNUSED const char *path, G_GNUC_UNUSED size_t max_bytes,
			GString *text)
{
	if (*path == '/')
		return ENOENT;
	++*(unsigned *)reads;
	g_string_append(text, "include a/f\ninclude b/f");
	return 0;
}

TEST(includes_are_limited_in_depth_and_number)
{
	unsigned reads = 0;
	g_autoptr(AutoConfig) config = config_load(
		&(struct config_request){ .path = "f", .read = read_endless, .context = &reads });

	assert_finding(config, SEVERITY_ERROR, "a/a/a/a/a/a/a/a/f:1: includes may nest 8 deep");
	assert_finding(config, SEVERITY_ERROR, "up to 32 includes");
	assert_int_equal(reads, 1 + CONFIG_MAX_INCLUDES);
}

TEST(red_hats_files_are_found_when_nothing_is_named)
{
	g_autoptr(AutoConfig) config = load_request(
		(struct config_request){ 0 },
		FILES(FILE_OF(CONFIG_RED_HAT_PATH, "qos TRUE"),
		      FILE_OF(RED_HAT_RULES, "a=5 : ALL;"),
		      FILE_OF("/etc/rdma/qos-policy.conf", "qos-ulps\ndefault : 1\nend-qos-ulps")));

	assert_non_null(partitions_find(config->partitions, 5));
	assert_non_null(config->qos_policy);
	assert_quiet(config);
}

TEST(red_hats_policy_follows_its_options_and_is_otherwise_named)
{
	g_autoptr(AutoConfig) included = load_files(FILES(
		FILE_OF(UNIT, "include " CONFIG_RED_HAT_PATH), FILE_OF(CONFIG_RED_HAT_PATH, "#"),
		FILE_OF(RED_HAT_RULES, "a=5 : ALL;"), FILE_OF(USUAL_RULES, "b=6 : ALL;")));
	g_autoptr(AutoConfig) own =
		load_files(FILES(FILE_OF(UNIT, ""), FILE_OF(CONFIG_RED_HAT_PATH, "lmc 1"),
				 FILE_OF(RED_HAT_RULES, "a=5 : ALL;")));
	g_autoptr(AutoConfig) declined = load_files(
		FILES(FILE_OF(UNIT, "include (null)\npartition_config_file (null)"),
		      FILE_OF(CONFIG_RED_HAT_PATH, "lmc 1"), FILE_OF(RED_HAT_RULES, "a=5 : ALL;")));

	assert_non_null(partitions_find(included->partitions, 5));
	assert_finding(included, SEVERITY_WARNING, USUAL_RULES ": not read");
	assert_null(partitions_find(own->partitions, 5));
	assert_finding(own, SEVERITY_WARNING, RED_HAT_RULES ": not read");
	assert_finding(own, SEVERITY_WARNING, "put 'include " CONFIG_RED_HAT_PATH "'");
	assert_quiet(declined);
}

TEST(osm_cache_dir_moves_the_default_of_guid2lid)
{
	const struct config_request request = { .path = "conf", .cache_dir = "/c/" };
	g_autoptr(AutoConfig) moved = load_request(
		request, FILES(FILE_OF("conf", ""), FILE_OF("/c/guid2lid", "0x1 7 7")));
	g_autoptr(AutoConfig) missing = load_request(request, FILES(FILE_OF("conf", "")));
	g_autoptr(AutoConfig) named =
		load_request(request, FILES(FILE_OF("conf", "guid2lid_file g")));

	assert_int_equal(guid2lid_find(moved, 1)->first, 7);
	assert_finding(missing, SEVERITY_WARNING, "/c/guid2lid: no such file");
	assert_string_equal(named->guid2lid_file.path, "g");
}

static bool always(G_GNUC_UNUSED const char *state_dir)
{
	return true;
}

static struct config *load_cache(const char *options, const char *cache)
{
	return load_request((struct config_request){ .path = "conf", .has_store = always },
			    FILES(FILE_OF("conf", options), FILE_OF(cache ? CACHE : NULL, cache)));
}

TEST(a_file_that_does_not_count_is_not_called_honoured)
{
	g_autoptr(AutoConfig) stored = load_cache("guid2lid_file " CACHE, "0x1 7 7");
	g_autoptr(AutoConfig) binding = load_cache("honor_guid2lid_file TRUE", "0x1 7 7");
	g_autoptr(AutoConfig) missing = load_cache("honor_guid2lid_file TRUE", NULL);
	g_autoptr(AutoConfig) afresh =
		load_cache("honor_guid2lid_file TRUE\nreassign_lids TRUE", "0x1 7 7");
	g_autoptr(AutoConfig) others = load_cache("partition_config_file p\nha_key_file k", NULL);

	assert_not_honoured(stored, "guid2lid");
	assert_finding(stored, SEVERITY_IGNORED, CACHE ": not used, since state_dir holds a store");
	assert_finding(binding, SEVERITY_HONOURED, CACHE ": the whole file");
	assert_not_honoured(missing, "guid2lid");
	assert_finding(missing, SEVERITY_WARNING, CACHE ": no such file");
	assert_not_honoured(afresh, "guid2lid");
	assert_not_honoured(others, "_file");
}

TEST(the_twins_compare_guid2lid_only_when_it_binds)
{
	assert_true(mean_the_same("", "guid2lid_file", "0x1 7 7", "0x1 8 8"));
	assert_false(
		mean_the_same("honor_guid2lid_file TRUE", "guid2lid_file", "0x1 7 7", "0x1 8 8"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_include_is_read_in_place_and_beside_its_file),
		cmocka_unit_test(an_include_that_undoes_an_earlier_line_is_a_warning),
		cmocka_unit_test(an_include_that_was_emptied_is_a_warning),
		cmocka_unit_test(a_bad_include_is_refused_with_its_file_and_line),
		cmocka_unit_test(includes_are_limited_in_depth_and_number),
		cmocka_unit_test(red_hats_files_are_found_when_nothing_is_named),
		cmocka_unit_test(red_hats_policy_follows_its_options_and_is_otherwise_named),
		cmocka_unit_test(osm_cache_dir_moves_the_default_of_guid2lid),
		cmocka_unit_test(a_file_that_does_not_count_is_not_called_honoured),
		cmocka_unit_test(the_twins_compare_guid2lid_only_when_it_binds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
