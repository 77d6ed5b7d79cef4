#include "sm/base/alarm.h"

#include "sm/base/log.h"
#include "sm/base/text.h"

LOG_EVENT(alarm_raised, LEVEL_ERROR, 60);
LOG_EVENT(alarm_cleared, LEVEL_INFO, 60);

/* One for each alarm. */
struct alarms {
	char *text;
	uint64_t since_us;
};

struct alarms *alarms_new(void)
{
	return g_new0(struct alarms, LINKER_SET_SIZE(alarms));
}

void alarms_free(struct alarms *raised)
{
	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++)
		g_free(raised[i].text);
	g_free(raised);
}

static struct alarms *standing_of(const struct runtime *runtime, const struct alarm *alarm)
{
	return &runtime->alarms[LINKER_SET_INDEX(alarms, alarm)];
}

void alarm_raise(struct runtime *runtime, const struct alarm *alarm, const char *format, ...)
{
	struct alarms *standing = standing_of(runtime, alarm);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *text = text_printable(raw);

	if (!g_strcmp0(text, standing->text))
		return;
	if (!standing->text)
		standing->since_us = runtime_now_us(runtime);
	log_emit(runtime, &alarm_raised, "%s: %s. %s", alarm->name, text, alarm->advice);
	g_free(standing->text);
	standing->text = g_steal_pointer(&text);
}

void alarm_clear(struct runtime *runtime, const struct alarm *alarm)
{
	g_autofree char *text = g_steal_pointer(&standing_of(runtime, alarm)->text);

	if (text)
		log_emit(runtime, &alarm_cleared, "%s is over (it was: %s)", alarm->name, text);
}

void alarm_set(struct runtime *runtime, const struct alarm *alarm, const char *text)
{
	if (text && *text)
		alarm_raise(runtime, alarm, "%s", text);
	else
		alarm_clear(runtime, alarm);
}

void alarm_clear_scope(struct runtime *runtime, enum alarm_scope scope)
{
	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++)
		if (LINKER_SET_AT(alarms, i)->scope == scope)
			alarm_clear(runtime, LINKER_SET_AT(alarms, i));
}

const char *alarm_text(const struct runtime *runtime, const struct alarm *alarm)
{
	return standing_of(runtime, alarm)->text;
}

uint64_t alarm_since_us(const struct runtime *runtime, const struct alarm *alarm)
{
	return standing_of(runtime, alarm)->since_us;
}

const struct alarm *alarm_named(const char *name)
{
	for (size_t i = 0; i < LINKER_SET_SIZE(alarms); i++)
		if (g_str_equal(LINKER_SET_AT(alarms, i)->name, name))
			return LINKER_SET_AT(alarms, i);
	return NULL;
}
