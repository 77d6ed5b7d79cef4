#include "ha/daemon/history/history_exchange.h"

#include "ha/daemon/history/history.h"
#include "ha/daemon/history/peer_clock.h"
#include "ha/daemon/json_members.h"
#include "ha/peer.h"
#include "sm/base/counter.h"
#include "sm/base/timer.h"

COUNTER(history_lines_refused, "Lines of the other twin's history that were malformed.");

#define COPY_EVERY_US (10 * US_PER_S)
#define AWAIT_PEER_US (100 * US_PER_MS)
/* Between the messages of a storm, so that a heartbeat has little to queue behind. */
#define PAUSE_US (2 * US_PER_MS)

enum {
	/* Later ones are left to the copying. */
	MAX_UNSENT_LINES = 1 << 15,
	WORD_MAX = 64,
};

struct history_exchange {
	struct daemon *daemon;
	GQueue unsent;
	struct timer send, copy;
	struct peer_clock clock;
};

static bool peer_keeps_history(const struct daemon *daemon)
{
	return daemon->twin && daemon_status(daemon).feature_level >= FEATURES_POLICY;
}

static void send_dated(struct daemon *daemon, const char *topic, json_t *message)
{
	json_object_set_new(message, "date_us", json_integer(g_get_real_time()));
	peer_rpc_send(daemon, topic, message);
}

static void send_lines(void *context)
{
	struct history_exchange *exchange = context;
	json_auto_t *lines = json_array();

	while (exchange->unsent.length && json_array_size(lines) < HISTORY_PAGE_LINES)
		json_array_append_new(lines, g_queue_pop_head(&exchange->unsent));
	if (peer_keeps_history(exchange->daemon))
		send_dated(exchange->daemon, "history_lines", json_pack("{s:O}", "lines", lines));
	if (exchange->unsent.length)
		timer_start(&exchange->send, PAUSE_US);
}

void history_exchange_send(struct history_exchange *exchange, json_t *line)
{
	if (exchange->unsent.length < MAX_UNSENT_LINES)
		g_queue_push_tail(&exchange->unsent, json_incref(line));
	timer_start_within(&exchange->send, 0);
}

static bool is_well_formed(json_t *line)
{
	json_int_t run, serial, time_us;
	size_t level_size, event_size, text_size;
	const char *level, *event, *text;
	json_t *head;

	return !json_unpack(line, "[I, I, I, o, s%, s%, s%]", &run, &serial, &time_us, &head,
			    &level, &level_size, &event, &event_size, &text, &text_size) &&
	       time_us >= 0 && time_us <= HISTORY_LAST_US &&
	       (json_is_null(head) || json_is_string(head)) &&
	       MAX(json_string_length(head), MAX(level_size, event_size)) <= WORD_MAX &&
	       text_size <= HISTORY_TEXT_MAX;
}

void history_on_lines(struct daemon *daemon, const json_t *message)
{
	struct history_exchange *exchange = daemon->history_exchange;
	const json_t *lines = json_object_get(message, "lines");
	int64_t date_us = member_number(message, "date_us");

	if (!exchange || json_array_size(lines) > HISTORY_PAGE_LINES || date_us <= 0 ||
	    date_us > HISTORY_LAST_US) {
		counter_add(daemon->runtime, &history_lines_refused, json_array_size(lines));
		return;
	}

	int64_t behind_us = peer_clock_behind_us(&exchange->clock, g_get_real_time() - date_us);

	for (size_t i = 0; i < json_array_size(lines); i++) {
		json_t *line = json_array_get(lines, i), *time = json_array_get(line, LINE_TIME);

		if (!is_well_formed(line)) {
			counter_add(daemon->runtime, &history_lines_refused, 1);
			continue;
		}
		json_integer_set(time, MAX(json_integer_value(time) + behind_us, 0));
		history_add_copy(daemon->history, line);
	}
}

/* Copying the other twin's file */

static void ask_for_page(void *context, const json_t *progress, G_GNUC_UNUSED GString *rows,
			 const char *failure)
{
	struct daemon *daemon = context;

	if (!failure)
		peer_rpc_send(daemon, "history_page_request",
			      json_pack("{s:I, s:I, s:I}", "file", member_number(progress, "file"),
					"after", member_number(progress, "after"), "asked_us",
					(json_int_t)runtime_now_us(daemon->runtime)));
}

static void begin_copying(void *context)
{
	struct history_exchange *exchange = context;
	struct daemon *daemon = exchange->daemon;
	bool is_there = peer_keeps_history(daemon) && daemon_status(daemon).peer_is_heard;

	timer_start(&exchange->copy, is_there ? COPY_EVERY_US : AWAIT_PEER_US);
	if (is_there)
		history_ask(daemon->history, HISTORY_PROGRESS, NULL, ask_for_page, daemon);
}

void history_on_page(struct daemon *daemon, const json_t *message)
{
	struct history_exchange *exchange = daemon->history_exchange;
	size_t count = json_array_size(json_object_get(message, "lines"));

	if (!exchange)
		return;
	peer_clock_measure(&exchange->clock,
			   g_get_real_time() -
				   CLAMP(member_number(message, "date_us"), 0, HISTORY_LAST_US),
			   runtime_now_us(daemon->runtime) - member_number(message, "asked_us"));
	history_on_lines(daemon, message);
	if (member_number(message, "through") == member_number(message, "after"))
		return;
	timer_start(&exchange->copy, COPY_EVERY_US);
	history_ask(daemon->history, HISTORY_PROGRESS,
		    json_pack("{s:I, s:I, s:I}", "file", member_number(message, "file"), "after",
			      member_number(message, "after"), "through",
			      member_number(message, "through")),
		    count == HISTORY_PAGE_LINES ? ask_for_page : NULL, daemon);
}

struct page_request {
	struct daemon *daemon;
	json_int_t asked_us;
};

static void send_page(void *context, const json_t *page, G_GNUC_UNUSED GString *rows,
		      const char *failure)
{
	g_autofree struct page_request *request = context;

	if (failure)
		return;

	json_t *message = json_copy((json_t *)page);

	json_object_set_new(message, "asked_us", json_integer(request->asked_us));
	send_dated(request->daemon, "history_page", message);
}

void history_on_page_request(struct daemon *daemon, const json_t *message)
{
	struct page_request *request = g_new(struct page_request, 1);

	*request = (struct page_request){ daemon, member_number(message, "asked_us") };
	history_ask(daemon->history, HISTORY_PAGE,
		    json_pack("{s:I, s:I}", "file", member_number(message, "file"), "after",
			      member_number(message, "after")),
		    send_page, request);
}

void history_exchange_link_opened(struct history_exchange *exchange)
{
	exchange->clock = (struct peer_clock){ 0 };
	timer_start(&exchange->copy, AWAIT_PEER_US);
}

struct history_exchange *history_exchange_new(struct daemon *daemon)
{
	struct history_exchange *exchange = g_new0(struct history_exchange, 1);

	exchange->daemon = daemon;
	timer_init(&exchange->send, daemon->runtime, send_lines, exchange);
	timer_init(&exchange->copy, daemon->runtime, begin_copying, exchange);
	return exchange;
}

void history_exchange_free(struct history_exchange *exchange)
{
	timer_stop(&exchange->send);
	timer_stop(&exchange->copy);
	while (exchange->unsent.length)
		json_decref(g_queue_pop_head(&exchange->unsent));
	g_free(exchange);
}
