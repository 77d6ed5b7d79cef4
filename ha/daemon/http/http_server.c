/*
 * libmicrohttpd parses and writes. Accepting and deadlines are ours: its own timeout starts again
 * with every byte, so a client that trickles would keep its place for ever.
 */
#include "ha/daemon/http/http_server.h"

#include "replication/io/address.h"
#include "sm/base/counter.h"

#include <errno.h>
#include <microhttpd.h>
#include <unistd.h>

enum {
	TICK_MS = 100,
	ACCEPTS_PER_TICK = 32,
	LISTEN_BACKLOG = 64,
};

/* Nothing in an answer may load or run anything from elsewhere, whatever a node is called. */
#define CONTENT_POLICY                                                                             \
	"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "            \
	"img-src data:; base-uri 'none'; form-action 'none'"

COUNTER(http_clients_dropped, "HTTP clients that were slow or too many.");

/* A connection carries one request. */
struct http_request {
	struct http_server *server;
	struct MHD_Connection *connection;
	uint64_t deadline_ms; /* NEVER while the handler has it, and once it is dropped */
	bool is_suspended;
	unsigned status;
	struct MHD_Response *response;
};

struct http_server {
	struct runtime *runtime;
	struct http_handler handler;
	struct MHD_Daemon *mhd;
	GQueue requests; /* oldest first */
	int listen_fd;
	unsigned accepts_left, open_handles;
	uv_poll_t listener, activity;
	uv_timer_t ticker;
	uv_idle_t backlog; /* runs while libmicrohttpd has work that no event will announce */
};

static void run(struct http_server *server);

static void on_backlog(uv_idle_t *backlog)
{
	run(backlog->data);
}

static void on_activity(uv_poll_t *activity, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
	run(activity->data);
}

static void run(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;

	uv_idle_stop(&server->backlog);
	MHD_run(server->mhd);
	if (MHD_get_timeout(server->mhd, &wait_ms) && !wait_ms)
		uv_idle_start(&server->backlog, on_backlog);
}

static void set_deadline(struct http_request *request, uint64_t timeout_ms)
{
	request->deadline_ms = uv_now(request->server->ticker.loop) + timeout_ms;
}

const char *http_parameter(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  GString *body)
{
	const char *const headers[][2] = {
		{ "Content-Type", content_type },
		{ "Content-Security-Policy", CONTENT_POLICY },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cache-Control", "no-store" },
		{ "Allow", "GET, HEAD" },
		{ "Connection", "close" },
	};
	size_t size = body->len;

	request->status = status;
	request->response = MHD_create_response_from_buffer_with_free_callback(
		size, g_string_free(body, FALSE), g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
		MHD_add_response_header(request->response, headers[i][0], headers[i][1]);
	set_deadline(request, HTTP_TAKE_WITHIN_MS);
	if (request->is_suspended) {
		request->is_suspended = false;
		MHD_resume_connection(request->connection);
		uv_idle_start(&request->server->backlog, on_backlog);
	}
}

/* Called when the headers have come, and again on resuming. A body is never read. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method,
				  G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *body,
				  G_GNUC_UNUSED size_t *body_size, G_GNUC_UNUSED void **own)
{
	const struct http_handler *handler = &((struct http_server *)context)->handler;
	struct http_request *request =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	if (!request->response) {
		request->deadline_ms = NEVER;
		if (g_str_equal(method, "GET") || g_str_equal(method, "HEAD"))
			handler->handle(handler->context, request, path);
		else
			http_respond(request, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain",
				     g_string_new("This server is read-only.\n"));
	}
	if (request->response)
		return MHD_queue_response(connection, request->status, request->response);
	request->is_suspended = true;
	MHD_suspend_connection(connection);
	return MHD_YES;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
			  enum MHD_ConnectionNotificationCode code)
{
	struct http_server *server = context;
	struct http_request *request = *own;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*own = request = g_new(struct http_request, 1);
		*request = (struct http_request){ .server = server, .connection = connection };
		set_deadline(request, HTTP_ASK_WITHIN_MS);
		g_queue_push_tail(&server->requests, request);
	} else {
		g_queue_remove(&server->requests, request);
		g_clear_pointer(&request->response, MHD_destroy_response);
		g_free(request);
	}
}

/* Drops up to `limit` clients whose deadline comes before the time given, oldest first. */
static unsigned drop_clients(struct http_server *server, uint64_t before_ms, unsigned limit)
{
	unsigned dropped = 0;

	for (GList *at = server->requests.head; at && dropped < limit; at = at->next) {
		struct http_request *request = at->data;

		if (request->deadline_ms >= before_ms)
			continue;
		request->deadline_ms = NEVER;
		shutdown(MHD_get_connection_info(request->connection,
						 MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
		dropped++;
	}
	counter_add(server->runtime, &http_clients_dropped, dropped);
	return dropped;
}

static void on_acceptable(uv_poll_t *listener, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
	struct http_server *server = listener->data;
	struct sockaddr_storage address;
	socklen_t size = sizeof address;
	bool has_room =
		server->requests.length < HTTP_CLIENTS_MAX || drop_clients(server, NEVER, 1);
	int fd = has_room ? accept4(server->listen_fd, (struct sockaddr *)&address, &size,
				    SOCK_NONBLOCK | SOCK_CLOEXEC)
			  : -1;

	/* The next tick listens again, which paces a flood. */
	if (!has_room || !--server->accepts_left)
		uv_poll_stop(listener);
	if (fd >= 0)
		MHD_add_connection(server->mhd, fd, (struct sockaddr *)&address, size);
	run(server);
}

static void on_tick(uv_timer_t *ticker)
{
	struct http_server *server = ticker->data;

	drop_clients(server, uv_now(ticker->loop), UINT_MAX);
	server->accepts_left = ACCEPTS_PER_TICK;
	uv_poll_start(&server->listener, UV_READABLE, on_acceptable);
}

/* Returns a descriptor or a libuv error. */
static int listen_on(uv_loop_t *loop, const char *host_and_port)
{
	uv_getaddrinfo_t lookup;
	int status = address_resolve(loop, &lookup, NULL, host_and_port);

	if (status)
		return status;

	const struct addrinfo *found = lookup.addrinfo;
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, LISTEN_BACKLOG))
		status = -errno;
	if (status && fd >= 0)
		close(fd);
	uv_freeaddrinfo(lookup.addrinfo);
	return status ? status : fd;
}

struct http_server *http_server_open(uv_loop_t *loop, struct runtime *runtime,
				     const char *host_and_port, struct http_handler handler,
				     char **error)
{
	int fd = listen_on(loop, host_and_port);

	if (fd < 0) {
		*error = g_strdup_printf("cannot listen on http_listen %s: %s", host_and_port,
					 uv_strerror(fd));
		return NULL;
	}

	struct http_server *server = g_new(struct http_server, 1);

	*server = (struct http_server){ .runtime = runtime, .handler = handler, .listen_fd = fd };
	server->mhd = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
		on_request, server, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_REQUEST_MAX, MHD_OPTION_END);
	if (!server->mhd)
		g_error("cannot start the HTTP server: %s", g_strerror(errno));
	uv_poll_init(loop, &server->listener, fd);
	uv_poll_init(loop, &server->activity,
		     MHD_get_daemon_info(server->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
	uv_timer_init(loop, &server->ticker);
	uv_idle_init(loop, &server->backlog);
	server->listener.data = server->activity.data = server;
	server->ticker.data = server->backlog.data = server;
	uv_poll_start(&server->activity, UV_READABLE, on_activity);
	uv_timer_start(&server->ticker, on_tick, 0, TICK_MS);
	return server;
}

static void on_closed(uv_handle_t *handle)
{
	struct http_server *server = handle->data;

	if (!--server->open_handles)
		g_free(server);
}

void http_server_close(struct http_server *server)
{
	void *handles[] = { &server->listener, &server->activity, &server->ticker,
			    &server->backlog };

	server->open_handles = G_N_ELEMENTS(handles);
	for (size_t i = 0; i < G_N_ELEMENTS(handles); i++)
		uv_close(handles[i], on_closed);
	MHD_stop_daemon(server->mhd);
	close(server->listen_fd);
}
