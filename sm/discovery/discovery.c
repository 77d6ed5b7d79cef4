#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/discovery/discovery_private.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"

#include <errno.h>
#include <string.h>

LOG_EVENT(no_answer, LEVEL_WARNING, 6);

static const struct smp_target own_node;

struct node_scan *discovery_scan_of(struct discovery *discovery, uint64_t guid)
{
	struct node_scan *scan = g_hash_table_lookup(discovery->scans, &guid);

	if (!scan) {
		scan = g_new(struct node_scan, 1);
		*scan = (struct node_scan){ guid, discovery, .thorough = discovery->is_everything };
		g_hash_table_insert(discovery->scans, &scan->guid, scan);
	}
	return scan;
}

/* They lie behind one that did not answer. */
static void note_unscanned(struct discovery *discovery)
{
	EACH_SWITCH(node, subnet_state(discovery->subnet))
		if (!discovery_scan_of(discovery, node->record.guid)->begun &&
		    dr_routes_reach(subnet_routes(discovery->subnet), node->ports))
			port_set_add(discovery->failed, port_id_of(node->ports));
}

/* A fault that has just appeared does not wait as long as one that has lasted. */
void discovery_retry(struct discovery *discovery, struct port_id id)
{
	if (!g_tree_lookup(discovery->retried, &id))
		discovery->retry_us = 0;
	port_set_add(discovery->failed, id);
}

static void end_scans(struct discovery *discovery)
{
	g_hash_table_remove_all(discovery->scans);
	discovery->is_everything = false;
	if (!g_tree_nnodes(discovery->failed))
		tree_clear(discovery->retried);
}

static void stop_awaiting(struct discovery *discovery)
{
	switch_scans_resume(discovery);
	if (discovery->awaited || duplicate_guids_retry(discovery))
		return;
	if (discovery->is_everything && !discovery->late)
		note_unscanned(discovery);
	if (!discovery->late)
		end_scans(discovery);
	discovery->has_polled_all = false;
	discovery->duplicate_retries = 0;
	/* A search ends when it is idle, and retries of many mute nodes would always overlap. */
	if (g_tree_nnodes(discovery->failed) &&
	    !(discovery_is_read_only(discovery) && discovery->late) &&
	    (!discovery->retry_us || !timer_is_running(&discovery->retry)))
		timer_start_within(&discovery->retry, backoff_next_us(&discovery->retry_us));
	discovery_seek_dead_switches(discovery);
	discovery->events.settled(discovery->events.context);
}

void discovery_note_late(void *context)
{
	struct discovery *discovery = context;

	discovery->awaited--;
	discovery->late++;
	stop_awaiting(discovery);
}

void discovery_finish_one(struct discovery *discovery, bool was_late)
{
	if (was_late)
		discovery->late--;
	else
		discovery->awaited--;
	stop_awaiting(discovery);
}

void discovery_note_failure(struct discovery *discovery, struct smp_target target, int error)
{
	struct subnet *subnet = discovery->subnet;
	const struct port *port = state_port_by_id(subnet_state(subnet), target.port);

	/* A mute agent is read again when it wakes. */
	if (error == -EHOSTDOWN)
		return;
	discovery_retry(discovery, target.port);
	discovery->has_own_link &= target.port.node_guid != 0;
	/* What has no route is about to be removed, unless a link to it comes back first. */
	if (error != -EHOSTUNREACH && port && !discovery_is_read_only(discovery) &&
	    !g_tree_lookup(discovery->retried, &target.port))
		log_emit(subnet_runtime(subnet), &no_answer, "%s%s cannot be read; trying again",
			 target.beyond ? "the node beyond " : "",
			 port_name(subnet_config(subnet), port).text);
}

void discovery_get_port_info(struct discovery *discovery, const struct port *port)
{
	discovery_get(discovery, (struct smp_target){ port_id_of(port), false }, SMP_PORT_INFO,
		      port_info_modifier(port));
}

void discovery_get_description(struct discovery *discovery, const struct port *port)
{
	if (!subnet_seeks_sms_only(discovery->subnet))
		discovery_get(discovery, (struct smp_target){ port_id_of(port), false },
			      SMP_NODE_DESCRIPTION, 0);
}

void discovery_enter(struct discovery *discovery, const struct port *port)
{
	if (!node_is_switch(port->node)) {
		bool is_own = port->guid == subnet_own_guid(discovery->subnet);

		/* Our own port has been read already, unless its link has flapped since. */
		if (is_own && port->info.state <= port->far->info.state)
			return;
		discovery_get_port_info(discovery, port);
		discovery_get_description(discovery, port);
	} else if (!discovery_scan_of(discovery, port->node->record.guid)->begun) {
		switch_scan_begin(discovery, port->node, true);
	}
}

static void unverify_link(struct discovery *discovery, const struct port *port)
{
	struct node_scan *scan = discovery_scan_of(discovery, port->node->record.guid);

	scan->verified[port->number / 64] &= ~(UINT64_C(1) << port->number % 64);
}

void discovery_check_port(struct discovery *discovery, const struct port *port)
{
	discovery_scan_of(discovery, port->node->record.guid)->thorough = true;
	unverify_link(discovery, port);
	discovery_get_port_info(discovery, port);
}

static void on_own_node_info(struct discovery *discovery, const struct node_info *info)
{
	const struct port *port = discovery_put_node(discovery, info);

	if (!port) {
		discovery_note_failure(discovery, own_node, -EPROTO);
	} else if (node_is_switch(port->node)) {
		discovery->has_own_link = true;
		dr_routes_forget(subnet_routes(discovery->subnet));
		switch_scan_begin(discovery, port->node, true);
	} else {
		discovery_check_port(discovery, port);
		discovery_get_description(discovery, port);
	}
}

void discovery_check_path(struct discovery *discovery, const struct dr_path *path,
			  void (*check)(struct discovery *discovery, const struct port *port))
{
	const struct port *egress[SMP_MAX_HOPS];
	unsigned count = dr_routes_trace(subnet_routes(discovery->subnet), path, egress);

	for (unsigned i = 0; i < count; i++)
		check(discovery, egress[i]);
}

/* Returns an error if the scan cannot go on. */
static int on_node_info(struct discovery *discovery, const struct port *port,
			const struct smp_result *result)
{
	struct node_info info;

	wire_decode(&node_info_layout, result->data, &info);
	if (!port) {
		on_own_node_info(discovery, &info);
	} else if (info.node_guid == port->node->record.guid) {
		discovery_get_port_info(discovery, port);
	} else {
		discovery_check_path(discovery, &result->route->path, discovery_check_port);
		return -EPROTO;
	}
	return 0;
}

/* What was read before a restart is void, however recently that was. */
static void note_restart(struct discovery *discovery, const struct port *port,
			 const struct port_info *now)
{
	if (now->state < port->info.state)
		unverify_link(discovery, port);
	/* Its whole switch may have restarted since port 0 was read. */
	if (now->state == PORT_INIT && port->info.state > PORT_INIT && !port->guid)
		switch_scan_begin(discovery, port->node, true);
	/* And so may the switch at the far end, since that end was read. */
	if (now->state == PORT_INIT && far_switch(port) && port->far->info.state > PORT_INIT)
		discovery_scan_of(discovery, port->far->node->record.guid)->begun = false;
	/* If trap 128 was lost, other links may have been down too: enough to split the fabric. */
	if (now->state == PORT_INIT && port->info.state == PORT_ACTIVE && !port->guid &&
	    far_switch(port) && !discovery->is_everything && !discovery->has_polled_all) {
		discovery->has_polled_all = true;
		discovery_poll_switches(discovery);
	}
	/* A sweep that is under way may give it a LID again before the next one looks. */
	if (!port->number && port->info.lid && !now->lid) {
		state_forget_tables(subnet_state(discovery->subnet), port->node, 0, 0);
		smp_window_distrust_tables(subnet_window(discovery->subnet),
					   port->node->record.guid);
	}
}

void discovery_add_to_delta(struct discovery *discovery, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (!discovery->delta.everything)
		g_array_append_val(discovery->delta.ports, id);
}

/* A new switch that has a LID may be another master's. */
static void note_switch_lid(struct discovery *discovery, const struct port *port,
			    const struct port_info *now)
{
	struct node_scan *scan = discovery_scan_of(discovery, port->node->record.guid);

	/* Not if it came blank: beside a mute agent, the scan outlasts our giving it a LID. */
	if (!now->lid && !now->sm_lid)
		scan->is_new = false;
	if (scan->is_new && now->lid)
		discovery->delta.configured_switch_us =
			runtime_now_us(subnet_runtime(discovery->subnet));
}

static void on_port_info(struct discovery *discovery, const struct port *port,
			 const struct smp_result *result)
{
	bool is_own = port->guid == subnet_own_guid(discovery->subnet) && port->number;
	struct port_info info;

	wire_decode(&port_info_layout, result->data, &info);
	if (is_own) {
		/* With our own link gone we know nothing new about the rest: leave it as it was. */
		discovery->has_own_link = info.state > PORT_DOWN;
		if (!discovery->has_own_link) {
			discovery_retry(discovery, port_id_of(port));
			return;
		}
	}
	note_restart(discovery, port, &info);
	subnet_record_port(discovery->subnet, port, &info, result);
	discovery_add_to_delta(discovery, port);
	/* A sweep may have had to leave the other end meanwhile. */
	if (result->was_late && port->far)
		discovery_add_to_delta(discovery, port->far);
	if (!port->number) {
		note_switch_lid(discovery, port, &info);
		switch_scan_switch_info(discovery, port->node);
	} else if (is_own || node_is_switch(port->node)) {
		link_update(discovery, port);
	}
}

static void on_description(struct discovery *discovery, const struct node *node,
			   const uint8_t *data)
{
	struct node_record record = node->record;

	memcpy(record.description, data, sizeof record.description);
	state_put_node(subnet_state(discovery->subnet), &record);
}

static int dispatch(struct discovery *discovery, const struct smp_result *result)
{
	const struct port *port =
		state_port_by_id(subnet_state(discovery->subnet), result->target.port);

	if (result->error)
		return result->error;
	if (!port && result->target.port.node_guid)
		return -EHOSTUNREACH;
	if (result->target.beyond)
		link_followed(discovery, result);
	else if (result->attribute == SMP_NODE_INFO)
		return on_node_info(discovery, port, result);
	else if (port && result->attribute == SMP_PORT_INFO)
		on_port_info(discovery, port, result);
	else if (port)
		on_description(discovery, port->node, result->data);
	return 0;
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct discovery *discovery = context;
	struct port_id id = result->target.port;
	int error = dispatch(discovery, result);

	if (error) {
		discovery_note_failure(discovery, result->target, error);
		if (id.node_guid && !id.number && result->attribute != SMP_NODE_DESCRIPTION)
			switch_scan_end(discovery, id.node_guid);
	} else if (discovery->kept_replies) {
		reply_cache_add(discovery->kept_replies, result);
	}
	discovery_finish_one(discovery, result->was_late);
}

void discovery_get(struct discovery *discovery, struct smp_target target, uint16_t attribute,
		   uint32_t modifier)
{
	const struct port *near =
		target.beyond ? state_port_by_id(subnet_state(discovery->subnet), target.port)
			      : NULL;
	struct smp_request request = {
		.target = target,
		.attribute = attribute,
		.modifier = modifier,
		.beyond_guid = near && near->far ? near->far->node->record.guid : 0,
		.priority = discovery->priority,
		.late = discovery_note_late,
		.done = on_reply,
		.context = discovery,
	};

	discovery->awaited++;
	if (discovery->inherited_replies)
		reply_cache_send(discovery->inherited_replies, &request);
	else
		subnet_send(discovery->subnet, &request);
}

/* The link that its trap was about may be on our directed route to it. */
static void on_switch_late(void *context)
{
	struct node_scan *scan = context;
	struct discovery *discovery = scan->discovery;
	const struct node *node = state_node(subnet_state(discovery->subnet), scan->guid);
	struct dr_path path;

	if (node && dr_routes_to(subnet_routes(discovery->subnet), node->ports, &path))
		discovery_check_path(discovery, &path, discovery_get_port_info);
	discovery_note_late(discovery);
}

static void on_switch_reply(void *scan, const struct smp_result *result)
{
	on_reply(((struct node_scan *)scan)->discovery, result);
}

void discovery_identify_switch(struct node_scan *scan)
{
	scan->discovery->awaited++;
	subnet_send(scan->discovery->subnet,
		    &(struct smp_request){ .target.port.node_guid = scan->guid,
					   .attribute = SMP_NODE_INFO,
					   .priority = scan->discovery->priority,
					   .late = on_switch_late,
					   .done = on_switch_reply,
					   .context = scan });
}

void discovery_rescan(struct discovery *discovery, struct port_id id)
{
	const struct port *port = state_port_by_id(subnet_state(discovery->subnet), id);

	if (!id.node_guid || (port && port->guid == subnet_own_guid(discovery->subnet))) {
		discovery_get(discovery, own_node, SMP_NODE_INFO, 0);
	} else if (port && !port->number) {
		struct node_scan *scan = discovery_scan_of(discovery, id.node_guid);

		memset(scan->verified, 0, sizeof scan->verified);
		switch_scan_begin(discovery, port->node, false);
	} else if (port && (node_is_switch(port->node) || port->far)) {
		discovery_check_port(discovery, node_is_switch(port->node) ? port : port->far);
	}
}

static void restart_scan(G_GNUC_UNUSED void *guid, void *value, G_GNUC_UNUSED void *context)
{
	struct node_scan *scan = value;

	scan->begun = false;
	scan->thorough = true;
	memset(scan->verified, 0, sizeof scan->verified);
}

void discovery_scan_all(struct discovery *discovery)
{
	discovery->is_everything = discovery->delta.everything = true;
	g_hash_table_foreach(discovery->scans, restart_scan, NULL);
	discovery_rescan(discovery, own_node.port);
}

static void check_again(void *context)
{
	tree_clear(((struct discovery *)context)->checked);
}

/* The scan that failed may have been meant to follow every cable of that switch. */
void discovery_scan_again(struct discovery *discovery, struct port_id id)
{
	discovery_scan_of(discovery, id.node_guid)->thorough = true;
	discovery_rescan(discovery, id);
}

/* A sick agent has an alarm of its own. */
static const struct port *port_if_well(const struct discovery *discovery, struct port_id id)
{
	const struct port *port = state_port_by_id(subnet_state(discovery->subnet), id);

	return port && agent_takes_sets(port->agent) &&
			       agent_takes_sets(management_port(port)->agent)
		       ? port
		       : NULL;
}

static const struct port *failing_port(const struct discovery *discovery)
{
	return g_tree_lookup(discovery->retried, &discovery->failing)
		       ? port_if_well(discovery, discovery->failing)
		       : NULL;
}

const struct port *discovery_failing_port(const struct discovery *discovery, uint64_t before_us)
{
	return discovery->failing_since_us < before_us ? failing_port(discovery) : NULL;
}

static void pick_failing_port(struct discovery *discovery)
{
	discovery->failing_since_us = runtime_now_us(subnet_runtime(discovery->subnet));
	EACH_VALUE(const struct port_id, id, discovery->failed)
		if (port_if_well(discovery, *id))
			discovery->failing = *id;
}

static void retry(void *context)
{
	struct discovery *discovery = context;

	/* While no Set may be sent, PortStateChange stays set on a switch that is well. */
	if (!failing_port(discovery) || !g_tree_lookup(discovery->failed, &discovery->failing) ||
	    !discovery_may_set(discovery))
		pick_failing_port(discovery);
	g_tree_unref(discovery->retried);
	discovery->retried = discovery->failed;
	discovery->failed = port_set_new();
	EACH_VALUE(const struct port_id, id, discovery->retried)
		discovery_scan_again(discovery, *id);
}

struct discovery *discovery_new(struct subnet *subnet, enum smp_priority priority,
				const struct discovery_events *events)
{
	struct discovery *discovery = g_new0(struct discovery, 1);

	discovery->subnet = subnet;
	discovery->events = *events;
	discovery->priority = priority;
	discovery->has_own_link = true;
	discovery->retried = port_set_new();
	discovery->scans = guid_table_new(g_free);
	discovery->checked = port_set_new();
	discovery->failed = port_set_new();
	discovery->duplicates = port_set_new();
	discovery_take_delta(discovery);
	timer_init(&discovery->retry, subnet_runtime(subnet), retry, discovery);
	timer_init(&discovery->check_again, subnet_runtime(subnet), check_again, discovery);
	timer_init(&discovery->seek_dead, subnet_runtime(subnet), dead_switches_remove, discovery);
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	timer_stop(&discovery->retry);
	timer_stop(&discovery->check_again);
	timer_stop(&discovery->seek_dead);
	g_clear_pointer(&discovery->kept_replies, reply_cache_free);
	g_clear_pointer(&discovery->inherited_replies, reply_cache_free);
	g_array_unref(discovery->delta.ports);
	g_tree_unref(discovery->duplicates);
	g_tree_unref(discovery->failed);
	g_tree_unref(discovery->retried);
	g_tree_unref(discovery->checked);
	g_queue_clear(&discovery->unread);
	g_hash_table_unref(discovery->scans);
	g_free(discovery);
}

bool discovery_is_idle(const struct discovery *discovery)
{
	return !discovery->awaited && !discovery->late;
}

bool discovery_has_settled(const struct discovery *discovery)
{
	return !discovery->awaited;
}

const struct topology_delta *discovery_delta(const struct discovery *discovery)
{
	return &discovery->delta;
}

bool discovery_has_own_link(const struct discovery *discovery)
{
	return discovery->has_own_link;
}

struct topology_delta discovery_take_delta(struct discovery *discovery)
{
	struct topology_delta delta = discovery->delta;

	discovery->delta = (struct topology_delta){ .ports = g_array_new(FALSE, FALSE,
									 sizeof(struct port_id)) };
	return delta;
}
