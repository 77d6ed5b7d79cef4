#include "ha/daemon/command_line.h"
#include "replication/io/pair_key.h"
#include "tests/unit/cmocka_all.h"

#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct config *config;
static char *folder;

/* Returns the exit status, or -1 if twinsm would run with `config`. */
static int start(const char *flags)
{
	g_autofree char *line = g_strconcat("twinsm -F site.conf ", flags, NULL);
	g_auto(GStrv) words = g_strsplit(line, " ", -1);
	struct command_line *command_line = NULL;
	int status = -1;

	config_free(config);
	config = command_line_start((int)g_strv_length(words), words, &command_line, &status);
	command_line_free(command_line);
	return status;
}

static void write_file(const char *name, const char *text)
{
	assert_true(g_file_set_contents_full(name, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static int enter_folder(G_GNUC_UNUSED void **fixture)
{
	folder = g_dir_make_tmp("twinsm-XXXXXX", NULL);
	assert_int_equal(g_chdir(folder), 0);
	write_file("site.conf",
		   "sm_priority 1\nguid2lid_file (null)\npartition_config_file (null)\n"
		   "qos_policy_file (null)\n");
	write_file("good.conf", "Default=0x7fff : ALL=full;");
	write_file("bad.conf", "Default=0x7fff : everyone;");
	return 0;
}

static int leave_folder(G_GNUC_UNUSED void **fixture)
{
	g_autoptr(GDir) files = g_dir_open(".", 0, NULL);

	for (const char *name; (name = g_dir_read_name(files));)
		g_unlink(name);
	g_rmdir(folder);
	g_free(folder);
	config_free(config);
	return 0;
}

TEST(short_and_long_flags_mean_what_they_do_to_opensm)
{
	const char *const spellings[] = {
		"-f log -g 2c9 -p 14 -P good.conf -R ftree,updn -Q -Y none -l 2 -s 0 -r -o -B",
		"--log_file log --guid 0x2c9 --priority=14 --Pconfig good.conf --qos --lmc 2 "
		"--routing_engine ftree,updn --qos_policy_file none --sweep 0 --reassign_lids "
		"--once -daemon",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		assert_int_equal(start(spellings[i]), -1);
		assert_string_equal(config->log_file, "log");
		assert_int_equal(config->guid, 0x2c9);
		assert_int_equal(config->sm_priority, 14);
		assert_string_equal(config->partition_config_file.path, "good.conf");
		assert_string_equal(config->routing_engine[1], "updn");
		assert_string_equal(config->qos_policy_file.path, "none");
		assert_true(config->lmc == 2 && config->sweep_interval == 0);
		assert_true(config->qos && config->reassign_lids && config->once && config->daemon);
	}
}

TEST(a_bad_flag_value_or_file_ends_the_start)
{
	assert_int_equal(start("--no-such-flag"), 2);
	assert_int_equal(start("-p"), 2);
	assert_int_equal(start("stray"), 2);
	assert_int_equal(start("-p good.conf"), EXIT_FAILURE);
	assert_int_equal(start("-P bad.conf"), EXIT_FAILURE);
	assert_int_equal(start("-F missing.conf"), EXIT_FAILURE);
	assert_int_equal(start("-P ."), EXIT_FAILURE);
	write_file("huge.conf", "");
	assert_int_equal(truncate("huge.conf", 1 << 30), 0);
	assert_int_equal(start("-F huge.conf"), EXIT_FAILURE);
}

#define WITH_API "api_listen 127.0.0.1:1\napi_users_file users\nguid2lid_file (null)\n"

TEST(the_check_fails_only_on_an_error)
{
	assert_int_equal(start("--check-config -P good.conf --perfmgr"), EXIT_SUCCESS);
	assert_int_equal(start("--check-config -P bad.conf"), EXIT_FAILURE);
	write_file("users", "admin:0123456789abcdef0123456789abcdef\n");
	write_file("plain.conf", WITH_API);
	assert_int_equal(start("--check-config -F plain.conf -P good.conf"), EXIT_SUCCESS);
	write_file("tls.conf", WITH_API "api_cert_file none\napi_key_file none\n");
	assert_int_equal(start("--check-config -F tls.conf -P good.conf"), EXIT_FAILURE);
}

TEST(a_strict_check_fails_on_a_loss_or_a_warning)
{
	assert_int_equal(start("--check-config --strict -P good.conf -v"), EXIT_SUCCESS);
	assert_int_equal(start("--check-config --strict -P missing.conf"), EXIT_FAILURE);
	assert_int_equal(start("--check-config --strict --json -R ar_updn"), EXIT_FAILURE);
	assert_int_equal(start("--strict"), 2);
}

TEST(an_included_file_cannot_detach_a_service)
{
	write_file("opensm.conf", "daemon TRUE\nlmc 1\n");
	write_file("unit.conf", "include site.conf\ninclude opensm.conf\n");
	assert_int_equal(start("-F unit.conf --foreground"), -1);
	assert_true(config->lmc == 1 && !config->daemon);
}

TEST(the_check_reads_the_key_of_a_pair)
{
	write_file("pair.conf", "ha_listen a:1\nha_peer b:1\nha_key_file pair.key\n"
				"guid2lid_file (null)\npartition_config_file (null)\n");
	assert_int_equal(start("--check-config -F pair.conf"), EXIT_FAILURE);
	assert_null(pair_key_generate("pair.key"));
	assert_int_equal(start("--check-config -F pair.conf"), EXIT_SUCCESS);
}

TEST(a_created_file_is_private_and_holds_the_flags)
{
	GStatBuf status;

	assert_int_equal(start("-c made.conf -p 9 -k 1f"), EXIT_SUCCESS);
	assert_int_equal(g_stat("made.conf", &status), 0);
	assert_int_equal(status.st_mode & 0077, 0);
	assert_int_equal(start("-F made.conf"), -1);
	assert_true(config->sm_priority == 9 && config->sm_key == 0x1f);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_and_long_flags_mean_what_they_do_to_opensm),
		cmocka_unit_test(a_bad_flag_value_or_file_ends_the_start),
		cmocka_unit_test(the_check_fails_only_on_an_error),
		cmocka_unit_test(a_strict_check_fails_on_a_loss_or_a_warning),
		cmocka_unit_test(an_included_file_cannot_detach_a_service),
		cmocka_unit_test(the_check_reads_the_key_of_a_pair),
		cmocka_unit_test(a_created_file_is_private_and_holds_the_flags),
	};

	return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
