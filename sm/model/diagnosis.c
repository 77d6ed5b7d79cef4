#include "sm/model/diagnosis.h"

#include "sm/model/port_qos.h"

#include <string.h>

static bool may_receive_multicast(const struct port *port)
{
	const struct node *sender = far_switch(port);
	unsigned number = port->far->number;

	/* A host may send to any group, joined or not. */
	if (!sender)
		return true;
	for (unsigned i = 0; i < node_mft_blocks(sender); i++) {
		const struct mft_block *block =
			node_mft_block(sender, i, number / MFT_PORTS_PER_POSITION);

		for (unsigned entry = 0; block && entry < MFT_BLOCK_SIZE; entry++)
			if (block->masks[entry] >> number % MFT_PORTS_PER_POSITION & 1)
				return true;
	}
	return false;
}

static bool may_send_by(const uint8_t *block, uint8_t egress)
{
	return block ? memchr(block, egress, LFT_BLOCK_SIZE) != NULL : egress == LFT_NO_ROUTE;
}

/* The first LID that may come in by this port and that the switch sends to `egress`, or zero. */
static unsigned first_lid_sent_to(const struct state *state, const struct port *port,
				  uint8_t egress)
{
	const struct node *sender = far_switch(port);

	for (unsigned first = 0; first < state->endports_by_lid->len; first += LFT_BLOCK_SIZE) {
		const uint8_t *here = node_lft_block(port->node, first / LFT_BLOCK_SIZE);

		if (!may_send_by(here, egress) ||
		    (sender && !may_send_by(node_lft_block(sender, first / LFT_BLOCK_SIZE),
					    port->far->number)))
			continue;
		for (unsigned lid = MAX(first, 1);
		     lid < MIN(first + LFT_BLOCK_SIZE, state->endports_by_lid->len); lid++)
			if ((here ? here[lid - first] : LFT_NO_ROUTE) == egress &&
			    (sender ? node_route(sender, lid) == port->far->number
				    : state_lid_holder(state, lid) != NULL))
				return lid;
	}
	return 0;
}

/* Returns -1 for none. */
static int first_dropped_sl(const struct config *config, const struct node *node)
{
	EACH_PORT(egress, node) {
		if (!config->qos || !egress->far)
			continue;

		struct qos_options tables = port_qos_tables(config, egress);

		for (int sl = 0; sl < QOS_SLS; sl++)
			if (tables.sl2vl.vls[sl] == QOS_VL_DROP)
				return sl;
	}
	return -1;
}

char *relay_error_causes(const struct config *config, const struct state *state,
			 const struct port *port)
{
	if (!node_is_switch(port->node) || !port->far)
		return g_strdup("nothing that the tables show");

	g_autoptr(GPtrArray) causes = g_ptr_array_new_with_free_func(g_free);
	unsigned unrouted = first_lid_sent_to(state, port, LFT_NO_ROUTE);
	unsigned returned = first_lid_sent_to(state, port, port->number);
	int sl = first_dropped_sl(config, port->node);

	if (may_receive_multicast(port))
		g_ptr_array_add(causes, g_strdup("multicast that no other port wants (harmless)"));
	if (unrouted)
		g_ptr_array_add(causes,
				g_strdup_printf("a LID with no route here, such as %u", unrouted));
	else if (!far_switch(port))
		g_ptr_array_add(causes, g_strdup("the host sending to a LID that nobody has"));
	if (sl >= 0)
		g_ptr_array_add(causes, g_strdup_printf("SL %d, which is mapped to no VL", sl));
	if (returned)
		g_ptr_array_add(causes, g_strdup_printf("packets for LID %u, which is routed back "
							"out of this port",
							returned));
	if (!causes->len)
		return g_strdup("nothing in today's tables; they may date from a change of routes");
	g_ptr_array_add(causes, NULL);
	return g_strjoinv("; or ", (char **)causes->pdata);
}
