#include "sm/model/port_qos.h"

#include <string.h>

enum {
	ENTRIES_PER_BLOCK = 32
};

enum qos_port_type port_qos_type(const struct port *port)
{
	if (node_is_switch(port->node))
		return port->number ? QOS_SWITCH_EXTERNAL : QOS_SWITCH_PORT0;
	return port->node->record.info.type == NODE_ROUTER ? QOS_ROUTER : QOS_HOST;
}

uint8_t link_wanted_mtu(const struct port *port)
{
	const struct port *far = port->far ? port->far : port;

	return MAX(1, MIN(port->info.mtu_cap, far->info.mtu_cap));
}

uint8_t link_wanted_vls(const struct config *config, const struct port *port)
{
	const struct port *far = port->far ? port->far : port;

	return MAX(1, MIN(MIN(port->info.vl_cap, far->info.vl_cap), config->max_op_vls));
}

bool port_has_link_settings(const struct config *config, const struct port *port)
{
	return port->info.neighbor_mtu == link_wanted_mtu(port) &&
	       port->info.operational_vls == link_wanted_vls(config, port);
}

uint8_t port_operational_vls(const struct config *config, const struct port *port)
{
	return port->info.state == PORT_INIT ? link_wanted_vls(config, port)
					     : port->info.operational_vls;
}

unsigned data_vls_of(uint8_t code)
{
	static const uint8_t counts[16] = { [1] = 1, [2] = 2, [3] = 4, [4] = 8, [5] = 15 };

	return counts[code & 15];
}

static struct qos_options configured_tables(const struct config *config, const struct port *port)
{
	struct qos_options tables = qos_port_tables(
		config, port_qos_type(port), data_vls_of(port_operational_vls(config, port)));

	for (size_t i = port->info.vl_arb_high_cap; i < QOS_ARBITRATION_ENTRIES; i++)
		tables.vlarb_high.entries[i].weight = 0;
	for (size_t i = port->info.vl_arb_low_cap; i < QOS_ARBITRATION_ENTRIES; i++)
		tables.vlarb_low.entries[i].weight = 0;
	return tables;
}

/* For packets that came in by `input`. Only the SL-to-VL map depends on that. */
static struct qos_options tables_from(const struct config *config, const struct port *port,
				      unsigned input)
{
	const struct last_hop_vl_record *record = port_last_hop_vl(port);
	struct qos_options tables = configured_tables(config, port);
	struct qos_sl_to_vl last_hop;

	if (record && !port_mask_is_empty(&record->inputs) &&
	    !qos_split_vls(config, &tables, port->info.vl_arb_high_cap, &last_hop) &&
	    port_mask_has(&record->inputs, input))
		tables.sl2vl = last_hop;
	return tables;
}

struct qos_options port_qos_tables(const struct config *config, const struct port *port)
{
	return tables_from(config, port, 0);
}

const char *port_vl_shortage(const struct config *config, const struct port *port)
{
	const struct last_hop_vl_record *record = port_last_hop_vl(port);
	struct qos_options tables = configured_tables(config, port);
	struct qos_sl_to_vl last_hop;
	const char *shortage =
		qos_split_vls(config, &tables, port->info.vl_arb_high_cap, &last_hop);

	if (!shortage && (!(management_port(port)->info.capabilities & CAP_SL_MAPPING) ||
			  (record && record->status == LAST_HOP_VL_REFUSED)))
		return "a switch does not take its VL tables";
	return shortage;
}

void qos_encode_sl_to_vl(const struct config *config, const struct port *port, unsigned input,
			 uint8_t wire[SL_TO_VL_SIZE])
{
	struct qos_sl_to_vl map = tables_from(config, port, input).sl2vl;

	for (unsigned sl = 0; sl < QOS_SLS; sl += 2)
		wire[sl / 2] = map.vls[sl] << 4 | map.vls[sl + 1];
}

bool qos_encode_arbitration(const struct qos_options *tables, const struct port *port,
			    unsigned block, uint8_t wire[SMP_DATA_SIZE])
{
	bool is_high = block > ARBITRATION_BLOCKS / 2;
	const struct qos_arbitration *table = is_high ? &tables->vlarb_high : &tables->vlarb_low;
	unsigned capacity = is_high ? port->info.vl_arb_high_cap : port->info.vl_arb_low_cap;
	unsigned first = block % 2 ? 0 : ENTRIES_PER_BLOCK;

	memset(wire, 0, SMP_DATA_SIZE);
	for (unsigned i = 0; i < ENTRIES_PER_BLOCK && first + i < capacity; i++) {
		wire[2 * i] = table->entries[first + i].vl;
		wire[2 * i + 1] = table->entries[first + i].weight;
	}
	return first < capacity;
}

static void add_to_hash(void *context, const char *option, uint64_t value)
{
	uint64_t *hash = context;

	if (g_str_has_prefix(option, "qos_") && !g_str_equal(option, "qos_policy_file"))
		*hash = mix64(*hash + value);
}

uint64_t qos_tables_hash(const struct config *config)
{
	uint64_t hash = 0;

	config_fingerprint(config, add_to_hash, &hash);
	return config->qos ? hash | 1 : 0;
}
