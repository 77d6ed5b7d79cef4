/* The whole daemon, on a machine with two ports of which neither has a link yet. */
#include "ha/daemon/daemon.h"
#include "sm/base/timer.h"
#include "sm/io/umad_port.h"
#include "tests/io/fake_umad.h"
#include "tests/io/world.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

static struct world *world;
static struct command_line *command_line;
static struct config *config;
static struct daemon *head;
static struct timer operator_turn;
static int asked;
static char answer[256];

static void take_turn(void *script)
{
	timer_start(&operator_turn, US_PER_MS);
	(*(void (**)(void))script)();
}

/* The script is called again and again, between the daemon's steps. */
static bool run_daemon(void (*script)(void))
{
	timer_init(&operator_turn, head->runtime, take_turn, &script);
	timer_start(&operator_turn, 0);

	bool has_run = daemon_run(head) == EXIT_SUCCESS;

	timer_stop(&operator_turn);
	return has_run;
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();

	g_autofree char *socket_path = world_path(world, "control");
	char *argv[] = { "twinsm",	"-F",	       "/dev/null",	   "-P",	"/dev/null",
			 "--state_dir", world->folder, "--control_socket", socket_path, NULL };
	int status;

	fake_umad_reset();
	fake.adapters[0] = (struct fake_adapter){ "ib0", .guid = 0x10 };
	fake.adapters[1] = (struct fake_adapter){ "ib1", .guid = 0x11 };
	config = command_line_start(G_N_ELEMENTS(argv) - 1, argv, &command_line, &status);
	head = daemon_new(config, command_line);
	return !head;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	daemon_free(head);
	config_free(config);
	command_line_free(command_line);
	world_run_out(world);
	world_free(world);
	return 0;
}

static void plug_in_the_second(void)
{
	fake.adapters[1].link_up = true;
	if (head->twin)
		daemon_stop(head, "the test is over");
}

TEST(the_port_that_gets_a_link_is_taken)
{
	assert_false(fake.adapters[0].is_open);
	assert_true(run_daemon(plug_in_the_second));
	assert_int_equal(umad_port_guid(head->port), 0x11);
}

TEST(a_port_that_turns_out_to_be_held_fails_the_start)
{
	fake.register_errno = EINVAL;
	assert_false(run_daemon(plug_in_the_second));
}

static void stop_once_answered(void)
{
	if (recv(asked, answer, sizeof answer - 1, MSG_DONTWAIT) > 0)
		raise(SIGTERM);
}

TEST(commands_and_signals_are_served_meanwhile)
{
	static const char request[] = "{\"command\":\"status\"}\n";
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_strlcpy(address.sun_path, config->control_socket, sizeof address.sun_path);
	asked = socket(AF_UNIX, SOCK_STREAM, 0);
	assert_false(connect(asked, (struct sockaddr *)&address, sizeof address));
	assert_int_equal(send(asked, request, strlen(request), 0), strlen(request));
	raise(SIGHUP);
	assert_true(run_daemon(stop_once_answered));
	close(asked);
	assert_contains(answer, "waiting for a link");
	assert_true(head->missed_hang_up);
	assert_null(head->port);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(the_port_that_gets_a_link_is_taken),
		IO_TEST(a_port_that_turns_out_to_be_held_fails_the_start),
		IO_TEST(commands_and_signals_are_served_meanwhile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
