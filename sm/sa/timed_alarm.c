#include "sm/sa/timed_alarm.h"

/* IPoIB tries again every 16 s at the longest. */
#define CLEAR_AFTER_US (60 * US_PER_S)

static void on_expiry(void *context)
{
	timed_alarm_clear(context);
}

void timed_alarm_init(struct timed_alarm *timed_alarm, struct runtime *runtime,
		      const struct alarm *alarm)
{
	*timed_alarm = (struct timed_alarm){ .runtime = runtime, .alarm = alarm };
	timer_init(&timed_alarm->expiry, runtime, on_expiry, timed_alarm);
}

void timed_alarm_raise(struct timed_alarm *timed_alarm, const char *format, ...)
{
	if (!timer_is_running(&timed_alarm->expiry)) {
		va_list arguments;

		va_start(arguments, format);
		g_autofree char *text = g_strdup_vprintf(format, arguments);
		va_end(arguments);

		alarm_raise(timed_alarm->runtime, timed_alarm->alarm, "%s", text);
	}
	timer_start(&timed_alarm->expiry, CLEAR_AFTER_US);
}

void timed_alarm_clear(struct timed_alarm *timed_alarm)
{
	timer_stop(&timed_alarm->expiry);
	alarm_clear(timed_alarm->runtime, timed_alarm->alarm);
}
