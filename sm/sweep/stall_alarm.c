#include "sm/sweep/stall_alarm.h"

#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "sm/model/names.h"

ALARM(stalled_sweep, ALARM_FABRIC, "Look in the log for nodes that do not answer.");

#define STALL_US (60 * US_PER_S)
#define CHECK_US US_PER_S

struct stall_alarm {
	struct sweep_setup setup;
	const struct sweep *full, *targeted;
	const struct multicast *multicast;
	struct timer check;
};

static const struct port *unreadable_port(const struct stall_alarm *alarm, uint64_t before_us)
{
	const struct port *port = discovery_failing_port(sweep_discovery(alarm->full), before_us);

	return port ? port : discovery_failing_port(sweep_discovery(alarm->targeted), before_us);
}

static void check(void *context)
{
	struct stall_alarm *alarm = context;
	const struct config *config = subnet_config(alarm->setup.subnet);
	struct runtime *runtime = subnet_runtime(alarm->setup.subnet);
	uint64_t before_us = MAX(runtime_now_us(runtime), STALL_US) - STALL_US;
	const struct node *node = rerouter_failing_switch(alarm->setup.rerouter, before_us);
	const struct port *port = port_writer_failing_port(alarm->setup.port_writer, before_us);
	const struct node *lacking_mft =
		alarm->multicast ? multicast_failing_switch(alarm->multicast, before_us) : NULL;
	const struct port *unread = unreadable_port(alarm, before_us);
	const struct sweep *sweep =
		sweep_busy_since_us(alarm->full) < before_us ? alarm->full : alarm->targeted;

	timer_start(&alarm->check, CHECK_US);
	if (node)
		alarm_raise(runtime, &stalled_sweep,
			    "the routes of %s could not be written for a minute",
			    node_name(config, node).text);
	else if (port)
		alarm_raise(runtime, &stalled_sweep, "%s could not be configured for a minute",
			    port_name(config, port).text);
	else if (lacking_mft)
		alarm_raise(runtime, &stalled_sweep,
			    "the multicast table of %s could not be written for a minute",
			    node_name(config, lacking_mft).text);
	else if (unread)
		alarm_raise(runtime, &stalled_sweep, "every scan of %s has failed for a minute",
			    port_name(config, unread).text);
	else if (sweep_busy_since_us(sweep) >= before_us)
		alarm_clear(runtime, &stalled_sweep);
	else if (sweep_awaits(sweep))
		alarm_raise(runtime, &stalled_sweep,
			    "a sweep has taken over a minute, and is waiting for %s",
			    sweep_awaits(sweep));
}

struct stall_alarm *stall_alarm_new(const struct sweep_setup *setup, const struct sweep *full,
				    const struct sweep *targeted)
{
	struct stall_alarm *alarm = g_new(struct stall_alarm, 1);

	*alarm = (struct stall_alarm){ *setup, full, .targeted = targeted };
	timer_init(&alarm->check, subnet_runtime(setup->subnet), check, alarm);
	timer_start(&alarm->check, STALL_US);
	return alarm;
}

void stall_alarm_watch_multicast(struct stall_alarm *alarm, const struct multicast *multicast)
{
	alarm->multicast = multicast;
}

void stall_alarm_free(struct stall_alarm *alarm)
{
	timer_stop(&alarm->check);
	g_free(alarm);
}
