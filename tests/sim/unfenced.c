#include "tests/sim/unfenced.h"

const struct sim_port *master_port;

bool loses_both_fences(const struct packet *packet)
{
	return packet_is_between_managers(packet) ||
	       (is_set(packet) && packet->from != master_port &&
		packet->to->device == master_port->far->device);
}

bool loses_smps_to_masters_switch(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->from != master_port &&
	       packet->to->device == master_port->far->device;
}

bool is_set(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->header.method == METHOD_SET;
}

bool loses_all_that_the_peer_writes(const struct packet *packet)
{
	return packet_is_between_managers(packet) ||
	       (is_set(packet) && packet->from != master_port);
}

struct head *idle_master(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	master_port = sim_master(sim)->port;
	return sim_master(sim);
}
