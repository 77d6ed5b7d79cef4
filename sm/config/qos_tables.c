/* The qos_* options: how they are written, and what a port gets from them. */
#include "sm/config/options.h"

#define DEFAULT_WEIGHT 4

static struct qos_options default_tables(void)
{
	struct qos_options tables = { .max_vls = QOS_DATA_VLS };

	tables.vlarb_high.is_set = tables.vlarb_low.is_set = tables.sl2vl.is_set = true;
	for (unsigned vl = 0; vl < QOS_DATA_VLS; vl++) {
		tables.vlarb_high.entries[vl].vl = tables.vlarb_low.entries[vl].vl = vl;
		tables.vlarb_low.entries[vl].weight = vl ? DEFAULT_WEIGHT : 0;
		tables.sl2vl.vls[vl] = vl;
	}
	tables.vlarb_high.entries[0].weight = DEFAULT_WEIGHT;
	tables.sl2vl.vls[QOS_SLS - 1] = 7;
	return tables;
}

static void overlay(struct qos_options *tables, const struct qos_options *options)
{
	if (options->max_vls)
		tables->max_vls = options->max_vls;
	if (options->high_limit != QOS_UNSET)
		tables->high_limit = options->high_limit;
	if (options->vlarb_high.is_set)
		tables->vlarb_high = options->vlarb_high;
	if (options->vlarb_low.is_set)
		tables->vlarb_low = options->vlarb_low;
	if (options->sl2vl.is_set)
		tables->sl2vl = options->sl2vl;
}

struct qos_options qos_port_tables(const struct config *config, enum qos_port_type type,
				   unsigned data_vls)
{
	struct qos_options tables = default_tables();

	if (config->qos) {
		overlay(&tables, &config->qos_all);
		overlay(&tables, &config->qos_by_type[type]);
	}
	tables.max_vls = MAX(MIN(data_vls, tables.max_vls), 1);
	for (size_t sl = 0; sl < QOS_SLS; sl++)
		if (tables.sl2vl.vls[sl] != QOS_VL_DROP)
			tables.sl2vl.vls[sl] %= tables.max_vls;
	for (size_t i = 0; i < QOS_ARBITRATION_ENTRIES; i++) {
		tables.vlarb_high.entries[i].vl %= tables.max_vls;
		tables.vlarb_low.entries[i].vl %= tables.max_vls;
	}
	return tables;
}

/* A bit for each VL that the table gives a weight. */
static unsigned served_vls(const struct qos_arbitration *table)
{
	unsigned vls = 0;

	for (size_t i = 0; i < QOS_ARBITRATION_ENTRIES; i++)
		vls |= (unsigned)(table->entries[i].weight > 0) << table->entries[i].vl;
	return vls;
}

static bool shares_out_vls(const struct qos_options *options)
{
	return options->sl2vl.is_set || options->vlarb_high.is_set || options->vlarb_low.is_set;
}

const char *qos_split_vls(const struct config *config, struct qos_options *tables,
			  unsigned high_capacity, struct qos_sl_to_vl *last_hop)
{
	const struct qos_options *all = &config->qos_all;
	const struct qos_options *own = &config->qos_by_type[QOS_SWITCH_EXTERNAL];
	bool may_promote = !all->vlarb_high.is_set && !own->vlarb_high.is_set && high_capacity > 1;
	unsigned high = served_vls(&tables->vlarb_high), in_use = 0;
	struct qos_sl_to_vl usual = tables->sl2vl;
	uint8_t partner[QOS_VL_DROP + 1] = { [QOS_VL_DROP] = QOS_VL_DROP };

	if (!config->qos)
		return "qos is FALSE";
	if (tables->max_vls < 2)
		return "a link between switches runs one VL";
	for (size_t sl = 0; sl < QOS_SLS; sl++) {
		if (!shares_out_vls(all) && !shares_out_vls(own))
			usual.vls[sl] %= tables->max_vls / 2;
		in_use |= 1U << usual.vls[sl];
	}

	unsigned spare = (high | served_vls(&tables->vlarb_low)) & ~in_use;

	for (unsigned vl = 0; vl < tables->max_vls; vl++) {
		/* The high table can starve the low, so a packet stays in the one that it is in. */
		unsigned alike = spare & (high >> vl & 1 && !may_promote ? high : ~high);

		if (!(in_use >> vl & 1))
			continue;
		if (!alike)
			return "qos_sl2vl and the qos_vlarb entries that a port holds leave no "
			       "spare "
			       "VL of the same priority for each VL in use";
		partner[vl] = __builtin_ctz(alike);
		spare &= ~(1U << partner[vl]);
	}
	/* The default high table serves VL 0 alone. */
	if (may_promote && in_use & 1) {
		tables->vlarb_high.entries[1] = tables->vlarb_high.entries[0];
		tables->vlarb_high.entries[1].vl = partner[0];
	}
	*last_hop = tables->sl2vl = usual;
	for (size_t sl = 0; sl < QOS_SLS; sl++)
		last_hop->vls[sl] = partner[usual.vls[sl]];
	return NULL;
}

static bool parse_high_limit(G_GNUC_UNUSED const struct config_option *option, const char *text,
			     void *field)
{
	uint64_t number;

	if (same_word(text, "-1"))
		*(int *)field = QOS_UNSET;
	else if (parse_number(text, 0, UINT8_MAX, &number))
		*(int *)field = (int)number;
	else
		return false;
	return true;
}

static void print_high_limit(G_GNUC_UNUSED const struct config_option *option, const void *field,
			     GString *out)
{
	g_string_append_printf(out, "%d", *(const int *)field);
}

static void describe_high_limit(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "a number from 0 to 255, or -1 for unset");
}

const struct option_type option_high_limit = { parse_high_limit, print_high_limit,
					       describe_high_limit, NULL };

/* A list may end with a comma. */
static bool has_more(const char *list)
{
	return list && *list;
}

static bool parse_arbitration(G_GNUC_UNUSED const struct config_option *option, const char *text,
			      void *field)
{
	struct qos_arbitration table = { .is_set = !same_word(text, UNSET) };
	g_autofree char *copy = g_strdup(text);
	char *list = table.is_set ? copy : NULL;

	for (size_t i = 0; has_more(list); i++) {
		char *left = take_item(&list, ","), *right = split_at(left, ':');
		uint64_t vl, weight;

		if (i == QOS_ARBITRATION_ENTRIES || !parse_number(left, 0, QOS_DATA_VLS - 1, &vl) ||
		    !right || !parse_number(right, 0, UINT8_MAX, &weight))
			return false;
		table.entries[i].vl = vl;
		table.entries[i].weight = weight;
	}
	if (*text)
		*(struct qos_arbitration *)field = table;
	return *text;
}

static void print_arbitration(G_GNUC_UNUSED const struct config_option *option, const void *field,
			      GString *out)
{
	const struct qos_arbitration *table = field;
	size_t count = QOS_ARBITRATION_ENTRIES;

	if (!table->is_set) {
		g_string_append(out, UNSET);
		return;
	}
	while (count > 1 && !table->entries[count - 1].vl && !table->entries[count - 1].weight)
		count--;
	for (size_t i = 0; i < count; i++)
		g_string_append_printf(out, "%s%u:%u", i ? "," : "", table->entries[i].vl,
				       table->entries[i].weight);
}

static void describe_arbitration(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "a list of up to 64 VL:WEIGHT, with VLs to 14 and weights to 255");
}

const struct option_type option_arbitration = { parse_arbitration, print_arbitration,
						describe_arbitration, NULL };

static bool parse_sl_to_vl(G_GNUC_UNUSED const struct config_option *option, const char *text,
			   void *field)
{
	struct qos_sl_to_vl table = { .is_set = !same_word(text, UNSET) };
	g_autofree char *copy = g_strdup(text);
	char *list = table.is_set ? copy : NULL;

	for (size_t sl = 0; has_more(list); sl++) {
		uint64_t vl;

		if (sl == QOS_SLS || !parse_number(take_item(&list, ","), 0, QOS_VL_DROP, &vl))
			return false;
		table.vls[sl] = vl;
	}
	if (*text)
		*(struct qos_sl_to_vl *)field = table;
	return *text;
}

static void print_sl_to_vl(G_GNUC_UNUSED const struct config_option *option, const void *field,
			   GString *out)
{
	const struct qos_sl_to_vl *table = field;

	if (!table->is_set) {
		g_string_append(out, UNSET);
		return;
	}
	for (size_t sl = 0; sl < QOS_SLS; sl++)
		g_string_append_printf(out, "%s%u", sl ? "," : "", table->vls[sl]);
}

static void describe_sl_to_vl(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "a list of up to 16 VLs from 0 to 14, or 15 to drop the SL");
}

const struct option_type option_sl_to_vl = { parse_sl_to_vl, print_sl_to_vl, describe_sl_to_vl,
					     NULL };
