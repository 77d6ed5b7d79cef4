#include "ha/daemon/control_socket.h"

#include "ha/daemon/json_values.h"
#include "sm/base/counter.h"
#include "sm/base/text.h"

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

struct control_client {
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
	struct control_client *client = pipe->data;

	if (client->answer)
		g_string_free(client->answer, TRUE);
	g_free(client);
}

static void hang_up(struct control_client *client)
{
	if (g_queue_remove(&client->control->clients, client))
		uv_close((uv_handle_t *)&client->pipe, free_client);
}

static void count_dropped(const struct control_client *client)
{
	counter_add(client->control->runtime, &control_clients_dropped, 1);
}

static void restart_deadline(struct control_client *client)
{
	uv_update_time(client->pipe.loop);
	client->deadline_ms = uv_now(client->pipe.loop) + CONTROL_TIMEOUT_MS;
}

static void on_answered(uv_write_t *writing, G_GNUC_UNUSED int status)
{
	hang_up(writing->handle->data);
}

static void answer(struct control_client *client, const char *opening, GString *value)
{
	uv_buf_t line[] = { uv_buf_init((char *)opening, strlen(opening)),
			    uv_buf_init(value->str, value->len), uv_buf_init("}\n", 2) };

	client->answer = value;
	restart_deadline(client);
	if (uv_write(&client->writing, (uv_stream_t *)&client->pipe, line, G_N_ELEMENTS(line),
		     on_answered))
		hang_up(client);
}

void control_reply_text(struct control_client *client, GString *result)
{
	answer(client, "{\"result\":", result);
}

void control_reply(struct control_client *client, json_t *result)
{
	control_reply_text(client, json_to_text(result));
}

void control_refuse(struct control_client *client, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *text = text_printable(raw);

	answer(client, "{\"error\":", json_to_text(json_string(text)));
}

static void run_request(struct control_client *client, size_t size)
{
	const struct control_handler *handler = &client->control->handler;
	json_error_t error;
	json_auto_t *request = json_loadb(client->request, size, JSON_REJECT_DUPLICATES, &error);
	const char *command;

	if (!request || json_unpack_ex(request, &error, 0, "{s:s}", "command", &command)) {
		count_dropped(client);
		control_refuse(client, "the request is malformed: %s", error.text);
		return;
	}
	client->deadline_ms = NEVER;
	handler->handle(handler->context, client, command, request);
}

static void lend_buffer(uv_handle_t *pipe, G_GNUC_UNUSED size_t wanted, uv_buf_t *buffer)
{
	struct control_client *client = pipe->data;

	*buffer = uv_buf_init(client->request + client->request_size,
			      sizeof client->request - client->request_size);
}

static void on_read(uv_stream_t *pipe, ssize_t size, G_GNUC_UNUSED const uv_buf_t *buffer)
{
	struct control_client *client = pipe->data;

	client->request_size += MAX(size, 0);

	const char *newline = memchr(client->request, '\n', client->request_size);

	if (!newline && size >= 0 && client->request_size < sizeof client->request)
		return;
	uv_read_stop(pipe);
	if (newline) {
		run_request(client, newline - client->request);
	} else if (size == UV_EOF && client->request_size) {
		run_request(client, client->request_size);
	} else if (size < 0) {
		hang_up(client);
	} else {
		count_dropped(client);
		control_refuse(client, "a request has at most %d bytes", CONTROL_REQUEST_MAX);
	}
}

/* Drops up to `limit` clients whose deadline comes before the time given, oldest first. */
static void drop_clients(struct control_socket *control, uint64_t before_ms, unsigned limit)
{
	for (GList *at = control->clients.head, *next; at && limit; at = next) {
		struct control_client *client = at->data;

		next = at->next;
		if (client->deadline_ms < before_ms) {
			count_dropped(client);
			hang_up(client);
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

	struct control_client *client = g_new0(struct control_client, 1);

	uv_pipe_init(listener->loop, &client->pipe, false);
	client->pipe.data = client;
	client->control = control;
	restart_deadline(client);
	g_queue_push_tail(&control->clients, client);
	if (uv_accept(listener, (uv_stream_t *)&client->pipe) ||
	    uv_read_start((uv_stream_t *)&client->pipe, lend_buffer, on_read))
		hang_up(client);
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
