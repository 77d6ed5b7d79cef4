#include "ha/daemon/http/pages.h"

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/event_loop.h"
#include "ha/daemon/http/metrics.h"
#include "ha/daemon/http/port_metrics.h"
#include "ha/daemon/listings/listing.h"
#include "ha/daemon/listings/listing_queue.h"
#include "ha/daemon/status_report.h"
#include "sm/base/counter.h"
#include "sm/base/text.h"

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

static void finish_metrics(void *request, GString *text)
{
	if (text)
		http_respond(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
			     text);
	else
		say(request, MHD_HTTP_SERVICE_UNAVAILABLE, "stopping");
}

static void serve_metrics(struct daemon *daemon, struct http_request *request)
{
	json_auto_t *status = status_report(daemon);
	GString *text = metrics_text(daemon->runtime, status);

	if (daemon->config->perfmgr_port_metrics && daemon_traffic(daemon))
		listing_queue_add_text(daemon->listing_queue, port_metrics_new(), text,
				       finish_metrics, request);
	else
		finish_metrics(request, text);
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

/* Leaves the number alone if the request has no such parameter. */
static bool read_number(struct http_request *request, const char *name, uint64_t *number)
{
	const char *text = http_parameter(request, name);

	return !text || parse_typed_number(text, number);
}

static void serve_listing(struct daemon *daemon, struct http_request *request, list_rows *list)
{
	uint64_t first = 0, last = UINT64_MAX;

	if (read_number(request, "first", &first) && read_number(request, "last", &last))
		listing_queue_add(daemon->listing_queue, listing_cursor_new(list, first, last),
				  finish_listing, request);
	else
		say(request, MHD_HTTP_BAD_REQUEST, "first and last must be numbers.");
}

/* Commands that only read, and take a filter. A standby passes on those that it must. */
static const char *const filtered_listings[] = { "link_hosts", "members", "routes",
						 "services",   "traffic", NULL };

struct http_client {
	struct control_client client;
	struct http_request *request;
};

static void answer_client(struct control_client *client, bool is_refusal, GString *value)
{
	g_autofree struct http_client *asker = (struct http_client *)client;

	if (is_refusal)
		g_string_append_c(g_string_prepend(value, "{\"error\":"), '}');
	http_respond(asker->request, is_refusal ? MHD_HTTP_CONFLICT : MHD_HTTP_OK, TYPE_JSON,
		     value);
}

static void serve_filtered(struct daemon *daemon, struct http_request *request, const char *name)
{
	static const char *const parameters[] = { "node", "group", "limit", "first" };
	json_auto_t *command = json_pack("{s:s}", "command", name);
	struct http_client *asker = g_new(struct http_client, 1);

	*asker = (struct http_client){ { answer_client }, request };
	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
		const char *raw = http_parameter(request, parameters[i]);
		g_autofree char *text = raw ? text_printable(raw) : NULL;

		if (text)
			json_object_set_new(command, parameters[i], json_string(text));
	}
	commands_run(daemon, &asker->client, name, command);
}

static void serve(void *context, struct http_request *request, const char *path)
{
	const char *name = g_str_has_prefix(path, API_PREFIX) ? path + strlen(API_PREFIX) : "";
	list_rows *list = listing_named(name);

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
	else if (g_strv_contains(filtered_listings, name))
		serve_filtered(context, request, name);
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
