/* The grammar of qos-policy.conf, which docs/qos.md gives. It stops at the first error. */
#include <string.h>

#include "sm/config/formats.h"
#include "sm/config/qos_ulps.h"
#include "sm/config/ranges.h"

/* Each path query may try every rule. */
#define MAX_RULES 4096

/* A name in a rule, which may come before what it names. */
struct reference {
	const char *name;
	unsigned line;
	struct qos_rule *rule;
	GPtrArray *groups; /* where the group goes, or NULL if this is the rule's level */
};

struct parser {
	struct source *source;
	struct qos_policy *policy;
	GHashTable *partitions, *groups, *levels; /* by name */
	GArray *references;
	union { /* the open block */
		struct port_group *group;
		struct qos_level *level;
		struct qos_rule *rule;
	};
	bool has_name; /* its own, or for a rule its level's */
};

static bool take_name(struct parser *parser, GHashTable *names, char *value, void *block)
{
	char *name = unquote(value);

	parser->has_name = true;
	if (g_hash_table_contains(names, name))
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "the name " QUOTED " is taken; as in OpenSM, it means the first",
			      name);
	else
		g_hash_table_insert(names, name, block);
	return true;
}

static bool add_port_name(struct parser *parser, char *name)
{
	char *slash = strrchr(name, '/');
	uint64_t number;

	if (!slash || g_ascii_toupper(slash[1]) != 'P' ||
	    !g_ascii_string_to_unsigned(slash + 2, 10, 0, UINT8_MAX, &number, NULL))
		return SOURCE_FAIL(parser->source,
				   "a port-name must be like 'node description/P1', not " QUOTED,
				   name);
	*slash = '\0';
	g_hash_table_add(parser->group->port_names, g_strdup_printf("%s/P%" PRIu64, name, number));
	return true;
}

static bool add_partition(struct parser *parser, char *name)
{
	const struct partition *partition = g_hash_table_lookup(parser->partitions, name);

	if (partition)
		ranges_add(&parser->group->pkeys, partition->pkey, partition->pkey);
	else
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "no partition with members is named " QUOTED, name);
	return true;
}

static bool add_node_type(struct parser *parser, char *name)
{
	static const struct {
		const char *name;
		unsigned kinds;
	} types[] = {
		{ "CA", 1U << NODE_CA },
		{ "SWITCH", 1U << NODE_SWITCH },
		{ "ROUTER", 1U << NODE_ROUTER },
		{ "SELF", QOS_SELF_BIT },
		{ "ALL", 1U << NODE_CA | 1U << NODE_SWITCH | 1U << NODE_ROUTER },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		if (same_word(name, types[i].name)) {
			parser->group->kinds |= types[i].kinds;
			return true;
		}
	}
	return SOURCE_FAIL(parser->source,
			   "a node-type must be CA, SWITCH, ROUTER, SELF or ALL, not " QUOTED,
			   name);
}

static bool add_each(struct parser *parser, char *list, bool (*add)(struct parser *, char *))
{
	while (list)
		if (!add(parser, unquote(take_item(&list, ","))))
			return false;
	return true;
}

static bool refuse_field(struct parser *parser, const char *field, const char *valid)
{
	return SOURCE_FAIL(parser->source, "expected use, %s, not " QUOTED, valid, field);
}

static void open_group(struct parser *parser)
{
	parser->group = qos_policy_add_group(parser->policy);
}

static bool parse_group_field(struct parser *parser, const char *field, char *value)
{
	if (same_word(field, "name"))
		return take_name(parser, parser->groups, value, parser->group);
	if (same_word(field, "port-guid"))
		return ranges_parse(&parser->group->guids, parser->source, value, 0, UINT64_MAX);
	if (same_word(field, "pkey"))
		return ranges_parse_pkeys(&parser->group->pkeys, parser->source, value);
	if (same_word(field, "port-name"))
		return add_each(parser, value, add_port_name);
	if (same_word(field, "partition"))
		return add_each(parser, value, add_partition);
	if (same_word(field, "node-type"))
		return add_each(parser, value, add_node_type);
	return refuse_field(parser, field,
			    "name, port-guid, port-name, pkey, partition or node-type");
}

static void open_level(struct parser *parser)
{
	parser->level = qos_policy_add_level(parser->policy);
}

static bool parse_level_field(struct parser *parser, const char *field, char *value)
{
	struct qos_level *level = parser->level;
	uint64_t number = 0;
	uint8_t code = 0;
	bool is_valid = true;

	if (same_word(field, "name")) {
		is_valid = take_name(parser, parser->levels, value, level);
	} else if (same_word(field, "sl")) {
		is_valid = source_number(parser->source, "sl", value, QOS_SLS - 1, &number);
		level->sl = (int)number;
	} else if (same_word(field, "packet-life")) {
		is_valid = source_number(parser->source, "packet-life", value, 63, &number);
		level->packet_life = (int)number;
	} else if (same_word(field, "mtu-limit")) {
		is_valid = parse_mtu_code(parser->source, value, &code);
		level->mtu_limit = code;
	} else if (same_word(field, "rate-limit")) {
		is_valid = parse_rate_code(parser->source, value, &code);
		level->rate_limit = code;
	} else if (same_word(field, "pkey")) {
		is_valid = ranges_parse_pkeys(&level->pkeys, parser->source, value);
	} else if (same_word(field, "path-bits")) {
		SOURCE_REPORT(parser->source, SEVERITY_IGNORED, "path-bits: as in OpenSM");
	} else {
		return refuse_field(parser, field,
				    "name, sl, mtu-limit, rate-limit, packet-life or pkey");
	}
	return is_valid;
}

static void open_rule(struct parser *parser)
{
	parser->rule = qos_policy_add_rule(parser->policy, false);
}

static bool refer(struct parser *parser, const char *name, GPtrArray *groups)
{
	struct reference reference = { name, parser->source->line, parser->rule, groups };

	g_array_append_val(parser->references, reference);
	return true;
}

static bool add_source(struct parser *parser, char *name)
{
	return refer(parser, name, parser->rule->sources);
}

static bool add_destination(struct parser *parser, char *name)
{
	return refer(parser, name, parser->rule->destinations);
}

static bool parse_rule_field(struct parser *parser, const char *field, char *value)
{
	struct qos_rule *rule = parser->rule;

	if (same_word(field, "qos-class"))
		return ranges_parse(&rule->qos_classes, parser->source, value, 0, 0xfff);
	if (same_word(field, "service-id"))
		return ranges_parse(&rule->service_ids, parser->source, value, 0, UINT64_MAX);
	if (same_word(field, "pkey"))
		return ranges_parse_pkeys(&rule->pkeys, parser->source, value);
	if (same_word(field, "source"))
		return add_each(parser, value, add_source);
	if (same_word(field, "destination"))
		return add_each(parser, value, add_destination);
	if (!same_word(field, "qos-level-name"))
		return refuse_field(parser, field,
				    "source, destination, qos-class, service-id, pkey or "
				    "qos-level-name");
	parser->has_name = true;
	return refer(parser, unquote(value), NULL);
}

struct section {
	const char *name;
	bool (*parse_line)(struct parser *parser, const struct section *section, char *line);
	/* For a section that is made of blocks: */
	const char *block, *naming_field;
	void (*open)(struct parser *parser);
	bool (*parse_field)(struct parser *parser, const char *field, char *value);
};

static bool is_end_of(const char *line, const char *name)
{
	return starts_with(line, "end-") && same_word(line + strlen("end-"), name);
}

/* A list of numbers may go on after a comma on the next line, as OpenSM reads it. */
static char *joined_line(struct source *source)
{
	char *line = source_line(source), *end = line ? strchr(line, '\0') : NULL;

	while (line && end[-1] == ',' &&
	       g_ascii_isdigit(source->rest[strspn(source->rest, BLANKS "\n")])) {
		const char *more = source_line(source);
		size_t length = strlen(more);

		memmove(end, more, length + 1);
		end += length;
	}
	return line;
}

static bool parse_block(struct parser *parser, const struct section *section, char *line)
{
	if (!same_word(line, section->block))
		return SOURCE_FAIL(parser->source, "expected %s or end-%s, not " QUOTED,
				   section->block, section->name, line);
	section->open(parser);
	parser->has_name = false;
	while ((line = joined_line(parser->source)) && !is_end_of(line, section->block)) {
		char *value = split_at(line, ':');

		if (!value)
			return SOURCE_FAIL(parser->source,
					   "expected 'FIELD: VALUE' or end-%s, not " QUOTED,
					   section->block, line);
		if (!same_word(line, "use") && !section->parse_field(parser, line, value))
			return false;
	}
	if (!line)
		return SOURCE_FAIL(parser->source, "end-%s is missing", section->block);
	if (section->open == open_level && parser->level->sl == QOS_UNSET)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "this qos-level has no sl, so OpenSM would drop the whole policy");
	return parser->has_name || SOURCE_FAIL(parser->source, "this %s has no %s", section->block,
					       section->naming_field);
}

static bool parse_ulp(struct parser *parser, G_GNUC_UNUSED const struct section *section,
		      char *line)
{
	return qos_ulps_parse(parser->policy, parser->source, line);
}

static const struct section sections[] = {
	{ "port-groups", parse_block, "port-group", "name", open_group, parse_group_field },
	{ "qos-levels", parse_block, "qos-level", "name", open_level, parse_level_field },
	{ "qos-match-rules", parse_block, "qos-match-rule", "qos-level-name", open_rule,
	  parse_rule_field },
	{ .name = "qos-ulps", .parse_line = parse_ulp },
	{ .name = "qos-setup" },
};

static bool parse_section(struct parser *parser, const struct section *section)
{
	if (!section->parse_line)
		SOURCE_REPORT(parser->source, SEVERITY_IGNORED,
			      "%s: as in OpenSM, the tables come from the qos_ options",
			      section->name);
	for (char *line; (line = joined_line(parser->source));) {
		if (is_end_of(line, section->name))
			return true;
		if (section->parse_line && !section->parse_line(parser, section, line))
			return false;
		if (parser->policy->rules->len + parser->policy->ulp_rules->len > MAX_RULES)
			return SOURCE_FAIL(parser->source, "there may be up to %d rules",
					   MAX_RULES);
	}
	return SOURCE_FAIL(parser->source, "end-%s is missing", section->name);
}

static bool parse_sections(struct parser *parser, const char *line)
{
	for (; line; line = source_line(parser->source)) {
		size_t i = 0;

		while (i < G_N_ELEMENTS(sections) && !same_word(line, sections[i].name))
			i++;
		if (i == G_N_ELEMENTS(sections))
			return SOURCE_FAIL(parser->source,
					   "expected port-groups, qos-levels, qos-match-rules, "
					   "qos-ulps or qos-setup, not " QUOTED,
					   line);
		if (!parse_section(parser, &sections[i]))
			return false;
	}
	return true;
}

static bool resolve(struct parser *parser)
{
	struct source at = *parser->source;

	for (size_t i = 0; i < parser->references->len; i++) {
		struct reference *use = &g_array_index(parser->references, struct reference, i);
		void *named = g_hash_table_lookup(use->groups ? parser->groups : parser->levels,
						  use->name);

		at.line = use->line;
		if (!named)
			return SOURCE_FAIL(&at, "no %s is named " QUOTED,
					   use->groups ? "port-group" : "qos-level", use->name);
		if (use->groups)
			g_ptr_array_add(use->groups, named);
		else
			use->rule->level = named;
	}
	if (g_hash_table_contains(parser->levels, "DEFAULT"))
		parser->policy->default_level = g_hash_table_lookup(parser->levels, "DEFAULT");
	return parser->policy->default_level ||
	       SOURCE_FAIL(parser->source,
			   "the policy needs a qos-level named DEFAULT, or a default in qos-ulps");
}

static guint hash_name(const void *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	return g_str_hash(lower);
}

static gboolean names_equal(const void *a, const void *b)
{
	return same_word(a, b);
}

static uint64_t parse(struct config *config, struct source *source)
{
	const char *line = source_line(source);

	g_clear_pointer(&config->qos_policy, qos_policy_free);
	if (!line)
		return 0;

	g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) groups = g_hash_table_new(hash_name, names_equal);
	g_autoptr(GHashTable) levels = g_hash_table_new(hash_name, names_equal);
	g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(struct reference));
	struct parser parser = { .source = source,
				 .policy = qos_policy_new(),
				 .partitions = partitions,
				 .groups = groups,
				 .levels = levels,
				 .references = references };

	EACH_ITEM(struct partition, partition, partitions_list(config->partitions))
		g_hash_table_insert(partitions, partition->name, partition);
	if (!parse_sections(&parser, line) || !resolve(&parser)) {
		qos_policy_free(parser.policy);
		return 0;
	}
	config->qos_policy = parser.policy;
	return qos_policy_finish(parser.policy);
}

static const char *unused(const struct config *config)
{
	return config->qos ? NULL : "qos is off";
}

const struct file_format qos_policy_format = {
	.max_bytes = 16 * MIB,
	.parse = parse,
	.without = "paths get the SL of their partition",
	.unused = unused,
};
