#include "ha/daemon/http/pages.h"

#include "ha/daemon/event_loop.h"
#include "ha/daemon/http/metrics.h"
#include "ha/daemon/listings/listing_queue.h"
#include "ha/daemon/status_report.h"
#include "sm/base/counter.h"

#include <microhttpd.h>
#include <string.h>

#define API_PREFIX "/api/"
#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

#define ACCEPTS_PER_S 320
#define ASK_WITHIN_MS 2000

COUNTER(http_clients_dropped, "HTTP clients that were slow or too many.");

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared, not evaluated. */
#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" file "\"\n.byte 0\n.popsection");   \
	extern const char name[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");

static const struct {
	const char *path, *type, *text;
} files[] = {
	{ "/", "text/html; charset=utf-8", page_html },
	{ "/page.css", "text/css; charset=utf-8", page_css },
	{ "/page.js", "text/javascript; charset=utf-8", page_js },
};

static void say(struct http_request *request, unsigned status, const char *line)
{
	http_respond(request, status, TYPE_TEXT, g_string_append_c(g_string_new(line), '\n'));
}

static void serve_health(struct daemon *daemon, struct http_request *request)
{
	if (daemon->is_stopping)
		say(request, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping");
	else
		say(request, MHD_HTTP_OK, "ok");
}

static void serve_readiness(struct daemon *daemon, struct http_request *request)
{
	struct twin_status status = daemon_status(daemon);

	if (status.not_ready)
		say(request, MHD_HTTP_SERVICE_UNAVAILABLE, status.not_ready);
	else
		say(request, MHD_HTTP_OK, TWIN_READY_TEXT);
}

static void serve_metrics(struct daemon *daemon, struct http_request *request)
{
	json_auto_t *status = status_report(daemon);

	http_respond(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
		     metrics_text(daemon->runtime, status));
}

static void serve_status(struct daemon *daemon, struct http_request *request)
{
	http_respond(request, MHD_HTTP_OK, TYPE_JSON, json_to_text(status_report(daemon)));
}

static const struct {
	const char *path;
	void (*serve)(struct daemon *daemon, struct http_request *request);
} reports[] = {
	{ "/healthz", serve_health },
	{ "/readyz", serve_readiness },
	{ "/metrics", serve_metrics },
	{ API_PREFIX "status", serve_status },
};

static void finish_listing(void *request, GString *text)
{
	if (text)
		http_respond(request, MHD_HTTP_OK, TYPE_JSON, text);
	else
		say(request, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping");
}

static uint64_t number_parameter(struct http_request *request, const char *name, uint64_t fallback)
{
	const char *text = http_parameter(request, name);

	return text ? g_ascii_strtoull(text, NULL, 0) : fallback;
}

static void serve_listing(struct daemon *daemon, struct http_request *request, list_rows *list)
{
	listing_queue_add(daemon->listing_queue,
			  &(struct listing_request){ list, number_parameter(request, "first", 0),
						     number_parameter(request, "last", UINT64_MAX),
						     finish_listing, request });
}

static void serve(void *context, struct http_request *request, const char *path)
{
	list_rows *list = g_str_has_prefix(path, API_PREFIX)
				  ? listing_named(path + strlen(API_PREFIX))
				  : NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		if (g_str_equal(files[i].path, path)) {
			http_respond(request, MHD_HTTP_OK, files[i].type,
				     g_string_new(files[i].text));
			return;
		}
	for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
		if (g_str_equal(reports[i].path, path)) {
			reports[i].serve(context, request);
			return;
		}
	if (list)
		serve_listing(context, request, list);
	else
		say(request, MHD_HTTP_NOT_FOUND, "There is no such page.");
}

static void count_dropped(void *context, unsigned clients)
{
	counter_add(((struct daemon *)context)->runtime, &http_clients_dropped, clients);
}

struct http_server *pages_open(struct daemon *daemon, char **error)
{
	const struct http_setup setup = { "http_listen",
					  daemon->config->http_listen,
					  { serve, count_dropped, daemon },
					  ACCEPTS_PER_S,
					  .ask_within_ms = ASK_WITHIN_MS };

	return http_server_open(event_loop_uv(daemon->loop), &setup, error);
}
