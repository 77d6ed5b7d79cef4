#include "ha/pkey_events.h"

#include "ha/strategy.h"
#include "sm/base/alarm.h"
#include "sm/base/text.h"

ALARM(no_spare_pkey_slot, ALARM_FABRIC,
      "Their hosts would rejoin every group. Put them in fewer partitions, or set master_sm_lid.");
ALARM(pkey_event_unseen, ALARM_FABRIC,
      "Set master_sm_lid on both heads, so that a takeover needs no such event.");

static enum pkey_event result_of(const struct state *state, uint64_t guid)
{
	const struct endport *endport = state_endport(state, guid);

	return endport ? MIN(endport->record.pkey_event, PKEY_EVENT_NOT_SEEN) : PKEY_EVENT_UNTRIED;
}

enum pkey_event pkey_event_of_heads(const struct state *state)
{
	return MAX(result_of(state, state->subnet.master_guid),
		   result_of(state, state->subnet.standby_guid));
}

const char *pkey_event_name(enum pkey_event result)
{
	static const char *const names[] = { [PKEY_EVENT_UNTRIED] = "cannot tell",
					     [PKEY_EVENT_SEEN] = "seen",
					     [PKEY_EVENT_NOT_SEEN] = "not seen" };

	return names[result];
}

static const struct node_info *tried_adapter(const struct state *state, uint64_t guid)
{
	const struct port *port = state_port_by_guid(state, guid);

	return port && result_of(state, guid) ? &port->node->record.info : NULL;
}

static bool is_alike(const struct node_info *tried, const struct node *node)
{
	return tried && tried->vendor_id == node->record.info.vendor_id &&
	       tried->device_id == node->record.info.device_id;
}

unsigned pkey_events_count_untried(const struct state *state)
{
	const struct node_info *master = tried_adapter(state, state->subnet.master_guid);
	const struct node_info *standby = tried_adapter(state, state->subnet.standby_guid);
	unsigned count = 0;

	EACH_NODE(node, state)
		count += !is_alike(master, node) && !is_alike(standby, node) && node_is_host(node);
	return count;
}

/* Neither of the other two ways of moving the hosts uses the event. */
static bool are_needed(const struct ha *ha)
{
	return ha->config->ha_peer && !strategy_of(ha->config)->shares_sm_lid &&
	       ha->config->ha_reregister != REREGISTER_ALWAYS;
}

static bool are_unseen(const struct ha *ha, GString *text)
{
	if (!are_needed(ha) || pkey_event_of_heads(ha_state(ha)) != PKEY_EVENT_NOT_SEEN)
		return false;
	g_string_assign(text, "a takeover would make every host reregister, since a head's adapter "
			      "raised no event when its P_Key table changed");
	return true;
}

static bool lack_slots(const struct ha *ha, GString *text)
{
	GTree *ports = ha_state(ha)->without_spare_slot;
	unsigned count = g_tree_nnodes(ports), listed = 0;

	if (!count || !are_needed(ha))
		return false;
	g_string_printf(text,
			"a takeover would not be quiet, since %u %s no spare P_Key slot: ", count,
			count == 1 ? "port has" : "ports have");
	for (GTreeNode *at = g_tree_node_first(ports); at && text_list_next(text, &listed);
	     at = g_tree_node_next(at)) {
		const struct endport *endport = g_tree_node_value(at);

		g_string_append(text, ha_name_of(ha, endport->record.guid).text);
	}
	text_list_end(text, count);
	return true;
}

bool pkey_events_would_fail(const struct ha *ha, GString *text)
{
	return are_unseen(ha, text) || lack_slots(ha, text);
}

void pkey_events_update_alarms(const struct ha *ha, bool knows_fabric)
{
	g_autoptr(GString) text = g_string_new(NULL);

	alarm_set(ha->runtime, &pkey_event_unseen,
		  knows_fabric && are_unseen(ha, text) ? text->str : NULL);
	alarm_set(ha->runtime, &no_spare_pkey_slot,
		  knows_fabric && lack_slots(ha, text) ? text->str : NULL);
}
