#include "ha/daemon/control_socket.h"

#include "sm/base/counter.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	TICK_MS = 100,
	ACCEPTS_PER_TICK = 64,
};

COUNTER(control_clients_dropped, "Control clients that were slow, garbled or too many.");

struct connection {
	struct control_client client;
	uv_pipe_t pipe;
	struct control_socket *control;
	uint64_t deadline_ms; /* NEVER while its command runs */
	char request[CONTROL_REQUEST_MAX];
	size_t request_size;
	uv_write_t writing;
	GString *answer;
};

struct control_socket {
	struct runtime *runtime;
	struct control_handler handler;
	uv_pipe_t listener;
	uv_timer_t ticker;
	GQueue clients; /* oldest first */
	unsigned accepts_left;
	bool accept_is_pending;
};

static void free_client(uv_handle_t *pipe)
{
	struct connection *connection = pipe->data;

	if (connection->answer)
		g_string_free(connection->answer, TRUE);
	g_free(connection);
}

static void hang_up(struct connection *connection)
{
	if (g_queue_remove(&connection->control->clients, connection))
		uv_close((uv_handle_t *)&connection->pipe, free_client);
}

static void count_dropped(const struct connection *connection)
{
	counter_add(connection->control->runtime, &control_clients_dropped, 1);
}

static void restart_deadline(struct connection *connection)
{
	uv_update_time(connection->pipe.loop);
	connection->deadline_ms = uv_now(connection->pipe.loop) + CONTROL_TIMEOUT_MS;
}

static void on_answered(uv_write_t *writing, G_GNUC_UNUSED int status)
{
	hang_up(writing->handle->data);
}

static void answer(struct control_client *asker, bool is_refusal, GString *value)
{
	struct connection *connection = (struct connection *)asker;
	const char *opening = is_refusal ? "{\"error\":" : "{\"result\":";
	uv_buf_t line[] = { uv_buf_init((char *)opening, strlen(opening)),
			    uv_buf_init(value->str, value->len), uv_buf_init("}\n", 2) };

	connection->answer = value;
	restart_deadline(connection);
	if (uv_write(&connection->writing, (uv_stream_t *)&connection->pipe, line,
		     G_N_ELEMENTS(line), on_answered))
		hang_up(connection);
}

static void run_request(struct connection *connection, size_t size)
{
	const struct control_handler *handler = &connection->control->handler;
	json_error_t error;
	json_auto_t *request =
		json_loadb(connection->request, size, JSON_REJECT_DUPLICATES, &error);
	const char *command;

	if (!request || json_unpack_ex(request, &error, 0, "{s:s}", "command", &command)) {
		count_dropped(connection);
		control_refuse(&connection->client, "the request is malformed: %s", error.text);
		return;
	}
	connection->deadline_ms = NEVER;
	handler->handle(handler->context, &connection->client, command, request);
}

static void lend_buffer(uv_handle_t *pipe, G_GNUC_UNUSED size_t wanted, uv_buf_t *buffer)
{
	struct connection *connection = pipe->data;

	*buffer = uv_buf_init(connection->request + connection->request_size,
			      sizeof connection->request - connection->request_size);
}

static void on_read(uv_stream_t *pipe, ssize_t size, G_GNUC_UNUSED const uv_buf_t *buffer)
{
	struct connection *connection = pipe->data;

	connection->request_size += MAX(size, 0);

	const char *newline = memchr(connection->request, '\n', connection->request_size);

	if (!newline && size >= 0 && connection->request_size < sizeof connection->request)
		return;
	uv_read_stop(pipe);
	if (newline) {
		run_request(connection, newline - connection->request);
	} else if (size == UV_EOF && connection->request_size) {
		run_request(connection, connection->request_size);
	} else if (size < 0) {
		hang_up(connection);
	} else {
		count_dropped(connection);
		control_refuse(&connection->client, "a request has at most %d bytes",
			       CONTROL_REQUEST_MAX);
	}
}

/* Drops up to `limit` clients whose deadline comes before the time given, oldest first. */
static void drop_clients(struct control_socket *control, uint64_t before_ms, unsigned limit)
{
	for (GList *at = control->clients.head, *next; at && limit; at = next) {
		struct connection *connection = at->data;

		next = at->next;
		if (connection->deadline_ms < before_ms) {
			count_dropped(connection);
			hang_up(connection);
			limit--;
		}
	}
}

static void on_connection(uv_stream_t *listener, int status)
{
	struct control_socket *control = listener->data;

	if (status)
		return;
	/* libuv stops listening until this one is accepted, which paces a flood. */
	control->accept_is_pending = !control->accepts_left;
	if (control->accept_is_pending)
		return;
	control->accepts_left--;

	struct connection *connection = g_new0(struct connection, 1);

	uv_pipe_init(listener->loop, &connection->pipe, false);
	connection->client.answer = answer;
	connection->pipe.data = connection;
	connection->control = control;
	restart_deadline(connection);
	g_queue_push_tail(&control->clients, connection);
	if (uv_accept(listener, (uv_stream_t *)&connection->pipe) ||
	    uv_read_start((uv_stream_t *)&connection->pipe, lend_buffer, on_read))
		hang_up(connection);
	if (control->clients.length > CONTROL_CLIENTS_MAX)
		drop_clients(control, NEVER, 1);
}

static void on_tick(uv_timer_t *ticker)
{
	struct control_socket *control = ticker->data;

	drop_clients(control, uv_now(ticker->loop), CONTROL_CLIENTS_MAX);
	control->accepts_left = ACCEPTS_PER_TICK;
	if (control->accept_is_pending)
		on_connection((uv_stream_t *)&control->listener, 0);
}

/* Removes the socket that a crash left behind. Returns why the path cannot be had, or NULL. */
static const char *make_way(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_autofree char *folder = g_path_get_dirname(path);
	struct stat found;

	if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
		return g_strerror(ENAMETOOLONG);
	if (g_mkdir_with_parents(folder, 0755))
		return g_strerror(errno);
	if (lstat(path, &found))
		return NULL;
	if (!S_ISSOCK(found.st_mode))
		return "it exists and is not a socket";

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int cause = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (!cause || cause == EAGAIN)
		return "another process is listening there";
	if (cause != ECONNREFUSED)
		return g_strerror(cause);
	return unlink(path) ? g_strerror(errno) : NULL;
}

static int bind_and_listen(struct control_socket *control, const char *path)
{
	int status = uv_pipe_bind(&control->listener, path);

	/* Nobody can connect before listen(), so the mode is never too wide. */
	if (!status && chmod(path, 0660))
		status = -errno;
	return status ? status
		      : uv_listen((uv_stream_t *)&control->listener, ACCEPTS_PER_TICK,
				  on_connection);
}

char *control_socket_listen(struct control_socket *control, const char *path)
{
	const char *obstacle = make_way(path);
	int status = obstacle ? 0 : bind_and_listen(control, path);

	if (obstacle || status)
		return g_strdup_printf("cannot listen on control_socket %s: %s", path,
				       obstacle ? obstacle : uv_strerror(status));
	uv_timer_start(&control->ticker, on_tick, 0, TICK_MS);
	return NULL;
}

struct control_socket *control_socket_new(uv_loop_t *loop, struct runtime *runtime,
					  struct control_handler handler)
{
	struct control_socket *control = g_new0(struct control_socket, 1);

	control->runtime = runtime;
	control->handler = handler;
	uv_pipe_init(loop, &control->listener, false);
	uv_timer_init(loop, &control->ticker);
	control->listener.data = control->ticker.data = control;
	return control;
}

void control_socket_close(struct control_socket *control)
{
	while (control->clients.length)
		hang_up(g_queue_peek_head(&control->clients));
	uv_close((uv_handle_t *)&control->listener, NULL); /* which removes the socket */
	uv_close((uv_handle_t *)&control->ticker, NULL);
}

void control_socket_free(struct control_socket *control)
{
	g_free(control);
}
