#include "ha/daemon/listings/listing.h"
#include "ha/daemon/recent_events.h"

bool list_events(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct past_event *event = recent_events_from(daemon->recent_events, owner);

	if (!event)
		return false;
	json_array_append_new(rows,
			      json_pack("{s:I, s:o, s:s, s:s, s:s}", "number", (json_int_t)*owner,
					"time", time_json(event->real_time_us), "level",
					log_level_name(event->level), "event", event->name, "text",
					event->text));
	return true;
}
