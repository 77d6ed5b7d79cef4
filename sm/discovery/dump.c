#include "sm/discovery/dump.h"

#include "sm/discovery/dump_parse.h"
#include "sm/mad/rates.h"
#include "sm/mad/records.h"

#include <string.h>

enum {
	PHYSICAL_POLLING = 2,
	PHYSICAL_LINK_UP = 5,
	EIGHT_DATA_VLS = 4,
	CAPABILITIES = CAP_SL_MAPPING | CAP_EXTENDED_SPEEDS | CAP_MASK2,
	CAPABILITIES2 = 1 << 4 | 1 << 5 | 1 << 10 | 1 << 11, /* 2x, HDR, NDR and XDR */
};

struct builder {
	struct source *source;
	const struct dump *dump;
	struct state *state;
	/* For each of the two, the first line that needs the warning. */
	unsigned lacks_guid, unknown_rate;
};

#define FAIL_AT(builder, at, ...)                                                                  \
	((builder)->source->line = (at), SOURCE_FAIL((builder)->source, __VA_ARGS__))

static const struct dump_node *far_node(const struct builder *builder, const struct dump_port *port)
{
	return g_hash_table_lookup(builder->dump->nodes_by_id, port->far_id);
}

static bool check_cable(const struct builder *builder, const struct dump_node *node,
			const struct dump_port *port)
{
	const struct dump_node *other = far_node(builder, port);

	if (!other)
		return FAIL_AT(
			builder, port->line,
			"the cable leads to " QUOTED
			", which is not in the dump; is the file cut short after line %u?%s",
			port->far_id, builder->dump->last_line,
			starts_with(port->far_id, "R-")
				? " Or leave out --grouping, which omits a router in a chassis."
				: "");
	if (port->far_number > other->record.info.port_count ||
	    !other->ports[port->far_number].line)
		return FAIL_AT(builder, port->line,
			       "the cable leads to port %u of " QUOTED
			       ", which is not listed under line %u%s",
			       port->far_number, other->id, other->line,
			       other == items_end(builder->dump->nodes)[-1]
				       ? "; is the file cut short?"
				       : "");

	const struct dump_port *far = &other->ports[port->far_number];

	if (far->far_number != port->number || !g_str_equal(far->far_id, node->id))
		return FAIL_AT(builder, port->line,
			       "the cable leads to port %u of " QUOTED
			       ", but line %u joins that to port %u of " QUOTED,
			       far->number, other->id, far->line, far->far_number, far->far_id);
	if (port->far_guid && far->guid && port->far_guid != far->guid)
		return FAIL_AT(builder, port->line,
			       "the far port has GUID " GUID_FORMAT " here, but " GUID_FORMAT
			       " on line %u",
			       port->far_guid, far->guid, far->line);
	if (far->rate && !port->rate && port->line == builder->dump->last_line)
		return FAIL_AT(builder, port->line, "the file is cut short in this line");
	return true;
}

static bool check_cables(const struct builder *builder)
{
	bool has_cable = false;

	EACH_ITEM(const struct dump_node, node, builder->dump->nodes)
		for (unsigned number = 1; number <= node->record.info.port_count; number++) {
			if (!node->ports[number].line)
				continue;
			if (!check_cable(builder, node, &node->ports[number]))
				return false;
			has_cable = true;
		}
	return has_cable || FAIL_AT(builder, builder->dump->last_line,
				    "the dump has no cable: it is cut short, or was made from a "
				    "port that is down");
}

static void warn_at(const struct builder *builder, unsigned line, const char *text)
{
	if (line)
		findings_add(builder->source->findings, SEVERITY_WARNING, builder->source->path,
			     line, "%s", text);
}

static void note_line(unsigned *first, unsigned line)
{
	if (!*first)
		*first = line;
}

/* For an error's text only, so it may search. */
static const struct dump_node *listed_node(const struct builder *builder, uint64_t guid)
{
	EACH_ITEM(const struct dump_node, node, builder->dump->nodes)
		if (node->record.guid == guid)
			return node;
	g_assert_not_reached();
}

static bool put_node(struct builder *builder, struct dump_node *node)
{
	struct node_record *record = &node->record;
	bool is_switch = record->info.type == NODE_SWITCH;

	if (!record->guid) {
		/* The low byte is left for the ports. */
		record->guid = (uint64_t)(builder->state->node_slots->len + 1) << 8;
		note_line(&builder->lacks_guid, node->line);
	}
	if (state_node(builder->state, record->guid))
		return FAIL_AT(builder, node->line,
			       "node GUID " GUID_FORMAT " is also that of the node on line %u",
			       record->guid, listed_node(builder, record->guid)->line);
	record->info.base_version = record->info.class_version = 1;
	record->info.node_guid = record->guid;
	record->info.partition_cap = is_switch ? 8 : 128;
	if (is_switch) {
		record->switch_info.lft_cap = LID_UNICAST_MAX + 1;
		record->switch_info.mft_cap = MLID_LAST - MLID_FIRST + 1;
		record->switch_info.enforcement_cap = 32;
		record->switch_info.can_enforce_inbound = true;
		record->switch_info.can_enforce_outbound = true;
	}
	state_put_node(builder->state, record);
	return true;
}

/* Returns false if the width or the speed is unknown. */
static bool set_rate(struct port_info *info, const char *rate)
{
	static const uint8_t widths[] = { [1] = 1, [4] = 2, [8] = 4, [12] = 8, [2] = 16 };
	static const struct {
		const char *name;
		uint8_t base, extended, extended2;
	} speeds[] = {
		{ "xSDR", 1, 0, 0 },   { "xDDR", 2, 0, 0 }, { "xQDR", 4, 0, 0 },
		{ "xFDR10", 4, 0, 0 }, { "xFDR", 4, 1, 0 }, { "xEDR", 4, 2, 0 },
		{ "xHDR", 4, 4, 0 },   { "xNDR", 4, 8, 0 }, { "xXDR", 4, 0, 1 },
	};
	char *speed;
	uint64_t lanes = g_ascii_strtoull(rate, &speed, 10);

	info->width_active = lanes < G_N_ELEMENTS(widths) ? widths[lanes] : 0;
	info->width_supported = info->width_enabled = info->width_active;
	for (size_t i = 0; i < G_N_ELEMENTS(speeds); i++) {
		if (!same_word(speed, speeds[i].name))
			continue;
		info->speed_active = info->speed_supported = info->speed_enabled = speeds[i].base;
		info->speed_ext_active = info->speed_ext_supported = info->speed_ext_enabled =
			speeds[i].extended;
		/* Active, supported and enabled. */
		info->speed_ext2 = speeds[i].extended2 * (1 << 5 | 1 << 3 | 1);
		return info->width_active;
	}
	return false;
}

static uint8_t vl_cap_of(const struct dump_port *port)
{
	return port->vl_cap ? port->vl_cap : EIGHT_DATA_VLS;
}

/* A switch's port 0 counts as its own far end. */
static struct port_info active_port(struct builder *builder, const struct dump_port *port,
				    const struct dump_port *far)
{
	struct port_info info = { .local_port = port->number,
				  .state = PORT_ACTIVE,
				  .physical_state = PHYSICAL_LINK_UP,
				  .mtu_cap = MTU_4096,
				  .neighbor_mtu = MTU_4096,
				  .vl_cap = vl_cap_of(port),
				  .operational_vls = MIN(vl_cap_of(port), vl_cap_of(far)),
				  .vl_arb_high_cap = 8,
				  .vl_arb_low_cap = 8 };

	if (!set_rate(&info, port->rate ? port->rate : far->rate ? far->rate : "4xSDR"))
		note_line(&builder->unknown_rate, port->line);
	return info;
}

static bool put_end_port(struct builder *builder, const struct dump_node *node,
			 const struct dump_port *port, const struct dump_port *far)
{
	struct port_record record = { .node_guid = node->record.guid,
				      .number = port->number,
				      .guid = port->guid ? port->guid : far->far_guid,
				      .info = active_port(builder, port, far) };

	if (!record.guid) {
		record.guid = node->record.guid + port->number;
		if (port->number)
			note_line(&builder->lacks_guid, port->line);
	}

	const struct port *holder = state_port_by_guid(builder->state, record.guid);

	if (holder)
		return FAIL_AT(builder, port->line,
			       "port GUID " GUID_FORMAT " is also that of the port on line %u",
			       record.guid,
			       listed_node(builder, holder->node->record.guid)
				       ->ports[holder->number]
				       .line);
	record.info.gid_prefix = GID_LINK_LOCAL_PREFIX;
	record.info.lid = port->lid;
	record.info.lmc = port->lmc;
	record.info.capabilities =
		CAPABILITIES | (port->number ? CAP_CLIENT_REREGISTER : CAP_MFT_TOP);
	record.info.capabilities2 = CAPABILITIES2;
	record.info.guid_cap = 32;
	state_put_port(builder->state, &record);
	return true;
}

static bool put_port(struct builder *builder, const struct dump_node *node, unsigned number)
{
	const struct dump_port *port = &node->ports[number];
	bool is_switch = node->record.info.type == NODE_SWITCH;
	struct port_record record = { .node_guid = node->record.guid, .number = number };

	if (!number)
		return !is_switch || put_end_port(builder, node, port, port);
	if (port->line) {
		const struct dump_node *other = far_node(builder, port);
		const struct dump_port *far = &other->ports[port->far_number];

		if (far == port)
			warn_at(builder, port->line,
				"the port is looped back to itself, so its link is left out");
		else
			state_put_link(builder->state,
				       &(struct link_record){ node->record.guid, number,
							      other->record.guid, far->number });
		if (!is_switch)
			return put_end_port(builder, node, port, far);
		record.info = active_port(builder, port, far);
	} else if (is_switch) {
		record.info = (struct port_info){ .local_port = number,
						  .state = PORT_DOWN,
						  .physical_state = PHYSICAL_POLLING,
						  .mtu_cap = MTU_4096,
						  .vl_cap = EIGHT_DATA_VLS };
	}
	state_put_port(builder->state, &record);
	return true;
}

static bool build(struct builder *builder)
{
	EACH_ITEM(struct dump_node, node, builder->dump->nodes)
		if (!put_node(builder, node))
			return false;
	EACH_ITEM(const struct dump_node, node, builder->dump->nodes)
		for (unsigned number = 0; number <= node->record.info.port_count; number++)
			if (!put_port(builder, node, number))
				return false;
	warn_at(builder, builder->lacks_guid,
		"GUIDs are lacking from here on and are made up, so files that name GUIDs may not "
		"match");
	warn_at(builder, builder->unknown_rate,
		"the width or speed of this link is unknown; later ones are not reported");
	return true;
}

struct state *dump_read(struct source *source, const struct port **origin)
{
	struct dump dump;
	struct builder builder = { .source = source, .dump = &dump, .state = state_new() };

	if (!dump_parse(source, &dump) || !check_cables(&builder) || !build(&builder))
		g_clear_pointer(&builder.state, state_free);
	if (origin)
		*origin =
			builder.state ? state_port_by_guid(builder.state, dump.origin_guid) : NULL;
	dump_clear(&dump);
	return builder.state;
}
