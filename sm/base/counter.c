#include "sm/base/counter.h"

#include "sm/base/log.h"

uint64_t counter_value(const struct runtime *runtime, const char *name)
{
	for (size_t i = 0; i < LINKER_SET_SIZE(counters); i++)
		if (g_str_equal(LINKER_SET_AT(counters, i)->name, name))
			return runtime->counters[i];
	for (size_t i = 0; i < LINKER_SET_SIZE(log_events); i++)
		if (g_str_equal(LINKER_SET_AT(log_events, i)->name, name))
			return log_count(runtime, LINKER_SET_AT(log_events, i));
	g_error("no counter is named %s", name);
}
