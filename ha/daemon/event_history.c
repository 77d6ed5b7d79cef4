#include "ha/daemon/event_history.h"

struct event_history {
	struct past_event ring[EVENTS_KEPT];
	uint64_t count;
};

struct event_history *event_history_new(void)
{
	return g_new0(struct event_history, 1);
}

void event_history_free(struct event_history *history)
{
	for (size_t i = 0; i < EVENTS_KEPT; i++)
		g_free(history->ring[i].text);
	g_free(history);
}

void event_history_add(struct event_history *history, const struct log_line *line)
{
	struct past_event *event = &history->ring[history->count++ % EVENTS_KEPT];

	g_free(event->text);
	*event = (struct past_event){ g_get_real_time(), line->event, line->level,
				      g_strdup(line->text) };
}

const struct past_event *event_history_from(const struct event_history *history, uint64_t *number)
{
	*number = MAX(*number, history->count - MIN(history->count, EVENTS_KEPT));
	return *number < history->count ? &history->ring[*number % EVENTS_KEPT] : NULL;
}
