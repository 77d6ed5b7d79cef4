#include "tests/sim/bad_links.h"

#include "sm/fabric/subnet.h"

const struct port *as_known(struct sim *sim, const struct sim_port *port)
{
	return state_port(masters_state(sim), port->device->guid, port->number);
}

bool is_quarantined(struct sim *sim, const struct sim_port *port)
{
	return as_known(sim, port) && link_quarantine(as_known(sim, port));
}

unsigned count_quarantined(struct sim *sim)
{
	unsigned count = 0;

	EACH_QUARANTINE(record, masters_state(sim))
		count += record->in_force;
	return count;
}

static bool sends_by(const struct sim_port *port)
{
	const struct device *device = port->device;

	for (unsigned lid = 1; lid <= device->switch_info.lft_top; lid++)
		if (switch_route(device, lid) == port->number)
			return true;
	for (unsigned mlid = MLID_FIRST; mlid < MLID_FIRST + GROUP_IDS; mlid++)
		if (switch_forwards(device, mlid, port->number))
			return true;
	return false;
}

bool carries_routes(const struct sim_port *isl)
{
	return sends_by(isl) || sends_by(isl->far);
}

void set_loss(struct sim_port *port, unsigned percent)
{
	port->loss = port->far->loss = percent;
}

struct sim_port *first_uplink(struct sim *sim)
{
	const struct port *standby = as_known(sim, sim_standby(sim)->port);
	struct dr_path path;

	EXPECT(sim, dr_routes_to(subnet_routes(masters_subnet(sim)), standby, &path));
	return &sim_master(sim)->port->far->device->ports[path.ports[1]];
}

void expect_avoided(struct sim *sim, struct sim_port *isl, uint64_t within_us)
{
	AWAIT(sim, is_quarantined(sim, isl) && !carries_routes(isl), within_us);
	sim_settle(sim);
	EXPECT(sim, count_quarantined(sim) == 1 && !carries_routes(isl));
	EXPECT(sim, head_alarm(sim_master(sim), "bad_link"));
}
