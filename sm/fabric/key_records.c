#include "sm/fabric/key_records.h"

#include "sm/base/alarm.h"

ALARM(m_key_per_port_refused, ALARM_FABRIC,
      "Upgrade the other twin, and reload. Until then every port is given m_key itself.");

/* Once ports hold such keys, it is too late to refuse. */
static bool is_refused(const struct subnet *subnet)
{
	return m_keys_are_per_port(subnet_config(subnet)) &&
	       !g_tree_nnodes(subnet_state(subnet)->port_keys) &&
	       barrier_twin_is_older(subnet_barrier(subnet));
}

static bool gives_own_keys(const struct subnet *subnet)
{
	return m_keys_are_per_port(subnet_config(subnet)) && !is_refused(subnet);
}

void key_records_plan_shared(const struct subnet *subnet, struct subnet_record *record)
{
	alarm_set(subnet_runtime(subnet), &m_key_per_port_refused,
		  is_refused(subnet) ? "m_key_per_port is not in force, since the other twin's "
				       "release cannot reach a port that has a key of its own"
				     : NULL);
	if (!gives_own_keys(subnet) && record->m_key != subnet_config(subnet)->m_key) {
		record->previous_m_key = record->m_key;
		record->m_key = subnet_config(subnet)->m_key;
	}
}

static struct neighbor_record cable_from(const struct port *near)
{
	return (struct neighbor_record){ management_port(near)->guid, near->number,
					 management_port(near->far)->guid, near->far->number };
}

/* Or whoever is plugged in where the port was would be sent its key. */
static void forget_former_place(struct state *state, const struct neighbor_record *cable)
{
	const struct neighbor_record *former = state_neighbor(state, cable->guid, cable->number);
	const struct neighbor_record *back =
		former ? state_neighbor(state, former->far_guid, former->far_number) : NULL;
	const struct port_key_record *key = state_port_key(state, cable->guid);

	if (!back || back->far_guid != cable->guid || back->far_number != cable->number ||
	    (back->guid == cable->far_guid && back->number == cable->far_number))
		return;
	if (key && !key->is_switch)
		state_put_neighbor(state,
				   &(struct neighbor_record){ back->guid, .number = back->number });
	else
		state_remove_neighbor(state, back);
}

static bool record_cable(struct state *state, const struct port *near)
{
	struct neighbor_record cable = cable_from(near);

	forget_former_place(state, &cable);
	return state_put_neighbor(state, &cable);
}

static bool hides_key(const struct port *port)
{
	return !port->info.m_key && port->info.m_key_protection == PROTECT_HIDES_KEY;
}

static bool record_key(struct subnet *subnet, const struct port *port)
{
	const struct config *config = subnet_config(subnet);
	struct state *state = subnet_state(subnet);
	const struct port_key_record *known = state_port_key(state, port->guid);

	if (!known && !gives_own_keys(subnet))
		return false;

	struct port_key_record record = { port->guid, port->info.m_key,
					  .is_switch = !port->number };

	if (known)
		record = *known;
	else if (hides_key(port))
		record.held = m_key_to_try(config, state, port, 0);
	record.given = m_key_configured(config, port->guid);
	if (known && known->given != record.given && known->given != known->held)
		record.unconfirmed = known->given;
	return state_put_port_key(state, &record);
}

bool key_records_plan(struct subnet *subnet, const struct port *port)
{
	struct state *state = subnet_state(subnet);
	bool has_changed = port->guid && record_key(subnet, port);

	if (port->far && gives_own_keys(subnet)) {
		has_changed |= record_cable(state, port);
		has_changed |= record_cable(state, port->far);
	}
	return has_changed;
}

/* A cable's record from one end leads to the key of the other, and stays while that has one. */
static void forget_port(struct state *state, const struct port *port)
{
	state_remove_port_key(state, &(struct port_key_record){ .guid = port->guid });
	EACH_PORT(end, port->node)
		if (end->far && management_port(end) == port) {
			struct neighbor_record inward = cable_from(end->far),
					       outward = cable_from(end);

			state_remove_neighbor(state, &inward);
			if (!state_port_key(state, outward.far_guid))
				state_remove_neighbor(state, &outward);
		} else if (management_port(end) == port) {
			const struct neighbor_record *place =
				state_neighbor(state, port->guid, end->number);

			if (place && !place->far_guid)
				state_remove_neighbor(state, place);
		}
}

void key_records_follow(struct subnet *subnet, const struct port *port)
{
	const struct config *config = subnet_config(subnet);
	struct state *state = subnet_state(subnet);
	const struct port_key_record *known = state_port_key(state, port->guid);
	uint64_t held = port->info.m_key;

	/* Our own port shows whether another manager has given m_key itself to the whole fabric. */
	if (!known && port->guid == subnet_own_guid(subnet) && m_keys_are_per_port(config) &&
	    held == config->m_key && !state->subnet.m_key) {
		struct subnet_record record = state->subnet;

		record.m_key = held;
		state_put_subnet(state, &record);
	}
	if (!known || !subnet_barrier(subnet) || hides_key(port))
		return;
	if (!m_keys_are_per_port(config) && held == config->m_key && held == known->given)
		forget_port(state, port);
	else
		state_put_port_key(state, &(struct port_key_record){
						  port->guid, held, known->given, known->is_switch,
						  held == known->given ? 0 : known->unconfirmed });
}
