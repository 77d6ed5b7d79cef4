#include "sm/readers.h"

struct readers {
	struct health *health;
};

struct readers *readers_new(struct subnet *subnet,
			    void (*routes_affected)(void *context, bool link_returns),
			    void *context)
{
	struct readers *readers = g_new(struct readers, 1);

	*readers = (struct readers){ health_new(subnet, routes_affected, context) };
	return readers;
}

void readers_free(struct readers *readers)
{
	health_free(readers->health);
	g_free(readers);
}

void readers_config_changed(struct readers *readers)
{
	health_config_changed(readers->health);
}

bool readers_receive_response(struct readers *readers, const struct smp *smp, bool timed_out)
{
	return health_receive_probe(readers->health, smp, timed_out);
}

void readers_receive_performance(struct readers *readers, const struct mad_packet *packet)
{
	health_receive_counters(readers->health, packet);
}

struct health *readers_health(const struct readers *readers)
{
	return readers->health;
}
