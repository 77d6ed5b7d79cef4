#include "sm/sweep/home_switch.h"

/* Nothing is concluded from a switch that we have yet to write, or that has restarted. */
static bool has_named_us(const struct subnet *subnet, const struct port *facing)
{
	unsigned sm_lid = subnet_state(subnet)->subnet.sm_lid;

	if (subnet_config(subnet)->master_sm_lid)
		return node_route(facing->node, sm_lid) == facing->number;
	return sm_lid && facing->node->ports->info.sm_lid == sm_lid;
}

static const struct port *facing_port(const struct subnet *subnet)
{
	const struct port *own = subnet_own_port(subnet);

	return own && far_switch(own) && has_named_us(subnet, own->far) ? own->far : NULL;
}

static bool is_fence(const struct subnet *subnet, const struct port_info *info)
{
	return info->sm_lid && info->sm_lid != subnet_state(subnet)->subnet.sm_lid;
}

static void on_read(void *context, const struct smp_result *result)
{
	struct home_switch *home = context;
	const struct port *facing = facing_port(home->subnet);
	unsigned sm_lid = subnet_state(home->subnet)->subnet.sm_lid;
	struct port_info info;

	home->is_asked = false;
	if (result->error || !facing || facing->node->record.guid != result->target.port.node_guid)
		return;
	if (result->attribute == SMP_LFT) {
		unsigned number = result->data[sm_lid % LFT_BLOCK_SIZE];

		home->names_another = number && number != LFT_NO_ROUTE && number != facing->number;
	} else {
		wire_decode(&port_info_layout, result->data, &info);
		home->names_another |= is_fence(home->subnet, &info);
	}
	if (!home->names_another)
		home->ours_us = home->asked_us;
}

void home_switch_check(struct home_switch *home)
{
	const struct port *facing = facing_port(home->subnet);
	unsigned moving_lid = subnet_config(home->subnet)->master_sm_lid;

	if (!facing || home->is_asked || home->names_another)
		return;
	home->is_asked = true;
	home->asked_us = runtime_now_us(subnet_runtime(home->subnet));
	subnet_send(home->subnet,
		    &(struct smp_request){ .target.port.node_guid = facing->node->record.guid,
					   .attribute = moving_lid ? SMP_LFT : SMP_PORT_INFO,
					   .modifier = moving_lid / LFT_BLOCK_SIZE,
					   .done = on_read,
					   .context = home });
}

static bool is_being_checked(const struct home_switch *home)
{
	const struct subnet *subnet = home->subnet;

	return home->is_asked ||
	       (home->asked_us && runtime_now_us(subnet_runtime(subnet)) - home->asked_us <
					  subnet_config(subnet)->ha_dead_after_ms * US_PER_MS);
}

void home_switch_overhear(struct home_switch *home, const struct port *port,
			  const struct port_info *info)
{
	if (port->number || subnet_config(home->subnet)->master_sm_lid || !is_being_checked(home))
		return;

	const struct port *facing = facing_port(home->subnet);

	if (facing && facing->node == port->node && is_fence(home->subnet, info))
		home->names_another = true;
}

bool home_switch_is_ours_since(const struct home_switch *home, uint64_t since_us)
{
	return !home->names_another && (home->ours_us >= since_us || !facing_port(home->subnet));
}

bool home_switch_owes_fence(const struct subnet *subnet, const struct port *predecessor)
{
	const struct node *node = far_switch(predecessor);
	unsigned sm_lid = subnet_state(subnet)->subnet.sm_lid;

	if (!node)
		return false;
	if (subnet_config(subnet)->master_sm_lid)
		return node_route(node, sm_lid) == predecessor->far->number;
	return node->ports->info.sm_lid != sm_lid;
}
