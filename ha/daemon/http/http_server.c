/*
 * libmicrohttpd parses and writes. Accepting and deadlines are ours: its own timeout starts again
 * with every byte, so a client that trickles would keep its place for ever.
 */
#include "ha/daemon/http/http_server.h"

#include "replication/io/address.h"

#include <errno.h>
#include <microhttpd.h>
#include <unistd.h>

enum {
	TICK_MS = 100,
	LISTEN_BACKLOG = 64,
};

/* Nothing in an answer may load or run anything from elsewhere, whatever a node is called. */
#define CONTENT_POLICY                                                                             \
	"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "            \
	"img-src data:; base-uri 'none'; form-action 'none'"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* A connection carries one request. */
struct http_request {
	struct http_server *server;
	struct MHD_Connection *connection;
	uint64_t deadline_ms; /* NEVER while the handler has it, and once it is dropped */
	const char *method;   /* NULL until the headers have come */
	GString *body;
	bool is_suspended;
	unsigned status;
	struct MHD_Response *response;
};

struct http_server {
	struct http_setup setup;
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

const char *http_method(const struct http_request *request)
{
	return request->method;
}

const char *http_header(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const GString *http_body(const struct http_request *request)
{
	return request->body;
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
	MHD_add_response_header(request->response, name, value);
}

void http_respond(struct http_request *request, unsigned status, const char *content_type,
		  GString *body)
{
	const char *const headers[][2] = {
		{ "Content-Type", content_type },
		{ "Content-Security-Policy", CONTENT_POLICY },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cache-Control", "no-store" },
		{ "Connection", "close" },
	};
	size_t size = body->len;

	request->status = status;
	request->response = MHD_create_response_from_buffer_with_free_callback(
		size, g_string_free(body, FALSE), g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
		http_add_header(request, headers[i][0], headers[i][1]);
	if (!request->server->setup.body_max)
		http_add_header(request, "Allow", "GET, HEAD");
	set_deadline(request, HTTP_TAKE_WITHIN_MS);
	if (request->is_suspended) {
		request->is_suspended = false;
		MHD_resume_connection(request->connection);
		uv_idle_start(&request->server->backlog, on_backlog);
	}
}

static void free_body(GString *body)
{
	g_string_free(body, TRUE);
}

/*
 * Returns whether more is to come. The rest of a body that is too long is read and thrown away, for
 * as long as the deadline allows: a client that is still sending would miss an early answer.
 */
static bool read_body(struct http_request *request, const char *piece, size_t *size)
{
	if (!request->method) {
		request->body = g_string_new(NULL);
		return true;
	}
	if (!*size)
		return false;
	if (request->body && request->body->len + *size > request->server->setup.body_max)
		g_clear_pointer(&request->body, free_body);
	if (request->body)
		g_string_append_len(request->body, piece, (gssize)*size);
	*size = 0;
	return true;
}

/* Called when the headers have come, for each piece of a body, at its end, and on resuming. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method,
				  G_GNUC_UNUSED const char *version, const char *piece,
				  size_t *piece_size, G_GNUC_UNUSED void **own)
{
	const struct http_setup *setup = &((struct http_server *)context)->setup;
	struct http_request *request =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	bool awaits_body = setup->body_max && read_body(request, piece, piece_size);

	request->method = method;
	if (awaits_body)
		return MHD_YES;
	if (!request->response) {
		request->deadline_ms = NEVER;
		if (setup->body_max || g_str_equal(method, "GET") || g_str_equal(method, "HEAD"))
			setup->handler.handle(setup->handler.context, request, path);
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
		set_deadline(request, server->setup.ask_within_ms);
		g_queue_push_tail(&server->requests, request);
	} else {
		g_queue_remove(&server->requests, request);
		g_clear_pointer(&request->response, MHD_destroy_response);
		g_clear_pointer(&request->body, free_body);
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
	if (dropped)
		server->setup.handler.dropped(server->setup.handler.context, dropped);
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
	server->accepts_left = server->setup.accepts_per_s * TICK_MS / 1000;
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

static struct MHD_Daemon *start_mhd(struct http_server *server)
{
	const struct http_setup *setup = &server->setup;
	struct MHD_OptionItem tls[] = {
		{ setup->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)setup->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)setup->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END, 0, NULL },
	};

	return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET |
					MHD_ALLOW_SUSPEND_RESUME | (setup->key ? MHD_USE_TLS : 0),
				0, NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_CONNECTION,
				on_connection, server, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
				(size_t)HTTP_REQUEST_MAX, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
}

struct http_server *http_server_open(uv_loop_t *loop, const struct http_setup *setup, char **error)
{
	int fd = listen_on(loop, setup->host_and_port);

	if (fd < 0) {
		*error = g_strdup_printf("cannot listen on %s %s: %s", setup->option,
					 setup->host_and_port, uv_strerror(fd));
		return NULL;
	}

	struct http_server *server = g_new(struct http_server, 1);

	*server = (struct http_server){ *setup, .listen_fd = fd };
	server->mhd = start_mhd(server);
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

void http_server_flush(struct http_server *server)
{
	run(server);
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
