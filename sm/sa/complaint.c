#include "sm/sa/complaint.h"

/* IPoIB tries again every 16 s at the longest. */
#define LAPSE_US (60 * US_PER_S)

static void lapse(void *context)
{
	complaint_end(context);
}

void complaint_init(struct complaint *complaint, struct runtime *runtime, const struct alarm *alarm)
{
	*complaint = (struct complaint){ .runtime = runtime, .alarm = alarm };
	timer_init(&complaint->lapse, runtime, lapse, complaint);
}

void complaint_raise(struct complaint *complaint, const char *format, ...)
{
	if (!timer_is_running(&complaint->lapse)) {
		va_list arguments;

		va_start(arguments, format);
		g_autofree char *text = g_strdup_vprintf(format, arguments);
		va_end(arguments);

		alarm_raise(complaint->runtime, complaint->alarm, "%s", text);
	}
	timer_start(&complaint->lapse, LAPSE_US);
}

void complaint_end(struct complaint *complaint)
{
	timer_stop(&complaint->lapse);
	alarm_clear(complaint->runtime, complaint->alarm);
}
