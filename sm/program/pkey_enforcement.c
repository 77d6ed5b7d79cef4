#include "sm/program/pkey_enforcement.h"

#include "sm/base/alarm.h"
#include "sm/base/text.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"
#include "sm/program/port_task.h"

ALARM(partitions_not_enforced, ALARM_FABRIC,
      "Such a host keeps all its partitions, but its switch does not stop it from using others. "
      "Put it in fewer, or set part_enforce off.");

#define GATHER_US (10 * US_PER_MS)
#define REVIEW_US US_PER_S

struct pkey_request port_wanted_pkeys(const struct subnet *subnet, const struct port *port,
				      GArray *keys)
{
	const struct partitions *partitions = subnet_config(subnet)->partitions;
	const struct port *member = port_is_external(port) ? port->far : port;
	struct partition_port who = partition_port_of(subnet_state(subnet), member);
	bool has_indx0 = partitions_keys_of(partitions, &who, keys);

	if (member != port)
		pkeys_pack(keys);
	return (struct pkey_request){ (const uint16_t *)keys->data, keys->len,
				      member == port && has_indx0,
				      member == port && partitions_reserve_slot0(partitions) };
}

static unsigned room_of(const struct port *port)
{
	return port->node->record.switch_info.enforcement_cap;
}

static unsigned configured_enforcement(const struct subnet *subnet, const struct port *port)
{
	return !far_switch(port) && room_of(port) ? subnet_config(subnet)->part_enforce
						  : ENFORCE_OFF;
}

static bool overflows(const struct subnet *subnet, const struct port *port)
{
	if (!port->far || configured_enforcement(subnet, port) == ENFORCE_OFF ||
	    partition_count(subnet_config(subnet), subnet_state(subnet)) <= room_of(port))
		return false;

	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));

	return port_wanted_pkeys(subnet, port, keys).count > room_of(port);
}

unsigned port_enforcement(const struct subnet *subnet, const struct port *port)
{
	return overflows(subnet, port) ? ENFORCE_OFF : configured_enforcement(subnet, port);
}

struct enforcement_alarm {
	struct subnet *subnet;
	GTree *ports; /* struct port_id */
	struct timer review;
};

static void review(void *context)
{
	struct enforcement_alarm *alarm = context;
	const struct config *config = subnet_config(alarm->subnet);
	g_autoptr(GPtrArray) gone = g_ptr_array_new();
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned count = 0;

	EACH_VALUE(struct port_id, id, alarm->ports) {
		const struct port *port = state_port_by_id(subnet_state(alarm->subnet), *id);

		if (!port || !port->far || far_switch(port))
			g_ptr_array_add(gone, id);
		else if (text_list_next(names, &count))
			g_string_append_printf(
				names, "%s is in more partitions than the %u that %s can enforce",
				port_name(config, port->far).text, room_of(port),
				port_name(config, port).text);
	}
	EACH_ITEM(struct port_id, id, gone)
		g_tree_remove(alarm->ports, id);
	text_list_end(names, count);
	alarm_set(subnet_runtime(alarm->subnet), &partitions_not_enforced, names->str);
	if (count)
		timer_start(&alarm->review, REVIEW_US);
}

void enforcement_alarm_check(struct enforcement_alarm *alarm, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (!overflows(alarm->subnet, port)) {
		g_tree_remove(alarm->ports, &id);
		return;
	}
	port_set_add(alarm->ports, id);
	if (!timer_is_running(&alarm->review))
		timer_start(&alarm->review, GATHER_US);
}

struct enforcement_alarm *enforcement_alarm_new(struct port_writer *writer)
{
	struct subnet *subnet = writer->subnet;
	struct enforcement_alarm *alarm = g_new(struct enforcement_alarm, 1);

	*alarm = (struct enforcement_alarm){ subnet, .ports = port_set_new() };
	timer_init(&alarm->review, subnet_runtime(subnet), review, alarm);
	writer->enforcement_alarm = alarm;
	return alarm;
}

void enforcement_alarm_free(struct enforcement_alarm *alarm)
{
	timer_stop(&alarm->review);
	g_tree_unref(alarm->ports);
	g_free(alarm);
}
