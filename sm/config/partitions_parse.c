/* The grammar of partitions.conf, which docs/partitions.md gives. */
#include <arpa/inet.h>
#include <string.h>

#include "sm/config/formats.h"
#include "sm/config/partitions_build.h"
#include "sm/mad/rates.h"
#include "sm/mad/records.h"

#define MAX_NAME_BYTES 256

static const struct gid broadcast_mgid = { 0xff12401bffff0000, 0xffffffff };

struct group_flags {
	struct sa_member_record record;
	uint16_t scopes; /* a bit for each */
};

struct rule {
	bool is_open;
	struct partition *partition; /* NULL if the heading was bad */
	struct group_flags flags;
	struct grant grant;
	bool ipoib;
};

struct parser {
	struct source *source;
	const struct config *config;
	struct partitions *partitions;
	GHashTable *by_name;
	GHashTable *invented; /* partitions whose key we chose */
	GHashTable *stated;   /* partition -> struct sa_member_record: its earlier rules' flags */
	uint16_t last_invented_key;
	uint32_t slot0_claims;
	struct rule rule;
};

/* OpenSM takes any start of a flag, and its manual shows `limi`. */
static bool abbreviates(const char *word, const char *flag)
{
	return *word && starts_with(flag, word);
}

static bool parse_membership(const struct source *source, const char *word,
			     enum membership *membership)
{
	if (same_word(word, "partial")) {
		*membership = MEMBER_LIMITED;
		SOURCE_REPORT(source, SEVERITY_WARNING, QUOTED " is taken as limited", word);
		return true;
	}
	for (*membership = MEMBER_LIMITED; *membership <= MEMBER_BOTH; (*membership)++) {
		const char *name = membership_name(*membership);

		if (!abbreviates(word, name))
			continue;
		if (*membership != MEMBER_LIMITED && !g_str_has_prefix(name, word))
			SOURCE_REPORT(source, SEVERITY_WARNING,
				      QUOTED " is taken as %s, but OpenSM takes it for limited",
				      word, name);
		return true;
	}
	return SOURCE_FAIL(source, "a membership must be full, limited or both, not " QUOTED, word);
}

static bool parse_group_flag(const struct source *source, const char *name, const char *value,
			     struct group_flags *flags)
{
	struct sa_member_record *record = &flags->record;
	uint64_t number = 0;
	bool is_valid = true;

	if (abbreviates(name, "mtu")) {
		is_valid = parse_mtu_code(source, value, &record->mtu);
	} else if (abbreviates(name, "rate")) {
		is_valid = parse_rate_code(source, value, &record->rate);
	} else if (abbreviates(name, "scope")) {
		is_valid = source_number(source, "scope", value, 15, &number);
		if (is_valid && number)
			flags->scopes |= 1U << number;
	} else if (abbreviates(name, "sl")) {
		is_valid = source_number(source, "sl", value, 15, &number);
		record->sl = number;
	} else if (abbreviates(name, "Q_Key")) {
		is_valid = source_number(source, "Q_Key", value, UINT32_MAX, &number);
		record->qkey = number;
	} else if (abbreviates(name, "TClass")) {
		is_valid = source_number(source, "TClass", value, UINT8_MAX, &number);
		record->traffic_class = number;
	} else if (abbreviates(name, "FlowLabel")) {
		is_valid = source_number(source, "FlowLabel", value, 0xfffff, &number);
		record->flow_label = number;
	} else if (same_word(name, "mlid")) {
		SOURCE_REPORT(source, SEVERITY_UNSUPPORTED, "mlid is not supported; one is chosen");
	} else if (*name || *value) {
		return SOURCE_FAIL(source,
				   QUOTED
				   " is not a flag: groups take mtu, rate, sl, scope, Q_Key, "
				   "TClass and FlowLabel, and a partition also ipoib, indx0 "
				   "and defmember",
				   name);
	}
	return is_valid;
}

static bool means_yes(const char *word)
{
	return same_word(word, "1") || same_word(word, "yes") || same_word(word, "true") ||
	       same_word(word, "on");
}

static bool parse_rule_flag(struct parser *parser, const char *name, const char *value)
{
	struct rule *rule = &parser->rule;
	bool is_ipoib = abbreviates(name, "ipoib");

	if (abbreviates(name, "defmember"))
		return parse_membership(parser->source, value, &rule->grant.membership);
	if (same_word(name, "sl") && !parser->config->qos) {
		struct source unused = *parser->source;

		unused.only_warns = true;
		if (!parse_group_flag(&unused, name, value, &rule->flags))
			rule->flags.record.sl = 0;
		return true;
	}
	if (!is_ipoib && !same_word(name, "indx0"))
		return parse_group_flag(parser->source, name, value, &rule->flags);
	if (is_ipoib)
		rule->ipoib = true;
	else
		rule->grant.indx0_rule = ++parser->slot0_claims;
	if (*value && !means_yes(value))
		return SOURCE_FAIL(parser->source, QUOTED " takes no value", name);
	if (*value)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING, QUOTED " is on, and needs no value",
			      name);
	return true;
}

static const char *value_after(char *item)
{
	const char *value = split_at(item, '=');

	return value ? value : "";
}

static uint64_t with_bits(uint64_t word, unsigned shift, uint64_t mask, uint64_t bits)
{
	return (word & ~(mask << shift)) | bits << shift;
}

static void add_groups(struct parser *parser, struct gid mgid, struct group_flags flags)
{
	struct sa_member_record *group = &flags.record;

	group->pkey = parser->rule.partition->pkey | PKEY_FULL;
	group->mtu_selector = group->rate_selector = group->life_selector = SELECT_EXACTLY;
	group->life = parser->config->subnet_timeout;
	group->mgid = mgid;
	if (mgid_is_ip(mgid)) {
		group->mgid.prefix =
			with_bits(mgid.prefix, MGID_PKEY_SHIFT, UINT16_MAX, group->pkey);
		group->qkey = group->qkey ? group->qkey : IPOIB_QKEY;
	}
	for (unsigned scope = 1; scope <= 15; scope++) {
		if (!(flags.scopes ? flags.scopes >> scope & 1 : scope == SCOPE_LINK_LOCAL))
			continue;
		group->scope = scope;
		group->hop_limit = scope == SCOPE_LINK_LOCAL ? 0 : UINT8_MAX;
		group->mgid.prefix = with_bits(group->mgid.prefix, MGID_SCOPE_SHIFT, 0xf, scope);
		if (!partitions_add_group(parser->partitions, group))
			SOURCE_REPORT(parser->source, SEVERITY_ERROR,
				      "there are more groups than the 16383 multicast LIDs");
	}
}

/* IPoIB joins with its broadcast group's values, so it could never join an IP group with others. */
static const char *ip_group_fault(const struct rule *rule, struct gid mgid,
				  const struct sa_member_record *group)
{
	uint16_t pkey = mgid.prefix >> MGID_PKEY_SHIFT;

	if (pkey && pkey != (rule->partition->pkey | PKEY_FULL) && !gid_equal(mgid, broadcast_mgid))
		return "P_Key";
	if (group->mtu != rule->flags.record.mtu)
		return "MTU";
	return group->rate != rule->flags.record.rate ? "rate" : NULL;
}

static void parse_group(struct parser *parser, const char *address, char *list)
{
	struct group_flags flags = parser->rule.flags;
	uint64_t halves[2];

	if (inet_pton(AF_INET6, address, halves) != 1) {
		SOURCE_REPORT(parser->source, SEVERITY_ERROR,
			      QUOTED " is not a multicast GID, such as ff12:401b::1", address);
		return;
	}
	while (list) {
		char *name = take_item(&list, ",");

		if (!parse_group_flag(parser->source, name, value_after(name), &flags))
			return;
	}

	struct gid mgid = { GUINT64_FROM_BE(halves[0]), GUINT64_FROM_BE(halves[1]) };
	const char *fault =
		mgid_is_ip(mgid) ? ip_group_fault(&parser->rule, mgid, &flags.record) : NULL;

	if (mgid.prefix >> 56 != 0xff) {
		SOURCE_REPORT(
			parser->source, SEVERITY_WARNING,
			"%s is not made, since it is not a multicast GID, such as ff12:401b::1",
			address);
		return;
	}
	if (fault) {
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "IP group %s is not made, since its %s is not the partition's",
			      address, fault);
		return;
	}
	if (!flags.scopes && mgid_scope(mgid) != SCOPE_LINK_LOCAL)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "%s is made with scope 2, as in OpenSM, unless scope= says otherwise",
			      address);
	if (flags.record.sl && !parser->config->qos)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "%s keeps SL %u, as in OpenSM, though qos is off", address,
			      flags.record.sl);
	add_groups(parser, mgid, flags);
}

/* Returns whether the word was a keyword. A short start of one could be a host's name. */
static bool grant_keyword(struct parser *parser, const char *word, struct grant grant)
{
	static const char *const keywords[PORT_CLASS_END] = {
		[PORT_CLASS_HOSTS] = "ALL_CAS",
		[PORT_CLASS_SWITCHES] = "ALL_SWITCHES",
		[PORT_CLASS_ROUTERS] = "ALL_ROUTERS",
		[PORT_CLASS_SELF] = "SELF",
	};
	bool is_keyword = same_word(word, "NONE"), may_be_short = strlen(word) > strlen("ALL_");

	for (enum port_class port_class = PORT_CLASS_HOSTS; port_class < PORT_CLASS_END;
	     port_class++) {
		if (same_word(word, keywords[port_class]) ||
		    (may_be_short && abbreviates(word, keywords[port_class])) ||
		    (port_class != PORT_CLASS_SELF && same_word(word, "ALL"))) {
			partitions_grant_all(parser->partitions, port_class, grant);
			is_keyword = true;
		}
	}
	return is_keyword;
}

static bool parse_member(struct parser *parser, const char *word, const char *membership)
{
	struct grant grant = parser->rule.grant;
	uint64_t guid;

	if (membership && !parse_membership(parser->source, membership, &grant.membership))
		return false;
	if (parse_number(word, 1, UINT64_MAX, &guid)) {
		source_check_guid(parser->source, word);
		partitions_grant_port(parser->partitions, guid, grant);
	} else if (!grant_keyword(parser, word, grant)) {
		return SOURCE_FAIL(parser->source,
				   "a member must be a port GUID (0x...), ALL, ALL_CAS, "
				   "ALL_SWITCHES, ALL_ROUTERS, SELF or NONE, not " QUOTED,
				   word);
	}
	return true;
}

static void parse_members(struct parser *parser, char *list)
{
	bool has_colon = strchr(list, ':');

	if (has_colon && !strcasestr(list, "mgid")) {
		SOURCE_REPORT(parser->source, SEVERITY_ERROR,
			      "a rule starts here, but the one before it does not end with ';'");
		return;
	}
	while (list) {
		char *word = take_item(&list, ",");
		const char *value = split_at(word, '=');

		if (same_word(word, "mgid")) {
			parse_group(parser, value ? value : "", list);
			return;
		}
		if ((*word || value) && !parse_member(parser, word, value))
			return;
	}
}

static struct partition *add_partition(struct parser *parser, const char *name, uint16_t pkey)
{
	struct partition *partition = partitions_add(parser->partitions, name, pkey);

	if (*name && !g_hash_table_contains(parser->by_name, name))
		g_hash_table_insert(parser->by_name, g_strdup(name), partition);
	return partition;
}

static struct partition *partition_by_name(struct parser *parser, const char *name)
{
	struct partition *partition = g_hash_table_lookup(parser->by_name, name);

	while (!partition && parser->last_invented_key < PKEY_DEFAULT) {
		if (!partitions_find(parser->partitions, ++parser->last_invented_key)) {
			partition = add_partition(parser, name, parser->last_invented_key);
			g_hash_table_add(parser->invented, partition);
		}
	}
	if (!partition)
		SOURCE_REPORT(parser->source, SEVERITY_ERROR,
			      "no P_Key is left for this partition");
	return partition;
}

static struct partition *partition_by_key(struct parser *parser, const char *name, uint16_t pkey)
{
	struct partition *partition = partitions_find(parser->partitions, pkey);

	if (!partition)
		return add_partition(parser, name, pkey);
	if (g_hash_table_contains(parser->invented, partition) &&
	    strcmp(name, partition->name) != 0)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "this joins " QUOTED ", which has no P_Key of its own and got 0x%04x",
			      partition->name, pkey);
	return partition;
}

/* `key` is NULL, or a number that is zero but for its top bit. */
static struct partition *partition_without_key(struct parser *parser, const char *name,
					       const char *key)
{
	bool is_new = !g_hash_table_contains(parser->by_name, name);
	struct partition *partition = partition_by_name(parser, name);

	if (partition && key)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      QUOTED " is no P_Key, so the rule gets 0x%04x", key, partition->pkey);
	else if (partition && is_new && (strpbrk(name, BLANKS) || strcasestr(name, "0x")))
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      QUOTED " has no '=', so it names a new partition with P_Key 0x%04x",
			      name, partition->pkey);
	return partition;
}

/* NAME=PKEY, NAME, PKEY or nothing. Returns NULL after an error. */
static struct partition *parse_identity(struct parser *parser, char *text)
{
	const char *name = text, *key = split_at(text, '=');
	uint64_t pkey = 0;

	if (!key && g_ascii_isdigit(*name)) {
		key = name;
		name = "";
	}
	if (strlen(name) > MAX_NAME_BYTES)
		SOURCE_REPORT(parser->source, SEVERITY_ERROR, "a name may have up to %d bytes",
			      MAX_NAME_BYTES);
	else if (key && !parse_number(key, 0, UINT16_MAX, &pkey))
		SOURCE_REPORT(parser->source, SEVERITY_ERROR,
			      "a P_Key must be a number from 0x0001 to 0xffff, not " QUOTED, key);
	else if (pkey & PKEY_BASE_MASK)
		return partition_by_key(parser, name, pkey & PKEY_BASE_MASK);
	else
		return partition_without_key(parser, name, key);
	return NULL;
}

/* A code of zero is one that no rule has given. */
static void compare_code(const struct parser *parser, const char *flag, uint8_t *earlier,
			 uint8_t code)
{
	if (!*earlier)
		*earlier = code;
	else if (code && code != *earlier)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "%s differs from an earlier rule's %u; each group keeps that of the "
			      "first rule that makes it",
			      flag, *earlier);
}

/* As in OpenSM, the first rule settles a group and the last one the SL of paths. */
static void compare_rules(struct parser *parser, struct partition *partition,
			  const struct sa_member_record *flags)
{
	struct sa_member_record *earlier = g_hash_table_lookup(parser->stated, partition);

	if (!earlier) {
		g_hash_table_insert(parser->stated, partition, g_memdup2(flags, sizeof(*flags)));
		return;
	}
	compare_code(parser, "mtu", &earlier->mtu, flags->mtu);
	compare_code(parser, "rate", &earlier->rate, flags->rate);
	if (flags->sl != partition->sl)
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "this rule changes the SL of the partition's paths from %u to %u; "
			      "groups made earlier keep theirs",
			      partition->sl, flags->sl);
}

static void parse_heading(struct parser *parser, char *list)
{
	struct rule *rule = &parser->rule;
	struct partition *partition = parse_identity(parser, take_item(&list, ","));

	while (partition && list) {
		char *name = take_item(&list, ",");

		if (!parse_rule_flag(parser, name, value_after(name)))
			return;
	}
	if (!partition)
		return;
	if (rule->flags.record.sl && !parser->config->qos) {
		SOURCE_REPORT(parser->source, SEVERITY_WARNING,
			      "sl is taken as 0, since qos is off");
		rule->flags.record.sl = 0;
	}

	struct sa_member_record given = rule->flags.record;

	rule->flags.record.mtu = given.mtu ? given.mtu : MTU_2048;
	rule->flags.record.rate = given.rate ? given.rate : RATE_10_GBPS;
	compare_rules(parser, partition, rule->ipoib ? &rule->flags.record : &given);
	rule->partition = partition;
	rule->grant.pkey = partition->pkey;
	partition->sl = rule->flags.record.sl;
	if (!partition->has_ipoib) {
		partition->mtu = rule->flags.record.mtu;
		partition->rate = rule->flags.record.rate;
	}
	partition->has_ipoib |= rule->ipoib;
	if (rule->ipoib) {
		struct group_flags broadcast = rule->flags;

		broadcast.scopes |= 1U << SCOPE_LINK_LOCAL; /* the one that Linux joins */
		add_groups(parser, broadcast_mgid, broadcast);
	}
}

/* Text within one line and one rule. */
static void parse_piece(struct parser *parser, char *text)
{
	if (!parser->rule.is_open) {
		char *heading = text;

		parser->rule = (struct rule){ .is_open = true, .grant.membership = MEMBER_LIMITED };
		text = split_at(heading, ':');
		if (text)
			parse_heading(parser, heading);
		else
			SOURCE_REPORT(parser->source, SEVERITY_ERROR,
				      "a rule must start with 'NAME=PKEY, FLAGS :' on one line");
	}
	if (parser->rule.partition)
		parse_members(parser, text);
}

static void parse_line(struct parser *parser, char *line)
{
	while (line) {
		char *piece = take_item(&line, ";");

		if (*piece)
			parse_piece(parser, piece);
		if (line)
			parser->rule.is_open = false;
	}
}

static uint64_t parse(struct config *config, struct source *source)
{
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) invented = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) stated = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct parser parser = { .source = source,
				 .config = config,
				 .partitions = partitions_new(config->allow_both_pkeys),
				 .by_name = by_name,
				 .invented = invented,
				 .stated = stated };
	char under_any_file[] = "Default=0x7fff : ALL=limited;";
	char without_a_file[] = "Default=0x7fff, ipoib : ALL=full;";
	char *line = source_line(source);

	if (!line)
		partitions_keep_line(parser.partitions, without_a_file);
	parse_line(&parser, line ? under_any_file : without_a_file);
	g_hash_table_remove_all(stated); /* the file may differ from that rule */
	for (; line; line = source_line(source)) {
		partitions_keep_line(parser.partitions, line);
		parse_line(&parser, line);
	}
	if (parser.rule.is_open)
		partitions_keep_line(parser.partitions, ";");
	partitions_free(config->partitions);
	config->partitions = parser.partitions;
	return partitions_finish(parser.partitions);
}

const struct file_format partitions_format = {
	.max_bytes = 16 * MIB,
	.parse = parse,
	.without = "every port is a full member of the default partition",
};
