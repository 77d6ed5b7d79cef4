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

G_GNUC_PRINTF(4, 0)
static void emit(struct runtime *runtime, const struct log_event *event, bool is_logged,
		 const char *format, va_list arguments)
{
	const struct platform *platform = &runtime->platform;
	struct log *log = &runtime->log[LINKER_SET_INDEX(log_events, event)];
	bool is_printed = is_logged && spend_budget(log, event, runtime_now_us(runtime));
	bool is_kept = platform->write_history && (is_printed || event->is_history);

	log->count += is_logged;
	log->folded += is_logged && !is_printed;
	if (!is_printed && !is_kept)
		return;

	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *text = text_printable(raw);
	g_autofree char *with_count =
		is_printed && log->folded
			? g_strdup_printf("%s (and %" PRIu64 " more like it)", text, log->folded)
			: NULL;
	struct log_line line = { event->name, event->level, with_count ? with_count : text };

	if (is_printed) {
		log->folded = 0;
		platform->write_log(platform->context, &line);
	}
	if (event->is_history)
		line.text = text;
	if (is_kept)
		platform->write_history(platform->context, &line);
}

void log_emit(struct runtime *runtime, const struct log_event *event, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	emit(runtime, event, true, format, arguments);
	va_end(arguments);
}

void log_record(struct runtime *runtime, const struct log_event *event, bool is_logged,
		const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	emit(runtime, event, is_logged, format, arguments);
	va_end(arguments);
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
