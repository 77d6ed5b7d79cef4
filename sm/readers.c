#include "sm/readers.h"

#include "sm/health/slow_link_alarm.h"

struct readers {
	struct subnet *subnet;
	struct health *health;
	struct slow_link_alarm *slow_link_alarm;
	struct traffic *traffic;
	struct baseline_watch *baseline;
};

static void follow_perfmgr(struct readers *readers)
{
	if (!subnet_config(readers->subnet)->perfmgr)
		g_clear_pointer(&readers->traffic, traffic_free);
	else if (readers->traffic)
		traffic_config_changed(readers->traffic);
	else
		readers->traffic = traffic_new(readers->subnet);
}

struct readers *readers_new(struct subnet *subnet,
			    void (*routes_affected)(void *context, bool link_returns),
			    void *context)
{
	struct readers *readers = g_new(struct readers, 1);

	*readers = (struct readers){ .subnet = subnet,
				     .health = health_new(subnet, routes_affected, context) };
	readers->slow_link_alarm = slow_link_alarm_new(subnet);
	follow_perfmgr(readers);
	readers->baseline = baseline_watch_new(subnet);
	return readers;
}

void readers_free(struct readers *readers)
{
	g_clear_pointer(&readers->traffic, traffic_free);
	baseline_watch_free(readers->baseline);
	slow_link_alarm_free(readers->slow_link_alarm);
	health_free(readers->health);
	g_free(readers);
}

void readers_config_changed(struct readers *readers)
{
	health_config_changed(readers->health);
	slow_link_alarm_review(readers->slow_link_alarm);
	follow_perfmgr(readers);
}

bool readers_receive_response(struct readers *readers, const struct smp *smp, bool timed_out)
{
	return health_receive_probe(readers->health, smp, timed_out);
}

void readers_receive_performance(struct readers *readers, const struct mad_packet *packet)
{
	health_receive_counters(readers->health, packet);
	if (readers->traffic)
		traffic_receive(readers->traffic, packet);
}

struct health *readers_health(const struct readers *readers)
{
	return readers->health;
}

const struct traffic *readers_traffic(const struct readers *readers)
{
	return readers->traffic;
}

struct baseline_watch *readers_baseline(const struct readers *readers)
{
	return readers->baseline;
}
