/*
 * Turns move to the last-hop VL before any moves off it, since only those that stay on the usual VL
 * under both plans are known to close no credit loop with those that are to join them.
 */
#include "sm/program/last_hop_writer.h"

struct last_hop_writer {
	struct subnet *subnet;
	struct port_writer *port_writer;
	void (*done)(void *context, enum last_hop_result result);
	void *context;

	const struct route_plan *plan;
	enum {
		STEP_NONE,
		STEP_ADD,
		STEP_REMOVE,
	} step;
	bool awaits_ports;
};

static bool has_status(const struct port *port, enum last_hop_vl_status status)
{
	return port_last_hop_vl(port) && port_last_hop_vl(port)->status == status;
}

static void put_pending(struct state *state, const struct port *port, struct port_mask inputs)
{
	state_put_last_hop_vl(state,
			      &(struct last_hop_vl_record){ port->node->record.guid, port->number,
							    inputs, LAST_HOP_VL_PENDING });
}

/*
 * A master whose release lacks the records drops them, and leaves the tables as they were. So the
 * first plan to need last-hop VLs has those of every link between switches written.
 */
static void distrust_if_unknown(struct state *state)
{
	EACH_SWITCH(node, state)
		EACH_PORT(port, node)
			if (port_last_hop_vl(port))
				return;
	EACH_SWITCH(node, state)
		EACH_PORT(port, node)
			if (far_switch(port))
				put_pending(state, port, (struct port_mask){ 0 });
}

static void write_port(struct last_hop_writer *writer, const struct port *port,
		       struct port_mask inputs)
{
	const struct last_hop_vl_record *record = port_last_hop_vl(port);
	struct port_mask held = record ? record->inputs : (struct port_mask){ 0 };

	if (has_status(port, LAST_HOP_VL_REFUSED))
		return;
	if (writer->step == STEP_ADD)
		port_mask_add(&inputs, &held);
	if (memcmp(&inputs, &held, sizeof held) != 0)
		put_pending(subnet_state(writer->subnet), port, inputs);
	if (has_status(port, LAST_HOP_VL_PENDING) && port_can_be_written(port)) {
		port_writer_request(writer->port_writer, port, PORT_OP_QOS);
		writer->awaits_ports = true;
	}
}

static void write_all(struct last_hop_writer *writer)
{
	for (size_t at = 0; at < writer->plan->switch_count; at++) {
		const struct route_switch *sw = &writer->plan->switches[at];
		const struct node *node = state_node(subnet_state(writer->subnet), sw->guid);

		if (!node || sw->is_unwritable ||
		    !(sw->last_hop_inputs || node_may_have_last_hop_vl(node)))
			continue;
		EACH_PORT(port, node)
			write_port(writer, port,
				   sw->last_hop_inputs ? sw->last_hop_inputs[port->number]
						       : (struct port_mask){ 0 });
	}
}

/* The record of a port outlives its link. No plan counts the VLs of one that is not Active. */
static bool needs_last_hop_vl(const struct route_plan *plan, uint32_t at, uint8_t port)
{
	const struct route_link *link = route_plan_far_end(plan, at, port);

	return link && link->avoidance != UINT8_MAX &&
	       !port_mask_is_empty(&plan->switches[at].last_hop_inputs[port]);
}

static enum last_hop_result result_of(const struct last_hop_writer *writer)
{
	enum last_hop_result result = LAST_HOPS_WRITTEN;

	for (size_t at = 0; at < writer->plan->switch_count; at++) {
		const struct route_switch *sw = &writer->plan->switches[at];
		const struct node *node = state_node(subnet_state(writer->subnet), sw->guid);

		if (!node || !sw->last_hop_inputs)
			continue;
		EACH_PORT(port, node) {
			if (!needs_last_hop_vl(writer->plan, at, port->number))
				continue;
			if (has_status(port, LAST_HOP_VL_REFUSED))
				return LAST_HOPS_REFUSED;
			if (has_status(port, LAST_HOP_VL_PENDING))
				result = LAST_HOPS_LATE;
		}
	}
	return result;
}

static void advance(struct last_hop_writer *writer)
{
	while (!writer->awaits_ports && writer->step != STEP_REMOVE) {
		writer->step++;
		write_all(writer);
		/* Tasks that are late already will not be heard of again. */
		writer->awaits_ports &= !port_writer_has_settled(writer->port_writer, SMP_NORMAL);
	}
	if (writer->awaits_ports)
		return;
	writer->step = STEP_NONE;
	writer->done(writer->context, result_of(writer));
}

void last_hop_writer_start(struct last_hop_writer *writer, const struct route_plan *plan)
{
	last_hop_writer_stop(writer);
	writer->plan = plan;
	if (!route_plan_uses_last_hop_vl(plan)) {
		writer->done(writer->context, LAST_HOPS_WRITTEN);
		return;
	}
	distrust_if_unknown(subnet_state(writer->subnet));
	advance(writer);
}

void last_hop_writer_resume(struct last_hop_writer *writer)
{
	if (!writer->step || !port_writer_has_settled(writer->port_writer, SMP_NORMAL))
		return;
	writer->awaits_ports = false;
	advance(writer);
}

void last_hop_writer_finish(struct last_hop_writer *writer)
{
	if (writer->plan)
		write_all(writer);
	last_hop_writer_stop(writer);
}

void last_hop_writer_stop(struct last_hop_writer *writer)
{
	writer->plan = NULL;
	writer->step = STEP_NONE;
	writer->awaits_ports = false;
}

struct last_hop_writer *
last_hop_writer_new(struct subnet *subnet, struct port_writer *port_writer,
		    void (*done)(void *context, enum last_hop_result result), void *context)
{
	struct last_hop_writer *writer = g_new(struct last_hop_writer, 1);

	*writer = (struct last_hop_writer){ subnet, port_writer, done, .context = context };
	return writer;
}

void last_hop_writer_free(struct last_hop_writer *writer)
{
	g_free(writer);
}
