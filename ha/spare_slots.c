#include "ha/spare_slots.h"

#include "ha/strategy.h"
#include "sm/base/alarm.h"

ALARM(no_spare_pkey_slot, ALARM_FABRIC,
      "Their hosts would rejoin every group. Put them in fewer partitions, or set master_sm_lid.");

enum {
	NAMES_MAX = 5
};

bool spare_slots_are_lacking(const struct ha *ha, GString *text)
{
	GTree *ports = ha_state(ha)->without_spare_slot;
	unsigned count = g_tree_nnodes(ports), named = 0;

	/* Neither of those two ways of moving the hosts uses a slot. */
	if (!count || !ha->config->ha_peer || strategy_of(ha->config)->shares_sm_lid ||
	    ha->config->ha_reregister == REREGISTER_ALWAYS)
		return false;
	g_string_printf(text,
			"a takeover would not be quiet, since %u %s no spare P_Key slot:", count,
			count == 1 ? "port has" : "ports have");
	for (GTreeNode *at = g_tree_node_first(ports); at && named < NAMES_MAX;
	     at = g_tree_node_next(at)) {
		const struct endport *endport = g_tree_node_value(at);

		g_string_append_printf(text, "%s %s", named++ ? "," : "",
				       ha_name_of(ha, endport->record.guid).text);
	}
	if (count > named)
		g_string_append_printf(text, " and %u more", count - named);
	return true;
}

void spare_slots_update_alarm(const struct ha *ha, bool knows_fabric)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (knows_fabric && spare_slots_are_lacking(ha, text))
		alarm_raise(ha->runtime, &no_spare_pkey_slot, "%s", text->str);
	else
		alarm_clear(ha->runtime, &no_spare_pkey_slot);
}
