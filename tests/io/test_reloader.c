/* Reloads that meet a drill, a lost message or a disk that hangs. */
#include "ha/daemon/json_members.h"
#include "ha/daemon/reloader.h"
#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "tests/io/world.h"
#include "tests/unit/fake_platform.h"

static struct fake_platform *fake;
static struct daemon head;
static struct command_line *command_line;
static json_t *messages; /* to the other twin, oldest first */
static unsigned reloads;
static bool is_drilling;
static const char *masters_refusal;

void fake_twin_get_status(const struct twin *twin, struct twin_status *status);
void fake_twin_tell_peer(struct twin *twin, const uint8_t *bytes, size_t size);
void fake_twin_config_changed(struct twin *twin);
bool fake_drill_rpc_is_busy(const struct drill_rpc *rpc);
char *fake_twin_config_obstacle(const struct twin *twin, const struct config *wanted, bool force);
void fake_commands_run(void *context, struct control_client *client, const char *command,
		       const json_t *request);

void fake_twin_get_status(G_GNUC_UNUSED const struct twin *twin, struct twin_status *status)
{
	*status = (struct twin_status){ .self.role = SM_MASTER, .peer_is_heard = true };
}

void fake_twin_tell_peer(G_GNUC_UNUSED struct twin *twin, const uint8_t *bytes, size_t size)
{
	json_auto_t *envelope = json_loadb((const char *)bytes, size, 0, NULL);

	json_array_append(messages, json_object_get(envelope, "letter"));
}

void fake_twin_config_changed(G_GNUC_UNUSED struct twin *twin)
{
	reloads++;
}

bool fake_drill_rpc_is_busy(G_GNUC_UNUSED const struct drill_rpc *rpc)
{
	return is_drilling;
}

char *fake_twin_config_obstacle(G_GNUC_UNUSED const struct twin *twin,
				G_GNUC_UNUSED const struct config *wanted, G_GNUC_UNUSED bool force)
{
	return NULL;
}

void fake_commands_run(G_GNUC_UNUSED void *context, struct control_client *client,
		       G_GNUC_UNUSED const char *command, G_GNUC_UNUSED const json_t *request)
{
	control_refuse(client, "%s", masters_refusal);
}

static const json_t *last_message(void)
{
	return json_array_get(messages, json_array_size(messages) - 1);
}

static void receive_request(int id)
{
	json_auto_t *request = json_pack("{s:i}", "id", id);

	reloader_on_request(&head, request);
}

static void run_without_workers(uint64_t duration_us)
{
	fake->now_us += duration_us;
	timers_run(fake->runtime);
}

static const char *refusal(void)
{
	return alarm_text(fake->runtime, alarm_named("reload_refused"));
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	char *argv[] = { "twinsm", "-F", "/dev/null", "-P", "/dev/null", NULL };
	int status;

	fake = fake_platform_new();
	head = (struct daemon){ command_line_start(5, argv, &command_line, &status),
				.runtime = fake->runtime };
	head.config = head.files;
	head.command_line = command_line;
	head.twin = (struct twin *)&head; /* only the fakes above are given it */
	head.reloader = reloader_new(&head);
	messages = json_array();
	reloads = 0;
	is_drilling = false;
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	reloader_close(head.reloader);
	fake_platform_free(fake);
	reloader_free(head.reloader);
	config_free(head.files);
	command_line_free(command_line);
	json_decref(messages);
	return 0;
}

TEST(a_sighup_waits_for_the_end_of_a_drill)
{
	is_drilling = true;
	reloader_start(head.reloader, NULL, false);
	fake_platform_run(fake, 5 * US_PER_S);
	assert_int_equal(json_array_size(messages), 0);

	is_drilling = false;
	fake_platform_run(fake, US_PER_S / 2);
	reloader_on_result(&head, last_message());
	assert_int_equal(reloads, 1);
}

static void expect_refusal(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const json_t *result,
			   const char *why)
{
	assert_contains(why, masters_refusal);
}

static void reload_with_answer(const char *answer)
{
	masters_refusal = answer;
	reloader_start(head.reloader, control_client_new(expect_refusal, NULL), false);
	fake_platform_run(fake, US_PER_S / 2);
	reloader_on_result(&head, last_message());
}

TEST(a_change_that_only_waits_raises_no_alarm)
{
	reload_with_answer(CONFIG_IS_WAITING);
	assert_null(refusal());
	reload_with_answer("it takes --force");
	assert_contains(refusal(), "it takes --force");
}

TEST(a_request_is_repeated_until_its_outcome_comes)
{
	reloader_start(head.reloader, NULL, false);
	fake_platform_run(fake, 5 * US_PER_S / 2);
	assert_int_equal(json_array_size(messages), 3);
	assert_true(json_equal(json_array_get(messages, 0), last_message()));

	reloader_on_result(&head, last_message());
	fake_platform_run(fake, 60 * US_PER_S);
	assert_int_equal(json_array_size(messages), 3);
	assert_int_equal(reloads, 1);
	assert_null(refusal());
}

TEST(a_repeated_request_is_carried_out_once_and_answered_again)
{
	receive_request(7);
	receive_request(7);
	fake_platform_run(fake, US_PER_S);
	receive_request(7);
	fake_platform_run(fake, US_PER_S);
	assert_int_equal(reloads, 1);
	assert_int_equal(json_array_size(messages), 2);
	assert_int_equal(member_number(last_message(), "id"), 7);
	assert_null(member_text(last_message(), "refusal"));
}

TEST(orders_that_meet_a_hung_disk_take_one_worker)
{
	for (int id = 1; id <= 5; id++) {
		receive_request(id);
		run_without_workers(31 * US_PER_S);
	}
	assert_int_equal(fake->jobs.length, 1);
	assert_int_equal(member_number(last_message(), "id"), 5);
	assert_contains(member_text(last_message(), "refusal"), "has hung");

	fake_platform_run(fake, US_PER_S);
	assert_int_equal(reloads, 0);
	receive_request(6);
	fake_platform_run(fake, US_PER_S);
	assert_int_equal(reloads, 1);
}

TEST(a_reading_that_hangs_is_refused_and_stays_so)
{
	reloader_start(head.reloader, NULL, false);
	run_without_workers(59 * US_PER_S);
	assert_null(refusal());
	reloader_start(head.reloader, NULL, false);
	run_without_workers(2 * US_PER_S);
	assert_contains(refusal(), "has hung");

	fake_platform_run(fake, US_PER_S);
	assert_contains(refusal(), "took over 60 s");
	assert_int_equal(json_array_size(messages) + reloads, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(a_sighup_waits_for_the_end_of_a_drill),
		IO_TEST(a_change_that_only_waits_raises_no_alarm),
		IO_TEST(a_request_is_repeated_until_its_outcome_comes),
		IO_TEST(a_repeated_request_is_carried_out_once_and_answered_again),
		IO_TEST(orders_that_meet_a_hung_disk_take_one_worker),
		IO_TEST(a_reading_that_hangs_is_refused_and_stays_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
