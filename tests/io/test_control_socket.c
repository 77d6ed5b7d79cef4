#include "ha/daemon/control_socket.h"
#include "tests/io/world.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static struct world *world;
static struct control_socket *control;
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static struct control_client *postponed;

static void handle(G_GNUC_UNUSED void *context, struct control_client *client, const char *command,
		   G_GNUC_UNUSED const json_t *request)
{
	if (g_str_equal(command, "later"))
		postponed = client;
	else
		control_reply(client, json_string(command));
}

static struct control_socket *new_control(void)
{
	return control_socket_new(world->uv, world->runtime,
				  (struct control_handler){ handle, NULL });
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	g_snprintf(address.sun_path, sizeof address.sun_path, "%s/control", world->folder);
	control = new_control();
	postponed = NULL;
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	control_socket_close(control);
	world_run_out(world);
	control_socket_free(control);
	world_free(world);
	return 0;
}

static void start(void)
{
	assert_null(control_socket_listen(control, address.sun_path));
}

static int ask(const char *text)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_false(connect(fd, (struct sockaddr *)&address, sizeof address));
	assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
	return fd;
}

static bool has_ended(int fd, GString *answer)
{
	char chunk[4096];
	ssize_t size = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT);

	g_string_append_len(answer, chunk, MAX(size, 0));
	return !size || (size < 0 && errno != EAGAIN);
}

static void expect(int fd, const char *part)
{
	g_autoptr(GString) answer = g_string_new(NULL);

	AWAIT(world, has_ended(fd, answer));
	close(fd);
	assert_contains(answer->str, part);
}

static void expect_service(void)
{
	expect(ask("{\"command\": \"echo\"}\r\n"), "{\"result\":\"echo\"}\n");
}

TEST(the_socket_is_for_its_owner_and_group)
{
	struct stat file;

	start();
	assert_false(stat(address.sun_path, &file));
	assert_int_equal(file.st_mode & 0777, 0660);
	expect_service();
}

TEST(garbled_and_oversized_requests_are_refused)
{
	g_autofree char *huge = g_strnfill(CONTROL_REQUEST_MAX, '[');

	start();
	expect(ask("status\n"), "malformed");
	expect(ask("\xff\x1b[2J\n"), "malformed");
	expect(ask("{\"command\": 1}\n"), "malformed");
	expect(ask(huge), "at most 4096 bytes");
	assert_int_equal(world_count(world, "control_clients_dropped"), 4);
	expect_service();
}

TEST(idle_clients_are_dropped_and_a_long_command_is_not)
{
	int idlers[CONTROL_CLIENTS_MAX + 8];

	start();

	int patient = ask("{\"command\": \"later\"}\n");

	AWAIT(world, postponed);
	for (size_t i = 0; i < G_N_ELEMENTS(idlers); i++)
		idlers[i] = ask("{");
	expect_service();
	for (size_t i = 0; i < G_N_ELEMENTS(idlers); i++)
		expect(idlers[i], "");
	assert_int_equal(world_count(world, "control_clients_dropped"), G_N_ELEMENTS(idlers));
	control_refuse(postponed, "no\n");
	expect(patient, "{\"error\":\"no\\\\u{a}\"}\n");
}

TEST(a_client_may_leave_before_its_answer)
{
	start();
	close(ask("{\"command\": \"later\"}\n"));
	AWAIT(world, postponed);
	expect_service();
	control_reply(postponed, json_true());
	expect_service();
}

TEST(only_a_dead_socket_is_replaced)
{
	int other = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_true(g_file_set_contents(address.sun_path, "precious", -1, NULL));

	g_autofree char *not_a_socket = control_socket_listen(control, address.sun_path);

	assert_contains(not_a_socket, "is not a socket");
	assert_false(unlink(address.sun_path));
	assert_false(bind(other, (struct sockaddr *)&address, sizeof address));
	assert_false(listen(other, 1));

	g_autofree char *in_use = control_socket_listen(control, address.sun_path);

	assert_contains(in_use, "another process is listening");
	close(other);
	start();
	expect_service();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(the_socket_is_for_its_owner_and_group),
		IO_TEST(garbled_and_oversized_requests_are_refused),
		IO_TEST(idle_clients_are_dropped_and_a_long_command_is_not),
		IO_TEST(a_client_may_leave_before_its_answer),
		IO_TEST(only_a_dead_socket_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
