#include "ha/daemon/api/listener.h"

#include "ha/daemon/http/http_server.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <string.h>

enum {
	ACCEPTS_PER_S = 1000,
	ASK_WITHIN_MS = 5000, /* the handshake and the body too */
};

struct api_listener {
	struct api_listener_events events;
	GAsyncQueue *calls, *answers;
	uv_async_t to_main, to_thread;
	atomic_uint dropped;
	atomic_bool is_closing;
	char *certificate, *key;

	/* Only the thread touches these while it runs. */
	GThread *thread;
	uv_loop_t loop;
	struct http_server *http;
};

/* On the thread */

static void respond(struct api_call *call)
{
	struct http_request *http = call->http;

	http_respond(http, call->status, "application/json", api_call_take_answer(call));
	if (call->status == MHD_HTTP_UNAUTHORIZED)
		http_add_header(http, "WWW-Authenticate", "Basic realm=\"twinsm\"");
	if (call->status == MHD_HTTP_TOO_MANY_REQUESTS ||
	    call->status == MHD_HTTP_SERVICE_UNAVAILABLE)
		http_add_header(http, "Retry-After", "1");
	api_call_free(call);
}

static void turn_away(struct api_call *call)
{
	api_call_refuse(call, MHD_HTTP_SERVICE_UNAVAILABLE, "twinsm is stopping");
	respond(call);
}

static void on_request(void *context, struct http_request *http, const char *path)
{
	struct api_listener *listener = context;
	const GString *body = http_body(http);
	struct api_call *call = api_call_new(&(struct api_request){
		http_method(http), path, http_header(http, "Authorization"),
		http_parameter(http, "guids_data"), http_parameter(http, "qos_conf"),
		http_parameter(http, "sys_type"), body ? body->str : NULL, body ? body->len : 0 });

	if (!body) {
		call->subject = API_NOTHING;
		api_call_refuse(call, 413, "a body may have at most %d KiB", API_BODY_MAX >> 10);
	}
	call->http = http;
	if (listener->is_closing) {
		turn_away(call);
		return;
	}
	g_async_queue_push(listener->calls, call);
	uv_async_send(&listener->to_main);
}

static void on_dropped(void *context, unsigned clients)
{
	struct api_listener *listener = context;

	listener->dropped += clients;
	uv_async_send(&listener->to_main);
}

static void on_answers(uv_async_t *async)
{
	struct api_listener *listener = async->data;
	bool is_closing = listener->is_closing;

	for (struct api_call *call; (call = g_async_queue_try_pop(listener->answers));)
		respond(call);
	if (!is_closing)
		return;
	for (struct api_call *call; (call = g_async_queue_try_pop(listener->calls));)
		turn_away(call);
	http_server_flush(listener->http);
	g_clear_pointer(&listener->http, http_server_close);
	uv_close((uv_handle_t *)async, NULL);
}

static void *run(void *context)
{
	uv_run(&((struct api_listener *)context)->loop, UV_RUN_DEFAULT);
	return NULL;
}

/* On the main loop */

static void on_calls(uv_async_t *async)
{
	struct api_listener *listener = async->data;

	listener->events.dropped(listener->events.context, atomic_exchange(&listener->dropped, 0));
	for (struct api_call *call; (call = g_async_queue_try_pop(listener->calls));)
		listener->events.called(listener->events.context, call);
}

void api_listener_answer(struct api_listener *listener, struct api_call *call)
{
	g_async_queue_push(listener->answers, call);
	uv_async_send(&listener->to_thread);
}

static gnutls_datum_t datum_of(char *text)
{
	return (gnutls_datum_t){ (unsigned char *)text, strlen(text) };
}

/* libmicrohttpd would only say that it cannot start. */
static char *load_certificate(struct api_listener *listener, const struct config *config)
{
	g_autoptr(GError) error = NULL;
	gnutls_certificate_credentials_t credentials;

	if (!g_file_get_contents(config->api_cert_file, &listener->certificate, NULL, &error))
		return g_strdup_printf("api_cert_file: %s", error->message);
	if (!g_file_get_contents(config->api_key_file, &listener->key, NULL, &error))
		return g_strdup_printf("api_key_file: %s", error->message);

	gnutls_datum_t certificate = datum_of(listener->certificate), key = datum_of(listener->key);
	int status = gnutls_certificate_allocate_credentials(&credentials);

	if (!status) {
		status = gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key,
							     GNUTLS_X509_FMT_PEM);
		gnutls_certificate_free_credentials(credentials);
	}
	return status < 0 ? g_strdup_printf("api_cert_file and api_key_file must be a certificate "
					    "and its key, in PEM: %s",
					    gnutls_strerror(status))
			  : NULL;
}

static void forget_certificate(struct api_listener *listener)
{
	if (listener->key)
		explicit_bzero(listener->key, strlen(listener->key));
	g_free(listener->key);
	g_free(listener->certificate);
}

char *api_listener_check_certificate(const struct config *config)
{
	struct api_listener listener = { 0 };
	char *error = load_certificate(&listener, config);

	forget_certificate(&listener);
	return error;
}

static void free_listener(struct api_listener *listener)
{
	uv_loop_close(&listener->loop);
	g_async_queue_unref(listener->calls);
	g_async_queue_unref(listener->answers);
	forget_certificate(listener);
	g_free(listener);
}

struct api_listener *api_listener_open(uv_loop_t *main_loop, const struct config *config,
				       struct api_listener_events events, char **error)
{
	struct api_listener *listener = g_new0(struct api_listener, 1);
	int status = uv_loop_init(&listener->loop);

	if (status)
		g_error("cannot make the API's loop: %s", uv_strerror(status));
	listener->events = events;
	listener->calls = g_async_queue_new();
	listener->answers = g_async_queue_new();
	*error = config->api_cert_file ? load_certificate(listener, config) : NULL;
	if (!*error)
		listener->http =
			http_server_open(&listener->loop,
					 &(struct http_setup){ "api_listen",
							       config->api_listen,
							       { on_request, on_dropped, listener },
							       ACCEPTS_PER_S,
							       ASK_WITHIN_MS,
							       API_BODY_MAX,
							       listener->certificate,
							       listener->key },
					 error);
	if (*error) {
		free_listener(listener);
		return NULL;
	}
	uv_async_init(main_loop, &listener->to_main, on_calls);
	uv_async_init(&listener->loop, &listener->to_thread, on_answers);
	listener->to_main.data = listener->to_thread.data = listener;
	listener->thread = g_thread_new("api", run, listener);
	return listener;
}

static void on_closed(uv_handle_t *to_main)
{
	free_listener(to_main->data);
}

void api_listener_close(struct api_listener *listener)
{
	listener->is_closing = true;
	uv_async_send(&listener->to_thread);
	g_thread_join(listener->thread);
	uv_close((uv_handle_t *)&listener->to_main, on_closed);
}
