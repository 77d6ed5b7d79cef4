#include "ha/daemon/recent_events.h"

struct recent_events {
	struct past_event ring[EVENTS_KEPT];
	uint64_t count;
};

struct recent_events *recent_events_new(void)
{
	return g_new0(struct recent_events, 1);
}

void recent_events_free(struct recent_events *recent)
{
	for (size_t i = 0; i < EVENTS_KEPT; i++)
		g_free(recent->ring[i].text);
	g_free(recent);
}

void recent_events_add(struct recent_events *recent, const struct log_line *line)
{
	struct past_event *event = &recent->ring[recent->count++ % EVENTS_KEPT];

	g_free(event->text);
	*event = (struct past_event){ g_get_real_time(), line->event, line->level,
				      g_strdup(line->text) };
}

const struct past_event *recent_events_from(const struct recent_events *recent, uint64_t *number)
{
	*number = MAX(*number, recent->count - MIN(recent->count, EVENTS_KEPT));
	return *number < recent->count ? &recent->ring[*number % EVENTS_KEPT] : NULL;
}
