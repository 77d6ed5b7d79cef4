/*
 * A scan of a switch reads: NodeInfo, to be sure that the route still leads to it; port 0, for its
 * capabilities; SwitchInfo, clearing PortStateChange; and only then the other ports.
 */
#include "sm/discovery/discovery_private.h"
#include "sm/fabric/switch_info.h"
#include "sm/model/port_id.h"

#include <errno.h>

enum {
	WINDOWS_ASKED_AHEAD = 32
};

void switch_scan_end(struct discovery *discovery, uint64_t guid)
{
	struct node_scan *scan = discovery_scan_of(discovery, guid);
	bool again = scan->again;

	scan->under_way = scan->again = false;
	if (again)
		discovery_rescan(discovery, (struct port_id){ guid, 0 });
}

static void get_ports(struct discovery *discovery, uint64_t guid)
{
	const struct node *node = state_node(subnet_state(discovery->subnet), guid);
	unsigned count = node && node_is_switch(node) ? node->record.info.port_count : 0;

	/* Each switch starts elsewhere, or all spines would ask the same leaf at once. */
	for (unsigned i = 0; i < count; i++) {
		const struct port *port = &node->ports[1 + (mix64(guid) + i) % count];

		if (!port->far || !subnet_seeks_sms_only(discovery->subnet))
			discovery_get_port_info(discovery, port);
	}
}

static void read_ports(struct discovery *discovery, uint64_t guid)
{
	get_ports(discovery, guid);
	switch_scan_end(discovery, guid);
}

/* To ask every switch at once would hold a request for each port, and miss the cache. */
void switch_scans_resume(struct discovery *discovery)
{
	while (discovery->unread.length &&
	       discovery->awaited <
		       WINDOWS_ASKED_AHEAD * subnet_config(discovery->subnet)->max_wire_smps)
		read_ports(discovery,
			   ((struct node_scan *)g_queue_pop_head(&discovery->unread))->guid);
}

void switch_scan_begin(struct discovery *discovery, const struct node *node, bool is_identified)
{
	struct node_scan *scan = discovery_scan_of(discovery, node->record.guid);

	if (scan->under_way) {
		scan->again = true;
		return;
	}
	scan->begun = scan->under_way = true;
	scan->may_wait = is_identified;
	if (is_identified)
		discovery_get_port_info(discovery, node->ports);
	else
		discovery_identify_switch(scan);
	if (scan->is_new || scan->thorough)
		discovery_get_description(discovery, node->ports);
}

static void on_switch_info(void *context, uint64_t guid, int error, bool was_late)
{
	struct node_scan *scan = context;
	struct discovery *discovery = scan->discovery;
	const struct node *node = state_node(subnet_state(discovery->subnet), guid);

	if (error)
		discovery_note_failure(discovery, (struct smp_target){ { guid, 0 }, false }, error);
	else if (!discovery_is_read_only(discovery) && node->record.switch_info.port_state_change)
		discovery_retry(discovery, (struct port_id){ guid, 0 });
	if (!error && was_late)
		discovery_add_to_delta(discovery, node->ports);
	/* If it only refuses to clear PortStateChange, its ports can still be read. */
	if (error && (error != -EPROTO || !node->record.switch_info.port_state_change))
		switch_scan_end(discovery, guid);
	else if (scan->may_wait)
		g_queue_push_tail(&discovery->unread, scan);
	else
		read_ports(discovery, guid);
	discovery_finish_one(discovery, was_late);
}

/* The Set that clears PortStateChange may have been dropped. What the bit is about cannot wait. */
static void on_switch_info_late(void *context)
{
	const struct node_scan *scan = context;
	const struct node *node = state_node(subnet_state(scan->discovery->subnet), scan->guid);

	if (node && node->record.switch_info.port_state_change && node->ports->agent != AGENT_SLOW)
		get_ports(scan->discovery, scan->guid);
	discovery_note_late(scan->discovery);
}

void switch_scan_switch_info(struct discovery *discovery, const struct node *node)
{
	struct node_scan *scan = discovery_scan_of(discovery, node->record.guid);
	/* A configured switch that is new to us may be another master's, which needs the bit. */
	bool is_ours = !scan->is_new || !node->ports->info.sm_lid;
	/* Its ports must be read even while we may send no Set, or it takes none. */
	bool may_write = node_takes_sets(node) && discovery_may_set(discovery);

	discovery->awaited++;
	switch_info_update(
		discovery->subnet, node->record.guid,
		&(struct switch_info_edit){ .clear_port_state_change = may_write && is_ours,
					    .late = on_switch_info_late,
					    .done = on_switch_info,
					    .context = scan });
}

static void on_change_bit(void *context, uint64_t guid, int error, bool was_late)
{
	struct discovery *discovery = context;
	const struct node *node = state_node(subnet_state(discovery->subnet), guid);

	if (error)
		discovery_note_failure(discovery, (struct smp_target){ { guid, 0 }, false }, error);
	else if (node->record.switch_info.port_state_change)
		discovery_rescan(discovery, (struct port_id){ guid, 0 });
	discovery_finish_one(discovery, was_late);
}

void discovery_poll_switch(struct discovery *discovery, const struct node *node)
{
	discovery->awaited++;
	switch_info_update(discovery->subnet, node->record.guid,
			   &(struct switch_info_edit){ .late = discovery_note_late,
						       .done = on_change_bit,
						       .context = discovery });
}

void switch_scan_if_changed(struct discovery *discovery, const struct node *node)
{
	struct node_scan *scan = discovery_scan_of(discovery, node->record.guid);

	if (scan->polled || scan->begun)
		return;
	scan->polled = true;
	discovery_poll_switch(discovery, node);
}

void discovery_poll_switches(struct discovery *discovery)
{
	const struct port *own = subnet_own_port(discovery->subnet);

	/* With no switch there is no trap 128 and no PortStateChange. */
	if (!own || !far_switch(own))
		discovery_rescan(discovery, (struct port_id){ 0 });
	EACH_SWITCH(node, subnet_state(discovery->subnet))
		discovery_poll_switch(discovery, node);
}
