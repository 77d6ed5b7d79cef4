#include "sm/base/log.h"

#include "sm/base/text.h"

#define MINUTE_US (60 * US_PER_S)

/* One for each event. */
struct log {
	uint64_t count, folded;
	uint64_t refilled_at_us; /* when the event will have its whole budget again */
};

struct log *log_new(void)
{
	return g_new0(struct log, LINKER_SET_SIZE(log_events));
}

void log_free(struct log *log)
{
	g_free(log);
}

static bool spend_budget(struct log *log, const struct log_event *event, uint64_t now_us)
{
	uint64_t refilled_at_us = MAX(log->refilled_at_us, now_us) + MINUTE_US / event->per_minute;

	if (refilled_at_us > now_us + MINUTE_US)
		return false;
	log->refilled_at_us = refilled_at_us;
	return true;
}

void log_emit(struct runtime *runtime, const struct log_event *event, const char *format, ...)
{
	struct log *log = &runtime->log[LINKER_SET_INDEX(log_events, event)];
	va_list arguments;

	log->count++;
	if (!spend_budget(log, event, runtime_now_us(runtime))) {
		log->folded++;
		return;
	}

	g_autoptr(GString) raw = g_string_new(NULL);

	va_start(arguments, format);
	g_string_vprintf(raw, format, arguments);
	va_end(arguments);
	if (log->folded)
		g_string_append_printf(raw, " (and %" PRIu64 " more like it)", log->folded);
	log->folded = 0;

	g_autofree char *text = text_printable(raw->str);
	struct log_line line = { event->name, event->level, text };

	runtime->platform.write_log(runtime->platform.context, &line);
}

uint64_t log_count(const struct runtime *runtime, const struct log_event *event)
{
	return runtime->log[LINKER_SET_INDEX(log_events, event)].count;
}

const char *log_level_name(enum log_level level)
{
	static const char *const names[] = { "info", "warning", "error" };

	return names[level];
}
